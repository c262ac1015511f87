//! What the specialiser has learnt of its values.
//!
//! A value never changes, so a fact holds in each block that the block where it was learnt dominates.
//! Paths therefore share one table, and neither a fork nor a join has anything to copy or merge.

use std::cell::RefCell;

use holloway_ir::{Block, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::profile::Keys;
use crate::tracked::Tracked;

/// A search that passes more facts of other paths than this leaves its answer for the next.
const LONG_SEARCH: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Topic {
    /// The constant that it is.
    Equal,
    /// The [`Keys`] that it may be.
    Among,
    /// That it is a heap object's payload, and the [owner](holloway_ir::MemDescr::owner) of that.
    Owner,
    /// What never changes at this offset from it, and that scalar's size.
    Field(i32, u8),
}

#[derive(Clone, Copy)]
struct Node {
    /// A dominator of the block, but not always the nearest.
    parent: Block,
    /// An ancestor, placed so that any other is a logarithmic count of steps away.
    leap: Block,
    depth: u32,
}

/// The facts on one topic, each with the block where it was learnt, or where none was found.
type Learnt = SmallVec<[(Block, Option<Tracked>); 1]>;

pub(super) struct Facts {
    tree: Vec<Node>,
    learnt: RefCell<FxHashMap<(Value, Topic), Learnt>>,
    /// Which values are constants somewhere. It spares most reads of a register the search.
    is_pinned: Vec<bool>,
}

impl Facts {
    pub fn new() -> Facts {
        let entry = Node { parent: Block::ENTRY, leap: Block::ENTRY, depth: 0 };
        Facts { tree: vec![entry], learnt: RefCell::default(), is_pinned: Vec::new() }
    }

    fn node(&self, block: Block) -> Node {
        self.tree[block.index()]
    }

    /// Adds the next block, which `parent` dominates.
    pub fn add(&mut self, block: Block, parent: Block) {
        assert_eq!(block.index(), self.tree.len(), "blocks are added in order");
        let (above, near) = (self.node(parent), self.node(self.node(parent).leap));
        let is_even = above.depth - near.depth == near.depth - self.node(near.leap).depth;
        let leap = if is_even { near.leap } else { parent };
        self.tree.push(Node { parent, leap, depth: above.depth + 1 });
    }

    pub fn dominates(&self, upper: Block, mut block: Block) -> bool {
        let depth = self.node(upper).depth;
        while self.node(block).depth > depth {
            let Node { parent, leap, .. } = self.node(block);
            block = if self.node(leap).depth >= depth { leap } else { parent };
        }
        block == upper
    }

    /// The lowest block that is known to dominate both.
    pub fn common(&self, mut upper: Block, other: Block) -> Block {
        while !self.dominates(upper, other) {
            let Node { parent, leap, .. } = self.node(upper);
            upper = if self.dominates(leap, other) { parent } else { leap };
        }
        upper
    }

    pub fn learn(&mut self, block: Block, value: Value, topic: Topic, fact: Tracked) {
        if topic == Topic::Equal {
            self.is_pinned.resize(self.is_pinned.len().max(value.index() + 1), false);
            self.is_pinned[value.index()] = true;
        }
        self.learnt.get_mut().entry((value, topic)).or_default().push((block, Some(fact)));
    }

    /// No fact is ever lost: a path that forgot a tag could fold its payload as another variant's.
    pub fn recall(&self, here: Block, value: Value, topic: Topic) -> Option<Tracked> {
        let mut all = self.learnt.borrow_mut();
        let learnt = all.get_mut(&(value, topic))?;
        let found = learnt.iter().rposition(|&(block, _)| self.dominates(block, here));
        let fact = found.and_then(|position| learnt[position].1);
        if learnt.len() - found.unwrap_or(0) > LONG_SEARCH {
            learnt.push((here, fact));
        }
        fact
    }

    /// The same value, as a constant if it is known to be one.
    #[inline]
    pub fn resolve(&self, here: Block, held: Tracked) -> Tracked {
        let pinned = held.value.filter(|value| self.is_pinned.get(value.index()) == Some(&true));
        pinned.and_then(|value| self.recall(here, value, Topic::Equal)).unwrap_or(held)
    }

    pub fn learn_keys(&mut self, block: Block, held: Tracked, keys: Keys) {
        let Some(value) = held.value.filter(|_| keys.is_exact()) else { return };
        self.learn(block, value, Topic::Among, Tracked::word(keys.0.into()));
        if let Some(only) = keys.only() {
            self.learn(block, value, Topic::Equal, Tracked::constant(held.ty, only));
        }
    }

    /// All that a resolved integer may be, if that is a few small numbers.
    pub fn keys(&self, here: Block, known: Tracked) -> Option<Keys> {
        match known.value {
            Some(value) => {
                self.recall(here, value, Topic::Among).map(|keys| Keys(keys.bits as u32))
            }
            None => Some(Keys::of(known.bits)).filter(|keys| keys.is_exact()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_answers_as_a_walk_up_it_would() {
        let parent = |block: usize| block.saturating_sub(1 + block * block % 3);
        let ancestors =
            |block| std::iter::successors(Some(block), |&it| (it > 0).then(|| parent(it)));
        let mut facts = Facts::new();
        (1..90).for_each(|block| facts.add(Block::at(block), Block::at(parent(block))));
        for (a, b) in (0..90).flat_map(|a| (0..90).map(move |b| (a, b))) {
            let common = ancestors(a).find(|&upper| ancestors(b).any(|it| it == upper)).unwrap();
            assert_eq!(facts.common(Block::at(a), Block::at(b)), Block::at(common));
            assert_eq!(facts.dominates(Block::at(a), Block::at(b)), common == a);
        }
    }
}
