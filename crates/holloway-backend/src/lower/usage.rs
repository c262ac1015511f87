//! How often each value is used, and what each guard needs. Patterns ask before they fold.

use std::ops::Range;

use holloway_ir::{Abi, Cfg, Class, Descrs, Detail, Opcode, Scratch, Trace, Value, scratch};

use super::blocks::runs;

/// Whether an operation is lowered even if nothing reads its value.
pub(super) fn has_effect(opcode: Opcode) -> bool {
    match opcode.class() {
        Class::Pure | Class::Checked | Class::Load => false,
        Class::Effect => opcode != Opcode::LoadFromGcTable,
        Class::Marker => opcode == Opcode::Keepalive,
        Class::Control => !matches!(opcode, Opcode::Input | Opcode::Output),
        Class::Guard | Class::Store | Class::Call | Class::Allocate => true,
    }
}

/// A value that the failure of a guard decides. Its exit needs no register for that.
pub(super) fn known_on_failure(trace: &Trace, guard: Value) -> Option<(Value, u64)> {
    let tested = trace.args(guard).first()?.value()?;
    match trace[guard].opcode {
        Opcode::GuardTrue | Opcode::GuardNonnull => Some((tested, 0)),
        Opcode::GuardFalse if trace[tested].opcode.is_comparison() => Some((tested, 1)),
        _ => None,
    }
}

/// Whether an operation may change memory. The start of a block stands for all that leads there.
fn may_write(opcode: Opcode) -> bool {
    match opcode.class() {
        Class::Store | Class::Call | Class::Allocate => true,
        Class::Effect => opcode != Opcode::LoadFromGcTable,
        _ => opcode == Opcode::Block,
    }
}

#[derive(Clone, Default)]
struct Entry {
    uses: u32,
    /// The count of writes to memory from this operation on.
    later_writes: u32,
    /// The position of its block.
    block: u32,
    exit_inputs: Range<u32>,
}

pub(super) struct Usage {
    entries: Scratch<Entry>,
    exit_inputs: Scratch<Value>,
    /// The first `guard_no_poll` or compiled call of each block, unless one comes before on every
    /// path. A trace has the first after its label, and then the first before it.
    first_polls: Scratch<Option<Value>>,
}

impl Usage {
    pub(super) fn of(trace: &Trace, descrs: &Descrs, cfg: Option<&Cfg>) -> Usage {
        let mut usage = Usage {
            entries: scratch!(Entry).filled(Entry::default(), trace.len()),
            exit_inputs: scratch!(Value).with_room(2 * trace.len()),
            first_polls: scratch!(Option<Value>),
        };
        let mut writes = 0;
        for (position, ops) in runs(trace, cfg).rev() {
            let mut first_poll = None;
            for at in ops.rev().filter(|&at| !trace[at].deferred) {
                let op = trace[at];
                writes += u32::from(may_write(op.opcode));
                match (op.opcode, op.detail) {
                    (Opcode::Label, _) => usage.first_polls.push(first_poll.take()),
                    (Opcode::GuardNoPoll, _) => first_poll = Some(at),
                    (_, Detail::Call(id)) if descrs[id].abi == Abi::Compiled => {
                        first_poll = Some(at)
                    }
                    _ => {}
                }
                let entry = &mut usage.entries[at.index()];
                (entry.later_writes, entry.block) = (writes, position as u32);
                if entry.uses != 0 || op.opcode.class() == Class::Checked || has_effect(op.opcode) {
                    usage.count_uses(trace, at);
                }
            }
            usage.first_polls.push(first_poll);
        }
        if let Some(cfg) = cfg.filter(|_| usage.first_polls.iter().any(Option::is_some)) {
            usage.drop_later_polls(cfg);
        }
        usage
    }

    #[inline]
    fn count_uses(&mut self, trace: &Trace, at: Value) {
        for value in trace.args(at).iter().filter_map(|operand| operand.value()) {
            self.entries[value.index()].uses += 1;
        }
        if let (Class::Guard, Detail::Exit(snapshot)) = (trace[at].opcode.class(), trace[at].detail)
        {
            let start = self.exit_inputs.len() as u32;
            let known = known_on_failure(trace, at).map(|(tested, _)| tested);
            for &input in &trace.exit_inputs(snapshot) {
                self.entries[input.index()].uses += u32::from(known != Some(input));
                self.exit_inputs.push(input);
            }
            self.entries[at.index()].exit_inputs = start..self.exit_inputs.len() as u32;
        }
    }

    /// A back edge comes from a block that is not yet known to have polled, so a loop starts afresh.
    fn drop_later_polls(&mut self, cfg: &Cfg) {
        self.first_polls.reverse();
        let mut has_polled = scratch!(bool).filled(false, cfg.order().len());
        for (position, &block) in cfg.order().iter().enumerate() {
            let mut earlier = cfg.predecessors(block).iter();
            let arrives_polled =
                position != 0 && earlier.all(|it| has_polled[cfg.position(it.block)]);
            has_polled[position] = arrives_polled || self.first_polls[position].is_some();
            self.first_polls[position].take_if(|_| arrives_polled);
        }
    }

    pub(super) fn is_first_poll(&self, at: Value) -> bool {
        // A trace is all at position 0.
        self.first_polls[self.block_position(at)..].iter().take(2).any(|&it| it == Some(at))
    }

    pub(super) fn block_position(&self, value: Value) -> usize {
        self.entries[value.index()].block as usize
    }

    pub(super) fn is_used_once(&self, value: Value) -> bool {
        self.entries[value.index()].uses == 1
    }

    /// Whether memory is the same just before `later` as it was at the load `earlier`.
    pub(super) fn no_write_between(&self, earlier: Value, later: Value) -> bool {
        self.entries[earlier.index()].later_writes == self.entries[later.index()].later_writes
    }

    /// The positions, for [`exit_input`](Self::exit_input), of what a guard delivers.
    pub(super) fn exit_inputs(&self, guard: Value) -> Range<u32> {
        self.entries[guard.index()].exit_inputs.clone()
    }

    pub(super) fn exit_input(&self, position: u32) -> Value {
        self.exit_inputs[position as usize]
    }

    pub(super) fn exit_input_count(&self) -> usize {
        self.exit_inputs.len()
    }
}
