//! The code of a `switch`: its [steps](crate::decision), one after another.
//!
//! A table follows its jump, and holds distances from a point nearby. So the code can lie anywhere.

use std::ops::Range;

use holloway_ir::{Opcode, Type};
use smallvec::SmallVec;

use super::{Emit, Emitter, register};
use crate::buffer::Site;
use crate::decision::{Question, Span, Step, Word};
use crate::location::{Loc, Reg};
use crate::op::Switch;
use crate::target::{Condition, Target};

/// What a target writes for a switch. An operand is a register, or a constant that fits in an `i32`.
pub trait Dispatch<Cond> {
    /// The condition that `int_eq`, `int_lt` or `uint_le` is true of two integers.
    fn compare(&mut self, opcode: Opcode, ty: Type, left: Reg, right: Loc) -> Cond;
    /// The sum of two integers, extended by zeros to a word.
    fn add_unsigned(&mut self, ty: Type, to: Reg, left: Reg, right: Loc);
    /// Jumps by an entry of the table that comes next. Gives the position from which entries count.
    /// The index may be in the first of the temporaries.
    fn jump_by_table(&mut self, index: Reg, temporaries: [Reg; 2]) -> u32;
}

/// The registers of a switch.
struct Operands<'a> {
    ty: Type,
    words: &'a [Loc],
    temporaries: &'a [Loc],
}

impl Operands<'_> {
    fn word(&self, word: Word) -> Reg {
        register(self.words[word as usize])
    }

    fn temporaries(&self) -> [Reg; 2] {
        [0, 1].map(|index| register(self.temporaries[index]))
    }
}

impl<T: Target> Emitter<'_, T>
where
    Self: Emit<Own = T::Own, Cond = T::Cond>,
{
    /// Gives the edge that the code runs on along, if there is one.
    pub(super) fn switch(
        &mut self,
        switch: Switch,
        edges: Range<usize>,
        locs: &[Loc],
    ) -> Option<usize> {
        let (words, temporaries) = locs.split_at(1 + usize::from(switch.is_split));
        let operands = Operands { ty: switch.ty, words, temporaries };
        let (mut skips, mut base): (SmallVec<[Site; 8]>, _) = (SmallVec::new(), 0);
        let edge = |index: u32| edges.start + index as usize;
        let (steps, straight) =
            match &self.unit.function.decisions[switch.start as usize..switch.end as usize] {
                [steps @ .., Step::Take(last)] => (steps, Some(edge(*last))),
                steps => (steps, None),
            };
        for &step in steps {
            match step {
                Step::If(word, question) => {
                    let holds = self.ask(&operands, word, question);
                    skips.push(self.branch(Some(holds.negated())));
                }
                Step::Else => self.land(skips.pop().expect("each has its `If`")),
                Step::TakeIf(word, question, index) => {
                    let holds = self.ask(&operands, word, question);
                    self.take_edge(edge(index), Some(holds));
                }
                Step::Take(index) => self.take_edge(edge(index), None),
                Step::Table(span) => {
                    let index = Self::rank(&operands, Word::Low, span);
                    base = self.jump_by_table(index, operands.temporaries());
                }
                Step::Entry(index) => self.table_entry(edge(index), base),
            }
        }
        straight
    }

    fn ask(&mut self, operands: &Operands, word: Word, question: Question) -> T::Cond {
        let (ty, value) = (operands.ty, operands.word(word));
        let (opcode, left, right) = match question {
            Question::Outside(span) => {
                return self.ask(operands, word, Question::Within(span)).negated();
            }
            Question::Less(bound) => (Opcode::IntLt, value, bound),
            Question::Within(span) if span.width() == 0 => (Opcode::IntEq, value, span.first),
            Question::Within(span) => {
                let rank = Self::rank(operands, word, span);
                if rank != value {
                    let addend = ty.canonical(span.first.wrapping_neg() as u64) as i64;
                    let addend = self.constant(operands, addend);
                    self.add_unsigned(ty, rank, value, addend);
                }
                (Opcode::UintLe, rank, span.width() as i64)
            }
        };
        let right = self.constant(operands, right);
        self.compare(opcode, ty, left, right)
    }

    /// The register with the distance of a word from the start of a span, once that has been asked about.
    fn rank(operands: &Operands, word: Word, span: Span) -> Reg {
        let is_own_rank = span.first == 0 && operands.ty.bits() == 8 * T::LAYOUT.pointer_size;
        if is_own_rank { operands.word(word) } else { operands.temporaries()[0] }
    }

    fn constant(&mut self, operands: &Operands, number: i64) -> Loc {
        let constant = Loc::Const(number as u64);
        if i32::try_from(number).is_ok() {
            return constant;
        }
        self.copy(operands.temporaries[1], constant);
        operands.temporaries[1]
    }
}
