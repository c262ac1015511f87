//! What the GC rewrite leaves: bumps, calls of the collector, barriers, clearing and copying.

use holloway_ir::object::HEADER_BYTES;
use holloway_ir::{Opcode, Operand, Scalar, Value};
use smallvec::SmallVec;

use super::{INT, Select, Selector};
use crate::location::{Class, RegSet, Slot};
use crate::mir::{Arg, Role, Safepoint, Source};
use crate::op::Op;
use crate::target::Target;

/// The most registers that a copy goes through.
const COPY_REGISTERS: usize = 4;

impl<T: Target> Selector<'_, '_, T>
where
    Self: Select<Cond = T::Cond>,
{
    pub(super) fn allocation(&mut self, at: Value) {
        let (opcode, operand) = (self.cx.trace[at].opcode, self.cx.trace.args(at)[0]);
        let out = Arg::write(at.into(), INT);
        if opcode == Opcode::MallocNursery {
            let bump = Op::Bump(self.cx.integer(operand).expect("the size is a constant") as u32);
            return self.cx.emit_call(bump, &[out], RegSet::EMPTY, Safepoint::SlowPath);
        }
        let (id, length) = (self.cx.object_id(at), self.widened(operand));
        let (descr, environment) = (&self.cx.descrs[id], self.cx.environment);
        let limit = environment.nursery.as_ref().map_or(0, |nursery| nursery.object_limit);
        let can_bump = opcode == Opcode::MallocNurseryVarsize
            && (1..=limit.saturating_sub(HEADER_BYTES)).contains(&descr.size);
        if can_bump {
            let temp = Arg::new(Role::Temp, self.cx.new_var(), INT);
            let args = [out, temp, Arg::new(Role::Late, length, INT)];
            self.cx.emit_call(Op::BumpArray(id), &args, RegSet::EMPTY, Safepoint::SlowPath);
        } else {
            let passed = [Source::Const(descr.header), length].map(|source| (source, Class::Int));
            let out = Some((at.into(), Scalar::Ref));
            self.call_function(environment.allocate, &passed, out, Safepoint::Native);
        }
    }

    fn call_with_words<const N: usize>(&mut self, function: u64, passed: [Source; N]) {
        self.call_helper(function, &passed.map(|word| (word, Class::Int)), None);
    }

    pub(super) fn barrier(&mut self, at: Value) {
        if self.cx.environment.nursery.is_none() {
            return;
        }
        if self.cx.trace[at].opcode != Opcode::BarrierRange {
            return self.card_barrier(at);
        }
        let args = self.cx.trace.args(at);
        let passed = [self.cx.source(args[0]), self.widened(args[1])];
        self.call_with_words(self.cx.environment.remember_range, passed);
    }

    /// An operand, if it is a constant that no sum of a few like it can make overflow.
    fn small<N: TryFrom<i64>>(&self, operand: Operand) -> Option<N> {
        self.cx.integer(operand).filter(|&it| i16::try_from(it).is_ok())?.try_into().ok()
    }

    pub(super) fn clear(&mut self, base: Operand, offset: Operand, bytes: Operand) {
        let base = self.cx.source(base);
        if let (Some(offset), Some(bytes)) = (self.small(offset), self.small(bytes))
            && self.clear_inline(base, offset, bytes)
        {
            return;
        }
        let offset = self.widened(offset);
        let start = self.temporary(|s, start| s.add_words(start, base, offset));
        let bytes = self.widened(bytes);
        if !self.clear_any(start, bytes) {
            self.call_with_words(
                self.cx.environment.helpers.memset,
                [start, Source::Const(0), bytes],
            );
        }
    }

    pub(super) fn copy_memory(&mut self, to: Operand, from: Operand, count: Operand) {
        let (to, from) = (self.pointer(to), self.pointer(from));
        if self.small(count).is_some_and(|bytes| bytes == 0 || self.copy_inline(to, from, bytes)) {
            return;
        }
        let bytes = self.widened(count);
        if !self.copy_any(to, from, bytes) {
            self.call_with_words(self.cx.environment.helpers.memmove, [to, from, bytes]);
        }
    }

    /// A way to [`copy_inline`](Select::copy_inline), if the bytes fit in a few registers.
    pub fn copy_through_registers(&mut self, to: Source, from: Source, bytes: u32) -> bool {
        let word = Slot::BYTES;
        let scalar = match bytes.min(word) {
            _ if bytes > word * COPY_REGISTERS as u32 => return false,
            1 => Scalar::U8,
            2..4 => Scalar::U16,
            4..8 => Scalar::U32,
            _ => Scalar::I64,
        };
        // The last piece may overlap the one before it. All are read before any is written, since
        // the two ranges may overlap too.
        let (bytes, piece) = (bytes as i32, scalar.size(word) as i32);
        let offsets = (0..bytes).step_by(piece as usize).map(|offset| offset.min(bytes - piece));
        let pieces: SmallVec<[(Source, i32); COPY_REGISTERS]> =
            offsets.map(|offset| (self.field(scalar, from, offset), offset)).collect();
        pieces.into_iter().for_each(|(held, offset)| self.store_field(scalar, held, to, offset));
        true
    }
}
