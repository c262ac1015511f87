use holloway::{Jit, jit};

#[derive(Jit)]
struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {}
}

#[jit]
fn local() {
    let _guard = Guard;
}

#[jit]
fn parameter(text: String) -> usize {
    text.len()
}

fn parse() -> Result<u8, Box<u8>> {
    Ok(1)
}

#[jit]
fn subject() -> bool {
    matches!(parse(), Ok(1))
}

fn main() {}
