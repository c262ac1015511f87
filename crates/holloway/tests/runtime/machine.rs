//! A guest for the tests that need guest programs: a register machine with calls and memory.

use holloway::hint::{cold_path, is_constant, we_are_jitted};
use holloway::{Frozen, Jit, jit, loop_header, merge_point, promote};

/// How many integer registers a function has, and how many float ones.
pub const REGISTERS: usize = 8;
pub const FLOATS: usize = 2;

pub type Reg = usize;
pub type Label = usize;

/// An instruction. Where it has a result, that goes to the first register.
#[derive(Clone, Copy, Debug, Jit)]
pub enum Op {
    Set(Reg, i64),
    /// Adds a constant.
    Step(Reg, i64),
    Int(IntOp, Reg, Reg, Reg),
    SetFloat(Reg, f64),
    Float(FloatOp, Reg, Reg, Reg),
    ToFloat(Reg, Reg),
    ToInt(Reg, Reg),
    /// A value and its address, which is a register plus a constant. Out of range, it panics.
    Load(Area, Reg, Reg, i64),
    Store(Area, Reg, Reg, i64),
    /// Appends to the output, in a residual call.
    Print(Reg),
    Promote(Reg),
    Cold,
    Jump(Test, Reg, Reg, Label),
    /// The callee gets the second register as its register 0, and zeros in the others.
    Call(Reg, Reg, Label),
    Return(Reg),
}

#[derive(Clone, Copy, Debug, Jit)]
pub enum IntOp {
    Add,
    Subtract,
    Multiply,
    And,
    Xor,
    ShiftLeft,
    ShiftRight,
    /// On overflow, gives the first operand.
    CheckedAdd,
    CheckedMultiply,
    /// Panics on a zero.
    Divide,
    UnsignedRemainder,
    Multiply32,
    Narrow,
    Minimum,
    /// A helper with a `match`, one with a loop, and one with locals in memory.
    Classify,
    Mix,
    Choose,
}

#[derive(Clone, Copy, Debug, Jit)]
pub enum FloatOp {
    Add,
    Multiply,
    Divide,
    Root,
    Floor,
    Single,
}

#[derive(Clone, Copy, Debug, Jit)]
pub enum Test {
    Less,
    Below,
    Equal,
    NotEqual,
    /// Of the float registers with these numbers, modulo their count.
    FloatLess,
}

#[derive(Clone, Copy, Debug, Jit)]
pub enum Area {
    Words,
    Bytes,
}

/// All that a program can change.
#[derive(Clone, PartialEq, Debug, Jit)]
pub struct Memory {
    pub words: Vec<i64>,
    pub bytes: Vec<u8>,
    pub output: Vec<i64>,
}

impl Memory {
    pub const SIZE: usize = 32;

    pub fn new() -> Memory {
        Memory { words: vec![1; Self::SIZE], bytes: vec![2; Self::SIZE], output: Vec::new() }
    }
}

#[derive(Jit)]
pub struct Frame {
    ints: [i64; REGISTERS],
    floats: [f64; FLOATS],
}

#[jit]
pub fn call(code: &Frozen<Vec<Op>>, function: Label, argument: i64, memory: &mut Memory) -> i64 {
    let mut frame = Frame { ints: [argument, 0, 0, 0, 0, 0, 0, 0], floats: [0.0, 0.0] };
    run(code, function, &mut frame, memory)
}

/// A program that calls its first instruction, and gives the result and the memory.
pub fn program(code: &[Op], argument: i64) -> impl Fn() -> (i64, Memory) + use<> {
    let code = Frozen::new(code.to_vec());
    move || {
        let mut memory = Memory::new();
        (call(&code, 0, argument, &mut memory), memory)
    }
}

