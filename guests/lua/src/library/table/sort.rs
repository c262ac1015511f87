//! `table.sort`: a quicksort around the median of three, in place.
//!
//! It is not stable, so which items it compares shows in how it leaves ties. Those are the ones that PUC Lua
//! compares, until the parts turn out so uneven that a heapsort takes over.

use holloway::gc::{Array, Root, Str};
use holloway::{Jit, jit, loop_header, merge_point};

use super::list::{Access, List, poll_now_and_then};
use crate::native::Call;
use crate::number::Order;
use crate::prototype::Code;
use crate::table::Table;
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::values::Values;

pub fn sort(call: Call) -> Outcome<Values> {
    let list = List::argument(call, 0, Access::All)?;
    let length = list.length()?;
    if length > 1 {
        if length >= i32::MAX.into() {
            return Err(call.bad_argument(0, "array too big"));
        }
        let order = if call.get(1).is_nil() { Value::Nil } else { call.function(1)? };
        if !(order.is_nil() && list.plain().is_some_and(|table| sort_alike(table, length))) {
            Sorter { list, order }.quicksort(1, length, 4 * length.ilog2())?;
        }
    }
    Ok(Values::none())
}

/// Sorts a list whose ties cannot be told apart, by the fastest way. It says whether the list was one.
fn sort_alike(table: Table, length: i64) -> bool {
    let integer = |item| if let Value::Int(int) = item { Some(int) } else { None };
    let string = |item| if let Value::Str(text) = item { Some(text) } else { None };
    let float = |item| match item {
        Value::Float(float) if !float.is_nan() && float.to_bits() != (-0f64).to_bits() => {
            Some(float)
        }
        _ => None,
    };
    sort_as(table, length, integer, i64::cmp, Value::Int)
        || sort_as(table, length, float, f64::total_cmp, Value::Float)
        || sort_as(table, length, string, Str::cmp, Value::Str)
}

fn sort_as<T>(
    table: Table,
    length: i64,
    unwrap: impl Fn(Value) -> Option<T>,
    compare: impl Fn(&T, &T) -> std::cmp::Ordering,
    wrap: impl Fn(T) -> Value,
) -> bool {
    let items: Option<Vec<T>> = (1..=length).map(|key| unwrap(table.get_item(key))).collect();
    let Some(mut items) = items else { return false };
    items.sort_unstable_by(compare);
    (1..).zip(items).for_each(|(key, item)| table.set_item(key, wrap(item)));
    true
}

#[derive(Clone, Copy, Jit)]
struct Sorter {
    list: List,
    /// A function, or nil for `<`.
    order: Value,
}

/// A range that is being split. What lies outside `left..=right` is known to be on its proper side of the pivot.
#[derive(Clone, Copy, Jit)]
struct Split {
    pivot: Value,
    /// Where the pivot waits, just before the last item.
    shelf: i64,
    left: i64,
    right: i64,
}

#[derive(Clone, Copy, Jit)]
enum Scan {
    Up,
    Down,
    Done,
}

#[jit]
impl Sorter {
    #[inline(always)]
    fn less(self, a: Value, b: Value) -> Outcome<bool> {
        if self.order.is_nil() {
            self.list.context.compare(Order::Less, a, b)
        } else {
            Ok(self.list.context.call(self.order, &Array::of((), [a, b]))?.first().is_true())
        }
    }

    #[inline(always)]
    fn swap(self, one: i64, other: i64) -> Outcome<()> {
        let Some(table) = self.list.plain() else { return self.swap_by_metamethods(one, other) };
        let (a, b) = (table.get_item(one), table.get_item(other));
        table.set_item(one, b);
        table.set_item(other, a);
        Ok(())
    }

    /// Makes one comparison of a split, and says which is next.
    #[inline(always)]
    fn step(self, scan: Scan, split: &mut Split) -> Outcome<Scan> {
        if matches!(scan, Scan::Up) {
            split.left += 1;
            if !self.less(self.list.get(split.left)?, split.pivot)? {
                return Ok(Scan::Down);
            }
            return if split.left == split.shelf { Err(invalid_order()) } else { Ok(Scan::Up) };
        }
        split.right -= 1;
        if self.less(split.pivot, self.list.get(split.right)?)? {
            if split.right < split.left { Err(invalid_order()) } else { Ok(Scan::Down) }
        } else if split.right < split.left {
            Ok(Scan::Done)
        } else {
            self.swap(split.left, split.right)?;
            Ok(Scan::Up)
        }
    }
}

