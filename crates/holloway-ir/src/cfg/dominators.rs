//! Dominators, by the simple form of Lengauer and Tarjan's algorithm.
//!
//! A node's *semidominator* is its earliest ancestor with a path to it through later nodes only.
//! Take the node with the earliest semidominator on the tree's path between the two: if that is
//! no earlier, the semidominator is the immediate dominator, and otherwise both nodes share theirs.

use std::mem::replace;

use super::Cfg;
use super::search::{NONE, Node, Search};
use crate::{Scratch, scratch};

#[derive(Clone, Copy)]
struct State {
    semi: Node,
    /// The immediate dominator, or at first a node that has the same.
    idom: Node,
    /// An ancestor, once this node has been handled.
    up: Node,
    /// The node with the earliest semidominator from here to just below `up`.
    best: Node,
    /// The nodes that this is the semidominator of, and that wait for their dominator.
    first_waiting: Node,
    next_waiting: Node,
    /// How many nodes it dominates.
    size: u32,
}

impl Cfg {
    pub(super) fn find_dominators(&mut self, search: &Search) {
        let mut states = immediate_dominators(search);
        for node in search.preorder().skip(1).rev() {
            let State { idom, size, .. } = states[node as usize];
            states[idom as usize].size += size;
        }
        // Each range starts as the block alone, and grows by the whole of each child's.
        self.facts[search[0].block.index()].dominated = 0..1;
        for node in search.preorder().skip(1) {
            let State { idom, size, .. } = states[node as usize];
            let idom = search[idom].block;
            let above = &mut self.facts[idom.index()].dominated;
            let start = above.end;
            above.end += size;
            let facts = &mut self.facts[search[node].block.index()];
            (facts.idom, facts.dominated) = (Some(idom), start..start + 1);
        }
    }
}

fn immediate_dominators(search: &Search) -> Scratch<State> {
    let fresh = |node| State {
        semi: node,
        idom: NONE,
        up: NONE,
        best: node,
        first_waiting: NONE,
        next_waiting: NONE,
        size: 1,
    };
    let mut states = scratch!(State).with(search.preorder().map(fresh));
    for node in search.preorder().skip(1).rev() {
        let parent = search[node].parent;
        let mut semi = parent;
        for from in search.predecessors(node) {
            let best = best_above(&mut states, from);
            semi = semi.min(states[best as usize].semi);
        }
        let next_waiting = replace(&mut states[semi as usize].first_waiting, node);
        let state = &mut states[node as usize];
        *state = State { semi, up: parent, next_waiting, ..*state };

        let mut waiting = replace(&mut states[parent as usize].first_waiting, NONE);
        while waiting != NONE {
            let best = best_above(&mut states, waiting);
            let is_bypassed = states[best as usize].semi < parent;
            states[waiting as usize].idom = if is_bypassed { best } else { parent };
            waiting = states[waiting as usize].next_waiting;
        }
    }
    for node in 1..states.len() {
        let State { idom, semi, .. } = states[node];
        if idom != semi {
            states[node].idom = states[idom as usize].idom;
        }
    }
    states
}

/// The node with the earliest semidominator among `node` and its handled ancestors. Halves the path.
fn best_above(states: &mut [State], mut node: Node) -> Node {
    let earlier = |states: &[State], a: Node, b: Node| {
        if states[b as usize].semi < states[a as usize].semi { b } else { a }
    };
    let mut best = node;
    while states[node as usize].up != NONE {
        let mut state = states[node as usize];
        let above = states[state.up as usize];
        if above.up != NONE {
            (state.best, state.up) = (earlier(states, state.best, above.best), above.up);
            states[node as usize] = state;
        }
        best = earlier(states, best, state.best);
        node = state.up;
    }
    best
}
