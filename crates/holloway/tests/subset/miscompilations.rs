//! Places where a plausible reading of Rust is wrong, and would go unnoticed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use holloway::{Jit, jit};

#[derive(Default, Debug, Jit)]
struct Inner(i64);

#[jit]
impl Inner {
    fn describe(&self) -> i64 {
        self.0 + 1
    }
}

trait Describe {
    fn describe(&self) -> i64 {
        -1
    }

    fn len(&self) -> usize {
        77
    }
}

impl Describe for Rc<Inner> {}
impl Describe for Box<[i64; 2]> {}

#[derive(Default, Debug, Jit)]
struct Containers {
    shadowed: Rc<Inner>,
    plain: Box<Inner>,
    array: Box<[i64; 2]>,
}

/// Counts its drops.
#[derive(Jit)]
struct Guard<'a>(&'a Cell<i64>);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.0.update(|drops| drops + 1);
    }
}

/// Not marked, and generic, so that its derive cannot tell that it is never `Copy`.
#[derive(Default, Debug, Jit)]
struct Counter<T: Copy>(Cell<T>);

impl Counter<i64> {
    fn add(&self, step: i64) -> i64 {
        self.0.replace(self.0.get() + step)
    }
}

#[derive(Jit)]
#[jit(opaque)]
struct Hidden<T>(RefCell<T>);

fn hidden(value: i64) -> Hidden<i64> {
    Hidden(RefCell::new(value))
}

fn bump(hidden: &Hidden<i64>) -> i64 {
    hidden.0.replace_with(|value| *value + 1)
}

#[derive(Debug, Jit)]
struct Pair(i64, i64);

impl Pair {
    fn pick(&self, second: bool) -> i64 {
        if second { self.1 } else { self.0 }
    }
}

#[jit]
fn promoted(which: u8) -> &'static Pair {
    match which {
        0 => &Pair(1, 2),
        1 => &Pair(i64::MAX - 1, 3 * 4),
        _ => &[Pair(5, 6), Pair(7, 8)][1],
    }
}

#[jit]
fn overwrite_the_frame(a: i64) -> i64 {
    let items = [a; 16];
    items[a as usize]
}

#[derive(Clone, Copy, Jit)]
struct Odd(i64);

#[jit]
#[expect(clippy::partialeq_ne_impl, reason = "`!=` must call it")]
impl PartialEq for Odd {
    fn eq(&self, other: &Odd) -> bool {
        self.0 == other.0
    }

    fn ne(&self, other: &Odd) -> bool {
        self.0 < other.0
    }
}

agree! {
    inline fn a_guard_is_retried_for_each_alternative(x: i64 = 0..3, y: i64 = 0..3) [tries: i64] -> i64 {
        match (x, y) {
            (a, 0..) | (_, a) if { *tries += 1; a == 2 } => a,
            _ => -1,
        }
    }

    inline fn a_receiver_is_read_before_the_arguments(x: i64) -> (i64, i64) {
        let mut a = x;
        (a.wrapping_add({ a = 100; 1 }), a)
    }

    mixed fn a_native_receiver_is_read_before_the_arguments(x: i64 = 0..3) -> (i64, i64, i64) {
        let (mut a, first, second) = (x, Pair(x, 2), Pair(3, 4));
        let mut pair = &first;
        (a.pow({ a = 100; 2 }), pair.pick({ pair = &second; false }), a + pair.0)
    }

    mixed fn destructors_run(n: u8 = 0..2) [drops: Cell<i64>] -> i64 {
        let _ = Guard(drops);
        if n == 1 {
            drop(Guard(drops));
        }
        drops.get()
    }

    inline fn cfg_on_a_statement_is_obeyed(a: i64 = 0..2) -> (i64, [u8; 1]) {
        let mut x = a;
        #[cfg(not(test))]
        let mut x = a + 1000;
        #[cfg(test)]
        { x += 1; }
        #[cfg(debug_assertions)]
        { x += 20; }
        let x = match x {
            #[cfg(not(test))]
            0.. => 0,
            1 => 5,
            other => other,
        };
        (x, [#[cfg(not(test))] 1, 2])
    }

    mixed fn a_method_of_the_pointer_hides_that_of_its_target(a: i64 = 0..2) [all: Containers] -> [i64; 4] {
        all.plain.0 = a;
        [all.shadowed.describe(), (*all.shadowed).describe(), all.plain.describe(), all.array.len() as i64]
    }

    mixed fn outlined_code_changes_the_local_cell_itself(a: i64 = 0..3) -> (String, i64) {
        let cell = Cell::new(a);
        (format!("{}", cell.replace(a + 5)), cell.get())
    }

    mixed fn a_receiver_with_a_cell_is_never_copied(a: i64 = 1..3) [counter: Counter<i64>] -> i64 {
        counter.add(counter.add(a) + 10)
    }

    mixed fn a_generic_opaque_local_may_hide_a_cell(a: i64 = 0..2) -> i64 {
        let local = hidden(a);
        bump(&local);
        bump(&local)
    }

    inline fn a_borrowed_constant_outlives_its_function(which: u8 = 0..3, a: i64 = 0..2) -> (i64, i64) {
        let pair = promoted(which);
        (overwrite_the_frame(a) + pair.0, pair.1)
    }

    mixed fn a_typed_wildcard_does_not_move(a: u8 = 0..2) [text: (String, u8)] {
        text.0.push('x');
        let _: String = text.0;
        text.1 = a;
    }

    mixed fn an_own_ne_is_called(a: i64 = 0..2, b: i64 = 0..2) -> bool {
        Odd(a) != Odd(b)
    }

    inline fn operands_are_read_in_order(x: i64 = 0..3) -> [i64; 4] {
        let (mut a, mut b, mut c) = (x, x, x);
        b += { b *= 10; 1 };
        [a + { a = 7; a }, b, (c < { c = 1; c }) as i64, a + c]
    }
}
