//! Joins a function's fragments, and moves all that refers to them.

use holloway_ir::{LoopId, Scratch, scratch};

use super::{Fragment, Pieces, Pointer, Sequel};
use crate::buffer::Site;
use crate::emit::{Emit, Emitter, LOOP_ALIGNMENT};
use crate::listing::{Line, Part};
use crate::target::Target;

/// A longer loop gains little by starting a cache line.
const LONGEST_ALIGNED_LOOP: u32 = 4 * LOOP_ALIGNMENT;
const UNPLACED: u32 = u32::MAX;

/// A fragment in its place in the order.
struct Placement {
    fragment: u32,
    /// The bytes of the hot, innermost loop that it starts, or else 0.
    loop_bytes: u32,
}

impl Pieces<'_> {
    fn fragment_of(&self, block: u32) -> u32 {
        self.blocks[block as usize].fragment
    }

    fn loop_bytes(&self, id: LoopId) -> u32 {
        let hot =
            self.graph.cfg[id].range.clone().filter(|&block| !self.graph.is_cold(block as u32));
        hot.map(|block| self.fragments[self.fragment_of(block as u32) as usize].bytes.len() as u32)
            .sum()
    }

    /// The moves of an edge lie just before their block if nothing else runs on into it, or if they
    /// close a loop. Others come between the hot blocks and the cold.
    fn placements(&self) -> Scratch<Placement> {
        let mut all = scratch!(Placement).with_room(self.fragments.len());
        let mut is_placed = scratch!(bool).filled(false, self.fragments.len());
        let (mut last_loop, mut hot) = (None, 0);
        for &block in &self.order {
            let (standing, start) = (self.blocks[block as usize], all.len());
            if standing.stand_in != block {
                continue;
            }
            let before = all.last().map(|before| &self.fragments[before.fragment as usize]);
            let runs_on = before.filter(|before| before.sequel == Sequel::Goto(block));
            let closes_loop = |&lead_in: &u32| {
                runs_on.is_none_or(|before| {
                    before.block < block && block <= self.fragments[lead_in as usize].block
                })
            };
            for fragment in
                standing.lead_in.filter(closes_loop).into_iter().chain([standing.fragment])
            {
                is_placed[fragment as usize] = true;
                all.push(Placement { fragment, loop_bytes: 0 });
            }
            if !self.graph.is_cold(block) {
                let around = self.graph.loop_of(block).filter(|&id| self.graph.is_innermost(id));
                if std::mem::replace(&mut last_loop, around) != around {
                    all[start].loop_bytes = around.map_or(0, |id| self.loop_bytes(id));
                }
                hot = all.len();
            }
        }
        let is_new =
            |fragment: &&u32| !std::mem::replace(&mut is_placed[**fragment as usize], true);
        let others = self.detours.iter().flatten().filter(is_new);
        all.splice(hot..hot, others.map(|&fragment| Placement { fragment, loop_bytes: 0 }));
        all
    }
}

