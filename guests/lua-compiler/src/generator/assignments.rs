//! Assignments and the declarations of locals.

use smallvec::SmallVec;

use super::Generator;
use super::expressions::Operand;
use crate::syntax::Symbol;
use crate::syntax::tree::{Attribute, Expression, FunctionBody, Kind, Literal, Variable};
use crate::{Capture, Op, Register};

/// What is assigned to.
#[derive(Clone, Copy)]
pub enum Place {
    Variable(Operand),
    Index { table: Operand, key: Operand },
}

impl<'a> Generator<'a> {
    pub fn local(&mut self, variables: &[&Variable], values: &[Expression<'a>], line: u32) {
        self.push_exactly(values, variables.len(), line);
        for variable in variables.iter().filter(|variable| variable.is_captured.get()) {
            self.code.emit(Op::NewCell { local: variable.register }, self.code.last_line());
        }
        for variable in variables {
            self.declare(variable.name, variable.register);
        }
        if let Some(variable) =
            variables.iter().find(|variable| variable.attribute == Attribute::Close)
        {
            self.code.emit(Op::MarkClose { local: variable.register }, line);
            self.to_close.push(variable.register);
        }
    }

    pub fn local_function(&mut self, variable: &Variable, function: &FunctionBody<'a>) {
        let (local, line) = (self.reserve(1), function.last_line);
        if function.upvalues.iter().any(|upvalue| upvalue.capture == Capture::Local(local)) {
            self.code.emit(Op::Nil { to: local, count: 1 }, line);
            self.code.emit(Op::NewCell { local }, line);
            let from = self.reserve(1);
            self.closure(function, from);
            self.code.emit(Op::SetCell { cell: local, from }, line);
            self.top -= 1;
        } else {
            self.closure(function, local);
            if variable.is_captured.get() {
                self.code.emit(Op::NewCell { local }, line);
            }
        }
        self.declare(variable.name, local);
    }

    /// Computes every table, key and value, and then stores from right to left.
    pub fn assignment(&mut self, targets: &[Expression<'a>], values: &[Expression<'a>], line: u32) {
        let mark = self.top;
        let mut places = SmallVec::<[Place; 2]>::new();
        for target in targets {
            let place = self.place(target);
            if let Place::Variable(variable) = place {
                self.preserve(variable, &mut places, target.line());
            }
            places.push(place);
        }
        let first = self.top;
        if let Some((last, others)) = values.split_last().filter(|_| values.len() == targets.len())
        {
            others.iter().for_each(|value| _ = self.push(value));
            self.assign(places.pop().expect("there is a target"), last, line);
        } else {
            self.push_exactly(values, targets.len(), line);
        }
        for (index, place) in places.into_iter().enumerate().rev() {
            self.top = first + index + 1;
            self.store(place, (first + index) as Register, false, line);
        }
        self.top = mark;
    }

    fn place(&mut self, target: &Expression<'a>) -> Place {
        let Kind::Index { table: source, key } = target.kind else {
            return Place::Variable(
                Operand::direct(target).expect("a target is a variable or a field"),
            );
        };
        let table = self.operand(source);
        let (table, key) = self.index_operands(table, source.line(), key);
        Place::Index { table, key }
    }

    /// Gives the places that use a variable a copy of it, since the variable is assigned to before they are.
    fn preserve(&mut self, variable: Operand, places: &mut [Place], line: u32) {
        let mut copy = None;
        for place in places {
            let Place::Index { table, key } = place else { continue };
            for operand in [table, key].into_iter().filter(|operand| **operand == variable) {
                *operand =
                    Operand::Register(*copy.get_or_insert_with(|| self.copy(variable, line)));
            }
        }
    }

    pub fn assign(&mut self, place: Place, value: &Expression<'a>, line: u32) {
        if let Place::Variable(Operand::Register(local)) = place {
            return self.evaluate(value, local);
        }
        let from = self.in_register(value);
        self.store(place, from, value.is_function(), line);
    }

    /// `is_definition` says that the source spells the value out as a function.
    fn store(&mut self, place: Place, from: Register, is_definition: bool, line: u32) {
        let op = match place {
            Place::Variable(Operand::Register(to)) => Op::Move { to, from },
            Place::Variable(Operand::Cell(cell)) => Op::SetCell { cell, from },
            Place::Variable(Operand::Upvalue(upvalue)) => Op::SetUpvalue { upvalue, from },
            Place::Variable(Operand::Literal(_)) => {
                unreachable!("the parser refuses to assign to a constant")
            }
            Place::Index { table, key: Operand::Literal(Literal::String(name)) } => {
                let name = self.pools.name(name);
                match table {
                    Operand::Upvalue(upvalue)
                        if !is_definition
                            || self.function.upvalues[usize::from(upvalue)].name == Symbol::ENV =>
                    {
                        Op::SetUpvalueField { upvalue, from, name }
                    }
                    _ if is_definition => {
                        Op::DefineField { table: self.register(table, line), from, name }
                    }
                    _ => Op::SetField { table: self.register(table, line), from, name },
                }
            }
            Place::Index { table, key } => match (self.register(table, line), key.as_item()) {
                (table, Some(index)) => Op::SetItem { table, from, index },
                (table, None) => Op::SetIndex { table, key: self.register(key, line), from },
            },
        };
        self.code.emit(op, line);
    }
}
