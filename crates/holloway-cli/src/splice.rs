//! Joins a bridge of the file to the exit that it starts from.

use holloway_ir::{Detail, Opcode, Operand, Target, Trace, Value};

/// Copies operations from one trace to the end of another.
struct Copier<'a> {
    from: &'a Trace,
    to: &'a mut Trace,
    renamed: Vec<Option<Operand>>,
}

impl<'a> Copier<'a> {
    fn new(from: &'a Trace, to: &'a mut Trace) -> Self {
        Copier { from, to, renamed: vec![None; from.len()] }
    }

    fn operands(&mut self, operands: impl IntoIterator<Item = Operand>) -> Vec<Operand> {
        let import = |operand: Operand| match operand.value() {
            Some(value) => self.renamed[value.index()].expect("a value is copied before its uses"),
            None => self.to.intern(self.from.constant(operand).expect("not a value")),
        };
        operands.into_iter().map(import).collect()
    }

    fn operation(&mut self, at: Value) -> Value {
        let (from, mut op) = (self.from, self.from[at]);
        let args = self.operands(from.args(at).iter().copied());
        if let Detail::Exit(exit) = op.detail {
            let values = self.operands(from.exit_values(exit));
            let stores = self.operands(from.pending_stores(exit).map(Operand::from));
            let stores: Vec<_> = stores.iter().filter_map(|store| store.value()).collect();
            let snapshot = self.to.snapshot(None, from[exit].position, &values);
            op.detail = Detail::Exit(self.to.snapshot_with_stores(snapshot, &stores));
        }
        let copy = self.to.push(op.opcode, op.ty, &args, op.detail);
        self.renamed[at.index()] = Some(copy.into());
        copy
    }
}

/// What [`holloway_opt::Optimised::open_bridge`] gives, for a trace that was not optimised.
pub(crate) fn open_bridge(parent: &Trace, guard: Value) -> (Trace, Vec<Operand>) {
    let Detail::Exit(exit) = parent[guard].detail else { panic!("a bridge starts at a guard") };
    let (plan, mut bridge) = (parent.exit_plan(exit), Trace::default());
    bridge.speculative = parent.speculative;
    let mut copier = Copier::new(parent, &mut bridge);
    for input in plan.inputs {
        copier.renamed[input.index()] = Some(copier.to.input(parent.type_of(input.into())).into());
    }
    for step in plan.steps {
        copier.operation(step);
    }
    let values = copier.operands(parent.exit_values(exit));
    (bridge, values)
}

/// Appends the operations of `source` to `trace`, with `inputs` in place of its inputs.
pub(crate) fn append(trace: &mut Trace, source: &Trace, mut inputs: Vec<Operand>) {
    trace.target = source.target;
    if source.target == Target::Own && source.label().is_none() {
        // It loops to its own inputs, which are not the first values of `trace`.
        trace.push(Opcode::Label, None, &inputs, Detail::None);
        inputs = source
            .inputs()
            .map(|input| trace.output(source.type_of(input.into())).into())
            .collect();
    }
    let mut copier = Copier::new(source, trace);
    copier.renamed.splice(..inputs.len(), inputs.iter().copied().map(Some));
    for at in source.values().skip(inputs.len()) {
        let copy = copier.operation(at);
        copier.to.set_deferred(copy, source[at].deferred);
    }
}
