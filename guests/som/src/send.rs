//! Sending a message: finding its method, and calling that with a new frame.

use holloway::gc::{Frame, Gc, GcCell};
use holloway::hint::we_are_jitted;
use holloway::{jit, promote};

use crate::bytecode::{Context, Kind, Method, NO_CONTEXT, Site};
use crate::class::{Class, Symbol, lookup, lookup_above, lookup_at};
use crate::interpreter::{clear, lacks_field, run};
use crate::primitives::Call;
use crate::universe::Universe;
use crate::unwind::{Outcome, Unwind, fault};
use crate::value::Value;

/// Sends the message of a site, whose operands are in the sender's frame.
#[jit(unroll_safe)]
#[inline(always)]
pub fn send(sender: Gc<Method>, site: &Site, context: Context, frame: &Frame<Value>) -> Outcome {
    let (code, operands) = (&sender.code, &site.operands);
    let receiver = code.read(frame, operands[0]);
    let found = if site.is_super {
        lookup_above(sender.holder, site.selector)
    } else {
        lookup_at(site.last_found, sender.universe.class_of(receiver), site.selector)
    };
    let Some(method) = found else { return reject(sender, site, frame) };
    let (callee, callee_frame) = match method.kind {
        Kind::Bytecode => (method, new_frame(method, receiver)),
        Kind::RunBlock => block_frame(method, receiver)?,
        Kind::Constant(value) => return Ok(value),
        Kind::Getter(field) => {
            return receiver.field(field as usize).ok_or_else(|| lacks_field(method));
        }
        Kind::Setter(field) => {
            return match receiver.set_field(field as usize, code.read(frame, operands[1])) {
                Some(()) => Ok(receiver),
                None => Err(lacks_field(method)),
            };
        }
        Kind::Primitive(primitive) => {
            let first = argument(sender, site, frame, 1);
            let (second, third) =
                (argument(sender, site, frame, 2), argument(sender, site, frame, 3));
            return primitive(Call { method, sender, receiver, first, second, third });
        }
    };
    let mut callee_context = NO_CONTEXT;
    for (register, &operand) in operands.iter().enumerate().skip(1) {
        let value = code.read(frame, operand);
        callee_frame.set(register, value);
        if let Value::Block(_) = value {
            callee_context = site.extend(context);
        }
    }
    if we_are_jitted() {
        clear(frame, &site.dead);
    }
    activate(callee, 0, callee_context, callee_frame)
}

/// An operand of a site, or nil if it has too few.
#[jit]
#[inline(always)]
fn argument(sender: Gc<Method>, site: &Site, frame: &Frame<Value>, index: usize) -> Value {
    match site.operands.get(index) {
        Some(&operand) => sender.code.read(frame, operand),
        None => Value::Nil,
    }
}

#[jit]
#[inline(always)]
fn new_frame(method: Gc<Method>, receiver: Value) -> Frame<Value> {
    let frame = Frame::new((), method.code.frame_size, Value::Nil);
    frame.set(0, receiver);
    frame
}

/// The code of a block that is sent `value` or the like, and a frame that lacks only the arguments.
#[jit(unroll_safe)]
#[inline(always)]
fn block_frame(primitive: Gc<Method>, receiver: Value) -> Outcome<(Gc<Method>, Frame<Value>)> {
    let Value::Block(block) = receiver else { return Err(is_unfit_block(primitive)) };
    let method = promote(*block.head());
    if method.arity != primitive.arity {
        return Err(is_unfit_block(primitive));
    }
    let frame = new_frame(method, if method.code.keeps_block { receiver } else { Value::Nil });
    for (index, &captured) in block[..method.code.captures.len()].iter().enumerate() {
        frame.set(1 + method.arity + index, captured);
    }
    Ok((method, frame))
}

/// Runs a method or a block to its end, which may be a `^` in one of the method's blocks.
#[jit]
#[inline(always)]
pub fn activate(method: Gc<Method>, pc: usize, context: Context, frame: Frame<Value>) -> Outcome {
    if !method.code.has_home {
        return run(method, pc, context, frame);
    }
    let home = Gc::new(GcCell::new(Value::Nil));
    frame.set(1 + method.arity, Value::Cell(home));
    let outcome = match run(method, pc, context, frame) {
        Err(Unwind::Return(target)) if target == home => Ok(home.get()),
        outcome => outcome,
    };
    home.set(Value::Bool(true));
    outcome
}

#[jit(unroll_safe)]
#[inline(always)]
fn reject(sender: Gc<Method>, site: &Site, frame: &Frame<Value>) -> Outcome {
    let arguments = crate::primitives::new_array(site.operands.len() - 1);
    for (index, &operand) in site.operands.iter().enumerate().skip(1) {
        arguments[index - 1].set(sender.code.read(frame, operand));
    }
    let receiver = sender.code.read(frame, site.operands[0]);
    not_understood(sender.universe, receiver, site.selector, Value::Array(arguments))
}

#[cold]
fn not_understood(
    universe: Gc<Universe>,
    receiver: Value,
    selector: Gc<Symbol>,
    arguments: Value,
) -> Outcome {
    let class = universe.class_of(receiver);
    match lookup(class, universe.symbol("doesNotUnderstand:arguments:")) {
        Some(handler) => invoke(handler, receiver, &[Value::Symbol(selector), arguments]),
        None => Err(fault(format!("{} does not understand #{}", *class.name, *selector))),
    }
}

/// Sends a message for the machine itself. The operands start with the receiver.
pub fn send_named(universe: Gc<Universe>, selector: &str, operands: &[Value]) -> Outcome {
    let class = universe.class_of(operands[0]);
    perform(class, universe.symbol(selector), operands[0], &operands[1..])
}

/// Sends a message as if the receiver had this class. The arguments are not used once code runs.
pub fn perform(
    class: Gc<Class>,
    selector: Gc<Symbol>,
    receiver: Value,
    arguments: &[Value],
) -> Outcome {
    match lookup(class, selector) {
        Some(method) => invoke(method, receiver, arguments),
        None => {
            let arguments = Value::array(arguments.iter().copied());
            not_understood(class.universe, receiver, selector, arguments)
        }
    }
}

/// Calls a method without a site. The arguments are not used once code runs.
pub fn invoke(method: Gc<Method>, receiver: Value, arguments: &[Value]) -> Outcome {
    if arguments.len() != method.arity {
        let (wanted, given) = (method.arity, arguments.len());
        return Err(fault(format!("{} got {given} arguments, but takes {wanted}", *method)));
    }
    let (callee, frame) = match method.kind {
        Kind::Primitive(primitive) => {
            let [first, second, third] =
                std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(Value::Nil));
            // A primitive may lead straight back here, and no portal would check the stack.
            holloway::gc::poll();
            return primitive(Call { method, sender: method, receiver, first, second, third });
        }
        Kind::RunBlock => block_frame(method, receiver)?,
        _ => (method, new_frame(method, receiver)),
    };
    for (index, &argument) in arguments.iter().enumerate() {
        frame.set(1 + index, argument);
    }
    activate(callee, 0, NO_CONTEXT, frame)
}

fn is_unfit_block(primitive: Gc<Method>) -> Unwind {
    fault(format!("{} needs a block with {} parameters", *primitive, primitive.arity))
}
