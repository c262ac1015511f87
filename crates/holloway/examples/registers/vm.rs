//! The interpreter: a register machine with integers, floats and recursive calls.

use holloway::{Frozen, Jit, jit, loop_header, merge_point};

/// A register of the running function.
pub type Reg = usize;
/// The position of an instruction in the program.
pub type Label = usize;

#[derive(Clone, Copy, PartialEq, Debug, Jit)]
#[repr(u8)]
pub enum Value {
    Int(i64),
    Float(f64),
}

/// An instruction. Where it has a result, that goes to the first register.
#[derive(Clone, Copy, Jit)]
pub enum Op {
    Load(Reg, Value),
    Move(Reg, Reg),
    Add(Reg, Reg, Reg),
    Subtract(Reg, Reg, Reg),
    Multiply(Reg, Reg, Reg),
    /// The quotient is always a float.
    Divide(Reg, Reg, Reg),
    SquareRoot(Reg, Reg),
    JumpIfLess(Reg, Reg, Label),
    /// The callee's registers start at this one, which holds its first argument and gets its result.
    Call(Reg, Label),
    Return(Reg),
}

#[derive(Clone, Copy, PartialEq, Debug, Jit)]
pub enum Fault {
    IntegerOverflow,
    StackOverflow,
}

/// The most registers that one function may use.
const FRAME_SIZE: usize = 16;

#[jit]
impl Value {
    fn as_float(self) -> f64 {
        match self {
            Value::Int(int) => int as f64,
            Value::Float(float) => float,
        }
    }

    fn add(self, other: Value) -> Result<Value, Fault> {
        Ok(match (self, other) {
            (Value::Int(a), Value::Int(b)) => Value::Int(fits(a.checked_add(b))?),
            _ => Value::Float(self.as_float() + other.as_float()),
        })
    }

    fn subtract(self, other: Value) -> Result<Value, Fault> {
        Ok(match (self, other) {
            (Value::Int(a), Value::Int(b)) => Value::Int(fits(a.checked_sub(b))?),
            _ => Value::Float(self.as_float() - other.as_float()),
        })
    }

    fn multiply(self, other: Value) -> Result<Value, Fault> {
        Ok(match (self, other) {
            (Value::Int(a), Value::Int(b)) => Value::Int(fits(a.checked_mul(b))?),
            _ => Value::Float(self.as_float() * other.as_float()),
        })
    }

    fn is_less(self, other: Value) -> bool {
        match (self, other) {
            (Value::Int(a), Value::Int(b)) => a < b,
            _ => self.as_float() < other.as_float(),
        }
    }
}

#[jit]
fn fits(result: Option<i64>) -> Result<i64, Fault> {
    result.ok_or(Fault::IntegerOverflow)
}

/// Runs the function at `pc`, whose registers are the first of `frame`.
#[jit]
pub fn run(code: &Frozen<Vec<Op>>, mut pc: Label, frame: &mut [Value]) -> Result<Value, Fault> {
    loop {
        merge_point!(green(code, pc), location = describe);
        let op = code[pc];
        pc += 1;
        match op {
            Op::Load(to, value) => frame[to] = value,
            Op::Move(to, from) => frame[to] = frame[from],
            Op::Add(to, a, b) => frame[to] = frame[a].add(frame[b])?,
            Op::Subtract(to, a, b) => frame[to] = frame[a].subtract(frame[b])?,
            Op::Multiply(to, a, b) => frame[to] = frame[a].multiply(frame[b])?,
            Op::Divide(to, a, b) => {
                frame[to] = Value::Float(frame[a].as_float() / frame[b].as_float());
            }
            Op::SquareRoot(to, a) => frame[to] = Value::Float(frame[a].as_float().sqrt()),
            Op::JumpIfLess(a, b, target) => {
                if frame[a].is_less(frame[b]) {
                    if target < pc {
                        loop_header!();
                    }
                    pc = target;
                }
            }
            Op::Call(base, _) if frame.len() < base + FRAME_SIZE => {
                return Err(Fault::StackOverflow);
            }
            Op::Call(base, function) => frame[base] = run(code, function, &mut frame[base..])?,
            Op::Return(result) => return Ok(frame[result]),
        }
    }
}

fn describe(_: &Frozen<Vec<Op>>, pc: Label) -> String {
    format!("instruction {pc}")
}
