//! A simulated world in which every address is valid.

use std::hash::BuildHasher;

use holloway_ir::eval::{Host, Panicked};
use holloway_ir::{CallDescr, Effects, NewDescr, Opcode, Purity, Regions, Scalar};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::heap::{self, Heap};

/// Where the pointers among a trace's inputs point. Alias class 1 lies here.
pub const HEAP: u64 = 0x1234_5000;
/// Alias class 2 lies here, far from anything that an index is likely to reach.
pub const GLOBALS: u64 = wrap(0x5a5a_5a00_1230);
/// Object headers lie here, and are never written.
pub const OBJECTS: u64 = wrap(0x3c3c_3c00_4560);
/// The function that records its arguments and the state of the world, and does nothing else.
pub const PROBE: u64 = 99;
/// The function that checks the managed heap as the collector would, and does nothing else.
pub const COLLECT: u64 = 98;
/// The function that takes a node, and gives the one that it took before.
pub const EXCHANGE: u64 = 97;

/// An address, cut to the size of a pointer.
pub const fn wrap(address: u64) -> u64 {
    address as usize as u64
}

fn hash(value: impl std::hash::Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

#[derive(Clone, Default)]
pub struct World {
    written: FxHashMap<u64, u8>,
    /// A digest of the contents of memory, and of the impure calls in order.
    state: (u64, u64),
    /// What each probe [saw](Self::view).
    pub probes: Vec<View>,
    heap: Option<Heap>,
    /// The node that [`EXCHANGE`] holds.
    kept: u64,
    is_invalidated: bool,
}

/// Some words, and all else that a program could tell of the world.
pub type View = (Vec<u64>, (u64, u64));

impl World {
    pub fn with_heap() -> World {
        World { heap: Some(Heap::default()), kept: heap::address_of(0), ..World::default() }
    }

    pub fn view(&self, words: &[u64]) -> View {
        match &self.heap {
            Some(heap) => (heap.shape(&[words, &[self.kept]].concat()), self.state),
            None => (words.to_vec(), self.state),
        }
    }

    fn exchange(&mut self, effects: &Effects, node: u64) -> u64 {
        if effects.can_collect {
            self.heap.as_mut().expect("there is a heap").collect();
        }
        if effects.reads == Regions::All {
            self.state.1 = hash(self.view(&[node]));
        }
        if effects.writes == Regions::All {
            self.store(self.kept + heap::COUNT as u64, Scalar::U8, self.state.1);
            self.store(node + heap::NEXT as u64, Scalar::Ref, self.kept);
        }
        self.is_invalidated |= effects.can_invalidate && self.state.1.is_multiple_of(5);
        std::mem::replace(&mut self.kept, node)
    }

    fn byte(&self, address: u64) -> u8 {
        let address = wrap(address);
        if let Some(heap) = self.heap.as_ref().filter(|_| Heap::contains(address)) {
            return heap.byte(address);
        }
        let initial =
            || if hash(address).is_multiple_of(5) { (hash(address) >> 20) as u8 } else { 0 };
        self.written.get(&address).copied().unwrap_or_else(initial)
    }

    fn set_byte(&mut self, address: u64, byte: u8) {
        let address = wrap(address);
        if let Some(heap) = self.heap.as_mut().filter(|_| Heap::contains(address)) {
            return heap.set_byte(address, byte);
        }
        let digest = |byte| hash(hash((address, byte)));
        self.state.0 ^= digest(self.byte(address)) ^ digest(byte);
        self.written.insert(address, byte);
    }
}

impl Host for World {
    fn load(&mut self, address: u64, scalar: Scalar) -> u64 {
        let bytes = (0..scalar.size(8).into()).rev().map(|at| self.byte(address.wrapping_add(at)));
        scalar.extend(bytes.fold(0, |word, byte| word << 8 | u64::from(byte)))
    }

    fn store(&mut self, address: u64, scalar: Scalar, word: u64) {
        for at in 0..scalar.size(8).into() {
            self.set_byte(address.wrapping_add(at), (word >> (8 * at)) as u8);
        }
    }

    fn copy(&mut self, to: u64, from: u64, bytes: u64) {
        let contents: Vec<u8> = (0..bytes).map(|at| self.byte(from + at)).collect();
        (to..).zip(contents).for_each(|(address, byte)| self.set_byte(address, byte));
    }

    fn call(
        &mut self,
        descr: &CallDescr,
        function: u64,
        args: &[u64],
        outputs: &mut [u64],
    ) -> Result<(), Panicked> {
        if [PROBE, COLLECT, EXCHANGE].contains(&function) {
            match function {
                PROBE => self.probes.push(self.view(args)),
                COLLECT => self.heap.as_mut().expect("there is a heap").collect(),
                _ => outputs[0] = self.exchange(&descr.effects, args[0]),
            }
            return Ok(());
        }
        // Every list of regions in these tests is empty or holds class 2.
        let areas = |regions: &Regions| match regions {
            Regions::All => vec![HEAP, HEAP + 8, GLOBALS],
            Regions::Only(classes) => vec![GLOBALS; classes.len()],
        };
        let mut result = hash((function, args));
        for area in areas(&descr.effects.reads) {
            result = hash((result, self.load(area, Scalar::I64)));
        }
        for area in areas(&descr.effects.writes) {
            self.store(area, Scalar::I64, hash((result, area)));
        }
        if descr.effects.purity == Purity::Impure {
            self.state.1 = hash((self.state.1, result));
        }
        outputs.fill(result >> 8);
        if descr.effects.can_panic && result.is_multiple_of(7) { Err(Panicked) } else { Ok(()) }
    }

    fn allocate(&mut self, descr: &NewDescr, length: u64) -> u64 {
        self.heap.as_mut().expect("there is a heap").allocate(descr, length)
    }

    fn interrupts(&mut self, guard: Opcode) -> bool {
        guard == Opcode::GuardNotInvalidated && self.is_invalidated
    }

    fn reserve(&mut self, _: u64) -> u64 {
        unreachable!("only lowered traces reserve")
    }

    fn remember(&mut self, _: u64, _: u64) {}

    fn thread_word(&mut self, offset: i64) -> u64 {
        HEAP + offset as u64
    }

    fn timestamp(&mut self) -> u64 {
        self.state.1 = hash(self.state.1) ^ 1;
        self.state.1
    }
}

/// The class in the header at [`OBJECTS`].
pub fn class_of_objects() -> u64 {
    World::default().load(OBJECTS + holloway_ir::object::CLASS_OFFSET as u64, Scalar::Ref)
}
