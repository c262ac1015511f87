//! The built-in programs. Each starts at its first instruction, with its argument in register 0.

use crate::vm::Op::{self, *};
use crate::vm::Value::{Float, Int};

/// The program with this name.
pub fn find(name: &str) -> Option<Vec<Op>> {
    match name {
        "integrate" => Some(integrate()),
        "mandelbrot" => Some(mandelbrot()),
        "fibonacci" => Some(fibonacci()),
        _ => None,
    }
}

/// Pi, as the integral of 4 sqrt(1 - x²) from 0 to 1, by the midpoint rule with `steps` steps.
fn integrate() -> Vec<Op> {
    let [steps, step, one, width, x, sum, y] = [0, 1, 2, 3, 4, 5, 6];
    let [argument, constant] = [0, 1];
    let (next_step, integrand) = (6, 14);
    vec![
        Load(step, Int(0)),
        Load(one, Int(1)),
        Load(sum, Float(0.0)),
        Divide(width, one, steps),
        Load(x, Float(0.5)),
        Multiply(x, x, width),
        // next_step:
        Move(y, x),
        Call(y, integrand),
        Add(sum, sum, y),
        Add(x, x, width),
        Add(step, step, one),
        JumpIfLess(step, steps, next_step),
        Multiply(sum, sum, width),
        Return(sum),
        // integrand:
        Multiply(argument, argument, argument),
        Load(constant, Int(1)),
        Subtract(argument, constant, argument),
        SquareRoot(argument, argument),
        Load(constant, Int(4)),
        Multiply(argument, constant, argument),
        Return(argument),
    ]
}

/// The sum of the escape times, each at most 200, over a square grid of this size.
fn mandelbrot() -> Vec<Op> {
    let [size, row, column, total, one, two, scale, cx, cy] = [0, 1, 2, 3, 4, 5, 6, 7, 8];
    let [x, y, xx, yy, time, norm, limit] = [9, 10, 11, 12, 13, 14, 15];
    let (next_row, next_column, iterate, escaped) = (6, 7, 14, 27);
    vec![
        Load(total, Int(0)),
        Load(one, Int(1)),
        Load(two, Float(2.0)),
        Load(scale, Float(4.0)),
        Divide(scale, scale, size),
        Load(row, Int(0)),
        // next_row:
        Load(column, Int(0)),
        // next_column:
        Multiply(cx, column, scale),
        Subtract(cx, cx, two),
        Multiply(cy, row, scale),
        Subtract(cy, cy, two),
        Move(x, cx),
        Move(y, cy),
        Load(time, Int(0)),
        // iterate:
        Multiply(xx, x, x),
        Multiply(yy, y, y),
        Add(norm, xx, yy),
        Load(limit, Float(4.0)),
        JumpIfLess(limit, norm, escaped),
        Multiply(y, x, y),
        Add(y, y, y),
        Add(y, y, cy),
        Subtract(x, xx, yy),
        Add(x, x, cx),
        Add(time, time, one),
        Load(limit, Int(200)),
        JumpIfLess(time, limit, iterate),
        // escaped:
        Add(total, total, time),
        Add(column, column, one),
        JumpIfLess(column, size, next_column),
        Add(row, row, one),
        JumpIfLess(row, size, next_row),
        Return(total),
    ]
}

/// The `n`th Fibonacci number, by the naive recursion.
fn fibonacci() -> Vec<Op> {
    let [n, first, second] = [0, 1, 2];
    let (fibonacci, done) = (0, 8);
    vec![
        Load(first, Int(2)),
        JumpIfLess(n, first, done),
        Subtract(first, n, first),
        Call(first, fibonacci),
        Load(second, Int(1)),
        Subtract(second, n, second),
        Call(second, fibonacci),
        Add(n, first, second),
        // done:
        Return(n),
    ]
}
