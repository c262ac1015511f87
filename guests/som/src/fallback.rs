//! What happens when an inlined send, such as `ifTrue:`, meets a receiver that it did not expect.
//!
//! The method is compiled again with that one send left as it was written. The activation moves to a
//! frame for the new code, and goes on there.

use holloway::gc::{Frame, Gc};

use crate::bytecode::{Fallback, Index, Inlined, Method, NO_CONTEXT};
use crate::compiler::compile_fallback;
use crate::send::activate;
use crate::unwind::{Outcome, fault};
use crate::value::Value;

/// Finishes an activation that stands at the start of an inlined send.
#[cold]
pub fn fall_back(method: Gc<Method>, inlined: Index, old: Frame<Value>) -> Outcome {
    let send = &method.code.inlined[usize::from(inlined)];
    let fallback = version_without(method, send)?;
    let new = Frame::new((), fallback.method.code.frame_size, Value::Nil);
    for register in 0..old.len().min(new.len()) {
        new.set(register, old.get(register));
    }
    // The blocks are real now, so more variables may be captured.
    for &register in fallback.point.cells.iter().filter(|cell| !send.point.cells.contains(cell)) {
        new.set(register.into(), Value::new_cell(old.get(register.into())));
    }
    for (&from, to) in send.point.operands.iter().zip(&fallback.point.operands) {
        if let Some(register) = to.as_register() {
            new.set(register.into(), method.code.read(&old, from));
        }
    }
    activate(fallback.method, fallback.pc, NO_CONTEXT, new)
}

fn version_without(method: Gc<Method>, send: &Inlined) -> Outcome<Gc<Fallback>> {
    let versions = &method.origin.fallbacks;
    let mut known = std::iter::successors(versions.get(), |fallback| fallback.next);
    if let Some(fallback) = known.find(|fallback| fallback.block == send.block) {
        return Ok(fallback);
    }
    let fallback = compile_fallback(&method, send.block)
        .map_err(|error| fault(format!("{}.som:{error}", *method.holder.name)))?;
    let fallback = Gc::lasting(fallback);
    versions.set(Some(fallback));
    Ok(fallback)
}
