//! Arithmetic and comparisons, each in the form that suits where its operands are.

use holloway_ir::{Scalar, Type};

use super::assembler::{Assembler, Fusible, Input, put};
use super::encoding::{Cond, Memory, Operand};
use super::mnemonic::Mnemonic::{self, *};
use super::registers::{ADDRESS, SCRATCH};
use crate::location::Reg;

/// The width of an integer or a float.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Size {
    Narrow,
    Wide,
}

impl Size {
    pub fn of(ty: Type) -> Size {
        if ty.bits() == 32 { Size::Narrow } else { Size::Wide }
    }

    pub fn pick<T>(self, narrow: T, wide: T) -> T {
        if self == Size::Narrow { narrow } else { wide }
    }

    pub fn bytes(self) -> u32 {
        self.pick(4, 8)
    }

    pub fn signed(self) -> Scalar {
        self.pick(Scalar::I32, Scalar::I64)
    }

    pub fn unsigned(self) -> Scalar {
        self.pick(Scalar::U32, Scalar::I64)
    }

    pub fn float(self) -> Scalar {
        self.pick(Scalar::F32, Scalar::F64)
    }
}

/// The sums and differences set the condition code for a signed overflow, or else for a carry.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Alu {
    Add,
    Sub,
    AddUnsigned,
    SubUnsigned,
    And,
    Or,
    Xor,
    Multiply,
    MultiplyChecked,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Shift {
    Left,
    Logical,
    Arithmetic,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Compare,
}

/// The first and last bits of a mask whose ones are all in a row, which may wrap round.
pub fn run_of_ones(mask: u64) -> Option<(i64, i64)> {
    let (firsts, lasts) = (mask & !mask.rotate_right(1), mask & !mask.rotate_left(1));
    firsts.is_power_of_two().then(|| (firsts.leading_zeros().into(), lasts.leading_zeros().into()))
}

impl Alu {
    /// The form for three registers, and those for a register and memory.
    fn forms(self, size: Size) -> (Mnemonic, &'static [Mnemonic]) {
        match self {
            Alu::Add => size.pick((Ark, &[A, Ay]), (Agrk, &[Ag])),
            Alu::Sub => size.pick((Srk, &[S, Sy]), (Sgrk, &[Sg])),
            Alu::AddUnsigned => size.pick((Alrk, &[Al, Aly]), (Algrk, &[Alg])),
            Alu::SubUnsigned => size.pick((Slrk, &[Sl, Sly]), (Slgrk, &[Slg])),
            Alu::And => size.pick((Nrk, &[N, Ny]), (Ngrk, &[Ng])),
            Alu::Or => size.pick((Ork, &[O, Oy]), (Ogrk, &[Og])),
            Alu::Xor => size.pick((Xrk, &[X, Xy]), (Xgrk, &[Xg])),
            Alu::Multiply => size.pick((Msrkc, &[Ms, Msy]), (Msgrkc, &[Msg])),
            Alu::MultiplyChecked => size.pick((Msrkc, &[Msc]), (Msgrkc, &[Msgc])),
        }
    }

    pub fn commutes(self) -> bool {
        !matches!(self, Alu::Sub | Alu::SubUnsigned)
    }

    /// The form that overwrites its first register, where that is the shorter or the quicker.
    fn two_address(self, size: Size) -> Option<Mnemonic> {
        let narrow = match self {
            Alu::Multiply => return Some(size.pick(Msr, Msgr)),
            Alu::MultiplyChecked => return None,
            Alu::Add => Ar,
            Alu::Sub => Sr,
            Alu::AddUnsigned => Alr,
            Alu::SubUnsigned => Slr,
            Alu::And => Nr,
            Alu::Or => Or,
            Alu::Xor => Xr,
        };
        size.pick(Some(narrow), None)
    }

    /// The instruction that changes a register by a constant, if there is one, and its immediate.
    pub fn immediate(self, size: Size, bits: u64) -> Option<(Mnemonic, i64)> {
        let (signed, unsigned) = (size.signed().extend(bits) as i64, size.unsigned().extend(bits));
        let (high, low) = ((unsigned >> 32) as i64, i64::from(unsigned as u32));
        let ones = i64::from(u32::MAX);
        let keeps_high = size == Size::Narrow || high == ones;
        let (forms, value): (&[_], _) = match self {
            Alu::Add => (size.pick(&[Ahi, Afi], &[Aghi, Agfi]), signed),
            Alu::Sub => (size.pick(&[Ahi, Afi], &[Aghi, Agfi]), signed.checked_neg()?),
            Alu::AddUnsigned => (size.pick(&[Alfi], &[Algfi]), unsigned as i64),
            Alu::SubUnsigned => (size.pick(&[Slfi], &[Slgfi]), unsigned as i64),
            Alu::And if keeps_high && low >> 16 == 0xffff => (&[Nill], low & 0xffff),
            Alu::And if keeps_high => (&[Nilf], low),
            Alu::And if low == ones => (&[Nihf], high),
            Alu::Or if high == 0 => (&[Oill, Oilf], low),
            Alu::Or if low == 0 => (&[Oihf], high),
            Alu::Xor if high == 0 => (&[Xilf], low),
            Alu::Xor if low == 0 => (&[Xihf], high),
            Alu::Multiply => (size.pick(&[Mhi, Msfi], &[Mghi, Msgfi]), signed),
            Alu::And | Alu::Or | Alu::Xor | Alu::MultiplyChecked => return None,
        };
        let fits = |form: &&Mnemonic| form.encode(&[SCRATCH.into(), value.into()]).is_some();
        forms.iter().find(fits).map(|&form| (form, value))
    }
}

