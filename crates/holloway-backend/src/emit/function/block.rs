//! Encodes one block, and the moves of its edges.

use std::ops::Range;

use super::{Fragment, Pieces, Pointer, Sequel};
use crate::emit::{Emit, Emitter};
use crate::listing::{Line, Part};
use crate::mir::Flow;
use crate::op::Op;
use crate::target::{Condition, Target};

impl<T: Target> Emitter<'_, T>
where
    Self: Emit<Own = T::Own, Cond = T::Cond>,
{
    pub(super) fn block(&mut self, block: u32, pieces: &mut Pieces) {
        let function = self.unit.function;
        let Range { start, end } = function.blocks[block as usize].insts;
        let (mut fragment, pointers) = (self.begin_fragment(block), self.pointers.len());
        if block == 0 {
            self.asm.part = Part::Entry;
            let (args, locs) = self.operands(0);
            self.entry(args, locs);
        }
        for position in start as usize + 1..end as usize - 1 {
            let inst = &function.insts[position];
            let locs = &self.unit.allocation.locs[inst.args()];
            self.asm.part = Part::Operation(inst.origin);
            self.moves_before(position);
            if inst.flow == Flow::Exit {
                self.code.exits.push(position as u32);
            }
            match self.failure(position, locs) {
                Some(fails) => self.leave(Some(fails)),
                None => self.instruction(position, locs),
            }
            pieces.safepoints.resize(self.code.safepoints.len(), position as u32);
        }
        let mut next = pieces.blocks[block as usize].next;
        if let Some(empty) = pieces.blocks.get(next as usize).filter(|it| it.stand_in != next) {
            next = empty.next;
        }
        pieces.blocks[block as usize].next = next;
        fragment.sequel = self.end_block(block, pieces);
        let index = self.end_fragment(fragment, pieces);

        let Fragment { bytes, sequel, covered, .. } = &pieces.fragments[index as usize];
        let standing = &mut pieces.blocks[block as usize];
        standing.fragment = index;
        if let Sequel::Goto(to) = *sequel
            && bytes.is_empty()
            && *covered == 0
            && block != 0
            && pieces.graph.loop_headed_by(block).is_none()
        {
            standing.stand_in = to;
        }
        for taken in pointers..self.pointers.len() {
            self.detour(block, self.pointers[taken].0 as usize, pieces);
        }
    }

    /// Writes the terminator, and the moves of the edge that it does not branch for.
    fn end_block(&mut self, block: u32, pieces: &Pieces) -> Sequel {
        let function = self.unit.function;
        let (insts, edges) =
            (&function.blocks[block as usize].insts, &function.blocks[block as usize].edges);
        let (position, edges) = (insts.end as usize - 1, edges.start as usize..edges.end as usize);
        let locs = self.operands(position).1;
        let destination = |edge: usize| pieces.blocks[function.edges[edge].to as usize].stand_in;
        self.asm.part = Part::Operation(self.terminator(block));
        self.moves_before(position);
        let straight = match self.unit.ops[position] {
            Op::Goto => edges.start,
            Op::Branch(cond) => {
                let (yes, no, holds) = (edges.start, edges.start + 1, self.bind(cond, locs));
                let next = pieces.blocks[block as usize].next;
                // Where neither comes next, the likelier edge gets the one branch.
                if destination(yes) == next {
                    self.take_edge(no, Some(holds.negated()));
                    yes
                } else {
                    self.take_edge(yes, Some(holds));
                    no
                }
            }
            Op::Switch(switch) => match self.switch(switch, edges, locs) {
                Some(edge) => edge,
                None => return Sequel::Nothing,
            },
            _ if matches!(self.unit.ops[position - 1], Op::Leave) => return Sequel::Nothing,
            _ => {
                self.code.finishes.push(self.terminator(block));
                return Sequel::Return(
                    self.unit.first_finish + self.code.finishes.len() as u32 - 1,
                );
            }
        };
        self.make_moves(self.unit.allocation.explain_edge(straight));
        Sequel::Goto(destination(straight))
    }

    /// Gives the moves of an edge that is branched for a fragment of their own.
    fn detour(&mut self, block: u32, edge: usize, pieces: &mut Pieces) {
        if pieces.detours[edge].is_some() || self.unit.allocation.moves_along(edge).is_empty() {
            return;
        }
        let to = pieces.blocks[self.unit.function.edges[edge].to as usize].stand_in;
        let (allocation, siblings) =
            (self.unit.allocation, &self.unit.function.blocks[block as usize].edges);
        let last = pieces.blocks[to as usize].last_detour.replace(edge as u32);
        if let Some(last) = last.filter(|last| siblings.contains(last)).map(|last| last as usize)
            && allocation.moves_along(last) == allocation.moves_along(edge)
        {
            pieces.detours[edge] = pieces.detours[last];
            return;
        }
        let fragment = Fragment { sequel: Sequel::Goto(to), ..self.begin_fragment(block) };
        self.make_moves(self.unit.allocation.explain_edge(edge));
        let index = self.end_fragment(fragment, pieces);
        pieces.detours[edge] = Some(index);
        if pieces.graph.is_cold(to) || !pieces.graph.is_cold(block) {
            pieces.blocks[to as usize].lead_in.get_or_insert(index);
        }
    }

    fn begin_fragment(&mut self, block: u32) -> Fragment {
        self.asm.leave_gap();
        let (bytes, lines) = (self.asm.position(), self.asm.line_count());
        Fragment {
            bytes: bytes..bytes,
            lines: lines..lines,
            sequel: Sequel::Nothing,
            block,
            covered: 0,
        }
    }

    fn end_fragment(&mut self, mut fragment: Fragment, pieces: &mut Pieces) -> u32 {
        (fragment.bytes.end, fragment.lines.end) = (self.asm.position(), self.asm.line_count());
        let last =
            self.code.invalidations.last().filter(|last| last.offset >= fragment.bytes.start);
        fragment.covered =
            last.map_or(0, |last| last.offset + T::JUMP_BYTES - fragment.bytes.start);
        pieces.fragments.push(fragment);
        pieces.fragments.len() as u32 - 1
    }

    /// Branches along an edge.
    pub(in crate::emit) fn take_edge(&mut self, edge: usize, cond: Option<T::Cond>) {
        let site = self.branch(cond);
        self.pointers.push((edge as u32, Pointer::Branch(site)));
    }

    /// Appends an entry of a table: how far the code of an edge is from `base`.
    pub(in crate::emit) fn table_entry(&mut self, edge: usize, base: u32) {
        self.pointers.push((edge as u32, Pointer::Entry { offset: self.asm.position(), base }));
        self.asm.bytes.extend([0; 4]);
        if self.asm.listing.is_some() {
            self.asm.list(String::new(), |line: &mut Line| {
                let bytes = *line.bytes.first_chunk().expect("an entry has four bytes");
                let read =
                    if T::LAYOUT.is_big_endian { i32::from_be_bytes } else { i32::from_le_bytes };
                line.text = format!(".long {}", read(bytes));
            });
        }
    }
}
