//! How often each value is used, and what each guard needs. Patterns ask before they fold.

use std::ops::Range;

use holloway_ir::{Abi, Class, Descrs, Detail, Opcode, Trace, Value};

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

#[derive(Clone, Default)]
struct Entry {
    uses: u32,
    /// The count of writes to memory from this operation on.
    later_writes: u32,
    exit_inputs: Range<u32>,
}

pub(super) struct Usage {
    entries: Vec<Entry>,
    exit_inputs: Vec<Value>,
    /// The first `guard_no_poll` or compiled call after the label, and the first before it.
    first_polls: [Option<Value>; 2],
}

impl Usage {
    pub(super) fn of(trace: &Trace, descrs: &Descrs) -> Usage {
        let mut entries = vec![Entry::default(); trace.len()];
        let mut exit_inputs = Vec::with_capacity(2 * trace.len());
        let (mut writes, mut first_polls) = (0, [None; 2]);
        for at in trace.values().rev().filter(|&at| !trace[at].deferred) {
            let op = trace[at];
            let class = op.opcode.class();
            writes += u32::from(match class {
                Class::Store | Class::Call | Class::Allocate => true,
                Class::Effect => op.opcode != Opcode::LoadFromGcTable,
                _ => false,
            });
            match (op.opcode, op.detail) {
                (Opcode::Label, _) => first_polls.reverse(),
                (Opcode::GuardNoPoll, _) => first_polls[1] = Some(at),
                (_, Detail::Call(id)) if descrs[id].abi == Abi::Compiled => {
                    first_polls[1] = Some(at)
                }
                _ => {}
            }
            entries[at.index()].later_writes = writes;
            if entries[at.index()].uses == 0 && class != Class::Checked && !has_effect(op.opcode) {
                continue;
            }
            for value in trace.args(at).iter().filter_map(|operand| operand.value()) {
                entries[value.index()].uses += 1;
            }
            if let (Class::Guard, Detail::Exit(snapshot)) = (class, op.detail) {
                let start = exit_inputs.len() as u32;
                let known = known_on_failure(trace, at).map(|(tested, _)| tested);
                for &input in &trace.exit_inputs(snapshot) {
                    entries[input.index()].uses += u32::from(known != Some(input));
                    exit_inputs.push(input);
                }
                entries[at.index()].exit_inputs = start..exit_inputs.len() as u32;
            }
        }
        Usage { entries, exit_inputs, first_polls }
    }

    pub(super) fn is_first_poll(&self, at: Value) -> bool {
        self.first_polls.contains(&Some(at))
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
