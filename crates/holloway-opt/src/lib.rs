//! Holloway's trace optimiser. **Internal**: depend on `holloway` instead.

#![forbid(unsafe_code)]

mod passes;

use holloway_ir::{Descrs, Operand, Target, Trace, Value};
pub use passes::{Pass, Passes};

/// An optimised trace.
#[derive(Clone, Debug)]
pub struct Optimised {
    /// The trace.
    pub trace: Trace,
}

/// Optimises a verified trace, whose jump goes to `jump_to` unless it is a loop.
pub fn optimise(trace: &Trace, _: &Descrs, _: Passes, _jump_to: Option<&Optimised>) -> Optimised {
    Optimised { trace: trace.clone() }
}

impl Optimised {
    /// Whether the source was a loop and the result has no jump.
    pub fn is_straight(&self) -> bool {
        false
    }

    /// Starts the bridge of a guard. Also gives the bridge's operand for each exit value.
    pub fn open_bridge(&self, guard: Value) -> (Trace, Vec<Operand>) {
        let trace = &self.trace;
        let holloway_ir::Detail::Exit(exit) = trace[guard].detail else { panic!("not a guard") };
        let plan = trace.exit_plan(exit);
        let mut bridge = Trace::default();
        (bridge.speculative, bridge.target) = (trace.speculative, Target::Entry);
        let mut map = rustc_hash::FxHashMap::<Operand, Operand>::default();
        for &input in &plan.inputs {
            map.insert(input.into(), bridge.input(trace.type_of(input.into())).into());
        }
        for &step in &plan.steps {
            let import = |&arg| trace.constant(arg).map_or_else(|| map[&arg], |c| bridge.intern(c));
            let args: Vec<_> = trace.args(step).iter().map(import).collect();
            let op = trace[step];
            map.insert(step.into(), bridge.push(op.opcode, op.ty, &args, op.detail).into());
        }
        let import = |arg| trace.constant(arg).map_or_else(|| map[&arg], |c| bridge.intern(c));
        let values = trace.exit_values(exit).map(import).collect();
        (bridge, values)
    }
}
