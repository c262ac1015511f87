//! Expressions as values.

use smallvec::SmallVec;

use super::Generator;
use crate::syntax::tree::{Arithmetic, Call, Expression, Kind, Literal, Unary};
use crate::{Arguments, Number, Op, Register, Results};

/// A value that an instruction is going to read. It takes no temporary until the instruction needs one.
///
/// A captured local is thus read as late as a local in a register is, so `a + f()` sees what `f` stores in `a`.
#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    Register(Register),
    Cell(Register),
    Upvalue(u8),
    Literal(Literal),
}

impl Operand {
    /// What an expression is if it needs no code.
    pub fn direct(expression: &Expression) -> Option<Operand> {
        Some(match expression.kind {
            Kind::Local(variable) if variable.is_captured.get() => Operand::Cell(variable.register),
            Kind::Local(variable) => Operand::Register(variable.register),
            Kind::Upvalue(index) => Operand::Upvalue(index),
            Kind::Literal(literal) => Operand::Literal(literal),
            _ => return None,
        })
    }

    /// A key that fits in `GetItem` and `SetItem`.
    pub fn as_item(self) -> Option<i32> {
        if let Operand::Literal(Literal::Number(Number::Integer(index))) = self {
            index.try_into().ok()
        } else {
            None
        }
    }
}

/// The operand that is computed first, in an expression that can be a link of an endless chain.
fn left_of<'a>(expression: &Expression<'a>) -> Option<&'a Expression<'a>> {
    match expression.kind {
        Kind::Index { table: left, .. }
        | Kind::Arithmetic { left, .. }
        | Kind::Compare { left, .. } => Some(left),
        Kind::Call(call) => Some(&call.callee),
        _ => None,
    }
}

impl<'a> Generator<'a> {
    /// Computes a value into a new temporary.
    pub fn push(&mut self, expression: &Expression<'a>) -> Register {
        self.evaluate(expression, self.next_register());
        self.position = expression.position;
        self.reserve(1)
    }

    /// Computes a value into `to`, which is a local or the first free register. A local is written last of all, so
    /// the expression may read it.
    pub fn evaluate(&mut self, expression: &Expression<'a>, to: Register) {
        let (mark, line) = (self.top, expression.line());
        match expression.kind {
            Kind::Literal(_) | Kind::Local(_) | Kind::Upvalue(_) => {
                self.load(Operand::direct(expression).expect("it needs no code"), to, line)
            }
            Kind::Varargs => self.code.emit(Op::Varargs { to, results: Results(1) }, line),
            Kind::Function(function) => self.closure(function, to),
            Kind::Table(constructor) => self.constructor(constructor, to, line),
            Kind::First(inner) => self.evaluate(inner, to),
            Kind::Unary { operator, operand } => self.unary(operator, operand, to, line),
            Kind::Concat { .. } => self.concat(expression, to),
            Kind::Logical { .. } => self.logical(expression, to),
            Kind::Index { .. } | Kind::Call(_) | Kind::Arithmetic { .. } | Kind::Compare { .. } => {
                let left = self.operand(left_of(expression).expect("it is a link"));
                self.link(expression, left, mark, to);
            }
        }
        self.top = mark;
    }

    /// Computes as much of a value as needs code, into at most one temporary. It walks a chain without recursion.
    pub fn operand(&mut self, mut expression: &Expression<'a>) -> Operand {
        let mark = self.top;
        let mut links = SmallVec::<[_; 4]>::new();
        while let Some(left) = left_of(expression) {
            links.push(std::mem::replace(&mut expression, left));
        }
        let mut value =
            Operand::direct(expression).unwrap_or_else(|| Operand::Register(self.push(expression)));
        for link in links.into_iter().rev() {
            self.link(link, value, mark, mark as Register);
            (self.top, self.position) = (mark, link.position);
            value = Operand::Register(self.reserve(1));
        }
        value
    }

    /// Reads an upvalue now, before other code can change it.
    pub fn pin(&mut self, operand: Operand, line: u32) -> Operand {
        if let Operand::Upvalue(_) = operand {
            Operand::Register(self.register(operand, line))
        } else {
            operand
        }
    }

    pub fn pinned_operand(&mut self, expression: &Expression<'a>) -> Operand {
        let operand = self.operand(expression);
        self.pin(operand, expression.line())
    }

