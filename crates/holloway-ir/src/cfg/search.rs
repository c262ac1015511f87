//! The depth-first search, whose tree the other analyses work on.

use std::iter::successors;
use std::ops::{Index, Range};

use crate::{Block, Trace};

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
    visits: Vec<Visit>,
    links: Vec<Link>,
    post_order: Vec<Node>,
    pub has_cycle: bool,
}

impl Search {
    pub fn new(function: &Trace) -> Search {
        let count = function.blocks().len();
        let mut search = Search {
            visits: Vec::with_capacity(count),
            links: Vec::with_capacity(2 * count),
            post_order: Vec::with_capacity(count),
            has_cycle: false,
        };
        let mut nodes = vec![NONE; count];
        nodes[Block::ENTRY.index()] = search.discover(Block::ENTRY, NONE);
        let mut path = Vec::with_capacity(count.min(64));
        path.push((0, unlikeliest_first(function, Block::ENTRY)));
        while let Some((from, successors)) = path.last_mut() {
            let from = *from;
            match successors.next() {
                Some(block) if nodes[block.index()] == NONE => {
                    let to = search.discover(block, from);
                    nodes[block.index()] = to;
                    search.link(from, to, from);
                    path.push((to, unlikeliest_first(function, block)));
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
                    path.pop();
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

/// The successors of a block. What is searched last comes first in reverse post order.
fn unlikeliest_first(function: &Trace, block: Block) -> impl Iterator<Item = Block> {
    let successors = function.edges(block).iter().rev().map(|edge| edge.to);
    let cold = successors.clone().filter(|&to| function.is_cold(to));
    cold.chain(successors.filter(|&to| !function.is_cold(to)))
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
