//! The proof for a function: a data-flow analysis over its blocks.
//!
//! A block is run from what all the edges to it that have been seen agree on, and again whenever
//! another takes something away. Knowledge only shrinks, so this ends, and a fault that is found early
//! would still be there at the end.
//!
//! A value that a loop makes anew cannot be mistaken for that of an earlier trip. Some path reaches its
//! definition with no copy of it anywhere, so no such copy is ever agreed on.

use std::collections::BTreeSet;

use super::{Check, Machine, Name};
use crate::location::{Loc, RegSet, Slot};

/// The places that hold something known.
type Contents = Vec<(Loc, Name)>;

impl Machine<'_> {
    pub(super) fn run_blocks(&mut self) -> Check {
        let function = self.function;
        let mut arrivals: Vec<Option<Contents>> = vec![None; function.blocks.len()];
        arrivals[0] = Some(Contents::new());
        // Taking the earliest block first settles each loop before what follows it is run.
        let mut unsettled = BTreeSet::from([0]);
        while let Some(position) = unsettled.pop_first() {
            let block = &function.blocks[position];
            self.restore(arrivals[position].as_ref().expect("an edge has led here"))?;
            self.run(block.insts.start as usize..block.insts.end as usize)?;
            let (at_end, last) = (self.contents(), &function.insts[block.insts.end as usize - 1]);
            for (index, edge) in block.edges.clone().enumerate() {
                self.restore(&at_end)?;
                self.take(edge as usize).map_err(|fault| {
                    format!("on edge {index} of operation {}: {fault}", last.origin.index())
                })?;
                let to = function.edges[edge as usize].to as usize;
                if self.meet(&mut arrivals[to]) {
                    unsettled.insert(to);
                }
            }
        }
        Ok(())
    }

    /// Makes the moves of an edge, and renames its operands to the parameters that they are for.
    fn take(&mut self, edge: usize) -> Check {
        let (function, allocation) = (self.function, self.allocation);
        allocation.moves_along(edge).iter().try_for_each(|step| self.copy(step))?;
        let (to, passed) = (function.edges[edge].to, function.edges[edge].args.clone());
        let params = function.insts[function.blocks[to as usize].insts.start as usize].args();
        require!(passed.len() == params.len(), "it has not one operand for each parameter");
        let is_read = |&(_, param): &(u32, usize)| !matches!(allocation.locs[param], Loc::Const(_));
        let pairs = passed.zip(params).filter(is_read);
        for (arg, param) in pairs.clone() {
            self.holds((&function.args[arg as usize], allocation.locs[param]))?;
        }
        pairs.into_iter().try_for_each(|(_, param)| {
            self.write(allocation.locs[param], Some(self.name(function.args[param].source)))
        })
    }

    fn contents(&self) -> Contents {
        let slots = (0..self.slots.len() as u32).map(|index| Loc::Slot(Slot(index)));
        let places = RegSet::ALL.iter().map(Loc::Reg).chain(slots);
        places.filter_map(|loc| Some((loc, self.read(loc)?))).collect()
    }

    fn restore(&mut self, contents: &Contents) -> Check {
        self.forget_all();
        self.transfers.clear();
        contents.iter().try_for_each(|&(loc, name)| self.write(loc, Some(name)))
    }

    /// Leaves of `known` what is true here as well, and says whether that has changed it.
    fn meet(&self, known: &mut Option<Contents>) -> bool {
        let Some(known) = known else {
            *known = Some(self.contents());
            return true;
        };
        let mut has_changed = false;
        known.retain_mut(|(loc, name)| {
            if self.read(*loc) == Some(*name) {
                return true;
            }
            let is_reference = self.is_reference(*name) && self.holds_reference(*loc);
            has_changed |= !is_reference || *name != Name::AnyReference;
            *name = Name::AnyReference;
            is_reference
        });
        has_changed
    }
}