    pub fn register(&mut self, operand: Operand, line: u32) -> Register {
        if let Operand::Register(register) = operand { register } else { self.copy(operand, line) }
    }

    /// Computes a value into whichever register is cheapest.
    pub fn in_register(&mut self, expression: &Expression<'a>) -> Register {
        let operand = self.operand(expression);
        self.register(operand, expression.line())
    }

    /// Copies a value to a new temporary.
    pub fn copy(&mut self, operand: Operand, line: u32) -> Register {
        let to = self.reserve(1);
        self.load(operand, to, line);
        to
    }

    pub fn load(&mut self, operand: Operand, to: Register, line: u32) {
        let op = match operand {
            Operand::Register(from) if from == to => return,
            Operand::Register(from) => Op::Move { to, from },
            Operand::Cell(cell) => Op::GetCell { to, cell },
            Operand::Upvalue(upvalue) => Op::GetUpvalue { to, upvalue },
            Operand::Literal(Literal::Nil) => return self.code.nil(to, 1, line),
            Operand::Literal(Literal::Boolean(value)) => Op::Boolean { to, value },
            Operand::Literal(literal) => {
                Op::Constant { to, constant: self.pools.constant(literal) }
            }
        };
        self.code.emit(op, line);
    }

    /// Finishes a link of a chain, whose left operand took the temporaries from `mark` on.
    fn link(&mut self, expression: &Expression<'a>, left: Operand, mark: usize, to: Register) {
        let line = expression.line();
        match expression.kind {
            Kind::Index { table, key } => {
                let (table, key) = self.index_operands(left, table.line(), key);
                self.get(table, key, to, line);
            }
            Kind::Call(call) => {
                let (base, arguments) = self.call_operands(call, left, mark);
                self.code.emit(Op::Call { base, arguments, results: Results(1) }, line);
                self.load(Operand::Register(base), to, line);
            }
            Kind::Arithmetic { operator, right, .. } => {
                let left = self.pin(left, line);
                let right = self.pinned_operand(right);
                self.arithmetic(operator, left, right, to, line);
            }
            Kind::Compare { .. } => self.comparison_value(expression, left, to),
            _ => unreachable!("it has no left operand"),
        }
    }

    /// Computes a key. The table stays in its upvalue only if the key is a name.
    pub fn index_operands(
        &mut self,
        table: Operand,
        line: u32,
        key: &Expression<'a>,
    ) -> (Operand, Operand) {
        let is_name = key.as_string().is_some();
        let key = self.pinned_operand(key);
        (if is_name { table } else { self.pin(table, line) }, key)
    }

    fn get(&mut self, table: Operand, key: Operand, to: Register, line: u32) {
        let op = match (table, key) {
            (Operand::Upvalue(upvalue), Operand::Literal(Literal::String(name))) => {
                Op::GetUpvalueField { to, upvalue, name: self.pools.name(name) }
            }
            (_, Operand::Literal(Literal::String(name))) => {
                Op::GetField { to, table: self.register(table, line), name: self.pools.name(name) }
            }
            _ if let Some(index) = key.as_item() => {
                Op::GetItem { to, table: self.register(table, line), index }
            }
            _ => Op::GetIndex {
                to,
                table: self.register(table, line),
                key: self.register(key, line),
            },
        };
        self.code.emit(op, line);
    }

    fn unary(&mut self, operator: Unary, operand: &Expression<'a>, to: Register, line: u32) {
        let operand = self.pinned_operand(operand);
        let from = self.register(operand, line);
        let op = match operator {
            Unary::Negate => Op::Negate { to, from },
            Unary::BitNot => Op::BitNot { to, from },
            Unary::Not => Op::Not { to, from },
            Unary::Length => Op::Length { to, from },
        };
        self.code.emit(op, line);
    }

