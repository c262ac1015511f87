//! The stages in order, and the records that link traces to one another.
//!
//! Nothing here touches code memory. Addresses are offsets into it.

use std::ops::Range;

use holloway_ir::{Descrs, Opcode, Target as Destination, Trace, Type, Value};
use smallvec::SmallVec;

use crate::listing::Line;
use crate::location::{Class, Loc, Slot};
use crate::lower::lower;
use crate::mir::{Flow, Function, Role, Source};
use crate::regalloc::{self, Allocation, Boundary};
use crate::target::{BRANCH_BYTES, ExitSite, Frames, MachineCode, Target, Unit};
use crate::{BackendError, Options};

/// Frames are no smaller than this, so most jumps between traces leave the stack pointer alone.
const MIN_FRAME_BYTES: usize = 128;
const MAX_FRAME_BYTES: usize = 256 << 10;
const FRAME_ALIGNMENT: usize = 16;

/// A compiled trace.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct CodeId(u32);

impl CodeId {
    /// The count of traces that were compiled before it, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A way out of compiled code.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ExitId {
    /// The trace.
    pub code: CodeId,
    /// Its guard or `finish`.
    pub at: Value,
}

/// Figures about one compiled trace.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Statistics {
    /// Its code, with its exit stubs and constants.
    pub code_bytes: usize,
    /// Its frame on the native stack.
    pub frame_bytes: u32,
    /// How many times it puts a value in the frame for want of a register.
    pub spills: u32,
}

/// A point that other traces can jump to.
struct Port {
    address: u32,
    locs: Vec<Loc>,
}

struct Exit {
    at: Value,
    /// Its part of [`Code::delivered`].
    delivered: Range<u32>,
}

/// What is kept of a compiled trace.
pub struct Code {
    pub start: u32,
    pub is_root: bool,
    pub statistics: Statistics,
    pub listing: Vec<Line>,
    entry: Port,
    label: Option<Port>,
    exits: Vec<Exit>,
    exit_sites: Vec<ExitSite>,
    delivered: Vec<(Loc, Type)>,
}

impl Code {
    pub fn input_count(&self) -> usize {
        self.entry.locs.len()
    }

    fn delivered(&self, exit: usize) -> &[(Loc, Type)] {
        let Range { start, end } = self.exits[exit].delivered;
        &self.delivered[start as usize..end as usize]
    }

    fn exit_number(&self, at: Value) -> usize {
        self.exits.binary_search_by_key(&at, |exit| exit.at).expect("a bridge starts at a guard")
    }

    /// The addresses of the branches that go to an exit.
    fn sites(&self, exit: usize) -> impl Iterator<Item = u32> {
        let first = self.exit_sites.partition_point(|site| (site.exit as usize) < exit);
        let sites =
            self.exit_sites[first..].iter().take_while(move |site| site.exit as usize == exit);
        sites.map(|site| self.start + site.offset)
    }

    fn port(&self, destination: Destination) -> &Port {
        match destination {
            Destination::Label => self.label.as_ref().expect("the destination has a label"),
            Destination::Entry | Destination::Own => &self.entry,
        }
    }
}

/// The changes to code memory that one compilation makes.
pub struct Update<'a> {
    pub start: u32,
    pub bytes: &'a [u8],
    /// The branches, in older code, that must go to `patched_to` from now on.
    pub patches: &'a [u32],
    pub patched_to: u32,
}

pub struct Compiler<T> {
    target: T,
    options: Options,
    codes: Vec<Code>,
    /// The end of the code so far.
    end: u32,
}

impl<T: Target> Compiler<T> {
    pub fn new(target: T, options: Options) -> Self {
        Compiler { target, options, codes: Vec::new(), end: 0 }
    }

    pub fn code(&self, id: CodeId) -> &Code {
        &self.codes[id.index()]
    }

    /// The exit that compiled code names by these numbers, and where its values are.
    pub fn exit(&self, code: u32, exit: u32) -> (ExitId, &[(Loc, Type)]) {
        let (id, record) = (CodeId(code), &self.codes[code as usize]);
        (ExitId { code: id, at: record.exits[exit as usize].at }, record.delivered(exit as usize))
    }

