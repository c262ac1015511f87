//! Emits the instructions of one method or block.
//!
//! Registers are taken and released like a stack. Which one a variable or a waiting operand gets
//! never depends on whether a send is inlined, nor on which variables are cells. That lets a running
//! frame [fall back](crate::fallback) to another version of its code.

use holloway::gc::Gc;

use super::control::Control;
use super::{Unit, liveness};
use crate::bytecode::{
    Code, Index, Kind, Label, Method, Op, Operand, Point, REGISTERS, Register, Site,
};
use crate::class::Found;
use crate::shortcuts::{Binary, Unary};
use crate::syntax::{Body, Expression, Name, Send, Variable};
use crate::value::Value;

pub struct Generator<'a, 'b> {
    pub(super) unit: &'a mut Unit<'b>,
    pub(super) code: Code,
    /// The first free register.
    pub(super) top: usize,
    scope: Vec<(Variable, Register)>,
    pub(super) is_block: bool,
    /// Where the send that is no longer inlined makes its blocks, if it is in this code.
    resumption: Option<(Label, Point)>,
}

/// What to restore when some variables go out of scope.
pub(super) struct Scope {
    variables: usize,
    top: usize,
}

impl<'a, 'b> Generator<'a, 'b> {
    fn new(unit: &'a mut Unit<'b>, is_block: bool) -> Self {
        let (code, scope) = (Code::default(), Vec::new());
        Generator { unit, code, top: 0, scope, is_block, resumption: None }
    }

    pub fn method(unit: &'a mut Unit<'b>, body: &Body) -> Gc<Method> {
        let mut this = Generator::new(unit, false);
        let receiver = this.declare(Variable::SELF, None);
        this.parameters(body);
        if this.unit.usage.returns_from_block {
            this.declare(Variable::HOME, None);
            this.code.has_home = this.unit.usage.is_captured(Variable::HOME);
        }
        this.locals(body, true);
        body.statements.iter().for_each(|statement| this.evaluate(statement, None));
        this.emit(Op::Return { from: Operand::register(receiver) });
        this.finish(body)
    }

    fn block(&mut self, body: &Body) -> Gc<Method> {
        let captures = self.unit.usage.captures(body);
        let registers = captures.iter().map(|&variable| self.register_of(variable)).collect();
        let mut inner = Generator::new(self.unit, true);
        inner.code.captures = registers;
        inner.reserve();
        inner.parameters(body);
        for variable in captures {
            inner.declare(variable, None);
        }
        inner.locals(body, true);
        let result = inner.scratch();
        inner.statements(body, Some(result));
        inner.emit(Op::Return { from: Operand::register(result) });
        inner.finish(body)
    }

    fn finish(mut self, body: &Body) -> Gc<Method> {
        let entries = self.code.ops.len().max(self.code.literals.len() + REGISTERS);
        if self.code.frame_size > REGISTERS {
            self.unit.refuse(format!("needs more than {REGISTERS} variables and temporaries"));
        } else if entries > Index::MAX.into() {
            self.unit.refuse("is too long".to_owned());
        } else {
            let inputs = 1 + body.parameters.len() + self.code.captures.len();
            liveness::find_dead_registers(&mut self.code, inputs);
        }
        let kind = if self.is_block { Kind::Bytecode } else { self.kind() };
        let method = self.unit.new_method(body, kind, self.code);
        if let Some((pc, point)) = self.resumption {
            self.unit.resumption = Some((method, pc, point));
        }
        method
    }

    /// Recognises the methods that can run without a frame.
    fn kind(&self) -> Kind {
        let register = Operand::as_register;
        match self.code.ops[..] {
            [Op::Return { from }, ..] if register(from).is_none() => {
                Kind::Constant(self.code.literals[0])
            }
            [Op::GetField { to, field, .. }, Op::Return { from }, ..]
                if register(from) == Some(to) =>
            {
                Kind::Getter(field)
            }
            [Op::SetField { field, from, .. }, Op::Return { from: result }, ..]
                if self.unit.tree.body.parameters.len() == 1
                    && (register(result), register(from)) == (Some(0), Some(1)) =>
            {
                Kind::Setter(field)
            }
            _ => Kind::Bytecode,
        }
    }

    pub(super) fn here(&self) -> Label {
        self.code.ops.len() as Label
    }

    pub(super) fn emit(&mut self, op: Op) -> Label {
        let label = self.here();
        self.code.ops.push(op);
        label
    }

    /// The first free register, which stays free.
    pub(super) fn scratch(&mut self) -> Register {
        self.code.frame_size = self.code.frame_size.max(self.top + 1);
        self.top as Register
    }

    pub(super) fn reserve(&mut self) -> Register {
        let register = self.scratch();
        self.top += 1;
        register
    }

