//! Instructions whose last operand may be in memory, for the targets that have such.
//!
//! The base and the index of the address then take that operand's place.

use crate::emit::register;
use crate::location::{Loc, Reg};
use crate::mir::{Arg, Constraint, Source};
use crate::op::Op;
use crate::select::{INT, Selector};
use crate::target::Target;

/// One of a target's instructions, with the constant parts of its address if it has one.
#[derive(Clone, Copy, Debug)]
pub struct Addressed<Kind> {
    pub kind: Kind,
    address: Option<Address>,
}

#[derive(Clone, Copy, Debug)]
struct Address {
    /// The factor of the index, if there is one.
    scale: Option<u8>,
    displacement: i32,
}

impl<Kind> From<Kind> for Addressed<Kind> {
    fn from(kind: Kind) -> Self {
        Addressed { kind, address: None }
    }
}

/// An address whose parts have registers.
pub struct Located {
    pub base: Reg,
    /// With its factor.
    pub index: Option<(Reg, u8)>,
    pub displacement: i32,
}

impl<Kind> Addressed<Kind> {
    /// Its address, if it has one, given the places of its last operands.
    pub fn memory(&self, locs: &[Loc]) -> Option<Located> {
        let Address { scale, displacement } = self.address?;
        let index = scale.map(|scale| (register(locs[1]), scale));
        Some(Located { base: register(locs[0]), index, displacement })
    }
}

/// What fills the last operand.
#[derive(Clone, Copy)]
pub enum Place {
    Value(Source),
    Memory { base: Source, index: Option<(Source, u8)>, displacement: i32 },
}

impl Place {
    pub fn at(base: Source, displacement: i32) -> Place {
        Place::Memory { base, index: None, displacement }
    }
}

impl From<Source> for Place {
    fn from(source: Source) -> Place {
        Place::Value(source)
    }
}

impl<Kind, T: Target<Own = Addressed<Kind>>> Selector<'_, '_, T> {
    /// Appends an instruction whose last operand is `place`. The constraint is for a value there.
    pub fn emit_with(&mut self, kind: Kind, leading: &[Arg], place: Place, value: Constraint) {
        let (last, index, address) = match place {
            Place::Value(source) => (Arg::read(source, value), None, None),
            Place::Memory { base, index, displacement } => {
                let address = Address { scale: index.map(|(_, scale)| scale), displacement };
                (Arg::read(base, INT), index, Some(address))
            }
        };
        let op = Op::Own(Addressed { kind, address });
        match index {
            Some((index, _)) => self.cx.emit_joined(op, leading, &[last, Arg::read(index, INT)]),
            None => self.cx.emit_joined(op, leading, &[last]),
        }
    }
}
