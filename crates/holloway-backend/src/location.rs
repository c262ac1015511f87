//! The places where a value can be, and a target's table of registers.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use holloway_ir::{Kind, Type};

use crate::data::DataWord;

/// A family of registers that can stand in for one another.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Class {
    Int,
    Float,
}

impl Class {
    pub const ALL: [Class; 2] = [Class::Int, Class::Float];

    pub fn of(ty: Type) -> Class {
        if ty.kind() == Kind::Float { Class::Float } else { Class::Int }
    }
}

/// A machine register. A target numbers all of its classes in one sequence.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Reg(pub u8);

impl Reg {
    /// No target has more.
    pub const COUNT: usize = u64::BITS as usize;

    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The second register of the pair that this one begins.
    pub fn partner(self) -> Reg {
        Reg(self.0 + 1)
    }
}

/// A set of registers.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct RegSet(u64);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);
    pub const ALL: RegSet = RegSet(u64::MAX);

    pub const fn one(reg: Reg) -> RegSet {
        RegSet(1 << reg.0)
    }

    /// The registers numbered from `first` to `last`.
    pub const fn span(first: Reg, last: Reg) -> RegSet {
        RegSet((u64::MAX << first.0) & (u64::MAX >> (63 - last.0)))
    }

    pub const fn with(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }

    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << reg.0;
    }

    pub fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << reg.0);
    }

    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    pub fn last(self) -> Option<Reg> {
        self.0.checked_ilog2().map(|number| Reg(number as u8))
    }

    /// The member, if there is exactly one.
    pub fn single(self) -> Option<Reg> {
        self.first().filter(|_| self.0.is_power_of_two())
    }

    /// The members that are in `better`, unless there is none.
    pub fn preferring(self, better: RegSet) -> RegSet {
        if (self & better).is_empty() { self } else { self & better }
    }

    /// The members that are not in `worse`, unless there is none.
    pub fn avoiding(self, worse: RegSet) -> RegSet {
        self.preferring(self - worse)
    }

    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;

    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl BitOr for RegSet {
    type Output = RegSet;

    fn bitor(self, other: RegSet) -> RegSet {
        self.with(other)
    }
}

impl BitOrAssign for RegSet {
    fn bitor_assign(&mut self, other: RegSet) {
        self.0 |= other.0;
    }
}

impl Sub for RegSet {
    type Output = RegSet;

    fn sub(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> RegSet {
        regs.into_iter().fold(RegSet::EMPTY, |set, reg| set | RegSet::one(reg))
    }
}

/// A word of the frame. Slots count down from the frame's top, so growing it moves none of them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Slot(pub u32);

impl Slot {
    pub const BYTES: u32 = 8;

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where a value is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Loc {
    Reg(Reg),
    Slot(Slot),
    /// Nowhere: it is known to have these bits.
    Const(u64),
    /// In the data pages. An operand that may be in a slot may also be there.
    Data(DataWord),
}

impl Loc {
    pub fn reg(self) -> Option<Reg> {
        if let Loc::Reg(reg) = self { Some(reg) } else { None }
    }

    pub fn slot(self) -> Option<Slot> {
        if let Loc::Slot(slot) = self { Some(slot) } else { None }
    }
}

/// All that the shared stages know of a target's registers.
#[derive(Debug)]
pub struct Registers {
    /// What the allocator may hand out, by class.
    pub allocatable: [RegSet; 2],
    /// What a call destroys.
    pub volatile: RegSet,
    /// Where a root trace takes its first inputs, and a `finish` leaves its first results, by class.
    pub inputs: [&'static [Reg]; 2],
    /// The class that holds 64-bit integers. Where the integer registers are too narrow, it is the other.
    pub wide_integers: Class,
    /// Whether a single lies in the high half of its register, and so of any word that it is copied to.
    pub singles_are_high: bool,
}

impl Registers {
    pub fn class(&self, ty: Type) -> Class {
        if ty == Type::I64 { self.wide_integers } else { Class::of(ty) }
    }

    /// What a register holds for a value in canonical form.
    #[inline]
    pub fn held(&self, ty: Type, bits: u64) -> u64 {
        if self.singles_are_high && ty == Type::F32 { bits << 32 } else { bits }
    }

    /// The canonical form of what a register holds.
    #[inline]
    pub fn canonical(&self, ty: Type, word: u64) -> u64 {
        ty.canonical(if self.singles_are_high && ty == Type::F32 { word >> 32 } else { word })
    }

    pub fn of(&self, class: Class) -> RegSet {
        self.allocatable[class as usize]
    }

    /// Where a root trace takes its inputs. This depends on nothing but their classes, so traces
    /// with the same signature can jump to one another without moving what they did not change.
    pub fn convention(&self, inputs: impl Iterator<Item = Type>) -> impl Iterator<Item = Loc> {
        self.assign(inputs.map(|ty| self.class(ty)), |index| Loc::Slot(Slot(index)))
    }

    /// Where a compiled call passes its arguments, or its results: the same, but with no frame.
    pub fn passing(&self, values: impl Iterator<Item = Type>) -> impl Iterator<Item = Loc> {
        self.passing_classes(values.map(|ty| self.class(ty)))
    }

    /// The same, for values of these classes.
    pub fn passing_classes(
        &self,
        values: impl Iterator<Item = Class>,
    ) -> impl Iterator<Item = Loc> {
        self.assign(values, |index| Loc::Data(DataWord::transfer(index)))
    }

    fn assign(
        &self,
        values: impl Iterator<Item = Class>,
        overflow: impl Fn(u32) -> Loc,
    ) -> impl Iterator<Item = Loc> {
        let (mut regs, mut others) = (self.inputs.map(|regs| regs.iter()), (0..).map(overflow));
        values.map_while(move |class| {
            regs[class as usize].next().map(|&reg| Loc::Reg(reg)).or_else(|| others.next())
        })
    }
}
