//! What the GC rewrite leaves: bumps, calls of the collector, clearing and barriers.

use holloway_ir::object::{HEADER_BYTES, MIN_BYTES};
use holloway_ir::{Opcode, Operand, Scalar, Value};

use super::memory::Place;
use super::{FLOAT, IN_RAX, INT, INT_OR_IMM, INT_RM, Selector};
use crate::location::{Class, RegSet};
use crate::mir::{Arg, Role, Safepoint, Source};
use crate::x86::encoding::Size;
use crate::x86::op::Kind;

/// The most that is cleared by stores instead of by a call.
const INLINE_CLEAR_BYTES: i32 = 256;
const WIDE_BYTES: i32 = 16;

impl Selector<'_, '_> {
    pub(super) fn allocation(&mut self, at: Value) {
        let (opcode, operand) = (self.cx.trace[at].opcode, self.cx.trace.args(at)[0]);
        let out = Arg::write(at.into(), INT);
        if opcode == Opcode::MallocNursery {
            let bump = Kind::Bump(self.cx.integer(operand).expect("the size is a constant") as u32);
            return self.cx.emit_call(bump.into(), &[out], RegSet::EMPTY, Safepoint::SlowPath);
        }
        let (id, length) = (self.cx.object_id(at), self.widened(operand));
        let (descr, environment) = (&self.cx.descrs[id], self.cx.environment);
        let limit = environment.nursery.as_ref().map_or(0, |nursery| nursery.object_limit);
        let can_bump = opcode == Opcode::MallocNurseryVarsize
            && (MIN_BYTES..=limit).contains(&HEADER_BYTES.saturating_add(descr.size));
        if can_bump {
            let temp = Arg::new(Role::Temp, self.cx.new_var(), INT);
            let args = [out, temp, Arg::new(Role::Late, length, INT)];
            self.cx.emit_call(
                Kind::BumpArray(id).into(),
                &args,
                RegSet::EMPTY,
                Safepoint::SlowPath,
            );
        } else {
            let passed = [Source::Const(descr.header), length].map(|source| (source, Class::Int));
            let out = Some(Arg::write(at.into(), IN_RAX));
            self.call_function(environment.allocate, &passed, out, Safepoint::Native);
        }
    }

    pub(super) fn barrier(&mut self, at: Value) {
        let Some(nursery) = &self.cx.environment.nursery else { return };
        let args = self.cx.trace.args(at);
        let address = match self.cx.trace[at].opcode {
            Opcode::Barrier => Place::at(self.cx.source(args[0]), 0),
            Opcode::BarrierArray => self.address(at),
            _ => {
                let passed = [self.cx.source(args[0]), self.widened(args[1])];
                let function = self.cx.environment.remember_range;
                return self.call_helper(function, &passed.map(|it| (it, Class::Int)), None);
            }
        };
        let temp = Arg::new(Role::Temp, self.cx.new_var(), INT);
        let cards = Arg::read(Source::Const(nursery.cards), INT_OR_IMM);
        self.emit_with(Kind::Barrier, &[temp, cards], address, INT_RM);
    }

    pub(super) fn clear(&mut self, base: Operand, offset: Operand, bytes: Operand) {
        let small = |operand| self.cx.integer(operand).and_then(|it| i16::try_from(it).ok());
        let base = self.cx.source(base);
        let (Some(offset), Some(bytes @ 0..=INLINE_CLEAR_BYTES)) =
            (small(offset).map(i32::from), small(bytes).map(i32::from))
        else {
            let offset = self.widened(offset);
            let start = self.temporary(|s, start| s.sum(Size::Qword, start, base, offset));
            let passed = [start, Source::Const(0), self.widened(bytes)];
            let function = self.target.helpers.memset;
            return self.call_helper(function, &passed.map(|it| (it, Class::Int)), None);
        };
        let mut done = 0;
        while done < bytes {
            let size = 1 << (bytes - done).min(WIDE_BYTES).ilog2();
            let (kind, zero) = match size {
                1 => (Kind::Store(Scalar::U8), INT_OR_IMM),
                2 => (Kind::Store(Scalar::U16), INT_OR_IMM),
                4 => (Kind::Store(Scalar::U32), INT_OR_IMM),
                8 => (Kind::Store(Scalar::I64), INT_OR_IMM),
                _ => (Kind::StoreWide, FLOAT),
            };
            let to = Place::at(base, offset + done);
            self.emit_with(kind, &[Arg::read(Source::Const(0), zero)], to, INT_RM);
            done += size;
        }
    }
}
