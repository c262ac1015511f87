//! From a trace or a function to machine-level instructions.
//!
//! Operations are visited from last to first, and one without effects is lowered only if something
//! has asked for its value. So a target folds an operation into its user just by asking for that
//! operation's operands instead, and whatever nobody asks for makes no code.

mod blocks;
mod calls;
mod patterns;
mod usage;

use holloway_ir::{
    Cfg, Descrs, Opcode, Operand, Scratch, Target as Destination, Trace, Type, Value, scratch,
};
use rustc_hash::FxHashMap;

pub use self::patterns::Access;
use self::usage::Usage;
use crate::data::DataWord;
use crate::decision::Step;
use crate::environment::Environment;
use crate::location::{Class, Loc, RegSet, Registers};
use crate::mir::{Arg, Block, Constraint, Edge, Flow, Function, Inst, Role, Source, Var, Variable};
use crate::op;
use crate::target::Target;

pub struct Lowered<Op> {
    pub function: Function,
    /// What each instruction does.
    pub ops: Vec<Op>,
    /// What the trace adds to the table of constants.
    pub constants: Vec<u64>,
}

/// Lowers a rewritten trace, or a function with its `cfg`. Its part of the table of constants starts at
/// `first_constant`.
pub fn lower<T: Target>(
    target: &T,
    (trace, descrs): (&Trace, &Descrs),
    cfg: Option<&Cfg>,
    environment: &Environment,
    first_constant: u32,
) -> Lowered<op::Op<T>> {
    let mut lowering = Lowering::new(trace, descrs, cfg, environment, T::REGISTERS);
    let (mut constants, mut words) = (Vec::new(), FxHashMap::default());
    let jumps = trace.last().is_some_and(|last| trace[last].opcode == Opcode::Jump);
    let mut loops_to_inputs = jumps && trace.target == Destination::Own;
    for (position, ops) in blocks::runs(trace, cfg).rev() {
        let begun = lowering.begin_block(position);
        for at in ops.rev() {
            let op = trace[at];
            let is_received = matches!(op.opcode, Opcode::Input | Opcode::Output);
            if op.deferred
                || is_received
                || !(usage::has_effect(op.opcode) || lowering.is_wanted(at))
            {
                continue;
            }
            loops_to_inputs &= op.opcode != Opcode::Label;
            lowering.group(at, |lowering| match op.opcode {
                Opcode::Label => lowering.label(),
                Opcode::Block => lowering.receive(trace.outputs(at)),
                Opcode::LoadFromGcTable => {
                    let address = trace.constant(trace.args(at)[0]).expect("a constant").bits();
                    let word = *words.entry(address).or_insert_with(|| {
                        constants.push(address);
                        DataWord::constant(first_constant + constants.len() as u32 - 1)
                    });
                    lowering.function.variables[at.index()].constant = Some(Loc::Data(word));
                }
                Opcode::Jump | Opcode::Finish => lowering.pass_operands(Flow::Jump, Role::Read),
                Opcode::Keepalive => lowering.pass_operands(Flow::Plain, Role::Exit),
                _ => target.select(lowering, at),
            });
        }
        if position == 0 {
            lowering.group(Value::at(0), |lowering| lowering.entry(loops_to_inputs));
        }
        lowering.end_block(begun);
    }
    lowering.reverse();
    Lowered { function: lowering.function, ops: lowering.ops, constants }
}

/// What a target's selection works with.
pub struct Lowering<'a, Op> {
    pub trace: &'a Trace,
    pub descrs: &'a Descrs,
    pub environment: &'a Environment,
    cfg: Option<&'a Cfg>,
    registers: &'static Registers,
    /// The operation being lowered.
    at: Value,
    /// The positions of its block, and of the first block of the innermost loop around that, if any.
    position: usize,
    loop_start: usize,
    usage: Usage,
    /// Whether an instruction made so far reads each of the trace's values.
    wanted: Scratch<bool>,
    /// The constants that some instruction needs in a register.
    loaded: FxHashMap<(u64, Class), Var>,
    function: Function,
    ops: Vec<Op>,
}

