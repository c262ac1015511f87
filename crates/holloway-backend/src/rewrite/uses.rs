//! How each value of the source is used.

use std::ops::Index;

use holloway_ir::{Class, Detail, Opcode, Trace, Value};

#[derive(Clone, Copy, Default)]
pub(super) struct Use {
    /// As an operand, or in an exit. A frame that several exits share counts twice.
    pub count: u32,
    /// How many of those are as the index of a load or store that runs.
    pub as_index: u32,
    pub by_deferred: bool,
    /// The first `guard_true` or `guard_false` of its own block that tests it.
    pub guard: Option<Value>,
}

pub(super) struct Uses(Vec<Use>);

impl Uses {
    pub fn of(trace: &Trace) -> Uses {
        let mut uses = vec![Use::default(); trace.len()];
        let mut visits = vec![0_u8; trace.snapshot_count()];
        let mut block_start = Value::at(0);
        for at in trace.values() {
            let op = trace[at];
            if op.opcode == Opcode::Block {
                block_start = at;
            }
            let is_access = !op.deferred && matches!(op.opcode.class(), Class::Load | Class::Store);
            for (position, operand) in trace.args(at).iter().enumerate() {
                let Some(value) = operand.value() else { continue };
                let entry = &mut uses[value.index()];
                entry.count += 1;
                entry.as_index += u32::from(is_access && position == 1);
                entry.by_deferred |= op.deferred;
                if matches!(op.opcode, Opcode::GuardTrue | Opcode::GuardFalse)
                    && value >= block_start
                {
                    entry.guard.get_or_insert(at);
                }
            }
            let mut next = if let Detail::Exit(exit) = op.detail { Some(exit) } else { None };
            while let Some(frame) = next.filter(|frame| visits[frame.index()] < 2) {
                visits[frame.index()] += 1;
                for value in trace.frame_values(frame).iter().filter_map(|operand| operand.value())
                {
                    uses[value.index()].count += 1;
                }
                next = trace[frame].parent;
            }
        }
        Uses(uses)
    }
}

impl Index<Value> for Uses {
    type Output = Use;

    fn index(&self, value: Value) -> &Use {
        &self.0[value.index()]
    }
}
