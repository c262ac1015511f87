use holloway::{Jit, jit, merge_point};

#[derive(Clone, Copy)]
struct Plain(u8);

#[jit]
fn without_jit(plain: Plain) -> u8 {
    let copy = plain;
    copy.0 + plain.0
}

#[jit]
fn without_a_bound<T: Copy>(value: T) -> (T, T) {
    (value, value)
}

#[jit]
fn too_wide(n: u64) -> u64 {
    (u128::from(n) >> 1) as u64
}

#[derive(Clone, Copy)]
struct Foreign;

#[derive(Jit)]
struct Holder {
    field: Foreign,
}

#[jit]
fn bad_green(code: &[u8]) -> usize {
    loop {
        merge_point!(green(code));
        return code.len();
    }
}

// rustc lists the first eight types that have a trait, in alphabetical order. For `Jit` those are
// references and tuples. These fill the list for `Green`, so that it stays as the library grows.
macro_rules! green {
    ($($name:ident)*) => { $(#[derive(Jit)] enum $name { Only })* };
}

green!(A1 A2 A3 A4 A5 A6 A7 A8);

fn main() {}
