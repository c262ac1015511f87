//! Calls of native functions.

use holloway_ir::{Abi, Scalar};

use super::X86;
use super::emit::Emitter;
use super::encoding::Size::{Dword, Qword};
use super::encoding::{Packed, Rm};
use super::registers::{RAX, RDI, RDX, RSP};
use crate::emit::NativeCall;
use crate::location::Class;
use crate::target::Target;

impl<const W: u32> Emitter<'_, W> {
    pub(super) fn call_native(&mut self, call: &NativeCall) {
        let places = if Self::WORD == Dword && call.abi != Abi::Packed {
            self.stack_arguments(call);
            let callee = NativeCall { args: &call.args[..1], locs: &call.locs[..1], ..*call };
            self.pass_arguments(&callee, 0)
        } else {
            self.pass_arguments(call, X86::<W>::RESERVED_BYTES)
        };
        if call.abi == Abi::CErrno {
            self.asm.constant(RAX, self.unit.environment.helpers.errno);
            self.asm.store_immediate(Dword, Rm::at(RAX, 0), 0);
        }
        match (call.abi, Self::WORD) {
            (Abi::Packed, Qword) => self.asm.copy(RDI, RSP),
            (Abi::Packed, _) => {
                self.asm.lea(Dword, RAX, Rm::at(RSP, X86::<W>::RESERVED_BYTES as i32));
                self.asm.store(Dword, Rm::at(RSP, 0), RAX);
            }
            // A variadic function is told how many float registers are in use.
            (_, Qword) => self.asm.constant(RAX, places.taken[Class::Float as usize] as u64),
            _ => {}
        }
        self.asm.call(X86::<W>::CONVENTION.callee.into());
    }

    /// x86-32 leaves no gaps between the arguments of a C function. Selection has made singles integers.
    fn stack_arguments(&mut self, call: &NativeCall) {
        let mut offset = 0;
        for (arg, &from) in call.args.iter().zip(call.locs).skip(1) {
            let size = if arg.constraint.class == Class::Int { Dword } else { Qword };
            self.put(size, Rm::at(RSP, offset), from);
            offset += size as i32;
        }
    }

    /// Moves a result that x86-32 returns in `st0` or `edx:eax` to an SSE register.
    pub(super) fn fetch_wide_result(&mut self, scalar: Scalar) {
        let to = X86::<W>::CONVENTION.result(Class::Float);
        match scalar {
            Scalar::F32 | Scalar::F64 => {
                self.asm.pop_x87(Self::size_of(scalar), Rm::at(RSP, 0));
                self.asm.load(scalar, to, Rm::at(RSP, 0));
            }
            Scalar::I64 => {
                self.asm.copy(to, RAX);
                self.asm.copy(Self::SCRATCH, RDX);
                self.asm.packed(Packed::Interleave, to, Self::SCRATCH.into());
            }
            _ => {}
        }
    }
}
