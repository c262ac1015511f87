//! The sends that become jumps when their blocks are literal.

use super::generator::Generator;
use crate::bytecode::{BackEdge, Index, Inlined, Label, Op, Operand, Point, Register};
use crate::syntax::{Body, BodyId, Expression, Send, Variable};
use crate::value::Value;

/// A send that can be inlined.
pub struct Control<'a> {
    shape: Shape,
    /// The operands that come before the blocks.
    pub values: &'a [Expression],
    pub blocks: Vec<&'a Body>,
}

#[derive(Clone, Copy)]
enum Shape {
    /// Runs the first block if the receiver is this boolean. Else the second, or gives nil.
    If(bool),
    /// Runs the block if the receiver is this boolean, and else gives the other one.
    ShortCircuit(bool),
    /// Runs the first block if the receiver is nil, or if it is not. Else the second, or gives the receiver.
    IfNil(bool),
    While(bool),
    Count {
        compare: &'static str,
        step: &'static str,
    },
    Times,
}

const UP: Shape = Shape::Count { compare: "<=", step: "+" };
const DOWN: Shape = Shape::Count { compare: ">=", step: "-" };

/// Each selector, with its count of blocks.
const CONTROLS: [(&str, Shape, usize); 19] = [
    ("ifTrue:", Shape::If(true), 1),
    ("ifFalse:", Shape::If(false), 1),
    ("ifTrue:ifFalse:", Shape::If(true), 2),
    ("ifFalse:ifTrue:", Shape::If(false), 2),
    ("and:", Shape::ShortCircuit(true), 1),
    ("&&", Shape::ShortCircuit(true), 1),
    ("or:", Shape::ShortCircuit(false), 1),
    ("||", Shape::ShortCircuit(false), 1),
    ("ifNil:", Shape::IfNil(true), 1),
    ("ifNotNil:", Shape::IfNil(false), 1),
    ("ifNil:ifNotNil:", Shape::IfNil(true), 2),
    ("ifNotNil:ifNil:", Shape::IfNil(false), 2),
    ("whileTrue:", Shape::While(true), 2),
    ("whileFalse:", Shape::While(false), 2),
    ("to:do:", UP, 1),
    ("to:by:do:", UP, 1),
    ("downTo:do:", DOWN, 1),
    ("downTo:by:do:", DOWN, 1),
    ("timesRepeat:", Shape::Times, 1),
];

impl<'a> Control<'a> {
    pub fn recognise(send: &'a Send) -> Option<Control<'a>> {
        let &(_, shape, blocks) = CONTROLS.iter().find(|entry| entry.0 == send.selector)?;
        let (values, blocks) = send.operands.split_at(send.operands.len() - blocks);
        let arity = usize::from(matches!(shape, Shape::Count { .. }));
        let blocks = blocks.iter().map(|operand| match operand {
            Expression::Block(body) if body.parameters.len() == arity => Some(body),
            _ => None,
        });
        let blocks = blocks.collect::<Option<_>>()?;
        let is_super = matches!(values, [Expression::Super, ..]);
        (!is_super).then_some(Control { shape, values, blocks })
    }

    /// The last block, which identifies the send.
    pub fn id(&self) -> BodyId {
        self.blocks[self.blocks.len() - 1].id
    }

    pub fn is_loop(&self) -> bool {
        matches!(self.shape, Shape::While(_) | Shape::Count { .. } | Shape::Times)
    }
}

impl Generator<'_, '_> {
    pub(super) fn control(&mut self, control: &Control, to: Option<Register>) {
        if let Shape::While(is) = control.shape {
            return self.while_loop(is, control.blocks[0], control.blocks[1], to);
        }
        let base = self.top;
        let operands = self.operands(control.values, control.is_loop());
        let point = Point { operands: operands.clone(), cells: self.cells() };
        let inlined = self.code.inlined.len();
        let receiver = (self.unit.usage.returns_from_block && !self.is_block).then_some(0);
        self.code.inlined.push(Inlined { block: control.id(), point, receiver, to, end: 0 });
        if control.is_loop() {
            self.counted_loop(control, &operands, inlined as Index, to);
        } else {
            self.top = base;
            self.choice(control, operands[0], inlined as Index, to);
        }
        self.top = base;
        self.code.inlined[inlined].end = self.here();
    }

