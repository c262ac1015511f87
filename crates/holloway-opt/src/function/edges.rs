//! Follows edges, and counts those that each block still waits for.

use std::ops::Range;

use holloway_ir::{Block, Cfg, Operand, Value};
use smallvec::SmallVec;

use super::threading::MAX_PASSED;
use super::walk::{Walk, Way};
use crate::mapping::Operands;
use crate::outline::Rank;
use crate::simplify::{Arrival, Placement};

/// What the walk knows of one block of the source.
#[derive(Default)]
pub(super) struct Waiting {
    /// The edges to it that have neither arrived nor died.
    pub pending: u32,
    /// The last that arrived.
    last_arrival: Option<u32>,
    /// Where in the result the first did.
    first_arrival: Option<Value>,
    /// Where in the result it ended, if it did not fail.
    pub finished: Option<Value>,
    /// Whether edges are threaded through it, and which of the [carried](super::copies) values are its
    /// own, once those are settled.
    pub is_threaded: Option<bool>,
    pub carried: Option<Range<u32>>,
}

impl Waiting {
    /// A block that waits for every edge but those that close a loop.
    pub fn new(cfg: &Cfg, block: Block) -> Waiting {
        let edges = cfg.predecessors(block);
        let pending = match cfg.loop_headed_by(block) {
            Some(id) => edges.partition_point(|edge| !cfg.is_in_loop(edge.block, id)),
            None => edges.len(),
        };
        Waiting { pending: pending as u32, ..Waiting::default() }
    }
}

impl Walk<'_, '_> {
    /// Whether a block counts an edge among those that it waits for.
    fn is_awaited(&self, way: Way) -> bool {
        let to = self.destination(way);
        self.cfg.position(to) > self.cfg.position(way.from) || self.is_peeling(to)
    }

    /// Has the destination of an edge wait for one more copy of it.
    pub fn expect(&mut self, way: Way) {
        let to = self.destination(way);
        self.waiting[to.index()].pending += u32::from(self.is_awaited(way));
    }

    /// Notes that an edge is never taken, and so on for the blocks that only it led to.
    pub fn kill(&mut self, first: Way) {
        let mut dying: SmallVec<[Way; 8]> = SmallVec::from_slice(&[first]);
        while let Some(way) = dying.pop() {
            let to = self.destination(way);
            if !self.is_awaited(way) || !self.count_off(to) {
                continue;
            }
            if self.waiting[to.index()].first_arrival.is_some() || self.entered_from(to).is_some() {
                self.ready.push(to);
            } else {
                self.end_peeling(to);
                dying.extend((0..self.source.edges(to).len()).map(|edge| Way { from: to, edge }));
            }
        }
    }

    /// Gives whether that was the last edge that a block waited for.
    fn count_off(&mut self, block: Block) -> bool {
        let pending = &mut self.waiting[block.index()].pending;
        *pending -= 1;
        *pending == 0
    }

    /// If a block heads a loop that has other entries, the point that dominates them all.
    fn entered_from(&self, block: Block) -> Option<Value> {
        self.cfg.loop_headed_by(block).filter(|&id| self.cfg[id].is_irreducible)?;
        self.waiting[self.cfg.idom(block)?.index()].finished
    }

    pub fn oldest_arrival(&self, join: Block) -> Value {
        let first = self.waiting[join.index()].first_arrival;
        self.entered_from(join).or(first).expect("an edge leads to a join")
    }

    /// What an edge passes to the parameters that are not trivial.
    pub fn arguments(&mut self, way: Way) -> Operands {
        let (source, edge) = (self.source, &self.source.edges(way.from)[way.edge]);
        let mut args = Operands::new();
        for (param, &arg) in source.params(edge.to).zip(source.edge_args(way.from, edge)) {
            if !self.aliases.is_trivial(param) {
                args.push(self.image(arg));
            }
        }
        args
    }

