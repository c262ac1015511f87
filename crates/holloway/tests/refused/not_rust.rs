// rustc rejects these too, and its error is the only one.
use holloway::jit;

#[jit]
fn no_such_label() {
    loop {
        break 'outer;
    }
}

#[jit]
fn no_condition() {
    assert!();
}

#[jit]
fn stray_let(n: Option<u8>) -> bool {
    std::convert::identity(let Some(_) = n)
}

fn main() {}
