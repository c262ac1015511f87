//! What is known of a frame while it waits for a call.

use smallvec::SmallVec;

use crate::location::{Loc, Reg, RegSet, Slot};
use crate::{CodeId, EntryId};

/// The places that hold live references.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct ReferenceMap {
    /// Empty, unless the callee is a routine, which saves every register.
    pub registers: RegSet,
    pub slots: SmallVec<[Slot; 4]>,
}

/// What a frame waits for.
#[derive(Clone, Copy, Debug)]
pub enum Callee {
    /// A native function, which was given so many words at the bottom of the frame.
    Native { words: u32 },
    /// Compiled code or the handler. A call that panics, or whose caller is forced, returns to an
    /// address of its own, so that the usual return has nothing to test.
    Compiled { entry: EntryId, on_panic: Option<u32>, on_force: Option<u32> },
    /// The slow path of a bump by a constant.
    Reserve { bytes: u32, result: Reg },
    /// The slow path of an array's bump.
    Allocate { header: u64, length: Reg, result: Reg },
}

/// The `guard_not_forced` that follows a call.
#[derive(Clone, Debug)]
pub struct Forcing {
    /// Its position among the exits of the trace.
    pub exit: u32,
    /// Where the inputs of its plan are during the call. None is in a register.
    pub values: Box<[Loc]>,
}

/// A call during which the collector may run, or the frame be forced.
/// Its addresses count from the start of its trace.
#[derive(Clone, Debug)]
pub struct Safepoint {
    /// The return addresses by which it is known.
    pub returns: SmallVec<[u32; 4]>,
    pub frame_bytes: u32,
    pub references: ReferenceMap,
    pub callee: Callee,
    pub forcing: Option<Forcing>,
}

/// A safepoint, with all that a walk of the stack needs to know of its trace.
pub struct Stop {
    pub code: CodeId,
    pub is_conservative: bool,
    pub safepoint: Safepoint,
}

impl Safepoint {
    /// Notes that a register's value is in a slot during the call.
    pub fn note_saved(&mut self, reg: Reg, home: Loc) {
        if self.references.registers.contains(reg) {
            self.references.registers.remove(reg);
            self.references.slots.extend(home.slot());
        }
        let values = self.forcing.iter_mut().flat_map(|forcing| &mut forcing.values);
        values.filter(|value| **value == Loc::Reg(reg)).for_each(|value| *value = home);
    }
}
