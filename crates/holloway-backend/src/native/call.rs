//! Calls of C, under a convention in which each argument takes one register or one 64-bit word.

use holloway_ir::{Abi, CallDescr};
use smallvec::SmallVec;

use super::linux::errno;
use super::{Target as Host, call_with};
use crate::convention::Argument;
use crate::location::{Class, Reg};
use crate::target::Target;

/// Calls a C function whose signature is known only now.
///
/// # Safety
///
/// `function` must have that signature, and be safe to call with these arguments.
#[inline]
pub unsafe fn call_c(descr: &CallDescr, function: u64, args: &[u64], outputs: &mut [u64]) {
    let (mut registers, mut stack) = ([0_u64; Reg::COUNT], SmallVec::<[u64; 8]>::new());
    let mut places = Host::CONVENTION.arguments(Abi::C);
    for (param, &word) in descr.params.iter().zip(args) {
        let (ty, word) = (param.widest(), param.extend(word));
        match places.next(Class::of(ty)) {
            Argument::Reg(reg) => registers[reg.index()] = Host::REGISTERS.held(ty, word),
            Argument::Stack(_) => stack.push(word),
        }
    }
    // An even count keeps the stack aligned.
    stack.resize(stack.len().next_multiple_of(2), 0);
    let errno = (descr.abi == Abi::CErrno).then(errno);
    // SAFETY: the caller vouches for the call, and `errno` is this thread's.
    let errno = unsafe {
        errno.inspect(|errno| errno.write(0));
        call_with(function, &mut registers, stack.as_ptr(), size_of_val(&stack[..]));
        errno.map(|errno| errno.read() as u64)
    };
    let results = descr.results.iter().map(|result| {
        let (ty, reg) = (result.widest(), Host::CONVENTION.result(Class::of(result.widest())));
        result.extend(Host::REGISTERS.canonical(ty, registers[reg.index()]))
    });
    outputs.iter_mut().zip(results.chain(errno)).for_each(|(output, word)| *output = word);
}