impl Sorter {
    /// It recurses into the smaller part, and so no deeper than the logarithm of the length.
    fn quicksort(self, mut first: i64, mut last: i64, mut patience: u32) -> Outcome<()> {
        while first < last {
            if patience == 0 {
                return self.heapsort(first, last - first + 1);
            }
            patience -= 1;
            let Some(pivot) = self.partition(first, last)? else { break };
            if pivot - first < last - pivot {
                self.quicksort(first, pivot - 1, patience)?;
                first = pivot + 1;
            } else {
                self.quicksort(pivot + 1, last, patience)?;
                last = pivot - 1;
            }
        }
        Ok(())
    }

    /// Gives the key of an item with none greater before it and none less after it, unless that sorted them all.
    fn partition(self, first: i64, last: i64) -> Outcome<Option<i64>> {
        let middle = first.midpoint(last);
        self.put_before(first, last)?;
        if last - first > 1 && !self.put_before(first, middle)? {
            self.put_before(middle, last)?;
        }
        if last - first <= 2 {
            return Ok(None);
        }
        let (pivot, shelf) = (self.list.get(middle)?, last - 1);
        let _pivot = self.list.keep(pivot);
        self.swap(middle, shelf)?;
        let split = Split { pivot, shelf, left: first, right: shelf };
        let boundary = match self.order {
            Value::Closure(order) => split_by_closure(*order.head(), Scan::Up, self, split)?,
            _ => self.split(split)?,
        };
        self.swap(shelf, boundary)?;
        Ok(Some(boundary))
    }

    fn split(self, mut split: Split) -> Outcome<i64> {
        let mut scan = Scan::Up;
        while !matches!(scan, Scan::Done) {
            scan = self.step(scan, &mut split)?;
            poll_now_and_then(split.right - split.left);
        }
        Ok(split.left)
    }

    #[inline]
    fn kept(self, key: i64) -> Outcome<(Value, Option<Root<Value>>)> {
        self.list.get(key).map(|item| (item, self.list.keep(item)))
    }

    fn swap_by_metamethods(self, one: i64, other: i64) -> Outcome<()> {
        let (a, _a) = self.kept(one)?;
        self.list.set(one, self.list.get(other)?)?;
        self.list.set(other, a)
    }

    /// Swaps two items if they are out of order, and says so.
    fn put_before(self, earlier: i64, later: i64) -> Outcome<bool> {
        let (a, _a) = self.kept(earlier)?;
        let (b, _b) = self.kept(later)?;
        let is_reversed = self.less(b, a)?;
        if is_reversed {
            self.list.set(earlier, b)?;
            self.list.set(later, a)?;
        }
        Ok(is_reversed)
    }

    fn heapsort(self, first: i64, count: i64) -> Outcome<()> {
        for root in (0..count / 2).rev() {
            self.sift_down(first, root, count)?;
        }
        for end in (1..count).rev() {
            self.swap(first, first + end)?;
            self.sift_down(first, 0, end)?;
        }
        Ok(())
    }

    /// In a heap of `count` items, whose positions count from the key `first`.
    fn sift_down(self, first: i64, mut parent: i64, count: i64) -> Outcome<()> {
        let item = |position| self.list.get(first + position);
        poll_now_and_then(parent + count);
        while 2 * parent + 1 < count {
            let mut child = 2 * parent + 1;
            if child + 1 < count && self.less(item(child)?, item(child + 1)?)? {
                child += 1;
            }
            if !self.put_before(first + child, first + parent)? {
                break;
            }
            parent = child;
        }
        Ok(())
    }
}

/// A portal, so that each order function gets a loop with that function inlined.
#[jit]
fn split_by_closure(code: Code, mut scan: Scan, sorter: Sorter, mut split: Split) -> Outcome<i64> {
    loop {
        merge_point!(green(code, scan));
        let was_down = matches!(scan, Scan::Down);
        scan = sorter.step(scan, &mut split)?;
        match scan {
            Scan::Done => return Ok(split.left),
            Scan::Down if !was_down => {}
            _ => loop_header!(),
        }
    }
}

#[cold]
fn invalid_order() -> Unwind {
    Unwind::library("invalid order function for sorting")
}
