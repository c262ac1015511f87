//! Integer arithmetic, with the constants, shifts, extensions and products that it can take in.

use holloway_ir::{Opcode, Operand};
use smallvec::SmallVec;

use super::{Selector, ZERO, or_zero};
use crate::aarch64::encoding::Size::{W, X};
use crate::aarch64::encoding::{Alu, Binary, Extend, Second, Shift, Size};
use crate::aarch64::immediate;
use crate::aarch64::op::Op;
use crate::mir::{Arg, Source, Var};
use crate::select::{INT, Select};

/// The instruction that holds `right` in itself if any can, and its second operand.
pub(super) fn holding(alu: Alu, size: Size, right: Source) -> (Alu, Second<Source>) {
    let Source::Const(bits) = right else { return (alu, right.into()) };
    let (bits, negated) = (size.cut(bits), size.cut(bits.wrapping_neg()));
    match alu.is_arithmetic() {
        true if immediate::arithmetic(bits).is_some() => (alu, Second::Immediate(bits)),
        true if immediate::arithmetic(negated).is_some() => {
            (alu.opposite(), Second::Immediate(negated))
        }
        false if immediate::logical(size, bits).is_some() => (alu, Second::Immediate(bits)),
        _ => (alu, right.into()),
    }
}

/// The operands of an [`Op::Alu`] or an [`Op::Compare`], and the form of the last.
pub(super) fn operands(
    out: Option<Var>,
    left: Source,
    right: Second<Source>,
) -> (SmallVec<[Arg; 3]>, Second<()>) {
    let mut args: SmallVec<_> = out.into_iter().map(|out| Arg::write(out, INT)).collect();
    args.push(Arg::read(left, INT));
    let form = right.map(|source| args.push(Arg::read(source, INT)));
    (args, form)
}

impl Selector<'_, '_> {
    /// Without `out`, this is for the flags alone.
    pub(super) fn alu(
        &mut self,
        alu: Alu,
        size: Size,
        out: Option<Var>,
        left: Source,
        right: Second<Source>,
    ) {
        let (args, right) = operands(out, left, right);
        let op =
            if out.is_some() { Op::Alu(alu, size, right) } else { Op::Compare(alu, size, right) };
        self.emit(op, &args);
    }

    pub(super) fn on_values(
        &mut self,
        alu: Alu,
        size: Size,
        out: Option<Var>,
        left: Source,
        right: Source,
    ) {
        let (alu, right) = holding(alu, size, right);
        self.alu(alu, size, out, left, right);
    }

    /// The same, with what makes `right` folded in if it can be.
    pub(super) fn folding(
        &mut self,
        alu: Alu,
        size: Size,
        out: Option<Var>,
        left: Source,
        right: Operand,
    ) {
        match self.folded(alu, right) {
            Some(right) => self.alu(alu, size, out, left, right),
            None => self.on_values(alu, size, out, left, self.cx.source(right)),
        }
    }

    pub(super) fn commutative(
        &mut self,
        alu: Alu,
        size: Size,
        out: Option<Var>,
        a: Operand,
        b: Operand,
    ) {
        let (left, right) = if self.is_better_second(alu, a, b) { (b, a) } else { (a, b) };
        self.folding(alu, size, out, self.cx.source(left), right);
    }

    /// Whether more is gained by having `a` as the second operand than `b`.
    pub(super) fn is_better_second(&self, alu: Alu, a: Operand, b: Operand) -> bool {
        !b.is_constant() && (a.is_constant() || self.folded(alu, a).is_some())
    }

    /// An operand as a shift or an extension of another, if nothing else wants it.
    fn folded(&self, alu: Alu, operand: Operand) -> Option<Second<Source>> {
        let (value, shift, count) = self.shifted(operand).unwrap_or((operand, Shift::Left, 0));
        match self
            .narrow(value)
            .filter(|_| alu.is_arithmetic() && shift == Shift::Left && count <= 4)
        {
            Some((narrow, extend)) => Some(Second::Extended(narrow, extend, count)),
            None => {
                (value != operand).then(|| Second::Shifted(self.cx.source(value), shift, count))
            }
        }
    }

    fn shifted(&self, operand: Operand) -> Option<(Operand, Shift, u8)> {
        let (opcode, &[value, by]) = self.cx.sole_producer(operand)? else { return None };
        let (by, size) = (self.cx.integer(by)? as u64, self.size(operand));
        let count = (by % u64::from(size.bits())) as u8;
        match opcode {
            Opcode::IntLshift => Some((value, Shift::Left, count)),
            Opcode::IntRshift => Some((value, Shift::Arithmetic, count)),
            Opcode::UintRshift => Some((value, Shift::Logical, count)),
            Opcode::IntMul if size.cut(by).is_power_of_two() => {
                Some((value, Shift::Left, by.trailing_zeros() as u8))
            }
            _ => None,
        }
    }

    /// An operand that is only there as the extension of a 32-bit one.
    pub(super) fn narrow(&self, operand: Operand) -> Option<(Source, Extend)> {
        match self.cx.sole_producer(operand)? {
            (Opcode::IntExtend, &[narrow]) => Some((self.cx.source(narrow), Extend::Signed)),
            (Opcode::UintExtend, &[narrow]) => Some((self.cx.source(narrow), Extend::Unsigned)),
            _ => None,
        }
    }

