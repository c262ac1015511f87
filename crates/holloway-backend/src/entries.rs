//! Entries, through which compiled code calls compiled code, and the handler that stands in for it.

use std::rc::Rc;

use holloway_ir::Type;
use holloway_ir::eval::Panicked;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ExitId;
use crate::location::{Loc, Registers};

/// Values in canonical form. Up to 32 lie on the native stack, where the collector sees and pins what
/// they point into. Any more must be copied out before it can run.
pub type Words = SmallVec<[u64; 32]>;

/// Carries out the compiled calls that machine code cannot. It may collect, compile and run code, but
/// must not unwind.
pub trait Handler {
    /// Makes a call whose entry has no code, or at which a poll is due.
    /// `words` holds the arguments, and must be left holding the results.
    fn call(&self, entry: EntryId, words: &mut Words) -> Result<(), Panicked>;

    /// Finishes a call that was left through a guard without a bridge. Its frame is gone.
    /// `words` holds the inputs of the exit's plan, and must be left holding the results.
    fn finish_call(&self, exit: ExitId, words: &mut Words) -> Result<(), Panicked>;
}

/// A function that compiled code can call, whether or not it has code yet.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct EntryId(pub(crate) u32);

impl EntryId {
    /// The count of entries that were made before it. It is the callee operand of its calls.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where a call passes its arguments, or its results, and their types.
pub type Passing = Rc<[(Loc, Type)]>;

/// A program has few lists of types, so sharing them keeps them in the processor's cache.
#[derive(Default)]
pub struct Passings(FxHashMap<SmallVec<[Type; 16]>, Passing>);

impl Passings {
    pub fn of(&mut self, registers: &Registers, types: impl Iterator<Item = Type>) -> Passing {
        let shared = self.0.entry(types.collect()).or_insert_with_key(|types| {
            registers.passing(types.iter().copied()).zip(types.iter().copied()).collect()
        });
        shared.clone()
    }
}

/// Where the calls of one entry pass their values.
pub struct Signature {
    pub params: Passing,
    pub results: Passing,
}

/// Whether some places are for exactly these types.
pub fn takes(places: &[(Loc, Type)], types: impl Iterator<Item = Type>) -> bool {
    places.iter().map(|&(_, ty)| ty).eq(types)
}
