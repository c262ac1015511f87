//! Replaces a counted loop by its first and last iterations.
//!
//! The first makes the checks that later ones need not. Then each variable is moved on by its step
//! times the count of iterations that would pass the test, and the last runs as far as the test.
//! Where the test ends the body, the first iteration is only a rehearsal: the count starts from the
//! same state, its stores are overwritten, and one straight line with one exit remains.

use holloway_ir::Opcode::*;
use holloway_ir::{Class, Operand, Trace};

use super::end_of;
use super::induction::{Condition, Counted, Variable};
use crate::location::{memory_descr, split_offset};
use crate::range::{Extension, Width};
use crate::replay::{Guards, Replay};
use crate::simplify::{Builder, Ended, Flow};

/// A count of iterations: the low `bits` of `term + constant`. The constant is kept apart so that it
/// can cancel against those of the body.
#[derive(Clone, Copy)]
struct Count {
    term: Operand,
    constant: i64,
    bits: Width,
}

impl Counted {
    pub fn emit(&self, body: &Trace, builder: &mut Builder, args: &[Operand]) -> Ended {
        let last = self.first_iteration(body, builder, args).and_then(|first| {
            let mut last = Replay::with_inputs(body, &self.skip(body, builder, &first, args));
            last.run(builder, self.test.guard, Guards::Assume)?;
            Ok(last.exit(builder, self.test.guard))
        });
        last.map_or_else(|ended| ended, |exit| builder.fail(exit))
    }

    fn first_iteration<'b>(
        &self,
        body: &'b Trace,
        builder: &mut Builder,
        args: &[Operand],
    ) -> Flow<Replay<'b>> {
        let mut first = Replay::with_inputs(body, args);
        // What is left is no loop, and needs no poll.
        for at in
            body.values().take(end_of(body).index()).filter(|&at| body[at].opcode != GuardNoPoll)
        {
            let gives_value = matches!(body[at].opcode.class(), Class::Pure | Class::Allocate);
            if self.runs_first || at < self.test.guard || gives_value {
                first.step(builder, at, Guards::Check)?;
            }
        }
        Ok(first)
    }

    /// Brings the cells to the start of the last iteration, and gives that iteration's inputs.
    fn skip(
        &self,
        body: &Trace,
        builder: &mut Builder,
        first: &Replay,
        args: &[Operand],
    ) -> Vec<Operand> {
        let count = match self.test.condition {
            Condition::Differs => self.steps_to_limit(builder, first),
            Condition::Approaches { signed, inclusive } => {
                self.steps_past_limit(builder, first, signed, inclusive)
            }
        };
        let mut inputs = match self.runs_first {
            true => first.args(builder, end_of(body)).into_vec(),
            false => args.to_vec(),
        };
        for variable in &self.variables {
            let value = self.advance(builder, first, variable, count);
            if body[variable.start].opcode == Input {
                inputs[variable.start.index()] = builder.extend(value, variable.extension);
            } else {
                let address = first.args(builder, variable.start);
                builder.store(memory_descr(body, variable.start), address[0], address[1], value);
            }
        }
        inputs
    }

    /// Solves `counter + count * step = limit` in the counter's bits.
    fn steps_to_limit(&self, builder: &mut Builder, first: &Replay) -> Count {
        let (bits, inverse) = (self.test.extension.from, inverse(self.test.step));
        let [(counter, ahead), (limit, beyond)] =
            [self.test.counter, self.test.limit].map(|side| {
                let side = first.operand(builder, side);
                let side = builder.low_bits(side, bits);
                match builder.out.constant(side) {
                    Some(constant) => (builder.int(constant.ty(), 0), constant.signed()),
                    None => split_offset(&builder.out, side),
                }
            });
        let distance = builder.binary(IntSub, limit, counter);
        let constant = beyond.wrapping_sub(ahead).wrapping_mul(inverse);
        let term = builder.binary_with(IntMul, distance, inverse);
        Count { term, constant: constant.wrapping_sub(self.runs_first.into()), bits }
    }

    fn steps_past_limit(
        &self,
        builder: &mut Builder,
        first: &Replay,
        signed: bool,
        inclusive: bool,
    ) -> Count {
        let test = &self.test;
        let (mut counter, limit) =
            (first.operand(builder, test.counter), first.operand(builder, test.limit));
        if test.starts_wild {
            counter = builder.binary_with(IntAdd, counter, test.step);
            counter = builder.extend(counter, test.extension);
        }
        let (low, high) = if test.step > 0 { (counter, limit) } else { (limit, counter) };
        let gap = builder.binary(IntSub, high, low);
        let room = builder.binary_with(IntAdd, gap, i64::from(inclusive) - 1);
        // The count of passes that follow one with this counter.
        let mut count = builder.binary_with(UintDiv, room, test.step.unsigned_abs() as i64);
        let ty = builder.out.type_of(count);
        if test.starts_wild || !self.runs_first {
            let comparison =
                [[UintLt, UintLe], [IntLt, IntLe]][usize::from(signed)][usize::from(inclusive)];
            let passes = builder.binary(comparison, low, high);
            let (with_this, none) = (builder.binary_with(IntAdd, count, 1), builder.int(ty, 0));
            count = builder.pure(Select, ty, &[passes, with_this, none]);
        }
        let (term, constant) = split_offset(&builder.out, count);
        Count { term, constant, bits: Width::of(ty) }
    }

    /// A value whose low bits are those of the variable at the start of the last iteration.
    fn advance(
        &self,
        builder: &mut Builder,
        first: &Replay,
        variable: &Variable,
        count: Count,
    ) -> Operand {
        let bits = variable.extension.from;
        let (start, next) =
            (first.operand(builder, variable.start), first.operand(builder, variable.next));
        let ty = builder.out.type_of(start);
        let Count { mut term, mut constant, .. } = count;
        if bits > count.bits {
            let whole = builder.binary_with(IntAdd, term, std::mem::take(&mut constant));
            term = builder.extend(whole, Extension { from: count.bits, signed: false });
        }
        let term = builder.resize(term, ty);
        let constant = constant.wrapping_add(self.runs_first.into());
        let start = builder.low_bits(start, bits);
        let Some(step) = variable.step else {
            let next = builder.low_bits(next, bits);
            let next = builder.resize(next, ty);
            let step = builder.binary(IntSub, next, start);
            let steps = builder.binary_with(IntAdd, term, constant);
            let growth = builder.binary(IntMul, steps, step);
            return builder.binary(IntAdd, start, growth);
        };
        let (base, offset) = split_offset(&builder.out, start);
        let growth = builder.binary_with(IntMul, term, step);
        let sum = builder.binary(IntAdd, base, growth);
        builder.binary_with(IntAdd, sum, constant.wrapping_mul(step).wrapping_add(offset))
    }
}

/// The inverse of an odd number modulo 2^64. It is its own inverse in three bits, and each of
/// Newton's steps doubles that.
fn inverse(odd: i64) -> i64 {
    (0..5).fold(odd, |x, _| x.wrapping_mul(2_i64.wrapping_sub(odd.wrapping_mul(x))))
}
