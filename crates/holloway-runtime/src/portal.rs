//! A portal, and the words that stand for its state.

use std::cell::Cell;
use std::rc::Rc;

use holloway_codewriter::{FrameLayout, FunctionId, GreenLeaf, JitCode};
use holloway_ir::Type;

use crate::counters::Slot;
use crate::places::Key;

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
}

impl Portal {
    /// Which green the parameter at this position is.
    pub fn green(&self, position: usize) -> Option<usize> {
        self.greens.iter().position(|green| green.position == position)
    }

    pub fn slot(&self, key: &Key) -> Slot {
        Slot::of(self.seed.get(), key.words[..self.greens.len()].iter().copied())
    }
}