impl<'a, Op: Copy + Default> Lowering<'a, Op> {
    fn new(
        trace: &'a Trace,
        descrs: &'a Descrs,
        cfg: Option<&'a Cfg>,
        environment: &'a Environment,
        registers: &'static Registers,
    ) -> Self {
        let usage = Usage::of(trace, descrs, cfg);
        let mut variables = scratch!(Variable).with_room(2 * trace.len());
        let is_reference = trace.values().map(|value| trace[value].ty == Some(Type::Ref));
        variables
            .extend(is_reference.map(|is_reference| Variable { constant: None, is_reference }));
        let function = Function {
            insts: scratch!(Inst).with_room(trace.len() + 2),
            args: scratch!(Arg).with_room(3 * trace.len() + usage.exit_input_count()),
            blocks: scratch!(Block).with_room(cfg.map_or(0, |cfg| cfg.order().len())),
            edges: scratch!(Edge),
            variables,
            ..Function::default()
        };
        Lowering {
            trace,
            descrs,
            environment,
            cfg,
            registers,
            at: Value::at(0),
            position: 0,
            loop_start: 0,
            usage,
            wanted: scratch!(bool).filled(false, trace.len()),
            loaded: FxHashMap::default(),
            function,
            ops: Vec::with_capacity(trace.len() + 2),
        }
    }

    /// Lets one operation's instructions be made first to last, in a list that runs backward.
    fn group(&mut self, at: Value, make: impl FnOnce(&mut Self)) {
        let start = self.ops.len();
        self.at = at;
        make(self);
        if self.ops.len() > start + 1 {
            self.function.insts[start..].reverse();
            self.ops[start..].reverse();
        }
    }

    pub fn source(&self, operand: Operand) -> Source {
        match self.trace.constant(operand) {
            Some(constant) => Source::Const(self.registers.held(constant.ty(), constant.bits())),
            None => Source::Var(operand.value().expect("not a constant").into()),
        }
    }

    #[inline]
    pub fn class(&self, operand: impl Into<Operand>) -> Class {
        self.registers.class(self.trace.type_of(operand.into()))
    }

    /// The integer that is as wide as the target's pointers.
    pub fn word(&self) -> Type {
        if self.registers.wide_integers == Class::Int { Type::I64 } else { Type::I32 }
    }

    pub fn new_var(&mut self) -> Var {
        self.function.new_var(None)
    }

    /// Whether a later instruction reads this value.
    pub fn is_wanted(&self, value: Value) -> bool {
        self.wanted[value.index()]
    }

    /// Whether a value is read after the current operation, if only on the next trip round a loop.
    pub fn lives_on(&self, value: Value) -> bool {
        self.is_wanted(value) || self.is_invariant(value)
    }

    /// Has an earlier operation lowered even if its value is not read.
    pub fn want(&mut self, value: Value) {
        self.wanted[value.index()] = true;
    }

    /// Makes room in the frame for a call's arguments and results.
    pub fn reserve_call_words(&mut self, words: u32) {
        self.function.call_words = self.function.call_words.max(words);
    }

    /// Where the steps of a switch go.
    pub fn decisions(&mut self) -> &mut Vec<Step> {
        &mut self.function.decisions
    }

    /// Appends an instruction.
    #[inline]
    pub fn emit(&mut self, op: Op, args: &[Arg]) {
        let first = self.push_args(args);
        self.close(op, Flow::Plain, RegSet::EMPTY, first);
    }

    /// The same, with its operands in two parts.
    #[inline]
    pub fn emit_joined(&mut self, op: Op, leading: &[Arg], rest: &[Arg]) {
        let first = self.push_args(leading);
        self.push_args(rest);
        self.close(op, Flow::Plain, RegSet::EMPTY, first);
    }

    /// Appends the one instruction by which the current guard leaves the trace.
    pub fn emit_exit(&mut self, op: Op, args: &[Arg]) {
        let known = usage::known_on_failure(self.trace, self.at);
        self.emit_exit_with(op, args, known.map(|(tested, bits)| (tested, Source::Const(bits))));
    }

