//! Advice for the allocator of functions, which by itself sees only one block at a time.
//!
//! A [`Nominator`] says which values deserve registers where. Nothing that it says is trusted: the
//! allocator may follow bad advice, but the code is then only slower.

mod loops;

use std::ops::Range;

use holloway_ir::{Block, Cfg, Scratch, Trace, Type, Value, scratch};

pub use self::loops::Loops;
use crate::location::{Reg, Registers};
use crate::rewrite::Rewritten;

/// A strategy for a whole function's registers.
pub trait Nominator {
    /// Sees a function before any of its blocks.
    fn begin(&mut self, _: &Trace, _: &Cfg) {}

    /// Advises on one block. It is called once for each block that is reached, in post order: from
    /// the last of [`Cfg::order`] to the first.
    fn nominate(&mut self, function: &Trace, cfg: &Cfg, block: Block, out: &mut Nominations);
}

/// Gives no advice. Registers go first come, first served, and none holds a value round a loop.
#[derive(Clone, Copy, Default, Debug)]
pub struct NoNominees;

impl Nominator for NoNominees {
    fn nominate(&mut self, _: &Trace, _: &Cfg, _: Block, _: &mut Nominations) {}
}

/// A stretch of a block, which lasts until the next one starts.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub start: Value,
    nominees: Range<u32>,
}

#[derive(Clone, Debug)]
struct Advice {
    regions: Range<u32>,
    live_on_exit: Range<u32>,
}

/// What a [`Nominator`] has said. Its methods speak of the block in hand.
#[derive(Debug)]
pub struct Nominations {
    registers: &'static Registers,
    /// In post order.
    blocks: Scratch<Advice>,
    regions: Scratch<Region>,
    nominees: Scratch<Value>,
    live_on_exit: Scratch<Value>,
    /// The last operation of the block in hand.
    last: Value,
}

/// Adds to a list that ends `values`. Beyond a value for each register, it could be of no use.
fn append(values: &mut Vec<Value>, list: &mut Range<u32>, value: Value) {
    if list.len() < Reg::COUNT {
        values.push(value);
        list.end += 1;
    }
}

fn part<'a, T>(all: &'a [T], range: &Range<u32>) -> &'a [T] {
    &all[range.start as usize..range.end as usize]
}

fn after<T>(all: &[T]) -> Range<u32> {
    all.len() as u32..all.len() as u32
}

impl Nominations {
    /// How many registers there are for values of a type. Integers and references share theirs.
    pub fn registers(&self, ty: Type) -> usize {
        self.registers.of(self.registers.class(ty)).len() as usize
    }

    /// Ends the current region and starts one at an operation. That must be in the block, and after
    /// the start of the current region, or nothing happens. The first region starts with the block.
    pub fn region(&mut self, start: Value) {
        if self.regions.last().is_some_and(|current| current.start < start && start <= self.last) {
            self.start_region(start);
        }
    }

    /// Says that a value deserves a register in the current region, after those named so far.
    ///
    /// A loop keeps in registers the nominees of its header's first region, as far as there is room.
    pub fn nominate(&mut self, value: Value) {
        let region = self.regions.last_mut().expect("a block has a region");
        append(&mut self.nominees, &mut region.nominees, value);
    }

    /// [Nominates](Self::nominate) each of some values.
    fn nominate_all(&mut self, values: impl Iterator<Item = Value>) {
        let list = &mut self.regions.last_mut().expect("a block has a region").nominees;
        self.nominees.extend(values.take(Reg::COUNT - list.len()));
        list.end = self.nominees.len() as u32;
    }

    /// Says that a value is wanted after the block. If the block is a loop's header, such values
    /// may stay in the registers that the loop does not need.
    pub fn live_on_exit(&mut self, value: Value) {
        let block = self.blocks.last_mut().expect("a block is in hand");
        append(&mut self.live_on_exit, &mut block.live_on_exit, value);
    }

    fn start_region(&mut self, start: Value) {
        self.regions.push(Region { start, nominees: after(&self.nominees) });
        self.blocks.last_mut().expect("a block is in hand").regions.end += 1;
    }

    pub(crate) fn gather(
        nominator: &mut dyn Nominator,
        function: &Trace,
        cfg: &Cfg,
        registers: &'static Registers,
    ) -> Nominations {
        let mut all = Nominations {
            registers,
            blocks: scratch!(Advice).with_room(cfg.order().len()),
            regions: scratch!(Region).with_room(cfg.order().len()),
            nominees: scratch!(Value),
            live_on_exit: scratch!(Value),
            last: Value::at(0),
        };
        nominator.begin(function, cfg);
        for &block in cfg.order().iter().rev() {
            let (regions, live_on_exit) = (after(&all.regions), after(&all.live_on_exit));
            all.blocks.push(Advice { regions, live_on_exit });
            all.last = function.terminator(block);
            all.start_region(function.block_values(block).next().expect("the block is filled"));
            nominator.nominate(function, cfg, block, &mut all);
        }
        all
    }

    /// Makes them speak of the rewritten function. A value that is gone becomes one that is unknown.
    pub(crate) fn translate(&mut self, Rewritten { origins, renamed, .. }: &Rewritten) {
        let unknown = Value::at(i32::MAX as usize);
        for value in self.nominees.iter_mut().chain(self.live_on_exit.iter_mut()) {
            *value = renamed.get(value.index()).copied().flatten().unwrap_or(unknown);
        }
        for Region { start, .. } in self.regions.iter_mut() {
            *start = Value::at(origins.partition_point(|origin| origin < start));
        }
    }

    fn advice(&self, position: u32) -> &Advice {
        &self.blocks[self.blocks.len() - 1 - position as usize]
    }

    /// The regions of the block at a position of the order. It has at least one.
    pub(crate) fn regions_of(&self, position: u32) -> &[Region] {
        part(&self.regions, &self.advice(position).regions)
    }

    pub(crate) fn nominees_of(&self, region: &Region) -> &[Value] {
        part(&self.nominees, &region.nominees)
    }

    pub(crate) fn live_after(&self, position: u32) -> &[Value] {
        part(&self.live_on_exit, &self.advice(position).live_on_exit)
    }
}
