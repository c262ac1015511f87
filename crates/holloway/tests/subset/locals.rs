//! Locals whose address is taken. Most stay in registers; the rest are lent or pinned to memory.

use std::cell::Cell;

use holloway::{Jit, jit};

#[derive(Jit)]
struct Cursor<'a> {
    items: &'a [i64],
    total: &'a mut i64,
}

#[jit]
impl Cursor<'_> {
    fn step(&mut self) -> Option<i64> {
        let (&first, rest) = (self.items.first()?, &self.items[1..]);
        self.items = rest;
        *self.total += first;
        Some(first)
    }
}

#[jit]
fn bump(n: &mut i64) {
    *n += 1;
}

#[jit]
fn count_down(n: u8, total: &mut i64) {
    let mut own = i64::from(n);
    if n > 0 {
        count_down(n - 1, &mut own);
    }
    *total += own * 2;
}

fn add_natively(n: &mut i64, step: &i64) {
    *n += step;
}

fn larger<'a>(a: &'a mut i64, b: &'a mut i64) -> &'a mut i64 {
    if a > b { a } else { b }
}

fn point_at<'a>(slot: &mut Option<&'a Cell<i64>>, cell: &'a Cell<i64>) {
    *slot = Some(cell);
}

fn set_then_get(a: &Cell<i64>, b: &Cell<i64>) -> i64 {
    a.set(40);
    b.get()
}

agree! {
    inline fn borrowed_by_marked_code(a: i64 = 0..3) -> (i64, i64) {
        let mut pair = (a, 5);
        bump(&mut pair.0);
        let second = &mut pair.1;
        bump(second);
        *second *= a;
        std::mem::swap(&mut pair.0, &mut pair.1);
        (std::mem::replace(&mut pair.0, 9), pair.0 + pair.1)
    }

    inline fn borrowed_by_a_struct(items: &'static [i64]) -> i64 {
        let mut total = 0;
        let mut cursor = Cursor { items, total: &mut total };
        while cursor.step().is_some_and(|item| item != 7) {}
        total
    }

    inline fn chosen_at_run_time(first: bool, a: i64 = 0..2) -> (i64, i64) {
        let (mut x, mut y) = (a, 10);
        *(if first { &mut x } else { &mut y }) += 5;
        let mut current = &mut x;
        for _ in 0..2 {
            bump(current);
            current = &mut y;
        }
        (x, y)
    }

    inline fn borrowed_through_recursion(n: u8 = 0..3) -> i64 {
        let mut total = 1;
        count_down(n, &mut total);
        total
    }

    inline fn behind_a_raw_pointer(a: i64 = 0..2) -> i64 {
        let mut local = a;
        let pointer = &raw mut local;
        // SAFETY: the local is alive, and nothing else refers to it.
        unsafe { *pointer += 3 };
        local
    }

    inline fn assigned_late(first: bool) -> i64 {
        let mut late;
        if first { late = 1 } else { late = 2 }
        let late = { bump(&mut late); late * 10 };
        late + 1
    }

    inline fn local_cells(a: i64 = 0..2) -> i64 {
        let cell = Cell::new(a);
        let (p, q) = (&cell, &cell);
        p.set(q.get() + 4);
        cell.replace(1) + q.get()
    }

    mixed fn lent_to_native_code(a: i64 = 0..3) -> (i64, [i64; 3]) {
        let (mut sum, mut items) = (1, [3, a, 1]);
        add_natively(&mut sum, &a);
        items.sort_unstable();
        items.iter().for_each(|item| sum += item);
        (sum, items)
    }

    mixed fn handed_back_by_native_code(a: i64 = 0..3) -> (i64, i64) {
        let (mut x, mut y) = (a, 1);
        *larger(&mut x, &mut y) += 10;
        (x, y)
    }

    mixed fn kept_by_native_code(a: i64 = 0..2) -> (i64, i64) {
        let (cell, mut slot) = (Cell::new(a), None);
        point_at(&mut slot, &cell);
        cell.set(8);
        let seen = slot.map_or(0, |kept| kept.replace(9));
        (seen, cell.get())
    }

    mixed fn lent_twice_at_once(a: i64 = 0..2) -> (i64, i64) {
        let cell = Cell::new(a);
        (set_then_get(&cell, &cell), cell.get())
    }

    mixed fn changed_through_a_native_iterator(a: i64 = 0..2) -> [i64; 4] {
        let mut items = [a, 1, 2, 3];
        for pair in items.chunks_mut(2) {
            pair.swap(0, 1);
        }
        items
    }
}