/// The instruction that tests the bits of a register under a mask, if there is one, and its immediate.
pub fn mask_test(mask: u64) -> Option<(Mnemonic, i64)> {
    let mut quarters = [Tmll, Tmlh, Tmhl, Tmhh].into_iter().zip((0..).step_by(16));
    let (form, shift) = quarters.find(|(_, shift)| mask & !(0xffff << shift) == 0)?;
    Some((form, (mask >> shift) as i64))
}

impl Assembler {
    /// The register that holds an integer, which may be the scratch register.
    fn in_register(&mut self, size: Size, input: Input) -> Reg {
        let Input::Reg(reg) = input else {
            self.load(size.signed(), SCRATCH, input);
            return SCRATCH;
        };
        reg
    }

    pub fn alu(&mut self, alu: Alu, size: Size, out: Reg, left: Reg, right: Input) {
        let (three, with_memory) = alu.forms(size);
        match right {
            Input::Const(bits) => {
                match alu.immediate(size, bits) {
                    Some((form, value)) if out == left => return put!(self, form, out, value),
                    Some((Ahi | Aghi, value)) => {
                        return put!(self, size.pick(Ahik, Aghik), out, left, value);
                    }
                    Some((form, value)) => {
                        put!(self, size.pick(Lr, Lgr), out, left);
                        return put!(self, form, out, value);
                    }
                    None => {}
                };
            }
            Input::Reg(right) if out == left || out == right && alu.commutes() => {
                let other = if out == left { right } else { left };
                if let Some(form) = alu.two_address(size) {
                    return put!(self, form, out, other);
                }
            }
            Input::Reg(_) => {}
            _ if out == left => {
                let memory = self.locate(size.signed(), right);
                return self.access(with_memory, out, memory);
            }
            _ => {}
        }
        let right = self.in_register(size, right);
        put!(self, three, out, left, right);
    }

    pub fn shift(&mut self, shift: Shift, size: Size, out: Reg, value: Reg, count: Input) {
        let count = match count {
            Input::Const(bits) => Memory::number((bits % u64::from(8 * size.bytes())) as i32),
            Input::Reg(count) if size == Size::Wide => Memory::at(count, 0),
            // The processor takes six bits of the count, whatever the width.
            Input::Reg(count) => {
                self.extract(ADDRESS, count, 0, 31);
                Memory::at(ADDRESS, 0)
            }
            _ => unreachable!("a count is a register or a constant"),
        };
        let form = match shift {
            Shift::Left => size.pick(Sllk, Sllg),
            Shift::Logical => size.pick(Srlk, Srlg),
            Shift::Arithmetic => size.pick(Srak, Srag),
        };
        put!(self, form, out, value, count);
    }

    /// Rotates to the left, and keeps the bits of a mask that is a [`run_of_ones`].
    pub fn extract(&mut self, out: Reg, value: Reg, rotation: u8, mask: u64) {
        let (first, last) = run_of_ones(mask).expect("the mask is one run");
        put!(self, Risbgz, out, value, first, last, i64::from(rotation));
    }

    /// Divides the second register of a pair, which gets the quotient. The first gets the remainder.
    ///
    /// The processor traps on a divisor of 0, and on `MIN / -1`.
    pub fn divide(&mut self, signed: bool, size: Size, pair: Reg, divisor: Reg) {
        if !signed {
            self.constant(pair, 0);
        } else if size == Size::Narrow {
            put!(self, Lgfr, pair.partner(), pair.partner());
        }
        let form = if signed { size.pick(Dsgfr, Dsgr) } else { size.pick(Dlr, Dlgr) };
        put!(self, form, pair, divisor);
    }

    /// Gives the condition that then holds if a divisor is one on which [`divide`](Self::divide) may trap.
    pub fn test_divisor(&mut self, signed: bool, size: Size, divisor: Reg) -> Cond {
        if !signed {
            self.compare(false, size, divisor, Input::Const(0));
            return Cond::EQUAL;
        }
        self.alu(Alu::Add, size, SCRATCH, divisor, Input::Const(1));
        self.compare(false, size, SCRATCH, Input::Const(1));
        Cond::LOW_OR_EQUAL
    }

    /// For a divisor `d` of 0 or -1, the quotient is `x * d` and the remainder is `x & !d`.
    pub fn divide_trivially(&mut self, pair: Reg, divisor: Reg) {
        let dividend = pair.partner();
        put!(self, Ngrk, pair, dividend, divisor);
        put!(self, Xgrk, pair, pair, dividend);
        put!(self, Msgr, dividend, divisor);
    }

