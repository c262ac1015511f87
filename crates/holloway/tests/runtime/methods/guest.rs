//! A dynamically typed register machine, with an instruction for each way to use a frame.

use std::any::Any;
use std::panic::resume_unwind;

use holloway::gc::{Array, Frame, Gc, GcCell, Quasi, Trace};
use holloway::{Jit, catch, jit, loop_header, merge_point, promote};

pub type Reg = usize;
pub type Label = usize;

pub const REGISTERS: usize = 7;
/// The registers below this can be chosen by a number that is not constant.
pub const INDEXED: usize = 4;
const MAX_DEPTH: u8 = 4;

#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
pub enum Value {
    Nil,
    Unset,
    Integer(i64),
    Float(f64),
    Cell(Gc<GcCell<Value>>),
    Pair(Gc<Pair>),
    Short(i16, u8),
}

#[derive(Jit, Trace)]
pub struct Pair {
    first: i64,
    rest: Value,
}

#[derive(Clone, Copy, Jit, Trace)]
struct Head {
    depth: u8,
    kept: Value,
}

type Locals = Frame<Value, Head>;

#[derive(Jit, Trace)]
pub struct World {
    pub fuel: GcCell<i64>,
    /// Of all that was printed.
    pub digest: GcCell<i64>,
    global: Quasi<Value>,
}

/// An instruction. Where it has a result, that goes to the first register.
#[derive(Clone, Copy, Debug, Jit, Trace)]
#[repr(u8)]
pub enum Op {
    Set(Reg, i64),
    Move(Reg, Reg),
    /// Gives an integer for two integers whose sum fits, and else a float.
    Add(Reg, Reg, Reg),
    Multiply(Reg, Reg, Reg),
    Modulo(Reg, Reg, i64),
    /// Makes the variant with this number from a register.
    Make(Reg, Reg, u8),
    /// Makes the variant that its own number chooses.
    Change(Reg),
    /// What a cell or a pair holds.
    Open(Reg, Reg),
    /// Writes the second register to the cell in the first.
    Fill(Reg, Reg),
    /// The second register's number chooses a register.
    GetAt(Reg, Reg),
    SetAt(Reg, Reg),
    /// These exchange a register with the frame's head, and with a parameter of the portal.
    SwapHead(Reg),
    SwapRed(Reg),
    /// Native code exchanges two registers.
    Lend(Reg, Reg),
    /// Replaces the frame by a copy with so many more slots.
    Renew(usize),
    Length(Reg),
    GetGlobal(Reg),
    SetGlobal(Reg),
    /// Promotes the number or the object in a register.
    Promote(Reg),
    /// Follows a chain of pairs, in a loop of the interpreter's own.
    Walk(Reg),
    Print(Reg),
    Jump(Label),
    JumpIfLess(Reg, Reg, Label),
    JumpIfInteger(Reg, Label),
    /// Adds one to a register, and jumps if that is less than the second.
    Next(Reg, Reg, Label),
    /// Spends fuel, or else jumps. So it does if calls are nested too deeply.
    Spend(Label),
    /// The callee gets the second register as its register 0.
    Call(Reg, Reg, Label),
    /// A call that exposes the frame and catches panics.
    Try(Reg, Reg, Label),
    /// If the register's number is a multiple of 4, these exchange it with the same register of an
    /// exposed frame, and panic.
    Meddle(Reg),
    Throw(Reg),
    Return(Reg),
}

#[jit]
pub fn number(value: Value) -> i64 {
    match value {
        Value::Nil => 0,
        Value::Unset => 1,
        Value::Integer(integer) => integer,
        Value::Float(float) => float as i64,
        Value::Cell(_) => 3,
        Value::Pair(pair) => first(pair),
        Value::Short(high, low) => high as i64 + low as i64,
    }
}

#[jit]
fn first(pair: Gc<Pair>) -> i64 {
    pair.first
}

