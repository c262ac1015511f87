//! Checks that, on every path, each register holds what an instruction takes it for.
//!
//! Cells, lists and the counters of loops thus never pass for values, nor values for them, and locals are closed in
//! the order that they were marked. Paths that disagree about a register leave it unusable, so the walk ends.

use std::collections::{BTreeSet, HashMap};

use super::Refusal;
use super::verify::require;
use crate::operands::Role;
use crate::{Arguments, Capture, Constant, Function, Op, Register, Results};

const MISUSE: Refusal = "invalid use of a register";

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Unusable,
    Value,
    /// A value that `ForLoop` may take for its step.
    Small(i8),
    /// A value that `SetList` may store into.
    Table,
    Cell,
    /// The hidden local at this place of a numeric `for`, with its step if that is known and else 0.
    Counter {
        place: u8,
        step: i8,
    },
    /// The closing value of a generic `for`, in whose place the interpreter may keep a cursor.
    Closing,
    /// The closure or the varargs.
    Reserved,
}

impl Slot {
    fn is_value(self) -> bool {
        matches!(self, Slot::Value | Slot::Small(_) | Slot::Table)
    }

    fn join(self, other: Slot) -> Slot {
        match self {
            _ if self == other => self,
            _ if self.is_value() && other.is_value() => Slot::Value,
            _ => Slot::Unusable,
        }
    }
}

/// What is known before an instruction.
#[derive(Clone, PartialEq)]
struct State {
    slots: Vec<Slot>,
    /// The register of a list, which the next instruction but for `Close`s must take.
    list: Option<usize>,
    to_close: Vec<Register>,
}

pub fn goes_on(op: Op) -> bool {
    !matches!(
        op,
        Op::Jump { .. }
            | Op::Repeat { .. }
            | Op::IteratePrepare { .. }
            | Op::Return { .. }
            | Op::ReturnOne { .. }
    )
}

/// The states at the targets of jumps.
struct Walk {
    is_target: Vec<bool>,
    states: HashMap<usize, State>,
    changed: BTreeSet<usize>,
}

/// The function's instructions have passed the checks of `verify`.
pub fn check(function: &Function) -> Result<(), Refusal> {
    let mut walk = Walk {
        is_target: vec![false; function.ops.len()],
        states: HashMap::new(),
        changed: BTreeSet::new(),
    };
    for target in function.ops.iter().enumerate().filter_map(|(pc, op)| op.target(pc)) {
        walk.is_target[target] = true;
    }
    walk.arrive(0, &State::at_entry(function))?;
    while let Some(start) = walk.changed.pop_first() {
        walk.run(function, start)?;
    }
    Ok(())
}

impl Walk {
    fn arrive(&mut self, pc: usize, state: &State) -> Result<(), Refusal> {
        require(state.list.is_none(), MISUSE)?;
        let Some(known) = self.states.get_mut(&pc) else {
            self.states.insert(pc, state.clone());
            self.changed.insert(pc);
            return Ok(());
        };
        require(known.to_close == state.to_close, MISUSE)?;
        for (known, &slot) in known.slots.iter_mut().zip(&state.slots) {
            if known.join(slot) != *known {
                *known = known.join(slot);
                self.changed.insert(pc);
            }
        }
        Ok(())
    }

    /// Goes from one target to the next.
    fn run(&mut self, function: &Function, mut pc: usize) -> Result<(), Refusal> {
        let mut state = self.states[&pc].clone();
        loop {
            let op = function.ops[pc];
            state.apply(function, op)?;
            match (op, op.target(pc)) {
                (Op::ForPrepare { base, .. }, Some(end)) => {
                    self.arrive(end, &state.clone().without(base.into())?)?
                }
                (_, Some(target)) => self.arrive(target, &state)?,
                (_, None) => {}
            }
            match op {
                Op::ForLoop { base, .. } => state.free_from(base.into())?,
                Op::IterateLoop { base, .. } => state.free_from(usize::from(base) + 4)?,
                _ if !goes_on(op) => return Ok(()),
                _ => {}
            }
            pc += 1;
            if self.is_target[pc] {
                return self.arrive(pc, &state);
            }
        }
    }
}

impl State {
    fn at_entry(function: &Function) -> State {
        let mut slots = vec![Slot::Reserved];
        slots.resize(1 + usize::from(function.parameters), Slot::Value);
        slots.extend(function.has_varargs.then_some(Slot::Reserved));
        slots.resize(function.frame_size.into(), Slot::Unusable);
        State { slots, list: None, to_close: Vec::new() }
    }

    fn read(&self, first: usize, count: usize) -> Result<(), Refusal> {
        require(self.slots[first..first + count].iter().all(|slot| slot.is_value()), MISUSE)
    }

    fn write(&mut self, first: usize, count: usize, slot: Slot) -> Result<(), Refusal> {
        let span = first..first + count;
        let is_marked = self.to_close.iter().any(|&local| span.contains(&local.into()));
        require(!is_marked && !self.slots[span.clone()].contains(&Slot::Reserved), MISUSE)?;
        self.slots[span].fill(slot);
        Ok(())
    }

    fn free_from(&mut self, first: usize) -> Result<(), Refusal> {
        self.write(first, self.slots.len() - first, Slot::Unusable)
    }

    fn without(mut self, first: usize) -> Result<State, Refusal> {
        self.free_from(first).map(|()| self)
    }

