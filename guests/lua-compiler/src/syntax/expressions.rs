//! The grammar of expressions.
//!
//! Messages and line hooks show which line each instruction has. In PUC Lua, a variable, field or literal is read on
//! the line of the token that shows what it is for, such as the operator or comma after it. [`Parser::settle`]
//! moves it there.

use super::parser::Parser;
use super::token::Token::{self, Byte};
use super::tree::*;
use super::{Parsed, Symbol, fold};

#[derive(Clone, Copy)]
enum Binary {
    Arithmetic(Arithmetic),
    Compare(Comparison),
    Concat,
    Logical { stops_at: bool },
}

const UNARY_PRECEDENCE: u8 = 11;

/// An operator and its precedence.
fn binary_operator(token: Token) -> Option<(Binary, u8)> {
    Some(match token {
        Token::Or => (Binary::Logical { stops_at: true }, 1),
        Token::And => (Binary::Logical { stops_at: false }, 2),
        Token::Equal => (Binary::Compare(Comparison::Equal), 3),
        Token::Unequal => (Binary::Compare(Comparison::Unequal), 3),
        Byte(b'<') => (Binary::Compare(Comparison::Less), 3),
        Token::AtMost => (Binary::Compare(Comparison::AtMost), 3),
        Byte(b'>') => (Binary::Compare(Comparison::Greater), 3),
        Token::AtLeast => (Binary::Compare(Comparison::AtLeast), 3),
        Byte(b'|') => (Binary::Arithmetic(Arithmetic::BitOr), 4),
        Byte(b'~') => (Binary::Arithmetic(Arithmetic::BitXor), 5),
        Byte(b'&') => (Binary::Arithmetic(Arithmetic::BitAnd), 6),
        Token::ShiftLeft => (Binary::Arithmetic(Arithmetic::ShiftLeft), 7),
        Token::ShiftRight => (Binary::Arithmetic(Arithmetic::ShiftRight), 7),
        Token::Concat => (Binary::Concat, 8),
        Byte(b'+') => (Binary::Arithmetic(Arithmetic::Add), 9),
        Byte(b'-') => (Binary::Arithmetic(Arithmetic::Subtract), 9),
        Byte(b'*') => (Binary::Arithmetic(Arithmetic::Multiply), 10),
        Byte(b'/') => (Binary::Arithmetic(Arithmetic::Divide), 10),
        Token::FloorDivide => (Binary::Arithmetic(Arithmetic::FloorDivide), 10),
        Byte(b'%') => (Binary::Arithmetic(Arithmetic::Modulo), 10),
        Byte(b'^') => (Binary::Arithmetic(Arithmetic::Power), 12),
        _ => return None,
    })
}

