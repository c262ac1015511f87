//! Optimises each root trace of a file and attaches its bridges.
//!
//! The optimiser may remove a guard, or copy it when it peels a loop, so one bridge of the file
//! becomes any number of compiled ones.

use holloway_backend::{BackendError, CodeId, ExitId, Linkage};
use holloway_ir::text::{Bridge, Module, Tree};
use holloway_ir::{Descrs, Opcode, Operand, SnapshotId, Target, Trace, Value};
use holloway_opt::{Optimised, Pass, Passes, optimise};

use crate::splice;

/// One trace to compile.
pub(crate) struct Unit {
    form: Form,
    /// For a bridge: the unit that it leaves, counted from its root, and the guard there.
    pub origin: Option<(usize, Value)>,
}

enum Form {
    Optimised(Box<Optimised>),
    AsWritten(Box<Trace>),
}

impl Unit {
    /// A jump to a label that was peeled or removed takes a copy of the loop with it. The guards in
    /// that copy would need bridges of their own, without end, so a label that a bridge names stays.
    fn root(tree: Tree, descrs: &Descrs, mut passes: Passes) -> Unit {
        let is_named = tree.bridges.iter().any(|bridge| bridge.trace.target == Target::Label);
        if is_named {
            passes = passes.without(Pass::Peel).without(Pass::Counted);
        }
        let root = optimise(tree.root, descrs, passes, None);
        let form = match root.trace.label() {
            None if is_named => Form::AsWritten(tree.root.clone().into()),
            _ => Form::Optimised(root.into()),
        };
        Unit { form, origin: None }
    }

    pub(crate) fn trace(&self) -> &Trace {
        match &self.form {
            Form::Optimised(optimised) => &optimised.trace,
            Form::AsWritten(trace) => trace,
        }
    }

    pub(crate) fn relocate(&mut self, moved: impl FnMut(u64) -> u64) {
        match &mut self.form {
            Form::Optimised(optimised) => optimised.relocate(moved),
            Form::AsWritten(trace) => trace.relocate(moved),
        }
    }

    fn open_bridge(&self, guard: Value) -> (Trace, Vec<Operand>) {
        match &self.form {
            Form::Optimised(optimised) => optimised.open_bridge(guard),
            Form::AsWritten(trace) => splice::open_bridge(trace, guard),
        }
    }

    /// Optimises a bridge of this root.
    fn optimise_bridge(&self, bridge: &Trace, descrs: &Descrs, passes: Passes) -> Optimised {
        let jumps = bridge.last().is_some_and(|last| bridge[last].opcode == Opcode::Jump);
        let jump_to = match &self.form {
            Form::Optimised(root) if jumps && bridge.target != Target::Own => Some(&**root),
            _ => None,
        };
        optimise(bridge, descrs, passes, jump_to)
    }
}

/// The guards that still lead nowhere, each with the number of its trace.
#[derive(Default)]
struct OpenGuards(Vec<(usize, Value, SnapshotId)>);

impl OpenGuards {
    fn add(&mut self, number: usize, trace: &Trace) {
        let reached = trace.reached();
        let guards = trace.guards().filter(|(guard, _)| reached[guard.index()]);
        self.0.extend(guards.map(|(guard, snapshot)| (number, guard, snapshot)));
    }

    /// Removes and gives the guards that lead to a bridge.
    fn take(&mut self, bridge: &Bridge, units: &[Unit]) -> Vec<(usize, Value)> {
        let leads_there = |&mut (number, _, snapshot): &mut (usize, Value, SnapshotId)| {
            let trace = units[number].trace();
            // A guard that was made from a jump's snapshot may have the number but other values.
            let given = trace.exit_values(snapshot).map(|value| trace.type_of(value));
            trace[snapshot].position == bridge.exit
                && given.eq(bridge.trace.inputs().map(|input| bridge.trace.type_of(input.into())))
        };
        self.0.extract_if(.., leads_there).map(|(number, guard, _)| (number, guard)).collect()
    }
}

/// Each root, and after it a bridge for each guard that has one, grown from that guard's own values.
pub(crate) fn units(module: &Module, passes: Passes) -> Vec<Unit> {
    let passes = permitted(module, passes);
    module.trees().flat_map(|tree| units_of(tree, &module.descrs, passes)).collect()
}

fn units_of(tree: Tree, descrs: &Descrs, passes: Passes) -> Vec<Unit> {
    let (mut units, mut open) = (vec![Unit::root(tree, descrs, passes)], OpenGuards::default());
    open.add(0, units[0].trace());
    for bridge in tree.bridges {
        for (parent, guard) in open.take(bridge, &units) {
            let (mut trace, values) = units[parent].open_bridge(guard);
            splice::append(&mut trace, &bridge.trace, values);
            let optimised = units[0].optimise_bridge(&trace, descrs, passes);
            open.add(units.len(), &optimised.trace);
            units.push(Unit {
                form: Form::Optimised(optimised.into()),
                origin: Some((parent, guard)),
            });
        }
    }
    units
}

/// Compiles each unit in order, so that the index of its code is its own.
pub(crate) fn compile_all(
    units: &[Unit],
    mut compile: impl FnMut(&Trace, Linkage) -> Result<CodeId, BackendError>,
) -> Result<Vec<CodeId>, BackendError> {
    let (mut codes, mut root) = (Vec::new(), 0);
    for unit in units {
        if unit.origin.is_none() {
            root = codes.len();
        }
        let origin = unit.origin.map(|(parent, at)| ExitId { code: codes[root + parent], at });
        let linkage = Linkage { origin, jump_to: codes.get(root).copied(), ..Linkage::default() };
        codes.push(compile(unit.trace(), linkage)?);
    }
    Ok(codes)
}

/// The same file, optimised. Text has one bridge for all the guards of an exit, so each bridge is
/// optimised with no knowledge of its guard. One that no guard leads to is left out.
pub fn optimise_module(module: &Module, passes: Passes) -> Module {
    let passes = permitted(module, passes);
    let trees = module.trees().map(|tree| optimise_tree(tree, &module.descrs, passes)).collect();
    Module::new(module.descrs.clone(), module.symbols.clone(), trees)
}

/// A lowered file is left as it is: the optimiser would part a barrier from its store.
fn permitted(module: &Module, passes: Passes) -> Passes {
    if opcodes(module).any(Opcode::is_lowered) { Passes::NONE } else { passes }
}

pub(crate) fn opcodes(module: &Module) -> impl Iterator<Item = Opcode> {
    let traces = module.trees().flat_map(Tree::traces);
    traces.flat_map(|trace| trace.values().map(|at| trace[at].opcode))
}

fn optimise_tree(tree: Tree, descrs: &Descrs, passes: Passes) -> (Trace, Vec<Bridge>) {
    let (mut units, mut open) = (vec![Unit::root(tree, descrs, passes)], OpenGuards::default());
    open.add(0, units[0].trace());
    let mut bridges = Vec::new();
    for bridge in tree.bridges {
        if let Some(&origin) = open.take(bridge, &units).first() {
            let optimised = units[0].optimise_bridge(&bridge.trace, descrs, passes);
            open.add(units.len(), &optimised.trace);
            bridges.push(Bridge { exit: bridge.exit, trace: optimised.trace.clone() });
            units.push(Unit { form: Form::Optimised(optimised.into()), origin: Some(origin) });
        }
    }
    (units[0].trace().clone(), bridges)
}