    fn arithmetic(
        &mut self,
        operator: Arithmetic,
        left: Operand,
        right: Operand,
        to: Register,
        line: u32,
    ) {
        use Arithmetic::*;
        let left = self.register(left, line);
        if let Operand::Literal(literal @ Literal::Number(number)) = right {
            let mut constant = || self.pools.constant(literal);
            let op = match (operator, number) {
                (Add, _) => Some(Op::AddConstant { to, left, constant: constant() }),
                (Subtract, _) => Some(Op::SubtractConstant { to, left, constant: constant() }),
                (Multiply, _) => Some(Op::MultiplyConstant { to, left, constant: constant() }),
                (Divide, _) => Some(Op::DivideConstant { to, left, constant: constant() }),
                (FloorDivide, _) => {
                    Some(Op::FloorDivideConstant { to, left, constant: constant() })
                }
                (Modulo, _) => Some(Op::ModuloConstant { to, left, constant: constant() }),
                (BitAnd, Number::Integer(_)) => {
                    Some(Op::BitAndConstant { to, left, constant: constant() })
                }
                _ => None,
            };
            if let Some(op) = op {
                return self.code.emit(op, line);
            }
        }
        let right = self.register(right, line);
        let op = match operator {
            Add => Op::Add { to, left, right },
            Subtract => Op::Subtract { to, left, right },
            Multiply => Op::Multiply { to, left, right },
            Divide => Op::Divide { to, left, right },
            FloorDivide => Op::FloorDivide { to, left, right },
            Modulo => Op::Modulo { to, left, right },
            Power => Op::Power { to, left, right },
            BitAnd => Op::BitAnd { to, left, right },
            BitOr => Op::BitOr { to, left, right },
            BitXor => Op::BitXor { to, left, right },
            ShiftLeft => Op::ShiftLeft { to, left, right },
            ShiftRight => Op::ShiftRight { to, left, right },
        };
        self.code.emit(op, line);
    }

    /// One instruction joins a whole run, on the line of its last operator.
    fn concat(&mut self, mut expression: &Expression<'a>, to: Register) {
        let (mark, mut line) = (self.top, expression.line());
        while let Kind::Concat { left, right } = expression.kind {
            self.push(left);
            line = expression.line();
            expression = right;
        }
        self.push(expression);
        let first = mark as Register;
        self.code.emit(Op::Concat { first, count: (self.top - mark) as u8 }, line);
        self.load(Operand::Register(first), to, line);
    }

    /// Lays out a callee and its arguments from the register `mark` on.
    pub fn call_operands(
        &mut self,
        call: &Call<'a>,
        callee: Operand,
        mark: usize,
    ) -> (Register, Arguments) {
        let base = mark as Register;
        let size = match call.method {
            Some((name, position)) => {
                let op = Op::Method {
                    to: base,
                    object: self.register(callee, position.line),
                    name: self.pools.name(name),
                };
                self.code.emit(op, position.line);
                2
            }
            None => {
                self.load(callee, base, call.callee.line());
                1
            }
        };
        self.top = mark;
        self.reserve(size);
        let spreads = self.push_all(call.arguments);
        (base, Arguments { count: (self.top - mark - 1) as u8, spreads })
    }

    /// Computes a call or `...` into new temporaries: `count` values, or with `None` one list of them all.
    pub fn push_results(&mut self, expression: &Expression<'a>, count: Option<usize>) {
        let (mark, line) = (self.top, expression.line());
        let results = count.map_or(Results::ALL, |count| Results(count as u8));
        if let Kind::Call(call) = expression.kind {
            let callee = self.operand(&call.callee);
            let (base, arguments) = self.call_operands(call, callee, mark);
            self.code.emit(Op::Call { base, arguments, results }, line);
        } else if count != Some(0) {
            self.code.emit(Op::Varargs { to: mark as Register, results }, line);
        }
        (self.top, self.position) = (mark, expression.position);
        self.reserve(count.unwrap_or(1));
    }

    /// Computes a list into a temporary each, and tells whether the last holds a list of values.
    pub fn push_all(&mut self, expressions: &[Expression<'a>]) -> bool {
        let spread = expressions.last().filter(|last| last.spreads());
        for expression in &expressions[..expressions.len() - usize::from(spread.is_some())] {
            self.push(expression);
        }
        spread.map(|last| self.push_results(last, None)).is_some()
    }

    /// Computes a list into exactly `count` temporaries.
    pub fn push_exactly(&mut self, expressions: &[Expression<'a>], count: usize, line: u32) {
        let end = self.top + count;
        for (index, expression) in expressions.iter().enumerate() {
            if index + 1 == expressions.len() && expression.spreads() {
                self.push_results(expression, Some(count.saturating_sub(index)));
            } else {
                self.push(expression);
            }
        }
        if let Some(missing @ 1..) = end.checked_sub(self.top) {
            let first = self.reserve(missing);
            self.code.nil(first, missing as u8, line);
        }
        self.top = end;
    }
}