fn unary_operator(token: Token) -> Option<Unary> {
    Some(match token {
        Byte(b'-') => Unary::Negate,
        Byte(b'~') => Unary::BitNot,
        Byte(b'#') => Unary::Length,
        Token::Not => Unary::Not,
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub fn expression(&mut self) -> Parsed<Expression<'a>> {
        self.expression_above(0)
    }

    pub fn expressions(&mut self) -> Parsed<&'a mut [Expression<'a>]> {
        let mut list = bumpalo::collections::Vec::with_capacity_in(1, self.arena);
        loop {
            let expression = self.expression()?;
            let has_more = self.accept(Byte(b','))?;
            list.push(self.settle(expression));
            if !has_more {
                return Ok(list.into_bump_slice_mut());
            }
        }
    }

    /// An expression that is complete at the last token.
    pub fn complete(&self, kind: Kind<'a>) -> Expression<'a> {
        Expression { kind, position: self.position() }
    }

    fn complete_on(&self, line: u32, kind: Kind<'a>) -> Expression<'a> {
        Expression { kind, position: Position { line, ..self.position() } }
    }

    pub fn settle(&self, expression: Expression<'a>) -> Expression<'a> {
        match expression.kind {
            Kind::Literal(_) | Kind::Local(_) | Kind::Upvalue(_) | Kind::Index { .. } => {
                self.complete(expression.kind)
            }
            _ => expression,
        }
    }

    /// Settles an expression whose truth is tested. The test is on the last token's line too.
    pub fn settle_test(&self, expression: Expression<'a>) -> Expression<'a> {
        let settled = |operand: &Expression<'a>| &*self.arena.alloc(self.settle_test(*operand));
        match expression.kind {
            Kind::Compare { .. } => expression,
            Kind::Logical { stops_at, left, right } => {
                self.complete(Kind::Logical { stops_at, left, right: settled(right) })
            }
            Kind::Unary { operator: Unary::Not, operand } => {
                self.complete(Kind::Unary { operator: Unary::Not, operand: settled(operand) })
            }
            _ => match self.settle(expression) {
                expression if expression.line() == self.last_line => expression,
                expression => self.complete(Kind::First(self.arena.alloc(expression))),
            },
        }
    }

    /// An expression whose operators all bind tighter than `floor`.
    fn expression_above(&mut self, floor: u8) -> Parsed<Expression<'a>> {
        self.descend()?;
        let mut left = match unary_operator(self.token()) {
            Some(operator) => self.unary(operator)?,
            None => self.simple()?,
        };
        while let Some((operator, precedence)) = binary_operator(self.token())
            && precedence > floor
        {
            let line = self.line();
            self.advance()?;
            left = if let Binary::Logical { .. } = operator {
                self.settle_test(left)
            } else {
                self.settle(left)
            };
            let groups_right =
                matches!(operator, Binary::Concat | Binary::Arithmetic(Arithmetic::Power));
            let right = self.expression_above(precedence - u8::from(groups_right))?;
            left = self.combine(operator, left, right, line);
        }
        self.depth -= 1;
        Ok(left)
    }

    fn unary(&mut self, operator: Unary) -> Parsed<Expression<'a>> {
        let line = self.line();
        self.advance()?;
        let operand = self.expression_above(UNARY_PRECEDENCE)?;
        if let Kind::Literal(operand) = operand.kind
            && let Some(result) = fold::unary(operator, operand)
        {
            return Ok(self.complete(Kind::Literal(result)));
        }
        let line = if operator == Unary::Not { self.last_line } else { line };
        Ok(self.complete_on(line, Kind::Unary { operator, operand: self.arena.alloc(operand) }))
    }

    fn combine(
        &self,
        operator: Binary,
        left: Expression<'a>,
        right: Expression<'a>,
        line: u32,
    ) -> Expression<'a> {
        match (operator, left.kind, right.kind) {
            (
                Binary::Arithmetic(operator),
                Kind::Literal(Literal::Number(left)),
                Kind::Literal(Literal::Number(right)),
            ) if let Some(result) = fold::arithmetic(operator, left, right) => {
                return self.complete(Kind::Literal(Literal::Number(result)));
            }
            (Binary::Logical { stops_at }, Kind::Literal(left), _)
                if left.is_true() != stops_at =>
            {
                return self.first_value(right);
            }
            _ => {}
        }
        let (left, right) = (&*self.arena.alloc(left), &*self.arena.alloc(right));
        match operator {
            Binary::Arithmetic(operator) => {
                self.complete_on(line, Kind::Arithmetic { operator, left, right })
            }
            Binary::Concat => self.complete_on(line, Kind::Concat { left, right }),
            Binary::Compare(operator) => self.complete(Kind::Compare { operator, left, right }),
            Binary::Logical { stops_at } => self.complete(Kind::Logical { stops_at, left, right }),
        }
    }

    fn first_value(&self, expression: Expression<'a>) -> Expression<'a> {
        if expression.spreads() {
            self.complete(Kind::First(self.arena.alloc(expression)))
        } else {
            self.settle(expression)
        }
    }

    fn simple(&mut self) -> Parsed<Expression<'a>> {
        let kind = match self.token() {
            Token::Nil => Kind::Literal(Literal::Nil),
            Token::True => Kind::Literal(Literal::Boolean(true)),
            Token::False => Kind::Literal(Literal::Boolean(false)),
            Token::Number(number) => Kind::Literal(Literal::Number(number)),
            Token::String(text) => Kind::Literal(Literal::String(text)),
            Token::Ellipsis if self.scopes().has_varargs => Kind::Varargs,
            Token::Ellipsis => return Err(self.error("cannot use '...' outside a vararg function")),
            Byte(b'{') => return self.constructor(),
            Token::Function => {
                self.advance()?;
                let function = self.function_body(false, self.line())?;
                return Ok(self.complete(Kind::Function(function)));
            }
            _ => {
                let primary = self.primary()?;
                return self.suffixes(primary);
            }
        };
        self.advance()?;
        Ok(self.complete(kind))
    }

    pub fn primary(&mut self) -> Parsed<Expression<'a>> {
        match self.token() {
            Token::Name(name) => {
                self.advance()?;
                self.variable(name)
            }
            Byte(b'(') => {
                let line = self.line();
                self.advance()?;
                let inner = self.expression()?;
                self.expect_closing(Byte(b')'), Byte(b'('), line)?;
                Ok(self.first_value(inner))
            }
            _ => Err(self.error("unexpected symbol")),
        }
    }

    pub fn variable(&mut self, name: Symbol) -> Parsed<Expression<'a>> {
        if let Some(kind) = self.resolve(name)? {
            return Ok(self.complete(kind));
        }
        let environment = self.resolve(Symbol::ENV)?.expect("`_ENV` is always in scope");
        Ok(self.field(self.complete(environment), name))
    }

    pub fn field(&self, table: Expression<'a>, name: Symbol) -> Expression<'a> {
        self.complete(Kind::Index { table: self.arena.alloc(table), key: self.string(name) })
    }

    fn string(&self, text: Symbol) -> &'a Expression<'a> {
        self.arena.alloc(self.complete(Kind::Literal(Literal::String(text))))
    }

    pub fn is_at_suffix(&self) -> bool {
        matches!(self.token(), Byte(b'.' | b'[' | b':' | b'(' | b'{') | Token::String(_))
    }

    pub fn suffixes(&mut self, mut expression: Expression<'a>) -> Parsed<Expression<'a>> {
        while self.is_at_suffix() {
            expression = match self.token() {
                Byte(b'.') => {
                    self.advance()?;
                    let name = self.name()?;
                    self.field(expression, name)
                }
                Byte(b'[') => {
                    let key = self.bracketed_key()?;
                    self.complete(Kind::Index { table: self.arena.alloc(expression), key })
                }
                Byte(b':') => {
                    self.advance()?;
                    let name = self.name()?;
                    self.call(self.settle(expression), Some((name, self.position())))?
                }
                _ => self.call(expression, None)?,
            };
        }
        Ok(expression)
    }

    fn bracketed_key(&mut self) -> Parsed<&'a Expression<'a>> {
        self.advance()?;
        let key = self.expression()?;
        self.expect(Byte(b']'))?;
        Ok(self.arena.alloc(key))
    }

    fn call(
        &mut self,
        callee: Expression<'a>,
        method: Option<(Symbol, Position)>,
    ) -> Parsed<Expression<'a>> {
        let line = self.line();
        let arguments = match self.token() {
            Token::String(_) | Byte(b'{') => {
                std::slice::from_ref(&*self.arena.alloc(self.simple()?))
            }
            Byte(b'(') => {
                self.advance()?;
                let arguments =
                    if self.token() == Byte(b')') { &mut [] } else { self.expressions()? };
                self.expect_closing(Byte(b')'), Byte(b'('), line)?;
                if let Some(last) = arguments.last_mut() {
                    *last = self.settle(*last);
                }
                arguments
            }
            _ => return Err(self.error("function arguments expected")),
        };
        Ok(self.complete_on(line, Kind::Call(self.arena.alloc(Call { callee, method, arguments }))))
    }

    fn constructor(&mut self) -> Parsed<Expression<'a>> {
        let (first_line, brace_line) = (self.last_line, self.line());
        self.advance()?;
        let mut fields = self.list();
        while self.token() != Byte(b'}') {
            let field = self.constructor_field()?;
            let has_more = self.accept(Byte(b','))? || self.accept(Byte(b';'))?;
            fields.push(if let Field::Item(item) = field {
                Field::Item(self.settle(item))
            } else {
                field
            });
            if !has_more {
                break;
            }
        }
        self.expect_closing(Byte(b'}'), Byte(b'{'), brace_line)?;
        if let Some(Field::Item(last)) = fields.last_mut() {
            *last = self.settle(*last);
        }
        Ok(self.complete(Kind::Table(
            self.arena.alloc(Constructor { fields: fields.into_bump_slice(), first_line }),
        )))
    }

    fn constructor_field(&mut self) -> Parsed<Field<'a>> {
        let key = match self.token() {
            Token::Name(name) if self.look_ahead()? == Byte(b'=') => {
                self.advance()?;
                self.string(name)
            }
            Byte(b'[') => self.bracketed_key()?,
            _ => return self.expression().map(Field::Item),
        };
        self.expect(Byte(b'='))?;
        Ok(Field::Keyed { key, value: self.expression()?, line: self.last_line })
    }

    pub fn function_body(&mut self, is_method: bool, line: u32) -> Parsed<&'a FunctionBody<'a>> {
        self.open_function(line);
        let parameters = self.parameters(is_method)?;
        let block = self.block()?;
        let last_line = self.line();
        self.expect_closing(Token::End, Token::Function, line)?;
        Ok(self.arena.alloc(self.close_function(parameters, block, last_line)?))
    }

    fn parameters(&mut self, is_method: bool) -> Parsed<&'a [&'a Variable]> {
        self.expect(Byte(b'('))?;
        let mut parameters = self.list();
        if is_method {
            parameters.push(self.declare(Symbol::SELF, Attribute::Plain));
        }
        let mut has_more = self.token() != Byte(b')');
        while has_more {
            if self.accept(Token::Ellipsis)? {
                self.scopes().add_varargs();
                break;
            }
            let Token::Name(name) = self.token() else {
                return Err(self.error("<name> or '...' expected"));
            };
            self.advance()?;
            self.check_room_for_locals(1)?;
            parameters.push(self.declare(name, Attribute::Plain));
            has_more = self.accept(Byte(b','))?;
        }
        self.expect(Byte(b')'))?;
        Ok(parameters.into_bump_slice())
    }
}