    /// Makes `base ± product` in one instruction, if nothing else wants the product or does better.
    fn accumulate(
        &mut self,
        subtracts: bool,
        size: Size,
        out: Var,
        base: Operand,
        product: Operand,
    ) -> bool {
        let Some((Opcode::IntMul, &[a, b])) = self.cx.sole_producer(product) else { return false };
        let gains = !base.is_constant() && self.shifted(product).is_none();
        if gains {
            self.compute(
                Op::MultiplyAdd { subtracts, size },
                out,
                [a, b, base].map(|it| self.cx.source(it)),
            );
        }
        gains
    }

    pub(super) fn add(&mut self, size: Size, out: Var, a: Operand, b: Operand) {
        if !self.accumulate(false, size, out, a, b) && !self.accumulate(false, size, out, b, a) {
            self.commutative(Alu::Add, size, Some(out), a, b);
        }
    }

    pub(super) fn subtract(&mut self, size: Size, out: Var, a: Operand, b: Operand) {
        if !self.accumulate(true, size, out, a, b) {
            self.folding(Alu::Sub, size, Some(out), self.cx.source(a), b);
        }
    }

    pub(super) fn add_to_pointer(&mut self, out: Var, pointer: Operand, bytes: Operand) {
        match (self.size(bytes), self.cx.integer(bytes), self.cx.source(pointer)) {
            (_, Some(bytes), pointer) => self.add_words(out, pointer, Source::Const(bytes as u64)),
            (X, None, _) => self.add(X, out, pointer, bytes),
            (W, None, pointer) => {
                let bytes = Second::Extended(self.cx.source(bytes), Extend::Signed, 0);
                self.alu(Alu::Add, X, Some(out), pointer, bytes);
            }
        }
    }

    /// The second instruction inverts its second operand.
    pub(super) fn logic(
        &mut self,
        [plain, inverting]: [Alu; 2],
        size: Size,
        out: Var,
        a: Operand,
        b: Operand,
    ) {
        for (left, right) in [(a, b), (b, a)] {
            if let Some((Opcode::IntInvert, &[inverted])) = self.cx.sole_producer(right) {
                let inverted = self.cx.source(inverted).into();
                return self.alu(inverting, size, Some(out), self.cx.source(left), inverted);
            }
        }
        self.commutative(plain, size, Some(out), a, b);
    }

    pub(super) fn and(&mut self, size: Size, out: Var, a: Operand, b: Operand) {
        // A mask of the low bits of a shift takes out a field.
        if let Some((value, Shift::Logical | Shift::Arithmetic, low)) = self.shifted(a)
            && let Some(mask @ 1..) = self.cx.integer(b)
            && (mask as u64 + 1).is_power_of_two()
            && u32::from(low) + mask.count_ones() <= size.bits()
        {
            let extract = Op::Extract { signed: false, low, length: mask.count_ones() as u8 };
            return self.compute(extract, out, [self.cx.source(value)]);
        }
        self.logic([Alu::And, Alu::Bic], size, out, a, b);
    }

    pub(super) fn against_zero(&mut self, alu: Alu, size: Size, out: Var, value: Source) {
        let args = [Arg::write(out, INT), or_zero(ZERO, INT), Arg::read(value, INT)];
        self.emit(Op::Alu(alu, size, ().into()), &args);
    }

    pub(super) fn multiply(&mut self, size: Size, out: Var, a: Operand, b: Operand) {
        let (a, b) = if a.is_constant() { (b, a) } else { (a, b) };
        let value = self.cx.source(a);
        match self.cx.integer(b).map(|factor| size.cut(factor as u64)) {
            Some(factor) if factor.is_power_of_two() => {
                self.compute(Op::Shift(Shift::Left, size, factor.ilog2() as u8), out, [value]);
            }
            Some(factor @ 3..) if (factor - 1).is_power_of_two() => {
                let multiple = Second::Shifted(value, Shift::Left, factor.ilog2() as u8);
                self.alu(Alu::Add, size, Some(out), value, multiple);
            }
            _ => self.compute(Op::Binary(Binary::Mul, size), out, [value, self.cx.source(b)]),
        }
    }

    pub(super) fn multiply_high(
        &mut self,
        [widening, high]: [Binary; 2],
        size: Size,
        out: Var,
        factors: [Source; 2],
    ) {
        if size == X {
            return self.compute(Op::Binary(high, X), out, factors);
        }
        let whole = self.temporary(|s, whole| s.compute(Op::Binary(widening, X), whole, factors));
        self.compute(Op::Shift(Shift::Logical, X, 32), out, [whole]);
    }

    pub(super) fn remainder(&mut self, divide: Binary, size: Size, out: Var, [a, b]: [Source; 2]) {
        let quotient =
            self.temporary(|s, quotient| s.compute(Op::Binary(divide, size), quotient, [a, b]));
        self.compute(Op::MultiplyAdd { subtracts: true, size }, out, [quotient, b, a]);
    }

    pub(super) fn shift(
        &mut self,
        shift: Shift,
        size: Size,
        out: Var,
        value: Source,
        count: Source,
    ) {
        if let Source::Const(count) = count {
            return self.compute(
                Op::Shift(shift, size, (count % u64::from(size.bits())) as u8),
                out,
                [value],
            );
        }
        let by_register = [Binary::Lsl, Binary::Lsr, Binary::Asr][shift as usize];
        self.compute(Op::Binary(by_register, size), out, [value, count]);
    }

    /// Extends the low bytes of an operand to the whole of `out`.
    pub(super) fn extend_bytes(&mut self, signed: bool, bytes: u32, out: Var, operand: Operand) {
        let low = self.cx.source(self.cx.low_bytes(operand, bytes));
        self.compute(Op::Extract { signed, low: 0, length: 8 * bytes as u8 }, out, [low]);
    }
}
