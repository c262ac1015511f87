//! Structs, tuples, enums and arrays as values, and `Option` and `Result`.

use holloway::{Jit, jit};

#[derive(Clone, Copy, Default, PartialEq, Debug, Jit)]
struct Record {
    small: i8,
    wide: f64,
    pair: (u16, bool),
    r#type: Meters,
}

#[derive(Clone, Copy, Default, PartialEq, Debug, Jit)]
struct Meters(u32);

#[derive(Debug, Jit)]
struct Nothing;

#[derive(Clone, Copy, Debug, Jit)]
enum Tree<T> {
    Leaf,
    One(T),
    Two { left: Option<T>, right: f32 },
}

#[derive(Debug, Jit)]
enum Fault {
    Code(u8),
    Missing,
}

impl From<u8> for Fault {
    fn from(code: u8) -> Fault {
        Fault::Code(code ^ 1)
    }
}

#[jit]
fn both(a: Option<i64>, b: Option<i64>) -> Option<i64> {
    a?.checked_div(b?)
}

#[jit]
fn negate(n: i64) -> i64 {
    -n
}

agree! {
    inline fn structs_and_updates(a: i8) -> (Record, Record, Nothing) {
        let wide = f64::from(a);
        let mut first = Record { r#type: Meters(7), pair: (2, a < 0), wide, small: a };
        let second = Record { small: 1, ..first };
        first.pair.0 += 1;
        first.r#type.0 *= 2;
        (first, second, Nothing)
    }

    inline fn fields_are_evaluated_as_written(a: i8 = 0..2) -> Record {
        let mut n = a;
        Record { wide: { n += 1; n.into() }, small: { n *= 5; n }, pair: (0, true), r#type: Meters(0) }
    }

    inline fn tuples_are_assigned_at_once(a: i64 = 0..3) -> (i64, i64, i64) {
        let mut x;
        let mut y;
        let z;
        (x, y) = (a, 7);
        ((x, y), _, z) = ((y, x), 0.5, x + y);
        (x, y, z)
    }

    inline fn generic_enums(n: u8 = 0..4) -> (Tree<u8>, Tree<&'static str>) {
        let mut tree = Tree::One(n);
        if n == 1 {
            tree = Tree::Two { left: Some(n), right: 0.5 };
        } else if n == 2 {
            tree = Tree::Leaf;
        }
        match tree {
            Tree::Two { left: Some(1), right } => (tree, Tree::Two { left: None, right }),
            Tree::One(0) => (tree, Tree::One("zero")),
            _ => (tree, Tree::Leaf),
        }
    }

    inline fn arrays(i: usize = 0..4, j: usize = 0..3) -> ([[u8; 2]; 3], [i64; 2], i64) {
        let mut grid = [[1; 2]; 3];
        let row = grid[i];
        grid[i][j] = row[0] + 8;
        let mut fixed = [i as i64, 4];
        fixed[1] += fixed[0];
        (grid, fixed, [10, 20, 30][j] + [1, 2].get(i).copied().unwrap_or(0))
    }

    mixed fn derived_traits_are_native(a: i8 = 0..2) -> (bool, bool) {
        (Record { small: a, ..Record::default() } == Record::default(), (a, 1) < (1, 0))
    }

    inline fn question_marks(a: Option<i64>, b: Result<i64, u8>) -> Result<i64, u8> {
        let quotient = both(Some(b?), a).ok_or(9)?;
        if quotient == 1 {
            Err(1)?;
        }
        Ok(quotient)
    }

    mixed fn question_marks_convert(a: Option<i64>, b: Result<i64, u8>) -> Result<i64, Fault> {
        let sum = b? + a.ok_or(Fault::Missing)?;
        Ok(sum)
    }

    inline fn option_tests_and_defaults(a: Option<i64>, b: Option<i64>) -> ([bool; 4], [i64; 2], Option<i64>) {
        let tests = [a.is_some(), a.is_none(), a.is_some_and(|n| n > 0), a.is_none_or(|n| n < 0)];
        (tests, [a.unwrap_or(5), a.map_or(-1, |n| n * 2)], a.or(b))
    }

    inline fn option_closures(a: Option<i64>, b: Option<i64>) -> ([Option<i64>; 4], i64) {
        let mut calls = 0;
        let counted = a.map(|n| { calls += 1; n + 1 });
        let sum = a.and_then(|x| b.map(|y| x + y));
        ([counted, sum, a.filter(|&n| n > 0), a.map(negate)], calls)
    }

    mixed fn option_places(a: Option<i64>) -> [Option<i64>; 3] {
        let mut slot = a;
        if let Some(n) = slot.as_mut() {
            *n += 1;
        }
        let seen = slot.as_ref().copied();
        [seen, slot.take(), slot]
    }

    inline fn result_methods(r: Result<i64, u8>) -> ([bool; 3], [Result<i64, u8>; 2], Option<i64>, i64) {
        let even = r.and_then(|n| if n % 2 == 0 { Ok(n) } else { Err(0) });
        ([r.is_ok(), r.is_err(), r.is_ok_and(|n| n > 0)], [r.map(negate), even], r.ok(), r.unwrap_or(1))
    }

    inline fn unwrapping(which: u8 = 0..4, a: Option<i64>, r: Result<i64, u8>) -> i64 {
        match which {
            0 => a.unwrap(),
            1 => a.expect("a number"),
            2 => r.unwrap(),
            _ => r.expect("no fault"),
        }
    }

    inline fn success_skips_the_handler(n: i64) -> Result<i64, i64> {
        let (some, ok) = (both(Some(n), Some(1)), both(Some(n), Some(2)).ok_or(0));
        Ok(some.unwrap_or_else(|| n / 2) ^ some.ok_or_else(|| n / 3)? ^ ok.map_err(negate)?)
    }

    mixed fn failure_calls_the_handler(a: Option<i64>, r: Result<i64, u8>) -> ([i64; 3], Result<i64, Fault>, Option<i64>) {
        let mut calls = 0;
        let first = a.unwrap_or_else(|| { calls += 1; 40 });
        ([first, a.unwrap_or_default(), calls], r.map_err(Fault::Code), a.or_else(|| r.ok()))
    }
}
