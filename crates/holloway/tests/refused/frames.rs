use holloway::gc::{Frame, Trace};

#[derive(Trace)]
struct Closure {
    outer: Frame<i64>,
}

fn main() {}