    fn choice(
        &mut self,
        control: &Control,
        receiver: Operand,
        inlined: Index,
        to: Option<Register>,
    ) {
        let test = self.emit(match control.shape {
            Shape::If(is) | Shape::ShortCircuit(is) => {
                Op::If { is, receiver, otherwise: 0, inlined }
            }
            Shape::IfNil(is) => Op::IfNil { is, receiver, otherwise: 0, inlined },
            _ => unreachable!("a loop is no choice"),
        });
        self.inline(control.blocks[0], to);
        if control.blocks.len() == 1 && to.is_none() {
            return self.land(test);
        }
        let skip = self.emit(Op::Jump { target: 0 });
        self.land(test);
        match (control.blocks.get(1), control.shape) {
            (Some(block), _) => self.inline(block, to),
            (None, Shape::ShortCircuit(is)) => self.load(Value::Bool(!is), to),
            (None, Shape::IfNil(_)) => self.copy(receiver, to),
            (None, _) => self.load(Value::Nil, to),
        }
        self.land(skip);
    }

    /// A loop tests before its first turn and again after each turn. So one that runs once or not at
    /// all never jumps backward, and stays within its caller's trace.
    fn while_loop(&mut self, is: bool, condition: &Body, body: &Body, to: Option<Register>) {
        // Copies within copies would multiply, so an inner loop jumps to its one test.
        let is_in_copy = self.unit.is_in_condition;
        let entry =
            if is_in_copy { self.emit(Op::Jump { target: 0 }) } else { self.test(is, condition) };
        let header = self.here();
        self.inline(body, None);
        if is_in_copy {
            self.land(entry);
        }
        let exit = self.test(is, condition);
        self.repeat(header);
        if !is_in_copy {
            self.land(entry);
        }
        self.land(exit);
        self.load(Value::Nil, to);
    }

    fn test(&mut self, is: bool, condition: &Body) -> Label {
        let outer = std::mem::replace(&mut self.unit.is_in_condition, true);
        let result = self.scratch();
        self.inline(condition, Some(result));
        self.unit.is_in_condition = outer;
        self.emit(Op::While { is, condition: Operand::register(result), exit: 0 })
    }

    fn counted_loop(
        &mut self,
        control: &Control,
        operands: &[Operand],
        inlined: Index,
        to: Option<Register>,
    ) {
        let (receiver, body, one) = (operands[0], control.blocks[0], self.literal(Value::Int(1)));
        let (compare, step, first, last) = match control.shape {
            Shape::Count { compare, step } => (compare, step, receiver, operands[1]),
            _ => ("<=", "+", one, receiver),
        };
        self.emit(Op::ExpectInteger { receiver, inlined });
        let counter = self.reserve();
        self.copy(first, Some(counter));
        let count = Operand::register(counter);
        let test = |this: &mut Self| {
            let result = this.scratch();
            this.send(compare, vec![count, last], false, result);
            this.emit(Op::While { is: true, condition: Operand::register(result), exit: 0 })
        };
        let entry = test(self);
        let (header, scope) = (self.here(), self.open_scope());
        if let Some(&parameter) = body.parameters.first() {
            self.bind_counter(parameter, counter);
        }
        self.inline(body, None);
        self.close_scope(scope);
        self.send(step, vec![count, operands.get(2).copied().unwrap_or(one)], false, counter);
        let exit = test(self);
        self.repeat(header);
        self.land(entry);
        self.land(exit);
        self.copy(receiver, to);
    }

    /// An assignment to the block's parameter must not change the count.
    fn bind_counter(&mut self, parameter: Variable, counter: Register) {
        if self.unit.usage.is_assigned(parameter) {
            self.declare(parameter, Some(Operand::register(counter)));
        } else {
            self.bind(parameter, counter);
        }
    }

    pub(super) fn repeat(&mut self, header: Label) {
        self.emit(Op::Repeat { back_edge: self.code.back_edges.len() as Index });
        self.code.back_edges.push(BackEdge { header, dead: Vec::new() });
    }

    /// Makes the jump at `jump` come here.
    fn land(&mut self, jump: Label) {
        let here = self.here();
        match &mut self.code.ops[usize::from(jump)] {
            Op::If { otherwise: target, .. }
            | Op::IfNil { otherwise: target, .. }
            | Op::While { exit: target, .. }
            | Op::Jump { target } => *target = here,
            // The label has wrapped round, and the method will be refused for its length.
            _ => assert!(self.code.ops.len() > Label::MAX.into(), "only a jump can land"),
        }
    }
}
