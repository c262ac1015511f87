//! Pure operations: constant folding, the order of the rewrites, and common subexpressions.

use std::hash::{Hash, Hasher};

use holloway_ir::{Const, Detail, Kind, Opcode, Operand, Type};

use super::Builder;
use crate::Pass;
use crate::journal::ScopedMap;
use crate::location::{allocation_of, split_offset};
use crate::range::{Orders, Range, Width, doubled, forward};
use crate::rules::{self, Graph};

/// How deep rewrites may nest. It bounds the work for one operation, whatever the rules are.
const MAX_NESTING: u32 = 8;

/// An operation and its operands, in the one form that it shares with its mirror image.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Expression {
    opcode: Opcode,
    ty: Option<Type>,
    /// The last operand fills the places that are left.
    args: [Operand; 3],
}

impl Hash for Expression {
    /// Few expressions differ in their types or their third operands alone.
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.opcode as u8, self.args[0], self.args[1]).hash(state);
    }
}

impl Expression {
    #[inline]
    pub fn new(opcode: Opcode, ty: Option<Type>, args: &[Operand]) -> Expression {
        if let &[a, b] = args
            && a > b
            && let Some(opcode) = opcode.swapped()
        {
            return Expression { opcode, ty, args: [b, a, a] };
        }
        let last = args[args.len() - 1];
        Expression { opcode, ty, args: [args[0], *args.get(1).unwrap_or(&last), last] }
    }
}

/// The operand that holds each expression computed so far.
pub(super) type Expressions = ScopedMap<Expression, Operand>;