    /// The same, where a failure of the guard leaves one of its values in another's place.
    pub fn emit_exit_with(&mut self, op: Op, args: &[Arg], stand_in: Option<(Value, Source)>) {
        let first = self.push_args(args);
        for position in self.usage.exit_inputs(self.at) {
            let value = self.usage.exit_input(position);
            let source = match stand_in {
                Some((replaced, source)) if replaced == value => source,
                _ => self.exit_source(value),
            };
            self.push_arg(Arg::new(Role::Exit, source, Constraint::anywhere(self.class(value))));
        }
        self.close(op, Flow::Exit, RegSet::EMPTY, first);
    }

    fn exit_source(&self, value: Value) -> Source {
        match self.definition(value.into()) {
            // An exit does not keep a constant's type, without which it cannot read a single.
            Some((Opcode::SameAs, &[same]))
                if same.is_constant() && self.trace.type_of(same) != Type::F32 =>
            {
                self.source(same)
            }
            _ => Source::Var(value.into()),
        }
    }

    fn push_args(&mut self, args: &[Arg]) -> usize {
        let first = self.function.args.len();
        args.iter().for_each(|&arg| self.push_arg(arg));
        first
    }

    #[inline(always)]
    fn push_arg(&mut self, mut arg: Arg) {
        match arg.source {
            Source::Const(bits) if !arg.constraint.immediate.admits(bits) => {
                arg.source = self.loaded_constant(bits, arg.constraint.class).into();
            }
            Source::Var(var) if !arg.is_written() && var.index() < self.wanted.len() => {
                self.wanted[var.index()] = true;
            }
            _ => {}
        }
        self.function.args.push(arg);
    }

    #[inline(never)]
    fn loaded_constant(&mut self, bits: u64, class: Class) -> Var {
        *self.loaded.entry((bits, class)).or_insert_with(|| self.function.new_var(Some(bits)))
    }

    fn push_operands(&mut self, role: Role) {
        for &operand in self.trace.args(self.at) {
            let anywhere = Constraint::anywhere(self.class(operand));
            self.push_arg(Arg::new(role, self.source(operand), anywhere));
        }
    }

    fn push_receivers(&mut self, receivers: impl Iterator<Item = Value>) {
        for value in receivers {
            self.push_arg(Arg::write(value.into(), Constraint::anywhere(self.class(value))));
        }
    }

    fn close(&mut self, op: Op, flow: Flow, clobbers: RegSet, first_arg: usize) {
        self.function.close_inst(flow, self.at, clobbers, first_arg);
        self.ops.push(op);
    }

    fn close_shared(&mut self, flow: Flow, first_arg: usize) {
        self.close(Op::default(), flow, RegSet::EMPTY, first_arg);
    }

    fn pass_operands(&mut self, flow: Flow, role: Role) {
        let first = self.function.args.len();
        self.push_operands(role);
        self.close_shared(flow, first);
    }

    fn label(&mut self) {
        let first = self.function.args.len();
        self.push_operands(Role::Read);
        self.push_receivers(self.trace.outputs(self.at));
        self.close_shared(Flow::Label, first);
    }

    fn receive(&mut self, receivers: impl Iterator<Item = Value>) {
        let first = self.function.args.len();
        self.push_receivers(receivers);
        self.close_shared(Flow::Entry, first);
    }

    /// A trace that loops to its inputs gets a label of its own, so that the loop is free to keep
    /// them somewhere other than where they arrive.
    fn entry(&mut self, with_label: bool) {
        if !with_label {
            return self.receive(self.trace.inputs());
        }
        let first = self.function.args.len();
        for input in self.trace.inputs() {
            let arrival = self.new_var();
            self.push_arg(Arg::write(arrival, Constraint::anywhere(self.class(input))));
        }
        self.close_shared(Flow::Entry, first);
        let label = self.function.args.len();
        for position in first..label {
            self.push_arg(Arg { role: Role::Read, ..self.function.args[position] });
        }
        self.push_receivers(self.trace.inputs());
        self.close_shared(Flow::Label, label);
    }
}
