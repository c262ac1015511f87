//! The nominator that goes by liveness and loop depth.
//!
//! A value is live throughout a loop if it is made before the loop and used in it or after it. That
//! needs no data flow, since a loop's blocks lie together in the order. Each loop keeps only a short
//! list of such values, so the work is linear however many are live and however deep loops nest.

use std::cmp::Reverse;
use std::ops::Range;

use holloway_ir::{Block, Cfg, Loop, Scratch, Trace, Value, scratch};

use super::{Nominations, Nominator};

/// How many values a loop remembers of each kind.
const SHORTLIST: usize = 32;
/// How many times a loop is taken to go round.
const TRIPS: u32 = 8;

/// Nominates, in each loop, the values that it uses most, with more weight on uses in deeper loops.
/// The uses of exits and of cold blocks do not count.
#[derive(Clone, Default, Debug)]
pub struct Loops {
    /// For each value, the position of its block.
    made_in: Scratch<u32>,
    /// For each loop, its part of `candidates` and its part of `bystanders`.
    lists: Scratch<[Range<usize>; 2]>,
    /// Values that a loop uses and that are live round it, with their weights, the heaviest first.
    candidates: Scratch<(Value, u32)>,
    /// Values that are used after a loop and made before it, the soonest used first.
    bystanders: Scratch<Value>,
}

impl Nominator for Loops {
    fn begin(&mut self, function: &Trace, cfg: &Cfg) {
        if !cfg.loops().is_empty() {
            self.study(function, cfg);
        }
    }

    fn nominate(&mut self, _: &Trace, cfg: &Cfg, block: Block, out: &mut Nominations) {
        let Some(id) = cfg.loop_of(block) else { return };
        let Some([candidates, bystanders]) = self.lists.get(id.index()).cloned() else { return };
        out.nominate_all(self.candidates[candidates].iter().map(|&(value, _)| value));
        if cfg[id].header == block {
            self.bystanders[bystanders].iter().for_each(|&value| out.live_on_exit(value));
        }
    }
}

/// The values that a block's operations read when they run.
fn uses(function: &Trace, block: Block) -> impl Iterator<Item = Value> {
    let running = function.block_values(block).filter(|&at| !function[at].deferred);
    running.flat_map(|at| function.args(at)).filter_map(|operand| operand.value())
}

impl Loops {
    fn study(&mut self, function: &Trace, cfg: &Cfg) {
        // The tables of the last function go back first, to be taken again.
        *self = Loops::default();
        *self = Loops {
            made_in: scratch!(u32).filled(u32::MAX, function.len()),
            lists: scratch!([Range<usize>; 2]).filled([0..0, 0..0], cfg.loops().len()),
            candidates: scratch!((Value, u32)),
            bystanders: scratch!(Value),
        };
        for (position, &block) in (0..).zip(cfg.order()) {
            self.made_in[function.block_range(block)].fill(position);
        }
        let mut weights = scratch!(u32).filled(0, function.len());
        for index in (0..cfg.loops().len()).rev() {
            self.lists[index][0] = self.weigh(function, cfg, &cfg.loops()[index], &mut weights);
        }
        for (index, this) in cfg.loops().iter().enumerate() {
            self.lists[index][1] = self.find_bystanders(function, cfg, this);
        }
    }

    fn is_made_before(&self, value: Value, this: &Loop) -> bool {
        (self.made_in[value.index()] as usize) < this.range.start
    }

    /// Lists a loop's candidates, once those of the loops within are known. `weights` is left all 0.
    fn weigh(
        &mut self,
        function: &Trace,
        cfg: &Cfg,
        this: &Loop,
        weights: &mut [u32],
    ) -> Range<usize> {
        let start = self.candidates.len();
        for param in function.params(this.header) {
            self.count(param, 1, weights);
        }
        let mut position = this.range.start;
        while position < this.range.end {
            let block = cfg.order()[position];
            position += 1;
            if let Some(inner) = cfg.loop_headed_by(block).filter(|_| block != this.header) {
                for index in self.lists[inner.index()][0].clone() {
                    let (value, weight) = self.candidates[index];
                    if weights[value.index()] > 0 || self.is_made_before(value, this) {
                        self.count(value, weight.saturating_mul(TRIPS), weights);
                    }
                }
                position = cfg[inner].range.end;
            } else if !function.is_cold(block) {
                for at in function.block_values(block).filter(|&at| !function[at].deferred) {
                    for operand in function.args(at) {
                        let Some(value) = operand.value() else { continue };
                        if self.is_made_before(value, this) {
                            self.count(value, 2, weights);
                        } else if weights[value.index()] > 0 {
                            // A parameter in the frame costs a store as well as its loads.
                            self.count(value, 4, weights);
                        }
                    }
                }
            }
        }
        for (value, weight) in &mut self.candidates[start..] {
            *weight = std::mem::take(&mut weights[value.index()]);
        }
        self.candidates[start..].sort_unstable_by_key(|&(value, weight)| (Reverse(weight), value));
        self.candidates.truncate(start + SHORTLIST);
        start..self.candidates.len()
    }

    fn count(&mut self, value: Value, weight: u32, weights: &mut [u32]) {
        let total = &mut weights[value.index()];
        if *total == 0 {
            self.candidates.push((value, 0));
        }
        *total = total.saturating_add(weight);
    }

    /// Looks a short way past a loop, and then at the lists of the loop around it.
    fn find_bystanders(&mut self, function: &Trace, cfg: &Cfg, this: &Loop) -> Range<usize> {
        let start = self.bystanders.len();
        let end = this.parent.map_or(cfg.order().len(), |parent| cfg[parent].range.end);
        let later = cfg.order()[this.range.end..end].iter().take(SHORTLIST / 4);
        let later = later.filter(|&&block| !function.is_cold(block));
        for value in later.flat_map(|&block| uses(function, block)).take(2 * SHORTLIST) {
            self.stand_by(value, this, start);
        }
        if let Some(parent) = this.parent {
            let [candidates, bystanders] = self.lists[parent.index()].clone();
            for index in candidates {
                // The outer loop's own parameters are live only if something later uses them.
                if self.is_made_before(self.candidates[index].0, &cfg[parent]) {
                    self.stand_by(self.candidates[index].0, this, start);
                }
            }
            bystanders.for_each(|index| self.stand_by(self.bystanders[index], this, start));
        }
        start..self.bystanders.len()
    }

    fn stand_by(&mut self, value: Value, this: &Loop, start: usize) {
        let listed = &self.bystanders[start..];
        if self.is_made_before(value, this) && listed.len() < SHORTLIST && !listed.contains(&value)
        {
            self.bystanders.push(value);
        }
    }
}