#[jit]
fn run(code: &Frozen<Vec<Op>>, mut pc: Label, frame: &mut Frame, memory: &mut Memory) -> i64 {
    loop {
        merge_point!(green(code, pc), location = describe);
        let (op, ints, floats) = (code[pc], &mut frame.ints, &mut frame.floats);
        pc += 1;
        match op {
            Op::Set(to, value) => ints[to] = value,
            Op::Step(to, step) => ints[to] = ints[to].wrapping_add(step),
            Op::Int(op, to, a, b) => ints[to] = int(op, ints[a], ints[b]),
            Op::SetFloat(to, value) => floats[to] = value,
            Op::Float(op, to, a, b) => floats[to] = float(op, floats[a], floats[b]),
            Op::ToFloat(to, from) => floats[to] = ints[from] as f64,
            Op::ToInt(to, from) => ints[to] = floats[from] as i64,
            Op::Load(area, to, base, offset) => {
                let address = ints[base].wrapping_add(offset) as usize;
                ints[to] = match area {
                    Area::Words => memory.words[address],
                    Area::Bytes => memory.bytes[address] as i64,
                };
            }
            Op::Store(area, from, base, offset) => {
                let address = ints[base].wrapping_add(offset) as usize;
                match area {
                    Area::Words => memory.words[address] = ints[from],
                    Area::Bytes => memory.bytes[address] = ints[from] as u8,
                }
            }
            Op::Print(from) => print(&mut memory.output, ints[from]),
            Op::Promote(register) => {
                if we_are_jitted() && !is_constant(ints[register]) {
                    ints[register] = promote(ints[register]);
                }
            }
            Op::Cold => cold_path(),
            Op::Jump(test, a, b, target) => {
                let holds = match test {
                    Test::Less => ints[a] < ints[b],
                    Test::Below => (ints[a] as u64) < ints[b] as u64,
                    Test::Equal => ints[a] == ints[b],
                    Test::NotEqual => ints[a] != ints[b],
                    Test::FloatLess => floats[a % FLOATS] < floats[b % FLOATS],
                };
                if holds {
                    if target < pc {
                        loop_header!();
                    }
                    pc = target;
                }
            }
            Op::Call(to, argument, function) => {
                ints[to] = call(code, function, ints[argument], memory)
            }
            Op::Return(result) => return ints[result],
        }
    }
}

fn describe(_: &Frozen<Vec<Op>>, pc: Label) -> String {
    format!("instruction {pc}")
}

fn print(output: &mut Vec<i64>, value: i64) {
    output.push(value);
}

#[jit]
fn int(op: IntOp, a: i64, b: i64) -> i64 {
    match op {
        IntOp::Add => a.wrapping_add(b),
        IntOp::Subtract => a.wrapping_sub(b),
        IntOp::Multiply => a.wrapping_mul(b),
        IntOp::And => a & b,
        IntOp::Xor => a ^ b,
        IntOp::ShiftLeft => a << (b & 63),
        IntOp::ShiftRight => a >> (b & 63),
        IntOp::CheckedAdd => a.checked_add(b).unwrap_or(a),
        IntOp::CheckedMultiply => a.checked_mul(b).unwrap_or(a),
        IntOp::Divide => a.wrapping_div(b),
        IntOp::UnsignedRemainder => (a as u64 % (b as u64 | 1)) as i64,
        IntOp::Multiply32 => (a as i32).wrapping_mul(b as i32) as i64,
        IntOp::Narrow => a as i8 as i64 + b as u16 as i64,
        IntOp::Minimum => a.min(b),
        IntOp::Classify => classify(a as i32, b),
        IntOp::Mix => mix(a, b & 3),
        IntOp::Choose => choose(a, b),
    }
}

#[jit]
fn classify(key: i32, other: i64) -> i64 {
    match key {
        -2 => 20,
        -1 => 10,
        0 => other,
        1 | 2 => !other,
        4 => 40,
        5 => 50,
        _ => 7,
    }
}

#[jit]
fn mix(mut value: i64, rounds: i64) -> i64 {
    for round in 0..rounds {
        value = value.wrapping_mul(31) ^ round;
    }
    value
}

#[jit]
fn choose(a: i64, b: i64) -> i64 {
    let mut halves = [a as i32, 1, b as i32, 2];
    halves[(a & 3) as usize] = 9;
    halves[(b & 3) as usize] as i64
}

#[jit]
fn float(op: FloatOp, a: f64, b: f64) -> f64 {
    match op {
        FloatOp::Add => a + b,
        FloatOp::Multiply => a * b,
        FloatOp::Divide => a / b,
        FloatOp::Root => a.abs().sqrt(),
        FloatOp::Floor => (-a).floor(),
        FloatOp::Single => (a as f32 - b as f32) as f64,
    }
}