    /// Compiles a trace, and records it if `install` succeeds.
    pub fn compile(
        &mut self,
        trace: &Trace,
        descrs: &Descrs,
        (origin, jump_to): (Option<ExitId>, Option<CodeId>),
        install: impl FnOnce(Update) -> Result<(), BackendError>,
    ) -> Result<CodeId, BackendError> {
        let id = CodeId(self.codes.len() as u32);
        let origin =
            origin.map(|exit| (self.code(exit.code), self.code(exit.code).exit_number(exit.at)));
        let entry = match origin {
            Some((parent, exit)) => parent.delivered(exit).iter().map(|&(loc, _)| loc).collect(),
            None => {
                T::REGISTERS.convention(trace.inputs().map(|v| Class::of(trace.type_of(v.into()))))
            }
        };
        let jumps = trace.last().is_some_and(|last| trace[last].opcode == Opcode::Jump);
        let other = (jumps && trace.target != Destination::Own)
            .then(|| self.code(jump_to.expect("a jump to another trace says which")));
        assert!(other.is_none_or(|other| other.is_root), "a jump goes to a root");
        let port = other.map(|other| other.port(trace.target));

        let (function, ops) = lower(&self.target, trace, descrs);
        let boundary = Boundary { entry: &entry, destination: port.map(|port| &port.locs[..]) };
        let allocation = regalloc::allocate(&function, T::REGISTERS, boundary);
        if self.options.check {
            regalloc::check(&function, T::REGISTERS, boundary, &allocation)
                .map_err(BackendError::Checker)?;
        }
        let frames = Frames {
            inherited: origin.map(|(parent, _)| parent.statistics.frame_bytes),
            own: frame_bytes(&function, &allocation)?,
            destination: other.map(|other| other.statistics.frame_bytes),
        };
        let mut machine = self.target.emit(&Unit {
            function: &function,
            ops: &ops,
            allocation: &allocation,
            frames,
            id: id.0,
            wants_listing: self.options.listing,
        });

        let start = self.place(&machine)?;
        if let (Some(site), Some(port)) = (machine.jump_site, port) {
            aim::<T>(&mut machine.bytes[site as usize..], start + site, port.address);
        }
        let patches: SmallVec<[u32; 2]> =
            origin.iter().flat_map(|&(parent, exit)| parent.sites(exit)).collect();
        // The guard can as well make the jump itself.
        let patched_to = port.filter(|_| machine.only_jumps).map_or(start, |port| port.address);
        install(Update { start, bytes: &machine.bytes, patches: &patches, patched_to })?;

        machine.listing.iter_mut().for_each(|line| line.place(start, &machine.bytes));
        let (exits, delivered) = exits(trace, &function, &allocation);
        let label = function.insts.iter().find(|inst| inst.flow == Flow::Label);
        let label = label.zip(machine.label).map(|(inst, offset)| {
            let locs = &allocation.locs[inst.args()];
            Port { address: start + offset, locs: locs[..locs.len() / 2].to_vec() }
        });
        let code_bytes = machine.bytes.len();
        let code = Code {
            start,
            is_root: origin.is_none(),
            statistics: Statistics {
                code_bytes,
                frame_bytes: frames.own,
                spills: allocation.spills,
            },
            listing: machine.listing,
            entry: Port { address: start + machine.entry, locs: entry },
            label,
            exits,
            exit_sites: machine.exit_sites,
            delivered,
        };
        self.codes.push(code);
        self.end = start + code_bytes as u32;
        Ok(id)
    }

    /// Where new code goes. Padding before the code aligns its loop, so none is ever executed.
    fn place(&self, machine: &MachineCode) -> Result<u32, BackendError> {
        let anchor = machine.label.unwrap_or(machine.entry);
        let start = (self.end + anchor).next_multiple_of(machine.alignment) - anchor;
        let limit = self.options.reachable_limit();
        if start as usize + machine.bytes.len() > limit {
            return Err(BackendError::CodeLimit(limit));
        }
        Ok(start)
    }
}

/// Aims the branch at address `site`, with which `bytes` start, at address `to`.
pub fn aim<T: Target>(bytes: &mut [u8], site: u32, to: u32) {
    let branch = bytes.first_chunk_mut::<BRANCH_BYTES>().expect("a branch is there");
    T::aim(branch, to as i32 - site as i32);
}

fn frame_bytes(function: &Function, allocation: &Allocation) -> Result<u32, BackendError> {
    let words = allocation.slots as usize + function.call_words as usize;
    let bytes =
        (words * Slot::BYTES as usize).next_multiple_of(FRAME_ALIGNMENT).max(MIN_FRAME_BYTES);
    if bytes > MAX_FRAME_BYTES { Err(BackendError::FrameTooLarge(bytes)) } else { Ok(bytes as u32) }
}

/// Every exit, and the places and types of what they deliver.
fn exits(
    trace: &Trace,
    function: &Function,
    allocation: &Allocation,
) -> (Vec<Exit>, Vec<(Loc, Type)>) {
    let leaving = || function.insts.iter().filter(|inst| inst.flow == Flow::Exit);
    let mut delivered = Vec::with_capacity(leaving().map(|inst| inst.args().len()).sum());
    let exits = leaving().map(|inst| {
        let start = delivered.len() as u32;
        for position in inst.args().filter(|&position| function.args[position].role == Role::Exit) {
            let ty = match function.args[position].source {
                Source::Var(var) => trace.type_of(Value::at(var.index()).into()),
                // A constant is in canonical form already.
                Source::Const(_) => Type::I64,
            };
            delivered.push((allocation.locs[position], ty));
        }
        Exit { at: inst.origin, delivered: start..delivered.len() as u32 }
    });
    let mut records = Vec::with_capacity(leaving().count());
    records.extend(exits);
    (records, delivered)
}
