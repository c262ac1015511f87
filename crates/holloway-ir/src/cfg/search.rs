//! The depth-first search, whose tree the other analyses work on.

use std::iter::successors;
use std::ops::{Index, Range};

use crate::{Block, Scratch, Trace, scratch};

/// A reached block, numbered in the order of discovery. An ancestor has the smaller number.
pub(super) type Node = u32;

/// No node, or the end of a list.
pub(super) const NONE: u32 = u32::MAX;

pub(super) struct Visit {
    pub block: Block,
    pub parent: Node,
    pub in_degree: u32,
    /// The last link to this node.
    incoming: u32,
    /// The last link whose ends have this node as their nearest common ancestor.
    meeting: u32,
    /// Itself while it is being searched. Then an ancestor, on the way to the nearest that still is.
    open_ancestor: Node,
}

/// An edge between nodes, which is in a list of each kind that a [`Visit`] has.
pub(super) struct Link {
    pub from: Node,
    pub to: Node,
    next_incoming: u32,
    next_meeting: u32,
}

pub(super) struct Search {
    visits: Scratch<Visit>,
    links: Scratch<Link>,
    post_order: Scratch<Node>,
    pub has_cycle: bool,
}

impl Search {
    pub fn new(function: &Trace) -> Search {
        let count = function.blocks().len();
        let mut search = Search {
            visits: scratch!(Visit).with_room(count),
            links: scratch!(Link).with_room(2 * count),
            post_order: scratch!(Node).with_room(count),
            has_cycle: false,
        };
        let mut nodes = scratch!(Node).filled(NONE, count);
        nodes[Block::ENTRY.index()] = search.discover(Block::ENTRY, NONE);
        // The edges that wait to be followed. Each node's lie above a `None` that closes it.
        let mut waiting = scratch!(Option<Block>);
        wait_for_successors(&mut waiting, function, Block::ENTRY);
        let mut from = 0;
        while let Some(next) = waiting.pop() {
            match next {
                Some(block) if nodes[block.index()] == NONE => {
                    let to = search.discover(block, from);
                    nodes[block.index()] = to;
                    search.link(from, to, from);
                    wait_for_successors(&mut waiting, function, block);
                    from = to;
                }
                Some(block) => {
                    let to = nodes[block.index()];
                    let ancestor = search.open_ancestor(to);
                    search.has_cycle |= ancestor == to;
                    search.link(from, to, ancestor);
                }
                None => {
                    search.visits[from as usize].open_ancestor = search[from].parent;
                    search.post_order.push(from);
                    from = search[from].parent;
                }
            }
        }
        search
    }

    fn discover(&mut self, block: Block, parent: Node) -> Node {
        let node = self.visits.len() as Node;
        let (incoming, meeting) = (NONE, NONE);
        self.visits.push(Visit {
            block,
            parent,
            in_degree: 0,
            incoming,
            meeting,
            open_ancestor: node,
        });
        node
    }

    fn link(&mut self, from: Node, to: Node, ancestor: Node) {
        let link = self.links.len() as u32;
        let next_incoming = std::mem::replace(&mut self.visits[to as usize].incoming, link);
        let next_meeting = std::mem::replace(&mut self.visits[ancestor as usize].meeting, link);
        self.visits[to as usize].in_degree += 1;
        self.links.push(Link { from, to, next_incoming, next_meeting });
    }

    fn open_ancestor(&mut self, node: Node) -> Node {
        root(&mut self.visits, node, |visit| &mut visit.open_ancestor)
    }

    pub fn preorder(&self) -> Range<Node> {
        0..self.visits.len() as Node
    }

    pub fn reverse_post_order(&self) -> impl Iterator<Item = Node> {
        self.post_order.iter().rev().copied()
    }

    /// The nodes with an edge to this one.
    pub fn predecessors(&self, node: Node) -> impl Iterator<Item = Node> {
        self.list(self[node].incoming, |link| link.next_incoming).map(|link| link.from)
    }

    /// The edges whose ends have this node as their nearest common ancestor.
    pub fn meeting_at(&self, node: Node) -> impl Iterator<Item = &Link> {
        self.list(self[node].meeting, |link| link.next_meeting)
    }

    fn list(&self, first: u32, next: impl Fn(&Link) -> u32) -> impl Iterator<Item = &Link> {
        successors(self.links.get(first as usize), move |link| self.links.get(next(link) as usize))
    }
}

impl Index<Node> for Search {
    type Output = Visit;

    #[inline]
    fn index(&self, node: Node) -> &Visit {
        &self.visits[node as usize]
    }
}

/// Stacks the successors of a block, the likeliest lowest and the cold ones on top. What is searched
/// last comes first in reverse post order.
fn wait_for_successors(waiting: &mut Vec<Option<Block>>, function: &Trace, block: Block) {
    waiting.push(None);
    let successors = function.edges(block).iter().map(|edge| edge.to);
    for is_cold in [false, true] {
        waiting.extend(successors.clone().filter(|&to| function.is_cold(to) == is_cold).map(Some));
    }
}

/// Follows `up` to a node that points at itself, and halves the path for the next time.
pub(super) fn root<T>(nodes: &mut [T], mut node: Node, up: impl Fn(&mut T) -> &mut Node) -> Node {
    loop {
        let parent = *up(&mut nodes[node as usize]);
        if parent == node {
            return node;
        }
        let grandparent = *up(&mut nodes[parent as usize]);
        *up(&mut nodes[node as usize]) = grandparent;
        node = grandparent;
    }
}