    fn take_arguments(
        &mut self,
        first: usize,
        Arguments { count, spreads }: Arguments,
    ) -> Result<(), Refusal> {
        let values = usize::from(count) - usize::from(spreads);
        require(self.list.take() == spreads.then_some(first + values), MISUSE)?;
        self.read(first, values)
    }

    fn give_results(&mut self, first: usize, results: Results) -> Result<(), Refusal> {
        self.free_from(first)?;
        self.list = results.are_all().then_some(first);
        if results.are_all() { Ok(()) } else { self.write(first, results.0.into(), Slot::Value) }
    }

    fn mark(&mut self, local: Register) -> Result<(), Refusal> {
        let slot = self.slots[usize::from(local)];
        require(
            (slot.is_value() || slot == Slot::Cell)
                && self.to_close.last().is_none_or(|&last| last < local),
            MISUSE,
        )?;
        self.to_close.push(local);
        Ok(())
    }

    fn apply(&mut self, function: &Function, op: Op) -> Result<(), Refusal> {
        let takes_list = matches!(
            op,
            Op::Call { .. } | Op::TailCall { .. } | Op::SetList { .. } | Op::Return { .. }
        );
        require(self.list.is_none() || takes_list || matches!(op, Op::Close { .. }), MISUSE)?;
        let leaves = matches!(op, Op::TailCall { .. } | Op::Return { .. } | Op::ReturnOne { .. });
        require(!leaves || self.to_close.is_empty(), MISUSE)?;
        let mut result = None;
        for (role, register) in op.operands() {
            match role {
                Role::Value => self.read(register as usize, 1)?,
                Role::Cell => require(self.slots[register as usize] == Slot::Cell, MISUSE)?,
                Role::Result => result = Some(register as usize),
                _ => {}
            }
        }
        self.apply_own_rules(function, op)?;
        let slot = match op {
            Op::NewTable { .. } => Slot::Table,
            Op::Constant { constant, .. }
                if let Constant::Integer(value) = function.constants[constant as usize] =>
            {
                value.try_into().map_or(Slot::Value, Slot::Small)
            }
            _ => Slot::Value,
        };
        result.map_or(Ok(()), |result| self.write(result, 1, slot))
    }

    /// What the roles of an instruction's operands do not tell.
    fn apply_own_rules(&mut self, function: &Function, op: Op) -> Result<(), Refusal> {
        let index = usize::from;
        match op {
            Op::Nil { to, count } => self.write(index(to), index(count), Slot::Value),
            Op::Closure { child, .. } => {
                let is_cell = |capture: &Capture| match *capture {
                    Capture::Local(register) => self.slots[index(register)] == Slot::Cell,
                    Capture::Upvalue(_) => true,
                };
                require(function.children[child as usize].captures.iter().all(is_cell), MISUSE)
            }
            Op::Varargs { to, results } if results.are_all() => {
                self.give_results(index(to), results)
            }
            Op::Varargs { to, results } => self.write(index(to), index(results.0), Slot::Value),
            Op::NewCell { local } => self.write(index(local), 1, Slot::Cell),
            Op::SetList { table, items, .. } => {
                require(self.slots[index(table)] == Slot::Table, MISUSE)?;
                self.take_arguments(index(table) + 1, items)?;
                self.free_from(index(table) + 1)
            }
            Op::Method { to, .. } => self.write(index(to) + 1, 1, Slot::Value),
            Op::Concat { first, count } => {
                self.read(index(first), index(count))?;
                self.give_results(index(first), Results(1))
            }
            Op::Repeat { live, .. } => self.free_from(index(live) + 1),
            Op::ForPrepare { base, .. } => {
                self.read(index(base), 3)?;
                let step =
                    if let Slot::Small(step) = self.slots[index(base) + 2] { step } else { 0 };
                (0..3).try_for_each(|place| {
                    self.write(index(base + place), 1, Slot::Counter { place, step })
                })?;
                self.give_results(index(base) + 3, Results(1))
            }
            Op::ForLoop { base, step: claimed, .. } => {
                let is_counter = |expected| {
                    matches!(self.slots[index(base + expected)],
                        Slot::Counter { place, step } if place == expected && (claimed == 0 || claimed == step))
                };
                require((0..3).all(is_counter), MISUSE)?;
                self.give_results(index(base) + 3, Results(1))
            }
            Op::IteratePrepare { base, .. } => {
                self.read(index(base), 4)?;
                self.mark(base + 3)?;
                self.slots[index(base) + 3] = Slot::Closing;
                Ok(())
            }
            Op::Iterate { base, variables } => {
                self.read(index(base), 3)?;
                require(self.slots[index(base) + 3] == Slot::Closing, MISUSE)?;
                self.give_results(index(base) + 4, Results(variables))
            }
            Op::IterateLoop { base, variables, .. } => {
                self.read(index(base) + 4, index(variables))?;
                self.write(index(base) + 2, 1, Slot::Value)?;
                self.free_from(index(base) + 4 + index(variables))
            }
            Op::Call { base, arguments, results } => {
                self.take_arguments(index(base) + 1, arguments)?;
                self.give_results(index(base), results)
            }
            Op::TailCall { base, arguments } => {
                self.take_arguments(index(base) + 1, arguments)?;
                self.give_results(index(base), Results::ALL)
            }
            Op::Return { first, values } => self.take_arguments(index(first), values),
            Op::MarkClose { local } => self.mark(local),
            Op::Close { local } => require(self.to_close.pop() == Some(local), MISUSE),
            _ => Ok(()),
        }
    }
}
