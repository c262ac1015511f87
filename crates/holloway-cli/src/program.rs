//! Optimises a file's root trace and attaches its bridges.
//!
//! The optimiser may remove a guard, or copy it when it peels a loop, so one bridge of the file
//! becomes any number of compiled ones.

use holloway_backend::{BackendError, CodeId, ExitId};
use holloway_ir::text::{Bridge, Module};
use holloway_ir::{Detail, Opcode, Operand, SnapshotId, Target, Trace, Value};
use holloway_opt::{Optimised, Passes, optimise};

/// One trace to compile.
pub(crate) struct Unit {
    pub optimised: Optimised,
    /// For a bridge: the unit that it leaves, and the guard there.
    pub origin: Option<(usize, Value)>,
}

/// The guards that still lead nowhere, each with the number of its trace.
#[derive(Default)]
struct OpenGuards(Vec<(usize, Value, SnapshotId)>);

impl OpenGuards {
    fn add(&mut self, number: usize, trace: &Trace) {
        self.0.extend(trace.guards().map(|(guard, snapshot)| (number, guard, snapshot)));
    }

    /// Removes and gives the guards that lead to a bridge.
    fn take<'a>(
        &mut self,
        bridge: &Bridge,
        trace: impl Fn(usize) -> &'a Trace,
    ) -> Vec<(usize, Value)> {
        let leads_there = |&mut (number, _, snapshot): &mut (usize, Value, SnapshotId)| {
            let trace = trace(number);
            // A guard that was made from a jump's snapshot may have the number but other values.
            let given = trace.exit_values(snapshot).map(|value| trace.type_of(value));
            trace[snapshot].position == bridge.exit
                && given.eq(bridge.trace.inputs().map(|input| bridge.trace.type_of(input.into())))
        };
        self.0.extract_if(.., leads_there).map(|(number, guard, _)| (number, guard)).collect()
    }
}

/// The root, and then a bridge for each guard that has one, grown from that guard's own values.
pub(crate) fn units(module: &Module, passes: Passes) -> Vec<Unit> {
    let root = optimise(&module.root, &module.descrs, passes, None);
    let mut open = OpenGuards::default();
    open.add(0, &root.trace);
    let mut units = vec![Unit { optimised: root, origin: None }];
    for bridge in &module.bridges {
        for (parent, guard) in open.take(bridge, |number| &units[number].optimised.trace) {
            let (mut trace, values) = units[parent].optimised.open_bridge(guard);
            append(&mut trace, &bridge.trace, values);
            let optimised =
                optimise(&trace, &module.descrs, passes, destination(&trace, &units[0].optimised));
            open.add(units.len(), &optimised.trace);
            units.push(Unit { optimised, origin: Some((parent, guard)) });
        }
    }
    units
}

/// Compiles each unit in order, so that the index of its code is its own.
pub(crate) fn compile_all(
    units: &[Unit],
    mut compile: impl FnMut(&Trace, Option<ExitId>, Option<CodeId>) -> Result<CodeId, BackendError>,
) -> Result<Vec<CodeId>, BackendError> {
    let mut codes: Vec<CodeId> = Vec::new();
    for unit in units {
        let origin = unit.origin.map(|(parent, at)| ExitId { code: codes[parent], at });
        codes.push(compile(&unit.optimised.trace, origin, codes.first().copied())?);
    }
    Ok(codes)
}

/// The same file, optimised. Text has one bridge for all the guards of an exit, so each bridge is
/// optimised with no knowledge of its guard. One that no guard leads to is left out.
pub fn optimise_module(module: &Module, passes: Passes) -> Module {
    let root = optimise(&module.root, &module.descrs, passes, None);
    let mut open = OpenGuards::default();
    open.add(0, &root.trace);
    let mut bridges: Vec<Bridge> = Vec::new();
    for bridge in &module.bridges {
        let trace =
            |number: usize| number.checked_sub(1).map_or(&root.trace, |at| &bridges[at].trace);
        if !open.take(bridge, trace).is_empty() {
            let trace =
                optimise(&bridge.trace, &module.descrs, passes, destination(&bridge.trace, &root))
                    .trace;
            open.add(bridges.len() + 1, &trace);
            bridges.push(Bridge { exit: bridge.exit, trace });
        }
    }
    Module {
        descrs: module.descrs.clone(),
        symbols: module.symbols.clone(),
        root: root.trace,
        bridges,
    }
}

fn destination<'a>(bridge: &Trace, root: &'a Optimised) -> Option<&'a Optimised> {
    let jumps = bridge.last().is_some_and(|last| bridge[last].opcode == Opcode::Jump);
    (jumps && bridge.target != Target::Own).then_some(root)
}

/// Appends the operations of `source` to `trace`, with `inputs` in place of its inputs.
fn append(trace: &mut Trace, source: &Trace, inputs: Vec<Operand>) {
    let mut renamed = inputs;
    trace.target = source.target;
    if source.target == Target::Own && source.label().is_none() {
        // It loops to its own inputs, which are not the first values of `trace`.
        trace.push(Opcode::Label, None, &renamed, Detail::None);
        renamed = source
            .inputs()
            .map(|input| trace.output(source.type_of(input.into())).into())
            .collect();
    }
    for at in source.values().skip(renamed.len()) {
        let mut import = |operand: Operand| match source.constant(operand) {
            Some(constant) => trace.intern(constant),
            None => renamed[operand.value().expect("not a constant").index()],
        };
        let op = source[at];
        let args: Vec<_> = source.args(at).iter().copied().map(&mut import).collect();
        let mut detail = op.detail;
        if let Detail::Exit(exit) = detail {
            let values: Vec<_> = source.exit_values(exit).map(&mut import).collect();
            let stores: Vec<_> = source
                .pending_stores(exit)
                .filter_map(|store| import(store.into()).value())
                .collect();
            let snapshot = trace.snapshot(None, source[exit].position, &values);
            detail = Detail::Exit(trace.snapshot_with_stores(snapshot, &stores));
        }
        let value = trace.push(op.opcode, op.ty, &args, detail);
        trace.set_deferred(value, op.deferred);
        renamed.push(value.into());
    }
}