/// Tells apart all that differ in their first few levels.
pub fn digest(value: Value, levels: u32) -> i64 {
    let (variant, content) = match value {
        Value::Nil => (1, 0),
        Value::Unset => (2, 0),
        Value::Integer(integer) => (3, integer),
        Value::Float(float) => (4, float.to_bits() as i64),
        Value::Short(high, low) => (5, i64::from(high) << 8 | i64::from(low)),
        _ if levels == 0 => (6, 0),
        Value::Cell(cell) => (7, digest(cell.get(), levels - 1)),
        Value::Pair(pair) => (8, pair.first ^ digest(pair.rest, levels - 1)),
    };
    content.wrapping_mul(31).wrapping_add(variant)
}

#[jit]
fn make(variant: u8, from: Value) -> Value {
    match variant {
        0 => Value::Nil,
        1 => Value::Unset,
        2 => Value::Integer(number(from)),
        3 => Value::Float(number(from) as f64 + 0.5),
        4 => Value::Cell(Gc::new(GcCell::new(from))),
        5 => Value::Pair(Gc::new(Pair { first: number(from).wrapping_add(1), rest: from })),
        _ => Value::Short(number(from) as i16, 200),
    }
}

#[jit]
fn add(a: Value, b: Value) -> Value {
    if let (Value::Integer(a), Value::Integer(b)) = (a, b)
        && let Some(sum) = a.checked_add(b)
    {
        return Value::Integer(sum);
    }
    Value::Float(number(a) as f64 + number(b) as f64)
}

#[jit(unroll_safe)]
fn walk(mut value: Value) -> Value {
    let mut sum = 0i64;
    while let Value::Pair(pair) = value {
        (sum, value) = (sum.wrapping_add(pair.first), pair.rest);
    }
    Value::Integer(sum)
}

#[jit(unroll_safe)]
fn renewed(old: Locals, more: usize) -> Locals {
    let new = Frame::new(old.head(), REGISTERS + more, Value::Nil);
    for register in 0..REGISTERS {
        new.set(register, old.get(register));
    }
    new
}

fn exchange(frame: &Locals, a: Reg, b: Reg) {
    let held = frame.get(a);
    frame.set(a, frame.get(b));
    frame.set(b, held);
}

fn meddle(register: Reg, value: Value) -> Value {
    let swap = |frame: &Locals| {
        let held = frame.get(register);
        frame.set(register, value);
        held
    };
    Locals::exposed(0, swap).unwrap_or(Value::Unset)
}

fn print(world: Gc<World>, value: Value) {
    world.digest.set(world.digest.get().wrapping_mul(1009) ^ digest(value, 3));
}

fn throw(number: i64) {
    resume_unwind(Box::new(number))
}

pub fn recover(payload: Box<dyn Any + Send>) -> Value {
    Value::Integer(*payload.downcast().unwrap_or_else(|other| resume_unwind(other)))
}

/// The code, the function in it, the world, the argument and the depth.
pub type Job = (Array<Op>, Label, Gc<World>, Value, u8);

#[jit]
#[inline(never)]
pub fn call((code, function, world, argument, depth): Job) -> Value {
    let frame = Frame::new(Head { depth, kept: Value::Nil }, REGISTERS, Value::Nil);
    frame.set(0, argument);
    run(code, function, world, Value::Nil, frame)
}

#[jit]
#[inline(never)]
fn attempt(job: Job) -> Value {
    catch(call, job, recover)
}