    /// Binds the parameters of a block, given the images of those that are not trivial.
    pub fn bind_params(&mut self, block: Block, images: &[Operand]) {
        let mut images = images.iter();
        for param in self.source.params(block) {
            let image = match self.aliases.of(param) {
                Some(root) => self.image(root),
                None => *images.next().expect("each parameter has an argument"),
            };
            self.replay.bind(param, image);
        }
    }

    /// Follows an edge from the open block. Gives its destination, if that can be replayed now.
    pub fn travel(&mut self, mut way: Way) -> Option<Block> {
        let mut passed = 0;
        loop {
            let (to, mut args) = (self.destination(way), self.arguments(way));
            if !self.is_awaited(way) {
                self.repeat(to, &args);
                return None;
            }
            let Waiting { pending, first_arrival, .. } = self.waiting[to.index()];
            if pending == 1 && first_arrival.is_none() && self.entered_from(to).is_none() {
                self.count_off(to);
                return Some(self.enter(to, &args));
            }
            if let Some(onward) = self.thread(to, &args).filter(|_| passed < MAX_PASSED) {
                if self.repeat_effects(to).is_err() {
                    self.builder.out.close();
                    self.kill(way);
                    return None;
                }
                passed += 1;
                self.expect(onward);
                self.kill(std::mem::replace(&mut way, onward));
                continue;
            }
            for value in self.carried(to) {
                args.push(self.image(value));
            }
            self.arrive(to, &args);
            return None;
        }
    }

    fn arrive(&mut self, join: Block, args: &[Operand]) {
        let (builder, waiting) = (&mut self.builder, &mut self.waiting[join.index()]);
        let block = builder.out.open_block().expect("an edge leaves the open block");
        let (path, pinned) = (builder.path(), builder.pinned());
        let arrival = Arrival { block, first: self.passed.len(), path, pinned };
        self.passed.extend(args.iter().map(|&arg| builder.pass(arg)));
        waiting.first_arrival.get_or_insert(builder.out.goto((block, &[])));
        let earlier = waiting.last_arrival.replace(self.arrivals.len() as u32);
        self.arrivals.push((Some(arrival), earlier));
        if self.count_off(join) {
            self.ready.push(join);
        }
    }

    /// Opens a block of the result for a join, whose dominator ends before `boundary`.
    pub fn join(&mut self, join: Block, parent: Rank, boundary: Value) -> Option<Block> {
        let (waiting, mut arrivals) =
            (&mut self.waiting[join.index()], SmallVec::<[Arrival; 4]>::new());
        waiting.first_arrival = None;
        while let Some(index) = waiting.last_arrival {
            let (arrival, earlier) = &mut self.arrivals[index as usize];
            arrivals.extend(arrival.take());
            waiting.last_arrival = *earlier;
        }
        arrivals.reverse();
        let block = self.builder.out.new_block();
        if self.source.is_cold(join) {
            self.builder.out.set_cold(block);
        }
        let target = (block, Placement { parent, header: self.header_around(join) });
        if self.entered_from(join).is_some() {
            self.enter_irreducible(join, target, &arrivals);
            return Some(join);
        }
        let count = self.source.params(join).filter(|&it| !self.aliases.is_trivial(it)).count();
        let carried = self.carried(join);
        let images =
            self.builder.join(target, boundary, &arrivals, (&self.passed, count + carried.len()));
        self.is_joined = true;
        // Its one edge came too early to bring along what it knew.
        self.has_more |= arrivals.len() == 1;
        arrivals.into_iter().for_each(|arrival| self.builder.discard(arrival.path));
        self.replay.bind_all(carried, &images[count..]);
        Some(self.enter(join, &images[..count]))
    }

    fn enter(&mut self, block: Block, args: &[Operand]) -> Block {
        match self.cfg.loop_headed_by(block) {
            Some(id) => self.enter_loop(id, args),
            None => self.bind_params(block, args),
        }
        block
    }
}
