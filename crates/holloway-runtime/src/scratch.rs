//! Memory for the locals whose address is taken.
//!
//! Such a local must keep its address when a guard fails, so it cannot lie in a compiled frame. It lies
//! here, at a fixed offset from a base that each entry into the JIT sets, and that compiled code reads
//! from a thread-local. The offsets follow from the frames alone, so snapshots need not hold them.
//!
//! This is no stack: each function has bytes of its own. The optimiser takes it that accesses of
//! different types never overlap, which would not hold if one function's locals followed another's.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::hash_map::Entry;
use std::mem::MaybeUninit;
use std::ops::Range;

use holloway_codewriter::FunctionId;
use holloway_ir::{Opcode, Trace, Value};
use rustc_hash::FxHashMap;

/// The most that the locals of all traced functions may take together.
const WINDOW: u32 = 1 << 20;
/// Address space for all nested entries; only what they touch is ever committed.
const CAPACITY: usize = 32 << 20;

#[repr(align(16))]
struct Unit(#[expect(dead_code, reason = "reached through addresses")] MaybeUninit<[u8; 16]>);

thread_local! {
    static BASE: Cell<usize> = const { Cell::new(0) };
}

/// The address of the current entry's memory.
pub(crate) fn base() -> u64 {
    BASE.get() as u64
}

/// Where compiled code finds that address.
pub(crate) fn base_offset() -> Option<i32> {
    BASE.with(|base| holloway_backend::thread_offset(base.as_ptr().cast_const().cast()))
}

/// How many parts of its memory a frame is using. A count that gets to the most stays there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Loans(pub u8);

impl Loans {
    pub const NONE: Loans = Loans(0);
    pub const BITS: u32 = 2;
    const MOST: u8 = (1 << Self::BITS) - 1;

    pub fn take(&mut self) {
        self.0 += u8::from(self.0 != Self::MOST);
    }

    pub fn release(&mut self) {
        self.0 -= u8::from(self.0 != Self::MOST);
    }
}

#[derive(Default)]
pub(crate) struct Scratch {
    memory: OnceCell<Vec<Unit>>,
    /// The offset of the innermost entry, if there is one.
    entered: Cell<Option<usize>>,
    /// The offset of a function's locals, by the count of its frames that lie further out.
    homes: RefCell<FxHashMap<(FunctionId, usize), u32>>,
    /// The end of the last home, which bounds what a suspended entry holds.
    extent: Cell<u32>,
}

/// One entry's claim, given up when it is dropped.
pub(crate) struct Claim<'a> {
    scratch: &'a Scratch,
    outer: (Option<usize>, usize),
}

impl Scratch {
    /// Nothing, if entries are nested too deeply for another.
    pub fn claim(&self) -> Option<Claim<'_>> {
        let offset = self.entered.get().map_or(0, |outer| outer + self.extent.get() as usize);
        let memory = self.memory.get_or_init(|| Vec::with_capacity(CAPACITY / size_of::<Unit>()));
        (offset + WINDOW as usize <= CAPACITY).then(|| {
            let outer = (
                self.entered.replace(Some(offset)),
                BASE.replace(memory.as_ptr() as usize + offset),
            );
            Claim { scratch: self, outer }
        })
    }

    /// The addresses that the entries under way may have written.
    pub fn in_use(&self) -> Range<usize> {
        let start = self.memory.get().map_or(0, |memory| memory.as_ptr() as usize);
        start..start + self.entered.get().map_or(0, |offset| offset + self.extent.get() as usize)
    }

    /// The offset for `size` bytes of locals, in a frame of `function` that has `outer` others of it
    /// among its callers. Nothing, if there is no more room.
    pub fn home(&self, function: FunctionId, outer: usize, size: u32) -> Option<u32> {
        match self.homes.borrow_mut().entry((function, outer)) {
            Entry::Occupied(home) => Some(*home.get()),
            Entry::Vacant(home) => {
                let end = self.extent.get().checked_add(size).filter(|&end| end <= WINDOW)?;
                Some(*home.insert(self.extent.replace(end)))
            }
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.scratch.entered.set(self.outer.0);
        BASE.set(self.outer.1);
    }
}

/// Whether a value is an address in this memory.
pub(crate) fn is_local(trace: &Trace, value: Value) -> bool {
    let base = |&value: &Value| {
        trace.args(value).first().filter(|_| trace[value].opcode == Opcode::PtrAdd)?.value()
    };
    std::iter::successors(Some(value), base)
        .any(|value| trace[value].opcode == Opcode::ThreadLocalGet)
}