    pub(super) fn literal(&mut self, value: Value) -> Operand {
        self.code.literals.push(value);
        Operand::literal((self.code.literals.len() - 1) as Index)
    }

    pub(super) fn copy(&mut self, from: Operand, to: Option<Register>) {
        if let Some(to) = to.filter(|&to| Operand::register(to) != from) {
            self.emit(Op::Move { to, from });
        }
    }

    pub(super) fn load(&mut self, value: Value, to: Option<Register>) {
        if to.is_some() {
            let from = self.literal(value);
            self.copy(from, to);
        }
    }

    pub(super) fn open_scope(&self) -> Scope {
        Scope { variables: self.scope.len(), top: self.top }
    }

    pub(super) fn close_scope(&mut self, scope: Scope) {
        self.scope.truncate(scope.variables);
        self.top = scope.top;
    }

    pub(super) fn bind(&mut self, variable: Variable, register: Register) {
        self.scope.push((variable, register));
    }

    /// Gives a variable the next register. Without a first value, what is there already counts.
    pub(super) fn declare(&mut self, variable: Variable, first: Option<Operand>) -> Register {
        let to = self.reserve();
        self.bind(variable, to);
        match first {
            Some(from) if self.unit.usage.is_cell(variable) => {
                _ = self.emit(Op::NewCell { to, from })
            }
            Some(from) => self.copy(from, Some(to)),
            None => {}
        }
        to
    }

    fn parameters(&mut self, body: &Body) {
        for &parameter in &body.parameters {
            let argument = Operand::register(self.scratch());
            self.declare(parameter, Some(argument));
        }
    }

    fn locals(&mut self, body: &Body, is_new_frame: bool) {
        for &local in &body.locals {
            let usage = &self.unit.usage;
            let needs_nil = usage.is_cell(local) || !(is_new_frame || usage.starts_assigned(local));
            let first = needs_nil.then(|| self.literal(Value::Nil));
            self.declare(local, first);
        }
    }

    fn register_of(&self, variable: Variable) -> Register {
        let binding = self.scope.iter().rfind(|(bound, _)| *bound == variable);
        binding.expect("a variable is declared or captured before it is used").1
    }

    pub(super) fn cells(&self) -> Vec<Register> {
        let cells = self.scope.iter().filter(|(variable, _)| self.unit.usage.is_cell(*variable));
        cells.map(|&(_, register)| register).collect()
    }

    /// Compiles a block's body in place. Its locals are new each time.
    pub(super) fn inline(&mut self, body: &Body, to: Option<Register>) {
        let scope = self.open_scope();
        self.locals(body, false);
        self.statements(body, to);
        self.close_scope(scope);
    }

    fn statements(&mut self, body: &Body, to: Option<Register>) {
        let Some((last, others)) = body.statements.split_last() else {
            return self.load(Value::Nil, to);
        };
        others.iter().for_each(|statement| self.evaluate(statement, None));
        self.evaluate(last, to);
    }

    /// Evaluates an expression. Nothing is written to `to` until all else is done, so it may be a
    /// free register, or a variable that the expression reads.
    fn evaluate(&mut self, expression: &Expression, to: Option<Register>) {
        let base = self.top;
        match expression {
            Expression::Variable(variable) if self.unit.usage.is_cell(*variable) => {
                let (to, cell) = (self.or_scratch(to), self.register_of(*variable));
                self.emit(Op::GetCell { to, cell });
            }
            Expression::Literal(_) | Expression::Variable(_) | Expression::Super => {
                let from = self.operand(expression, false);
                self.copy(from, to);
            }
            Expression::Name(name) => self.name(name, to),
            Expression::Assign(variable, value) => self.assign(*variable, value, to),
            Expression::AssignField(name, value) => {
                let from = self.operand(value, false);
                let field = self.unit.assigned_field(name);
                self.emit(Op::SetField { object: self.register_of(Variable::SELF), field, from });
                self.copy(from, to);
            }
            Expression::Return(value) => self.exit(value),
            Expression::Block(body) => {
                let (to, method) = (self.or_scratch(to), self.block(body));
                self.emit(Op::NewBlock { to, block: self.code.blocks.len() as Index });
                self.code.blocks.push(method);
            }
            Expression::Send(send) => self.message(send, to),
        }
        self.top = base;
    }

    fn or_scratch(&mut self, to: Option<Register>) -> Register {
        to.unwrap_or_else(|| self.scratch())
    }

