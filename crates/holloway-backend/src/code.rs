//! What is kept of a compiled trace: how to link to it, leave it and read its frames.
//!
//! Addresses are offsets into code memory.

use holloway_ir::{Target as Destination, Value};

use crate::announce::Unwinding;
use crate::entries::Passing;
use crate::exits::Exits;
use crate::listing::Line;
use crate::location::Loc;
use crate::target::{ExitSite, Invalidation};

/// A compiled trace.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct CodeId(pub(crate) u32);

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
    /// Its frame on the native stack, without the return address.
    pub frame_bytes: u32,
    /// How many times it puts a value in the frame for want of a register.
    pub spills: u32,
}

/// A point that other traces can jump to.
pub struct Port {
    pub address: u32,
    pub locs: Vec<Loc>,
}

/// How a trace is called. This is apart from its [`Code`], so that a run which
/// fails no guard reads little.
pub struct Gate {
    /// Where native code enters.
    pub start: u32,
    /// Where a compiled call does.
    pub call: u32,
    /// Nothing, if the trace is a bridge.
    pub params: Option<Passing>,
}

pub struct Code {
    pub start: u32,
    pub is_root: bool,
    pub is_invalidated: bool,
    /// For a bridge: the guard that leads to it, unless that took a jump over the guard's stub.
    pub detachable_from: Option<ExitId>,
    pub statistics: Statistics,
    pub listing: Vec<Line>,
    pub entry: Port,
    pub label: Option<Port>,
    pub exits: Exits,
    pub exit_sites: Vec<ExitSite>,
    pub invalidations: Vec<Invalidation>,
    pub unwinding: Unwinding,
}

impl Code {
    /// The branches that go to an exit. Invalidation may have overwritten some,
    /// which can then never be reached.
    pub fn sites(&self, exit: u32, jump_bytes: u32) -> impl Iterator<Item = &ExitSite> {
        let is_overwritten = move |ExitSite { site, .. }: &ExitSite| {
            let covers = |jump: &Invalidation| site.offset.wrapping_sub(jump.offset) < jump_bytes;
            self.is_invalidated && self.invalidations.iter().any(covers)
        };
        let first = self.exit_sites.partition_point(|site| site.exit < exit);
        let sites = self.exit_sites[first..].iter().take_while(move |site| site.exit == exit);
        sites.filter(move |site| !is_overwritten(site))
    }

    pub fn port(&self, destination: Destination) -> &Port {
        match destination {
            Destination::Label => self.label.as_ref().expect("the destination has a label"),
            Destination::Entry | Destination::Own => &self.entry,
        }
    }
}