    pub fn compare(&mut self, signed: bool, size: Size, left: Reg, right: Input) {
        let (between, immediate, with_memory): (_, &[_], &[_]) = match (signed, size) {
            (true, Size::Narrow) => (Cr, &[Chi, Cfi], &[C, Cy]),
            (true, Size::Wide) => (Cgr, &[Cghi, Cgfi], &[Cg]),
            (false, Size::Narrow) => (Clr, &[Clfi], &[Cl, Cly]),
            (false, Size::Wide) => (Clgr, &[Clgfi], &[Clg]),
        };
        let scalar = if signed { size.signed() } else { size.unsigned() };
        let start = self.position();
        match right {
            Input::Reg(right) => put!(self, between, left, right),
            Input::Const(0) if signed => put!(self, size.pick(Ltr, Ltgr), left, left),
            Input::Const(bits)
                if self.try_put(immediate, &[left.into(), (scalar.extend(bits) as i64).into()]) => {
            }
            Input::Const(_) | Input::Data(_) if size == Size::Wide => {
                self.relative_to(if signed { Cgrl } else { Clgrl }, left, right);
            }
            _ => {
                let memory = self.locate(scalar, right);
                self.access(with_memory, left, memory);
            }
        }
        let (form, right) = match (right, signed) {
            (Input::Reg(right), true) => (size.pick(Crj, Cgrj), right.into()),
            (Input::Reg(right), false) => (size.pick(Clrj, Clgrj), right.into()),
            (Input::Const(bits), _) => {
                let form = if signed { size.pick(Cij, Cgij) } else { size.pick(Clij, Clgij) };
                (form, (scalar.extend(bits) as i64).into())
            }
            _ => return,
        };
        let span = start..self.position();
        self.fusible = Some(Fusible { span, form, operands: [left.into(), right] });
    }

    /// Compares a scalar in memory, once it is extended to `size`, with a constant.
    pub fn compare_memory(&mut self, signed: bool, size: Size, left: (Scalar, Memory), bits: u64) {
        let (scalar, memory) = left;
        let value = if signed { size.signed() } else { size.unsigned() }.extend(bits) as i64;
        let is_whole = scalar.size(8) == size.bytes();
        let forms: &[_] = match scalar {
            Scalar::U8 => &[Cli, Cliy],
            Scalar::U16 => &[Clhhsi],
            Scalar::I16 if signed => &[Chhsi],
            Scalar::I64 | Scalar::Ref if signed => &[Cghsi],
            Scalar::I64 | Scalar::Ref => &[Clghsi],
            Scalar::I32 | Scalar::U32 if signed && (is_whole || scalar == Scalar::I32) => &[Chsi],
            Scalar::I32 | Scalar::U32 if is_whole || scalar == Scalar::U32 => &[Clfhsi],
            _ => &[],
        };
        if self.try_put(forms, &[memory.into(), value.into()]) {
            return;
        }
        if signed && value == 0 && is_whole {
            return self.access(&[size.pick(Lt, Ltg)], SCRATCH, memory);
        }
        self.load(scalar, SCRATCH, Input::Memory(memory));
        self.compare(signed, size, SCRATCH, Input::Const(bits));
    }

    /// Sets the condition code to 0 if two integers have no bit in common.
    pub fn test(&mut self, size: Size, value: Reg, mask: Input) {
        if let Input::Const(bits) = mask
            && let Some((form, quarter)) = mask_test(size.unsigned().extend(bits))
        {
            return put!(self, form, value, quarter);
        }
        let mask = self.in_register(size, mask);
        put!(self, size.pick(Nrk, Ngrk), SCRATCH, value, mask);
    }

    /// The same, for a byte of memory.
    pub fn test_byte(&mut self, byte: Memory, mask: u8) {
        self.reach(&[Tm, Tmy], byte, |byte| [byte, Operand::Number(mask.into())]);
    }

    pub fn add_to_memory(&mut self, size: Size, memory: Memory, addend: i8) {
        self.reach(&[size.pick(Asi, Agsi)], memory, |it| [it, Operand::Number(addend.into())]);
    }

    pub fn float(&mut self, op: FloatOp, size: Size, left: Reg, right: Input) {
        let (between, with_memory) = match op {
            FloatOp::Add => size.pick((Aebr, Aeb), (Adbr, Adb)),
            FloatOp::Sub => size.pick((Sebr, Seb), (Sdbr, Sdb)),
            FloatOp::Mul => size.pick((Meebr, Meeb), (Mdbr, Mdb)),
            FloatOp::Div => size.pick((Debr, Deb), (Ddbr, Ddb)),
            FloatOp::Compare => size.pick((Cebr, Ceb), (Cdbr, Cdb)),
        };
        let Input::Reg(right) = right else {
            let memory = self.locate(size.float(), right);
            return self.access(&[with_memory], left, memory);
        };
        put!(self, between, left, right);
    }
}