    /// Evaluates an expression to where it can be read. If `must_last`, then assignments may come first.
    fn operand(&mut self, expression: &Expression, must_last: bool) -> Operand {
        let usage = &self.unit.usage;
        match *expression {
            Expression::Literal(ref literal) => {
                let value = self.unit.constant(literal);
                self.literal(value)
            }
            Expression::Super => Operand::register(self.register_of(Variable::SELF)),
            Expression::Variable(variable)
                if !(usage.is_cell(variable) || must_last && usage.is_assigned(variable)) =>
            {
                Operand::register(self.register_of(variable))
            }
            _ => {
                let to = self.scratch();
                self.evaluate(expression, Some(to));
                Operand::register(self.reserve())
            }
        }
    }

    pub(super) fn operands(&mut self, expressions: &[Expression], must_last: bool) -> Vec<Operand> {
        // A block that is itself an operand is only made, not run.
        let disturbs =
            |operand: &Expression| !matches!(operand, Expression::Block(_)) && may_assign(operand);
        let last_disturbance = expressions.iter().rposition(disturbs).unwrap_or(0);
        let numbered = expressions.iter().enumerate();
        numbered
            .map(|(i, operand)| self.operand(operand, must_last || i < last_disturbance))
            .collect()
    }

    fn name(&mut self, name: &Name, to: Option<Register>) {
        let (to, receiver) = (self.or_scratch(to), self.register_of(Variable::SELF));
        if let Some(field) = self.unit.field(name) {
            self.emit(Op::GetField { to, object: receiver, field });
        } else {
            self.emit(Op::Global { to, receiver, name: self.code.globals.len() as Index });
            self.code.globals.push(self.unit.universe.symbol(&name.text));
        }
    }

    fn assign(&mut self, variable: Variable, value: &Expression, to: Option<Register>) {
        let register = self.register_of(variable);
        if self.unit.usage.is_cell(variable) {
            let from = self.operand(value, false);
            self.emit(Op::SetCell { cell: register, from });
            self.copy(from, to);
        } else {
            self.evaluate(value, Some(register));
            self.copy(Operand::register(register), to);
        }
    }

    fn exit(&mut self, value: &Expression) {
        let from = self.operand(value, false);
        if self.is_block {
            let [home, receiver] = [Variable::HOME, Variable::SELF].map(|v| self.register_of(v));
            self.code.keeps_block = true;
            self.emit(Op::ReturnFromHome { from, home, receiver });
        } else {
            self.emit(Op::Return { from });
        }
    }

    fn message(&mut self, send: &Send, to: Option<Register>) {
        let to_self = matches!(send.operands[0], Expression::Variable(Variable::SELF));
        if to_self && send.selector == "restart" && !self.is_block && self.unit.is_in("Block") {
            // The standard library writes `whileTrue:` with this.
            return self.repeat(0);
        }
        let result = self.or_scratch(to);
        let operands = match Control::recognise(send) {
            Some(control) if !self.unit.kept.contains(&control.id()) => {
                return self.control(&control, to);
            }
            Some(control) => {
                let (values, blocks) = send.operands.split_at(control.values.len());
                let mut operands = self.operands(values, false);
                if self.unit.kept.last() == Some(&control.id()) {
                    let point = Point { operands: operands.clone(), cells: self.cells() };
                    self.resumption = Some((self.here(), point));
                }
                operands.extend(self.operands(blocks, false));
                operands
            }
            None => self.operands(&send.operands, false),
        };
        let is_super = matches!(send.operands[0], Expression::Super);
        self.send(&send.selector, operands, is_super, result);
    }

    pub(super) fn send(
        &mut self,
        selector: &str,
        operands: Vec<Operand>,
        is_super: bool,
        to: Register,
    ) {
        self.code.ops.extend(match operands[..] {
            _ if is_super => None,
            [receiver] => {
                Unary::named(selector).map(|operator| Op::Unary { operator, to, receiver })
            }
            [left, right] => {
                Binary::named(selector).map(|operator| Op::Binary { operator, to, left, right })
            }
            [array, index, value] if selector == "at:put:" => {
                Some(Op::AtPut { to, array, index, value })
            }
            _ => None,
        });
        self.emit(Op::Send { to, site: self.code.sites.len() as Index });
        let universe = self.unit.universe;
        let (selector, number) = (universe.symbol(selector), universe.number_site());
        let (last_found, dead) = (Gc::lasting(Found::default()), Vec::new());
        self.code.sites.push(Site { selector, is_super, last_found, operands, dead, number });
    }
}

/// Whether evaluating this may assign to a register, as any block may if it is inlined.
fn may_assign(expression: &Expression) -> bool {
    match expression {
        Expression::Assign(..) | Expression::Block(_) => true,
        Expression::AssignField(_, value) | Expression::Return(value) => may_assign(value),
        Expression::Send(send) => send.operands.iter().any(may_assign),
        Expression::Literal(_)
        | Expression::Variable(_)
        | Expression::Super
        | Expression::Name(_) => false,
    }
}
