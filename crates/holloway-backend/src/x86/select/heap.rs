//! Barriers and clearing.

use holloway_ir::{Opcode, Scalar, Value};

use super::{FLOAT, INT, INT_RM, Selector};
use crate::addressed::Place;
use crate::mir::{Arg, Role, Source};
use crate::x86::op::Kind;

/// The most that is cleared by stores instead of by a call.
const INLINE_CLEAR_BYTES: i32 = 256;
const WIDE_BYTES: i32 = 16;

impl<const W: u32> Selector<'_, '_, W> {
    pub(super) fn test_card(&mut self, at: Value) {
        let nursery = self.cx.environment.nursery.as_ref().expect("there is a nursery");
        let address = match self.cx.trace[at].opcode {
            Opcode::Barrier => Place::at(self.cx.source(self.cx.trace.args(at)[0]), 0),
            _ => self.address(at),
        };
        let temp = Arg::new(Role::Temp, self.cx.new_var(), INT);
        let cards = Arg::read(Source::Const(nursery.cards), Self::INT_OR_IMM);
        self.emit_with(Kind::Barrier, &[temp, cards], address, INT_RM);
    }

    pub(super) fn clear_by_stores(&mut self, base: Source, offset: i32, bytes: i32) -> bool {
        if bytes > INLINE_CLEAR_BYTES {
            return false;
        }
        let mut done = 0;
        while done < bytes {
            let size = 1 << (bytes - done).min(WIDE_BYTES).ilog2();
            let (kind, zero) = match size {
                1 => (Kind::Store(Scalar::U8), Self::INT_OR_IMM),
                2 => (Kind::Store(Scalar::U16), Self::INT_OR_IMM),
                4 => (Kind::Store(Scalar::U32), Self::INT_OR_IMM),
                8 if W == 8 => (Kind::Store(Scalar::I64), Self::INT_OR_IMM),
                8 => (Kind::Store(Scalar::I64), FLOAT),
                _ => (Kind::StoreWide, FLOAT),
            };
            let to = Place::at(base, offset + done);
            self.emit_with(kind, &[Arg::read(Source::Const(0), zero)], to, INT_RM);
            done += size;
        }
        true
    }
}
