//! What the log says of new code.

use std::time::Duration;

use holloway_backend::{CodeId, Line, Part};
use holloway_ir::text::Printer;
use holloway_ir::{Opcode, Trace, Value};
use serde::Serialize;

use super::notes::{Note, notes};
use super::provenance::{Site, site};
use super::{Activity, Event, GuestId};
use crate::compile::Recorded;
use crate::jit::Jit;

#[derive(Serialize)]
pub(crate) struct Compilation<'a> {
    id: usize,
    kind: &'static str,
    location: &'a str,
    /// For a bridge: the trace that it leaves, and the guard's position in it.
    parent: Option<(usize, usize)>,
    jumps_to: Option<usize>,
    recorded_operations: usize,
    code_offset: u32,
    code_bytes: usize,
    tracing_us: u64,
    optimising_us: u64,
    assembling_us: u64,
    cpu_us: u64,
    trace: String,
    /// For each operation's line of that text: its position, the guest's location and the Rust line.
    operations: Vec<(usize, Option<GuestId>, Option<u32>)>,
    notes: Vec<Note>,
    /// For each instruction: its offset from the first, the position of its operation, and its text.
    code: Vec<(u32, Option<usize>, String)>,
}

impl Jit {
    /// The times are those of tracing, optimising and assembling.
    pub fn log_compiled(
        &self,
        (code, trace): (CodeId, &Trace),
        recorded: &Recorded,
        jump_to: Option<CodeId>,
        times: [Duration; 3],
    ) {
        let Some(observer) = &self.observer else { return };
        let (_logging, writer, backend) =
            (self.doing(Activity::Logging), self.writer.borrow(), self.backend());
        let extent = backend.extent(code);
        observer.sampler.set_code(backend.base()..backend.base() + extent.end as usize);

        let mut printer = Printer::new(&writer.descrs, &[]);
        printer.trace(trace, None);
        let (mut names, reached) = (observer.names.borrow_mut(), trace.reached());
        let has_line = |&at: &Value| {
            reached[at.index()] && !matches!(trace[at].opcode, Opcode::Input | Opcode::Output)
        };
        let operation = |at: Value| {
            let provenance =
                Some(trace[at].provenance).filter(|_| trace[at].opcode != Opcode::Block);
            let Site(guest, rust) = site(provenance.unwrap_or_default());
            (at.index(), guest, rust)
        };
        let instruction = |Line { part, address, text, .. }| {
            let at = match part {
                Part::Operation(at) | Part::SlowPath(at) | Part::Exit(at) => Some(at.index()),
                Part::Entry | Part::Leave | Part::Constants => None,
            };
            (address - extent.start, at, text)
        };
        let [tracing_us, optimising_us, assembling_us] = times.map(|it| it.as_micros() as u64);
        let (operations, notes) = match self.site_observer() {
            Some(_) => (
                trace.values().filter(has_line).map(operation).collect(),
                notes(trace, &writer, &self.places.borrow(), &mut names),
            ),
            None => Default::default(),
        };
        let compilation = Compilation {
            id: code.index(),
            kind: recorded.kind(),
            location: &recorded.location,
            parent: recorded.origin.guard().map(|exit| (exit.code.index(), exit.at.index())),
            jumps_to: jump_to.map(CodeId::index),
            recorded_operations: recorded.trace.len(),
            code_offset: extent.start,
            code_bytes: extent.len(),
            tracing_us,
            optimising_us,
            assembling_us,
            cpu_us: observer.sampler.take_making_us(),
            trace: printer.finish(),
            operations,
            notes,
            code: backend.take_listing(code).into_iter().map(instruction).collect(),
        };
        names.tell(&writer, |event| observer.write(event));
        observer.write(&Event::Compiled(Box::new(compilation)));
    }
}
