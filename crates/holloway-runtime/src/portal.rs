//! A portal, and the words that stand for its state.

use std::cell::Cell;
use std::rc::Rc;

use holloway_codewriter::{FrameLayout, FunctionId, GreenLeaf, JitCode};
use holloway_ir::Type;

use crate::counters::Slot;
use crate::places::Key;
use crate::slots::Fields;

/// A portal that can be traced.
pub(crate) struct Portal {
    pub id: FunctionId,
    /// What its native code hashes the greens with. That is known once it has entered the JIT.
    pub seed: Cell<u64>,
    pub code: Rc<JitCode>,
    pub params: Rc<[Type]>,
    pub results: Rc<[Type]>,
    pub greens: Rc<[GreenLeaf]>,
    pub frame: Option<Rc<FrameLayout>>,
    /// How a method keeps that frame in values, if it can.
    pub fields: Option<Rc<Fields>>,
}

impl Portal {
    /// Which green the parameter at this position is.
    pub fn green(&self, position: usize) -> Option<usize> {
        self.greens.iter().position(|green| green.position == position)
    }

    /// The greens of a key that are references.
    pub fn green_references(&self, key: &Key) -> impl Iterator<Item = u64> {
        let greens = self.greens.iter().zip(&key.words);
        greens.filter(|(green, _)| self.params[green.position] == Type::Ref).map(|(_, &word)| word)
    }

    /// The address and identity of each that is a `Frozen`.
    pub fn frozen(&self, key: &Key) -> impl Iterator<Item = (u64, u64)> {
        let addresses = self.greens.iter().zip(&key.words).filter(|(green, _)| green.is_frozen);
        addresses.zip(&key.words[self.greens.len()..]).map(|((_, &at), &identity)| (at, identity))
    }

    /// Lets `follow` change each reference of a key. Gives the key as it was, if it has changed.
    pub fn relocate(&self, key: &mut Key, follow: impl FnMut(&mut u64)) -> Option<Key> {
        let old = key.clone();
        let greens = self.greens.iter().zip(&mut key.words);
        let references = greens.filter(|(green, _)| self.params[green.position] == Type::Ref);
        references.map(|(_, word)| word).for_each(follow);
        (old != *key).then_some(old)
    }

    pub fn slot(&self, key: &Key) -> Slot {
        Slot::of(self.seed.get(), key.words[..self.greens.len()].iter().copied())
    }
}
