//! The forest of loops, as Havlak defines it, and an order that keeps each loop together.
//!
//! A node heads a loop if an edge returns to it from a descendant. The loop is the descendants that
//! reach such an edge through descendants only. Inner loops are found first, by walking edges
//! backward, and then count as one node. Following Ramalingam, an edge is hidden until both its ends
//! are below the node in hand. So no walk strays, and none meets an edge twice, however many loops
//! that edge enters from the side.

use std::mem::replace;

use super::search::{NONE, Node, Search, root};
use super::{Cfg, Loop, LoopId};
use crate::{Block, Scratch, scratch};

#[derive(Clone, Copy)]
struct State {
    /// Leads to the header of the outermost loop that is known to hold this node.
    merged: Node,
    /// The header of the innermost loop around it, other than its own.
    header: Node,
    /// The last of the edges that are known to lead into this node, or into the loop that it heads.
    entering: u32,
    /// How many nodes its loop has, or 1.
    size: u32,
    is_header: bool,
    is_irreducible: bool,
    /// The least and greatest dominator-tree numbers in its loop.
    span: (u32, u32),
    /// Where the next block of its loop goes in the order.
    cursor: u32,
}

impl Cfg {
    /// Needs the dominators.
    pub(super) fn find_loops(&mut self, search: &Search) {
        let mut states = self.nest(search);
        // A header is the first of its loop in reverse post order, so it can claim room for all.
        let mut placed = scratch!(Node).filled(0, states.len());
        let mut outermost_cursor = 0;
        for node in search.reverse_post_order() {
            let State { header, size, .. } = states[node as usize];
            let around = states.get_mut(header as usize);
            let cursor = around.map_or(&mut outermost_cursor, |header| &mut header.cursor);
            let position = replace(cursor, *cursor + size);
            states[node as usize].cursor = position + 1;
            placed[position as usize] = node;
        }
        for (position, &node) in placed.iter().enumerate() {
            let (block, state) = (search[node].block, states[node as usize]);
            let header = (state.header != NONE).then(|| search[state.header].block);
            let around = header.and_then(|header| self.loop_of(header));
            self.order[position] = block;
            self.facts[block.index()].innermost = match state.is_header {
                true => Some(self.add_loop(block, around, position, &state)),
                false => around,
            };
        }
    }

    fn add_loop(
        &mut self,
        header: Block,
        parent: Option<LoopId>,
        at: usize,
        state: &State,
    ) -> LoopId {
        let depth = parent.map_or(0, |parent| self[parent].depth) + 1;
        self.loops.push(Loop {
            header,
            parent,
            range: at..at + state.size as usize,
            depth,
            is_irreducible: state.is_irreducible,
        });
        LoopId(self.loops.len() as u32 - 1)
    }

    fn nest(&self, search: &Search) -> Scratch<State> {
        let dominated = |node: Node| &self.facts[search[node].block.index()].dominated;
        let fresh = |node| State {
            merged: node,
            header: NONE,
            entering: NONE,
            size: 1,
            is_header: false,
            is_irreducible: false,
            span: (dominated(node).start, dominated(node).start),
            cursor: 0,
        };
        let mut states = scratch!(State).with(search.preorder().map(fresh));
        let outermost = |states: &mut [State], node| root(states, node, |state| &mut state.merged);
        // The source of each edge that is no longer hidden, and the next edge of its list.
        let mut shown = scratch!((Node, u32)).with_room(2 * states.len());
        let mut pending = scratch!(Node);
        for header in search.preorder().rev() {
            for link in search.meeting_at(header) {
                if link.to == header {
                    pending.push(link.from);
                } else {
                    let to = outermost(&mut states, link.to);
                    let next = replace(&mut states[to as usize].entering, shown.len() as u32);
                    shown.push((link.from, next));
                }
            }
            let mut whole = State { is_header: !pending.is_empty(), ..states[header as usize] };
            while let Some(node) = pending.pop() {
                let member = outermost(&mut states, node);
                if member == header {
                    continue;
                }
                let member = &mut states[member as usize];
                (member.merged, member.header) = (header, header);
                whole.size += member.size;
                whole.span = (whole.span.0.min(member.span.0), whole.span.1.max(member.span.1));
                let mut edge = member.entering;
                while let Some(&(from, next)) = shown.get(edge as usize) {
                    pending.push(from);
                    edge = next;
                }
            }
            // There is a way in from the side just if the header does not dominate the whole loop.
            let below = dominated(header);
            whole.is_irreducible = !below.contains(&whole.span.0) || !below.contains(&whole.span.1);
            states[header as usize] = whole;
        }
        states
    }
}
