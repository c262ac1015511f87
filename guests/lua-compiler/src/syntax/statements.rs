//! The grammar of statements.

use std::iter::repeat_n;

use bumpalo::collections::Vec as List;
use smallvec::{SmallVec, smallvec};

use super::parser::Parser;
use super::scopes::Scope;
use super::token::Token::{self, Byte};
use super::tree::*;
use super::{Parsed, Symbol};

/// The start of an assignment or of a call.
struct Prefix<'a> {
    expression: Expression<'a>,
    form: Form,
}

/// The tree drops parentheses and the names of constants, but what may be assigned to depends on both.
enum Form {
    Name(Symbol),
    Parenthesized,
    Suffixed,
}

impl<'a> Parser<'a> {
    pub fn block(&mut self) -> Parsed<Block<'a>> {
        let scope = self.scopes().enter();
        let block = self.statements(scope)?;
        self.scopes().leave(scope);
        Ok(block)
    }

    fn loop_block(&mut self) -> Parsed<Block<'a>> {
        self.scopes().loops += 1;
        let block = self.block()?;
        self.scopes().loops -= 1;
        Ok(block)
    }

    fn is_at_block_end(&self) -> bool {
        matches!(
            self.token(),
            Token::End | Token::Else | Token::Elseif | Token::Until | Token::EndOfText
        )
    }

    fn statements(&mut self, scope: Scope) -> Parsed<Block<'a>> {
        let mut statements = self.list();
        while !self.is_at_block_end()
            && !matches!(statements.last(), Some(Statement::Return { .. }))
        {
            match self.token() {
                Byte(b';') => self.advance()?,
                Token::DoubleColon => self.labels(scope, &mut statements)?,
                _ => {
                    self.descend()?;
                    statements.push(self.statement()?);
                    self.depth -= 1;
                }
            }
        }
        Ok(Block { statements: statements.into_bump_slice(), last_line: self.last_line })
    }

    fn statement(&mut self) -> Parsed<Statement<'a>> {
        let rest: fn(&mut Self, u32) -> Parsed<Statement<'a>> = match self.token() {
            Token::If => Self::if_statement,
            Token::While => Self::while_statement,
            Token::Do => Self::do_statement,
            Token::For => Self::for_statement,
            Token::Repeat => Self::repeat_statement,
            Token::Function => Self::function_statement,
            Token::Local => Self::local_statement,
            Token::Return => Self::return_statement,
            Token::Break => Self::break_statement,
            Token::Goto => Self::goto_statement,
            _ => return self.assignment_or_call(),
        };
        let line = self.line();
        self.advance()?;
        rest(self, line)
    }

    /// Reads a run of labels and semicolons, since what follows the run decides the scope of them all.
    fn labels(&mut self, block: Scope, statements: &mut List<'a, Statement<'a>>) -> Parsed<()> {
        let mut names = Vec::new();
        while let token @ (Token::DoubleColon | Byte(b';')) = self.token() {
            let line = self.line();
            self.advance()?;
            if token == Token::DoubleColon {
                names.push((self.name()?, line));
                self.expect(Token::DoubleColon)?;
            }
        }
        // The condition after `until` still sees the block's locals.
        let is_at_end = self.is_at_block_end() && self.token() != Token::Until;
        for (name, line) in names.into_iter().rev() {
            statements.push(Statement::Label {
                label: self.define_label(name, line, block, is_at_end)?,
                line,
            });
        }
        Ok(())
    }

    fn goto_statement(&mut self, _: u32) -> Parsed<Statement<'a>> {
        let line = self.line();
        let name = self.name()?;
        Ok(Statement::Goto { label: self.refer_to_label(name, line)?, line })
    }

    fn break_statement(&mut self, line: u32) -> Parsed<Statement<'a>> {
        self.note_break(line)?;
        Ok(Statement::Break { line })
    }

    fn return_statement(&mut self, _: u32) -> Parsed<Statement<'a>> {
        let values = if self.is_at_block_end() || self.token() == Byte(b';') {
            &[][..]
        } else {
            self.expressions()?
        };
        let line = self.last_line;
        self.accept(Byte(b';'))?;
        Ok(Statement::Return { values, line })
    }

    fn do_statement(&mut self, line: u32) -> Parsed<Statement<'a>> {
        let block = self.block()?;
        self.expect_closing(Token::End, Token::Do, line)?;
        Ok(Statement::Do(block))
    }

    fn if_statement(&mut self, line: u32) -> Parsed<Statement<'a>> {
        let mut arms = List::with_capacity_in(1, self.arena);
        loop {
            let condition = self.expression()?;
            self.expect(Token::Then)?;
            arms.push(Arm { condition: self.settle_test(condition), block: self.block()? });
            if !self.accept(Token::Elseif)? {
                break;
            }
        }
        let otherwise = if self.accept(Token::Else)? { Some(self.block()?) } else { None };
        self.expect_closing(Token::End, Token::If, line)?;
        Ok(Statement::If { arms: arms.into_bump_slice(), otherwise })
    }

    fn condition(&mut self) -> Parsed<Expression<'a>> {
        self.expression().map(|condition| self.settle_test(condition))
    }

    fn while_statement(&mut self, line: u32) -> Parsed<Statement<'a>> {
        let condition = self.condition()?;
        self.expect(Token::Do)?;
        let block = self.loop_block()?;
        self.expect_closing(Token::End, Token::While, line)?;
        Ok(Statement::While(self.arena.alloc(Arm { condition, block })))
    }

    fn repeat_statement(&mut self, line: u32) -> Parsed<Statement<'a>> {
        let scope = self.scopes().enter();
        self.scopes().loops += 1;
        let statements = self.statements(scope)?.statements;
        self.scopes().loops -= 1;
        self.expect_closing(Token::Until, Token::Repeat, line)?;
        let condition = self.condition()?;
        self.scopes().leave(scope);
        Ok(Statement::Repeat(
            self.arena
                .alloc(Arm { condition, block: Block { statements, last_line: self.last_line } }),
        ))
    }

    fn for_statement(&mut self, line: u32) -> Parsed<Statement<'a>> {
        let name = self.name()?;
        let statement = match self.token() {
            Byte(b'=') => Statement::NumericFor(self.numeric_for(name, line)?),
            Byte(b',') | Token::In => Statement::GenericFor(self.generic_for(name)?),
            _ => return Err(self.error("'=' or 'in' expected")),
        };
        self.expect_closing(Token::End, Token::For, line)?;
        Ok(statement)
    }

    fn numeric_for(&mut self, name: Symbol, line: u32) -> Parsed<&'a For<'a>> {
        const STATE: usize = 3;
        self.check_room_for_locals(STATE + 1)?;
        self.advance()?;
        let start = self.expression()?;
        self.expect(Byte(b','))?;
        let limit = self.expression()?;
        let one = Kind::Literal(Literal::Number(crate::Number::Integer(1)));
        let step = if self.accept(Byte(b','))? { self.expression()? } else { self.complete(one) };
        self.for_body(self.arena.alloc([start, limit, step]), STATE, &[name], line)
    }

    fn generic_for(&mut self, first: Symbol) -> Parsed<&'a For<'a>> {
        const STATE: usize = 4;
        let mut names: SmallVec<[_; 4]> = smallvec![first];
        loop {
            self.check_room_for_locals(STATE + names.len())?;
            if !self.accept(Byte(b','))? {
                break;
            }
            names.push(self.name()?);
        }
        self.expect(Token::In)?;
        let line = self.line();
        let values = self.expressions()?;
        self.for_body(values, STATE, &names, line)
    }

    fn for_body(
        &mut self,
        values: &'a [Expression<'a>],
        state: usize,
        names: &[Symbol],
        turn_line: u32,
    ) -> Parsed<&'a For<'a>> {
        self.expect(Token::Do)?;
        let (do_line, scope) = (self.last_line, self.scopes().enter());
        let state = self.declare_all(repeat_n((Symbol::FOR_STATE, Attribute::Plain), state));
        let variables = self.declare_all(names.iter().map(|&name| (name, Attribute::Plain)));
        let block = self.loop_block()?;
        self.scopes().leave(scope);
        Ok(self.arena.alloc(For {
            values,
            state,
            variables,
            block,
            turn_line,
            do_line,
            end_line: self.line(),
        }))
    }

    fn function_statement(&mut self, line: u32) -> Parsed<Statement<'a>> {
        let name = self.name()?;
        let mut target = self.variable(name)?;
        let mut is_method = false;
        while let (Byte(separator @ (b'.' | b':')), false) = (self.token(), is_method) {
            self.advance()?;
            let name = self.name()?;
            target = self.field(target, name);
            is_method = separator == b':';
        }
        let function = self.function_body(is_method, line)?;
        self.check_writable(name, target.kind)?;
        let values = self.arena.alloc([self.complete(Kind::Function(function))]);
        Ok(Statement::Assign { targets: self.arena.alloc([target]), values, line })
    }

    fn local_statement(&mut self, _: u32) -> Parsed<Statement<'a>> {
        if !self.accept(Token::Function)? {
            return self.local_variables();
        }
        let name = self.name()?;
        self.check_room_for_locals(1)?;
        let variable = self.declare(name, Attribute::Plain);
        Ok(Statement::LocalFunction { variable, function: self.function_body(false, self.line())? })
    }

    fn local_variables(&mut self) -> Parsed<Statement<'a>> {
        let mut names = SmallVec::<[(Symbol, Attribute); 4]>::new();
        loop {
            let name = self.name()?;
            self.check_room_for_locals(names.len() + 1)?;
            let attribute = self.attribute()?;
            if attribute == Attribute::Close && names.iter().any(|name| name.1 == Attribute::Close)
            {
                return Err(self.lexer.error("multiple to-be-closed variables in local list"));
            }
            names.push((name, attribute));
            if !self.accept(Byte(b','))? {
                break;
            }
        }
        let mut values = if self.accept(Byte(b'='))? { self.expressions()? } else { &[][..] };
        // As in PUC Lua, where the debug library shows it, only the last of a list can do without a register.
        let constant = match (&names[..], values) {
            (
                [.., (name, Attribute::Const)],
                [others @ .., Expression { kind: Kind::Literal(value), .. }],
            ) if names.len() == values.len() => {
                values = others;
                Some((*name, *value))
            }
            _ => None,
        };
        let variables = self
            .declare_all(names[..names.len() - usize::from(constant.is_some())].iter().copied());
        if let Some((name, value)) = constant {
            self.declare_constant(name, value);
        }
        Ok(Statement::Local { variables, values, line: self.last_line })
    }

    fn attribute(&mut self) -> Parsed<Attribute> {
        if !self.accept(Byte(b'<'))? {
            return Ok(Attribute::Plain);
        }
        let name = self.name()?;
        self.expect(Byte(b'>'))?;
        match &*self.spell(name) {
            "const" => Ok(Attribute::Const),
            "close" => Ok(Attribute::Close),
            other => Err(self.lexer.error(format!("unknown attribute '{other}'"))),
        }
    }

    fn assignment_or_call(&mut self) -> Parsed<Statement<'a>> {
        let mut prefix = self.prefix()?;
        if !matches!(self.token(), Byte(b'=' | b',')) {
            let Kind::Call(_) = prefix.expression.kind else {
                return Err(self.error("syntax error"));
            };
            return Ok(Statement::Call(self.arena.alloc(prefix.expression)));
        }
        let (depth, mut targets) = (self.depth, List::with_capacity_in(1, self.arena));
        loop {
            match (prefix.form, prefix.expression.kind) {
                (Form::Name(name), kind) => self.check_writable(name, kind)?,
                (Form::Suffixed, Kind::Index { .. }) => {}
                _ => return Err(self.error("syntax error")),
            }
            targets.push(prefix.expression);
            if !self.accept(Byte(b','))? {
                break;
            }
            prefix = self.prefix()?;
            self.descend()?;
        }
        self.expect(Byte(b'='))?;
        let values = self.expressions()?;
        self.depth = depth;
        Ok(Statement::Assign { targets: targets.into_bump_slice(), values, line: self.last_line })
    }

    fn prefix(&mut self) -> Parsed<Prefix<'a>> {
        let first = self.token();
        let primary = self.primary()?;
        let form = match first {
            _ if self.is_at_suffix() => Form::Suffixed,
            Token::Name(name) => Form::Name(name),
            _ => Form::Parenthesized,
        };
        Ok(Prefix { expression: self.suffixes(primary)?, form })
    }
}