impl<T: Target> Emitter<'_, T>
where
    Self: Emit<Own = T::Own, Cond = T::Cond>,
{
    pub(super) fn join(&mut self, pieces: &Pieces) {
        let (bytes, lines) = self.asm.start_again();
        // Until these are moved, an assembler could take one for part of what it has just written.
        let data_sites = std::mem::take(&mut self.asm.data_sites);
        let depths = std::mem::take(&mut self.code.unwinding.depths);
        let (placements, entry) = (pieces.placements(), pieces.fragment_of(0));
        let entry_start = pieces.fragments[entry as usize].bytes.start;
        self.code.call_entry -= entry_start;
        self.code.jump_entry -= entry_start;
        self.code.unwinding.stored_from -= entry_start;

        let mut starts = scratch!(u32).filled(UNPLACED, pieces.fragments.len());
        let mut jumps = scratch!((Site, u32));
        for (index, placement) in placements.iter().enumerate() {
            let fragment = &pieces.fragments[placement.fragment as usize];
            self.align_loop(placement.loop_bytes);
            let start = self.asm.position();
            starts[placement.fragment as usize] = start;
            self.copy_fragment(fragment, &bytes, &lines);
            self.asm.part = Part::Operation(self.terminator(fragment.block));
            match fragment.sequel {
                Sequel::Nothing => {}
                Sequel::Return(finish) => self.finish(finish),
                Sequel::Goto(block) => match pieces.fragment_of(block) {
                    to if placements.get(index + 1).is_some_and(|next| next.fragment == to) => {}
                    to if starts[to as usize] == UNPLACED => jumps.push((self.branch(None), to)),
                    to => self.branch_back(None, starts[to as usize]),
                },
            }
            self.pad((start + fragment.covered).saturating_sub(self.asm.position()));
        }
        jumps.iter().for_each(|&(site, to)| self.asm.aim::<T>(site, starts[to as usize]));

        let moved = |position: u32| {
            let index = pieces.fragments.partition_point(|it| it.bytes.start <= position) - 1;
            starts[index] + (position - pieces.fragments[index].bytes.start)
        };
        self.asm.data_sites = data_sites;
        self.relocate(moved);
        let all_depths = &mut self.code.unwinding.depths;
        all_depths.extend(depths.into_iter().map(|(offset, depth)| (moved(offset), depth)));
        all_depths.sort_by_key(|&(offset, _)| offset);
        for &(edge, pointer) in &self.pointers {
            let block = pieces.blocks[self.unit.function.edges[edge as usize].to as usize].stand_in;
            let to =
                starts[pieces.detours[edge as usize].unwrap_or(pieces.fragment_of(block)) as usize];
            match pointer {
                Pointer::Branch(site) => {
                    self.asm.aim::<T>(Site { offset: moved(site.offset), ..site }, to);
                }
                Pointer::Entry { offset, base } => {
                    let write =
                        if T::LAYOUT.is_big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
                    let entry = &mut self.asm.bytes[moved(offset) as usize..][..4];
                    entry.copy_from_slice(&write(to.wrapping_sub(moved(base))));
                }
            }
        }
    }

    /// Has a loop start a cache line, if it then spans fewer.
    fn align_loop(&mut self, bytes: u32) {
        if (1..=LONGEST_ALIGNED_LOOP).contains(&bytes) {
            self.code.alignment = LOOP_ALIGNMENT;
            let past = (self.asm.position() - self.code.anchor()) % LOOP_ALIGNMENT;
            if (past + bytes).div_ceil(LOOP_ALIGNMENT) > bytes.div_ceil(LOOP_ALIGNMENT) {
                self.pad(LOOP_ALIGNMENT - past);
            }
        }
    }

    fn copy_fragment(&mut self, fragment: &Fragment, bytes: &[u8], lines: &[Line]) {
        let (from, to) = (fragment.bytes.start, self.asm.position());
        self.asm.bytes.extend_from_slice(&bytes[from as usize..fragment.bytes.end as usize]);
        self.asm.join();
        if let Some(listing) = &mut self.asm.listing {
            for line in &lines[fragment.lines.start as usize..fragment.lines.end as usize] {
                let mut line = line.clone();
                line.address = line.address - from + to;
                listing.push(line);
            }
        }
    }

    fn relocate(&mut self, moved: impl Fn(u32) -> u32) {
        let code = &mut self.code;
        let positions = (code.exit_sites.iter_mut().map(|it| &mut it.site.offset))
            .chain(code.invalidations.iter_mut().map(|it| &mut it.offset))
            .chain(code.safepoints.iter_mut().flat_map(|it| &mut it.returns))
            .chain(self.asm.data_sites.iter_mut().map(|(site, _)| site));
        positions.for_each(|position| *position = moved(*position));
        code.invalidations.sort_unstable_by_key(|it| it.offset);
        for path in &mut self.slow_paths {
            path.resume = moved(path.resume);
            path.sites.iter_mut().for_each(|site| site.offset = moved(site.offset));
        }
        T::relocate(&mut self.asm, moved);
    }
}