impl Builder<'_> {
    /// An operand that holds the result of a pure operation.
    #[inline]
    pub fn pure(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Operand {
        // An interpreter mostly steps indices and checks their bounds, so those come first.
        if let &[a, b] = args
            && let (Some(value), Some(constant)) = (a.value(), self.out.constant(b))
        {
            let number = constant.signed();
            match opcode {
                Opcode::IntAdd if self.context.runs(Pass::Rewrite) => {
                    return self.offset(a, ty, number);
                }
                Opcode::IntSub if self.context.runs(Pass::Rewrite) => {
                    return self.offset(a, ty, number.wrapping_neg());
                }
                _ => {
                    if let Some(tested) = Orders::of(opcode)
                        && let Some(bounds) = self.rough_bounds(value)
                        && let Some(holds) = Orders::to_constant(bounds, number).decide(tested)
                    {
                        return self.int(ty, holds.into());
                    }
                }
            }
        }
        self.any_pure(opcode, ty, args)
    }

    /// A value plus a constant, as one base and one offset.
    fn offset(&mut self, mut base: Operand, ty: Type, mut offset: i64) -> Operand {
        for _ in 0..MAX_NESTING {
            let (inner, step) = split_offset(&self.out, base);
            if inner == base {
                break;
            }
            (base, offset) = (self.facts.resolve(inner), offset.wrapping_add(step));
        }
        let args = [base, self.int(ty, offset)];
        if args[1] == self.zeros[ty as usize] {
            return base;
        }
        match self.expressions.get(&Expression::new(Opcode::IntAdd, Some(ty), &args)) {
            Some(&known) if self.context.runs(Pass::Cse) => self.facts.resolve(known),
            _ => self.any_pure(Opcode::IntAdd, ty, &args),
        }
    }

    fn any_pure(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Operand {
        if let &[a, b] = args
            && a.is_constant()
            && !b.is_constant()
            && let Some(mirrored) = opcode.swapped()
        {
            return self.pure(mirrored, ty, &[b, a]);
        }
        let constant = args.iter().all(|arg| arg.is_constant());
        let simpler =
            if constant { self.fold(opcode, ty, args) } else { self.simplify(opcode, ty, args) };
        simpler.unwrap_or_else(|| self.share(opcode, ty, args))
    }

    /// An operation on two operands, whose result has the type of the first.
    pub fn binary(&mut self, opcode: Opcode, a: Operand, b: Operand) -> Operand {
        self.pure(opcode, self.out.type_of(a), &[a, b])
    }

    /// Like [`binary`](Self::binary), with a constant.
    pub fn binary_with(&mut self, opcode: Opcode, a: Operand, number: i64) -> Operand {
        let b = self.int(self.out.type_of(a), number);
        self.binary(opcode, a, b)
    }

    fn fold(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Option<Operand> {
        // A rewrite spells its constants as operations, and counts on their being folded.
        if self.nesting == 0 && !self.context.runs(Pass::Fold) {
            return None;
        }
        // The collector may move what an address refers to.
        if opcode == Opcode::PtrToInt && args[0] != self.zero_like(args[0]) {
            return None;
        }
        let constant = |at: usize| self.out.constant(args[at.min(args.len() - 1)]);
        let (result, _) = opcode.fold(ty, &[constant(0)?, constant(1)?, constant(2)?])?;
        Some(self.out.intern(result))
    }

    fn simplify(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Option<Operand> {
        if (self.context.runs(Pass::Guards) || self.context.runs(Pass::Ranges))
            && let Some(outcome) =
                self.comparison(opcode, args).and_then(|claim| self.decide(claim))
        {
            return Some(self.int(ty, outcome.into()));
        }
        if self.nesting == MAX_NESTING {
            return None;
        }
        self.nesting += 1;
        let mut simpler = None;
        if self.context.runs(Pass::Rewrite) {
            simpler =
                self.algebra(opcode, ty, args).or_else(|| rules::rewrite(self, opcode, ty, args));
        }
        if simpler.is_none() && self.context.runs(Pass::Divide) {
            simpler = self.divide(opcode, args);
        }
        self.nesting -= 1;
        simpler
    }

    /// Adds the operation, unless its result is at hand or its range has one member.
    fn share(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Operand {
        // The range of an offset is worked out from that of its base, when it is wanted.
        let is_offset = opcode == Opcode::IntAdd
            && args[1].is_constant()
            && !args[0].is_constant()
            && split_offset(&self.out, args[0]).0 == args[0];
        let range = if is_offset { None } else { self.result_range(opcode, ty, args) };
        if let Some(number) = range.and_then(|range| range.constant()) {
            return self.int(ty, number);
        }
        let is_stale = opcode == Opcode::PtrToInt && self.may_have_moved(args[0], ty);
        if self.context.runs(Pass::Cse) && !is_stale {
            let first = self.as_sum(opcode, ty, args).unwrap_or(self.now().into());
            let known =
                self.expressions.get_or_insert(Expression::new(opcode, Some(ty), args), first);
            if known != self.now().into() {
                // The operands' ranges may have narrowed since.
                range.inspect(|&range| self.refine(known, range, 0));
                return self.facts.resolve(known);
            }
        }
        let value = self.out.push(opcode, Some(ty), args, Detail::None);
        range.inspect(|&range| self.record(value, range));
        let passes_reference = ty == Type::Ref || opcode == Opcode::PtrToInt;
        if passes_reference && allocation_of(&self.out, value.into()).is_none() {
            self.escape_all(args);
        }
        value.into()
    }

    /// Where `|` or `^` meets no bit twice it is a sum, and is filed as one. Gives what holds that.
    fn as_sum(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Option<Operand> {
        let (Opcode::IntOr | Opcode::IntXor, &[a, b]) = (opcode, args) else { return None };
        let [a, b] = self.ranges(&[a, b]);
        (a.possible_ones() & b.possible_ones() == 0).then(|| {
            let own = self.expressions.get(&Expression::new(opcode, Some(ty), args));
            let first = own.copied().unwrap_or(self.now().into());
            self.expressions.get_or_insert(Expression::new(Opcode::IntAdd, Some(ty), args), first)
        })
    }

    /// Whether the collector may have run since a reference was last cast to this type.
    fn may_have_moved(&self, reference: Operand, ty: Type) -> bool {
        let cast = self.expressions.get(&Expression::new(Opcode::PtrToInt, Some(ty), &[reference]));
        cast.is_some_and(|cast| cast.value() < self.memory.last_collection)
    }

    pub(super) fn result_range(&self, opcode: Opcode, ty: Type, args: &[Operand]) -> Option<Range> {
        if ty.kind() != Kind::Int || !self.context.runs(Pass::Ranges) {
            return None;
        }
        if opcode.is_comparison() {
            return Some(Range::flag(Width::of(ty)));
        }
        if opcode == Opcode::Select {
            return Some(self.range(args[1]).join(&self.range(args[2])));
        }
        (self.out.type_of(args[0]).kind() == Kind::Int).then(|| {
            let [a, b] = self.ranges(args);
            match (opcode, args) {
                (Opcode::SameAs, _) => a,
                (Opcode::IntAdd, [x, y]) if x == y => doubled(&a),
                _ => forward(opcode, Width::of(ty), &a, &b),
            }
        })
    }
}

impl Graph for Builder<'_> {
    #[inline]
    fn type_of(&self, operand: Operand) -> Type {
        self.out.type_of(operand)
    }

    #[inline]
    fn constant(&self, operand: Operand) -> Option<Const> {
        self.out.constant(operand)
    }

    fn intern(&mut self, constant: Const) -> Operand {
        self.out.intern(constant)
    }

    fn range(&self, operand: Operand) -> Range {
        Builder::range(self, operand)
    }

    #[inline]
    fn definition(&self, operand: Operand) -> Option<(Opcode, &[Operand])> {
        let value = operand.value()?;
        let opcode = self.out[value].opcode;
        Some((opcode.unchecked().unwrap_or(opcode), self.out.args(value)))
    }

    fn build(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Operand {
        self.pure(opcode, ty, args)
    }
}