#[jit]
fn run(
    code: Array<Op>,
    mut pc: Label,
    world: Gc<World>,
    mut red: Value,
    mut frame: Locals,
) -> Value {
    loop {
        merge_point!(green(code, pc), location = describe);
        let mut next = pc + 1;
        match code[pc] {
            Op::Set(to, integer) => frame.set(to, Value::Integer(integer)),
            Op::Move(to, from) => frame.set(to, frame.get(from)),
            Op::Add(to, a, b) => frame.set(to, add(frame.get(a), frame.get(b))),
            Op::Multiply(to, a, b) => {
                let product = number(frame.get(a)).wrapping_mul(number(frame.get(b)));
                frame.set(to, Value::Integer(product));
            }
            Op::Modulo(to, from, divisor) => {
                frame.set(to, Value::Integer(number(frame.get(from)) % divisor));
            }
            Op::Make(to, from, variant) => frame.set(to, make(variant, frame.get(from))),
            Op::Change(at) => frame.set(at, make(number(frame.get(at)) as u8 % 7, frame.get(at))),
            Op::Open(to, from) => match frame.get(from) {
                Value::Cell(cell) => frame.set(to, cell.get()),
                Value::Pair(pair) => frame.set(to, pair.rest),
                _ => {}
            },
            Op::Fill(cell, from) => {
                if let Value::Cell(cell) = frame.get(cell) {
                    cell.set(frame.get(from));
                }
            }
            Op::GetAt(to, at) => frame.set(to, frame.get(number(frame.get(at)) as usize % INDEXED)),
            Op::SetAt(from, at) => {
                frame.set(number(frame.get(at)) as usize % INDEXED, frame.get(from));
            }
            Op::SwapHead(at) => {
                let head = frame.head();
                frame.set_head(Head { kept: frame.get(at), ..head });
                frame.set(at, head.kept);
            }
            Op::SwapRed(at) => {
                let held = frame.get(at);
                frame.set(at, red);
                red = held;
            }
            Op::Lend(a, b) => exchange(&frame, a, b),
            Op::Renew(more) => frame = renewed(frame, more),
            Op::Length(to) => frame.set(to, Value::Integer(frame.len() as i64)),
            Op::GetGlobal(to) => frame.set(to, promote(world).global.get()),
            Op::SetGlobal(from) => world.global.set(frame.get(from)),
            Op::Promote(at) => match frame.get(at) {
                Value::Integer(integer) => frame.set(at, Value::Integer(promote(integer))),
                Value::Pair(pair) => frame.set(at, Value::Pair(promote(pair))),
                _ => {}
            },
            Op::Walk(at) => frame.set(at, walk(frame.get(at))),
            Op::Print(from) => print(world, frame.get(from)),
            Op::Jump(target) => next = target,
            Op::JumpIfLess(a, b, target) => {
                if number(frame.get(a)) < number(frame.get(b)) {
                    next = target;
                }
            }
            Op::JumpIfInteger(at, target) => {
                if let Value::Integer(_) = frame.get(at) {
                    next = target;
                }
            }
            Op::Next(counter, limit, target) => {
                let count = number(frame.get(counter)).wrapping_add(1);
                frame.set(counter, Value::Integer(count));
                if count < number(frame.get(limit)) {
                    next = target;
                }
            }
            Op::Spend(target) => {
                world.fuel.set(world.fuel.get() - 1);
                if world.fuel.get() < 0 || frame.head().depth > MAX_DEPTH {
                    next = target;
                }
            }
            Op::Call(to, argument, function) => {
                let job = (code, function, world, frame.get(argument), frame.head().depth + 1);
                frame.set(to, call(job));
            }
            Op::Try(to, argument, function) => {
                let job = (code, function, world, frame.get(argument), frame.head().depth + 1);
                frame.set(to, frame.expose(attempt, job));
            }
            Op::Meddle(at) => {
                if number(frame.get(at)) % 4 == 0 {
                    frame.set(at, meddle(at, frame.get(at)));
                }
            }
            Op::Throw(at) => {
                if number(frame.get(at)) % 4 == 0 {
                    throw(number(frame.get(at)));
                }
            }
            Op::Return(from) => return frame.get(from),
        }
        if next <= pc {
            loop_header!();
        }
        pc = next;
    }
}

fn describe(_: Array<Op>, pc: Label) -> String {
    format!("instruction {pc}")
}

pub fn world() -> Gc<World> {
    let global = Quasi::new(Value::Integer(5));
    Gc::new(World { fuel: GcCell::new(0), digest: GcCell::new(0), global })
}

/// A program that calls its first instruction, and gives digests of the result and of the output.
pub fn program(ops: &[Op], argument: i64) -> impl Fn() -> [i64; 2] {
    move || {
        let world = world();
        let result = call((Array::from_slice((), ops), 0, world, Value::Integer(argument), 0));
        [digest(result, 3), world.digest.get()]
    }
}
