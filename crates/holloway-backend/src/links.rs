//! The two ends of a trace: what it takes over from a guard or a caller, and what it goes on to.

use holloway_ir::{Opcode, Target as Destination, Trace, Type, Value};
use smallvec::SmallVec;

use crate::buffer::Site;
use crate::code::{Code, Port};
use crate::location::{Loc, Registers, Slot};
use crate::regalloc::Boundary;
use crate::target::{Ending, ExitSite, MachineCode, Target};
use crate::{CodeId, ExitId};

/// How a trace fits in with the code that is there already.
#[derive(Clone, Copy, Default, Debug)]
pub struct Linkage {
    /// Makes it a bridge: its inputs are those of this guard's exit plan, and the guard goes straight
    /// to it from now on.
    pub origin: Option<ExitId>,
    /// The root that its closing jump goes to, unless that goes to the trace itself.
    pub jump_to: Option<CodeId>,
    /// Whether the collector scans its frames as it does native ones, because they may hold references
    /// in integers.
    pub is_conservative: bool,
}

/// A change to older code.
#[derive(Clone, Copy)]
pub enum Patch {
    /// The branch at `site` goes somewhere else.
    Aim { site: u32, to: u32 },
    /// A jump takes the place of what is at `site`.
    Jump { site: u32, to: u32 },
}

pub struct Links<'a> {
    /// For a bridge: the trace that it leaves, and the position of the exit.
    origin: Option<(&'a Code, u32)>,
    /// Where the inputs arrive.
    pub entry: Vec<Loc>,
    stored: Vec<(u32, Slot)>,
    pub ending: Ending,
    /// The point of another trace that it jumps to.
    port: Option<&'a Port>,
    /// Where a trace's `finish` leaves the results.
    returned: Option<Vec<Loc>>,
}

pub fn input_types(trace: &Trace) -> impl Iterator<Item = Type> {
    trace.inputs().map(|input| trace.type_of(input.into()))
}

pub fn operand_types(trace: &Trace, at: Value) -> impl Iterator<Item = Type> {
    trace.args(at).iter().map(|&operand| trace.type_of(operand))
}

impl<'a> Links<'a> {
    pub fn new(
        trace: &Trace,
        Linkage { origin, jump_to, .. }: Linkage,
        codes: &'a [Code],
        registers: &Registers,
    ) -> Self {
        let origin = origin.map(|ExitId { code, at }| {
            let parent = &codes[code.index()];
            (parent, parent.exits.position(at))
        });
        let (entry, stored) = match origin {
            Some((Code { exits, .. }, exit)) => {
                (exits.delivered(exit).map(|(loc, _)| loc).collect(), exits.stored(exit).collect())
            }
            None => (registers.convention(input_types(trace)).collect(), Vec::new()),
        };
        let (mut port, mut returned) = (None, None);
        let last = trace.last().expect("a trace has an end");
        let ending = if trace.is_function() {
            assert!(origin.is_none(), "a function is a root");
            Ending::Return
        } else if trace[last].opcode == Opcode::Finish {
            returned = Some(registers.passing(operand_types(trace, last)).collect());
            Ending::Return
        } else if trace.target == Destination::Own {
            Ending::Loop
        } else {
            let other = &codes[jump_to.expect("a jump to another trace says which").index()];
            assert!(other.is_root, "a jump goes to a root");
            port = Some(other.port(trace.target));
            Ending::Jump { frame_bytes: other.statistics.frame_bytes }
        };
        Links { origin, entry, stored, ending, port, returned }
    }

    pub fn boundary(&self) -> Boundary<'_> {
        let returned = self.returned.as_ref();
        let destination = self.port.map(|port| &port.locs).or(returned).map(Vec::as_slice);
        Boundary { entry: &self.entry, stored: &self.stored, destination }
    }

    pub fn inherited_frame(&self) -> Option<u32> {
        self.origin.map(|(parent, _)| parent.statistics.frame_bytes)
    }

    /// Aims all that leads out of code that is placed at `start`, and gives the patches that lead in.
    pub fn connect<T: Target>(
        &self,
        machine: &mut MachineCode,
        start: u32,
    ) -> SmallVec<[Patch; 2]> {
        let jump = machine.jump_site.zip(self.port).map(|(site, port)| (site, port.address as i32));
        for (site, to) in machine.data_sites.iter().copied().chain(jump) {
            T::aim(&mut machine.bytes[site as usize..], start + site, to);
        }
        for &site in &machine.own_addresses {
            let address = machine.bytes[site as usize..].first_chunk_mut().expect("it is there");
            *address = (u32::from_le_bytes(*address) + start).to_le_bytes();
        }
        // The guard can as well make the jump itself.
        let to = self.port.filter(|_| machine.only_jumps).map_or(start, |port| port.address);
        let mut patches = SmallVec::new();
        let Some((parent, exit)) = self.origin else { return patches };
        let mut detour = None;
        for &ExitSite { site, stub, .. } in parent.sites(exit, T::JUMP_BYTES) {
            let (site, stub) =
                (Site { offset: parent.start + site.offset, ..site }, parent.start + stub);
            if !site.reaches(to) {
                detour = Some(Patch::Jump { site: stub, to });
            }
            patches.push(Patch::Aim {
                site: site.offset,
                to: if site.reaches(to) { to } else { stub },
            });
        }
        patches.extend(detour);
        patches
    }
}
