//! Equality of text and of bytes.

use holloway_ir::{Effects, Opcode, Purity, Regions, Type};

use super::place::Items;
use super::{Builder, Flow};
use crate::graph::{Action, Arg, BlockId, Hint};
use crate::helpers;
use crate::names::Called;

/// A comparison of a constant length up to this is made a byte at a time, without a call.
const SHORT_BYTES: usize = 8;

impl Builder<'_> {
    pub(super) fn require_same_bytes(
        &mut self,
        left: &Items,
        right: &Items,
        fail: BlockId,
    ) -> Flow<()> {
        self.require(Opcode::IntEq, &[left.length, right.length], fail);
        let (same, length) = (self.graph.block(), self.copy(right.length));
        let short = self.graph.block();
        for side in [right, left] {
            let other = self.graph.block();
            let is_constant =
                self.emit(Action::Hint(Hint::IsConstant), &[side.length], &[Type::WORD])[0];
            self.require_true(is_constant, other);
            self.require(Opcode::UintLe, &[side.length, Arg::word(SHORT_BYTES)], other);
            self.set(length, side.length);
            self.goto(short);
            self.current = other;
        }

        let (a, b) = (self.memory(&left.place), self.memory(&right.place));
        let (helper, args) =
            (helpers::same_bytes as *const (), [self.address(&a), self.address(&b), right.length]);
        let effects = Effects { purity: Purity::Impure, reads: Regions::All, ..Effects::PURE };
        self.writer.names.note(helper as u64, Called::Text);
        let is_same =
            self.call_helper(helper as usize, &args, Type::WORD, effects, a.folds && b.folds);
        self.require_true(is_same, fail);
        self.goto(same);

        self.current = short;
        let difference = self.differing_bits(left, right, length)?;
        self.require(Opcode::IntIsZero, &[difference], fail);
        self.goto(same);
        self.current = same;
        Ok(())
    }

    /// A loop that the tracer unrolls. It has no test of a byte, so that one guard serves for all.
    fn differing_bits(&mut self, left: &Items, right: &Items, remaining: Arg) -> Flow<Arg> {
        let byte = self.writer.types.leaves(left.item)[0];
        let (difference, head, done) =
            (self.copy(Arg::int(byte, 0)), self.graph.block(), self.graph.block());
        self.goto(head);
        self.current = head;
        self.require_true(remaining, done);
        let index = self.op_with(Opcode::IntSub, remaining, 1);
        let [a, b] = [left, right].map(|side| self.item(side, index));
        let bytes = [self.read_scalar(&a)?, self.read_scalar(&b)?];
        let more = self.op(Opcode::IntXor, &bytes);
        let all = self.op(Opcode::IntOr, &[difference, more]);
        self.set(difference, all);
        self.set(remaining, index);
        self.goto(head);
        self.current = done;
        Ok(difference)
    }
}
