//! What bumps have in common. Their slow path calls a routine that keeps every register.

use holloway_ir::NewId;
use holloway_ir::object::HEADER_BYTES;

use super::{Emit, Emitter, SlowPath, register};
use crate::buffer::Site;
use crate::data::{DataWord, Routine};
use crate::environment::Nursery;
use crate::location::{Loc, Reg};
use crate::op::Op;
use crate::safepoint::Callee;
use crate::target::Target;

/// How a target allocates in line.
pub trait Bump {
    /// Takes some bytes of the nursery, and gives the branch that is taken if they are not there.
    fn bump(&mut self, out: Reg, bytes: u32) -> Site;
    /// The same for an array, whose header and length it sets. It also branches if that is long.
    fn bump_array(&mut self, bump: &ArrayBump) -> [Site; 2];
}

/// The allocation of an array, which takes `fixed + length * item` bytes.
#[derive(Clone, Copy)]
pub struct ArrayBump {
    pub out: Reg,
    pub temp: Reg,
    pub length: Reg,
    /// The greatest length that a bump can serve.
    pub longest: u32,
    pub fixed: u32,
    pub item: u32,
    /// Whether that sum must be rounded down to a whole word. `fixed` allows for it.
    pub rounds: bool,
    pub header: u64,
    pub length_offset: i32,
}

impl<'a, T: Target> Emitter<'a, T>
where
    Self: Emit<Own = T::Own, Cond = T::Cond>,
{
    pub fn nursery(&self) -> &'a Nursery {
        self.unit.environment.nursery.as_ref().expect("selection has seen a nursery")
    }

    pub(super) fn array_bump(&self, id: NewId, locs: &[Loc]) -> ArrayBump {
        let descr = &self.unit.descrs[id];
        let items = descr.items.expect("only an array has a length");
        // With its length, and rounded up, no array is smaller than an object may be.
        let fixed = HEADER_BYTES + descr.size;
        let rounds = !(fixed | items.size).is_multiple_of(HEADER_BYTES);
        ArrayBump {
            out: register(locs[0]),
            temp: register(locs[1]),
            length: register(locs[2]),
            longest: (self.nursery().object_limit - fixed) / items.size.max(1),
            fixed: fixed + if rounds { HEADER_BYTES - 1 } else { 0 },
            item: items.size,
            rounds,
            header: descr.header,
            length_offset: items.length_offset as i32,
        }
    }

    /// The routine learns from the safepoint what is wanted, and where.
    pub(super) fn slow_bump(&mut self, path: &SlowPath) {
        let locs = self.operands(path.position).1;
        let result = register(locs[0]);
        let callee = match self.unit.ops[path.position] {
            Op::Bump(bytes) => Callee::Reserve { bytes, result },
            Op::BumpArray(id) => {
                let header = self.unit.descrs[id].header;
                Callee::Allocate { header, length: register(locs[2]), result }
            }
            _ => unreachable!("this is a bump"),
        };
        self.call_through(DataWord::routine(Routine::Allocate));
        self.safepoint(path.position, self.asm.position(), callee, None);
        self.branch_back(None, path.resume);
    }
}
