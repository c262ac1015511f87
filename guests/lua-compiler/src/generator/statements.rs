//! Statements and the flow of control between them.

use super::Generator;
use super::code::Target;
use super::expressions::Operand;
use crate::syntax::tree::{Arm, Block, Expression, For, Kind, Label, Statement};
use crate::{Arguments, Op, Register};

impl<'a> Generator<'a> {
    fn block(&mut self, block: Block<'a>) {
        let level = self.next_register();
        self.statements(block.statements);
        self.leave(level, block.last_line);
    }

    pub fn statements(&mut self, statements: &[Statement<'a>]) {
        for (index, statement) in statements.iter().enumerate() {
            match *statement {
                Statement::Local { variables, values, line } => {
                    self.anticipate_fields(variables, values, &statements[index + 1..]);
                    self.local(variables, values, line)
                }
                Statement::LocalFunction { variable, function } => {
                    self.local_function(variable, function)
                }
                Statement::Assign { targets, values, line } => {
                    self.assignment(targets, values, line)
                }
                Statement::Call(call) => self.push_results(call, Some(0)),
                Statement::Do(block) => self.block(block),
                Statement::If { arms, otherwise } => self.if_statement(arms, otherwise),
                Statement::While(arm) => self.while_loop(arm),
                Statement::Repeat(arm) => self.repeat_loop(arm),
                Statement::NumericFor(head) => self.numeric_for(head),
                Statement::GenericFor(head) => self.generic_for(head),
                Statement::Return { values, line } => self.return_statement(values, line),
                Statement::Label { label, line } => {
                    // A label at the end of a block is outside the scopes of the block's locals.
                    self.leave(label.level, line);
                    let target = self.label(label);
                    self.code.place(target);
                }
                Statement::Goto { line, .. } | Statement::Break { line } => {
                    let (target, level) = self.destination(statement).expect("it is a jump");
                    self.close_from(level, line);
                    if self.code.is_placed(target) {
                        self.code.repeat(target, level, line)
                    } else {
                        self.code.jump(target, line)
                    }
                }
            }
        }
    }

    fn label(&mut self, label: Label) -> Target {
        *self.labels.entry(label.id).or_insert_with(|| self.code.target())
    }

    /// Where a `goto` or a `break` leads, and the first free register there.
    fn destination(&mut self, statement: &Statement) -> Option<(Target, Register)> {
        match statement {
            Statement::Goto { label, .. } => {
                let label = label.get().expect("the parser found each label");
                Some((self.label(label), label.level))
            }
            Statement::Break { .. } => {
                Some(*self.loop_ends.last().expect("a `break` is in a loop"))
            }
            _ => None,
        }
    }

    fn if_statement(&mut self, arms: &[Arm<'a>], otherwise: Option<Block<'a>>) {
        let end = self.code.target();
        for (index, arm) in arms.iter().enumerate() {
            if let Some(target) = self.bare_jump(arm) {
                self.branch(&arm.condition, true, target);
                continue;
            }
            let next = self.code.target();
            self.branch(&arm.condition, false, next);
            self.block(arm.block);
            if index + 1 < arms.len() || otherwise.is_some() {
                self.code.jump(end, arm.block.last_line);
            }
            self.code.place(next);
        }
        if let Some(block) = otherwise {
            self.block(block);
        }
        self.code.place(end);
    }

    /// Where an arm leads if it does nothing but jump forward, so that its test can do that.
    fn bare_jump(&mut self, arm: &Arm<'a>) -> Option<Target> {
        let [statement] = arm.block.statements else { return None };
        // A line hook sees a `goto` that has a line to itself.
        if matches!(*statement, Statement::Goto { line, .. } if line != arm.condition.line()) {
            return None;
        }
        let (target, level) = self.destination(statement)?;
        (!self.code.is_placed(target) && !self.must_close_from(level)).then_some(target)
    }

    fn begin_loop(&mut self) -> Target {
        let end = self.code.target();
        self.loop_ends.push((end, self.next_register()));
        end
    }

    fn end_loop(&mut self) {
        let (end, _) = self.loop_ends.pop().expect("a loop has begun");
        self.code.place(end);
    }

    fn while_loop(&mut self, arm: &Arm<'a>) {
        let (start, end) = (self.code.target_here(), self.begin_loop());
        self.branch(&arm.condition, false, end);
        self.block(arm.block);
        self.code.end_turn(start, self.next_register(), arm.block.last_line);
        self.end_loop();
    }

    fn repeat_loop(&mut self, arm: &Arm<'a>) {
        let (level, line) = (self.next_register(), arm.block.last_line);
        let (start, done) = (self.code.target_here(), self.code.target());
        self.begin_loop();
        self.statements(arm.block.statements);
        self.branch(&arm.condition, true, done);
        self.close_from(level, line);
        self.code.repeat(start, level, line);
        self.code.place(done);
        self.leave(level, line);
        self.end_loop();
    }

    fn numeric_for(&mut self, head: &For<'a>) {
        let base = self.for_state(head);
        let end = self.begin_loop();
        self.code.jump_with(end, head.do_line, |offset| Op::ForPrepare { base, offset });
        let body = self.for_body(head);
        let step = Operand::direct(&head.values[2])
            .and_then(|step| step.as_item()?.try_into().ok())
            .unwrap_or(0);
        self.code.jump_with(body, head.turn_line, |offset| Op::ForLoop { base, step, offset });
        self.end_loop();
        self.end_scopes(base);
    }

    fn generic_for(&mut self, head: &For<'a>) {
        let (base, variables) = (self.for_state(head), head.variables.len() as u8);
        self.to_close.push(base + 3);
        self.begin_loop();
        let iterate = self.code.target();
        self.code.jump_with(iterate, head.do_line, |offset| Op::IteratePrepare { base, offset });
        let body = self.for_body(head);
        self.code.place(iterate);
        self.code.emit(Op::Iterate { base, variables }, head.turn_line);
        self.code.jump_with(body, head.turn_line, |offset| Op::IterateLoop {
            base,
            variables,
            offset,
        });
        self.end_loop();
        self.leave(base, head.end_line);
    }

    /// Computes the hidden locals, and gives the register of the first.
    fn for_state(&mut self, head: &For<'a>) -> Register {
        let line = head.values.last().expect("a `for` has values").line().max(head.turn_line);
        self.push_exactly(head.values, head.state.len(), line);
        for variable in head.state {
            self.declare(variable.name, variable.register);
        }
        head.state[0].register
    }

    fn for_body(&mut self, head: &For<'a>) -> Target {
        let (level, start) = (self.next_register(), self.code.target_here());
        self.receive(head.variables);
        self.block(head.block);
        self.end_scopes(level);
        start
    }

    fn return_statement(&mut self, values: &[Expression<'a>], line: u32) {
        let (mark, first) = (self.top, self.next_register());
        let op = match values {
            [] => Op::Return { first: 0, values: Arguments { count: 0, spreads: false } },
            [value @ Expression { kind: Kind::Call(call), .. }] if self.to_close.is_empty() => {
                let callee = self.operand(&call.callee);
                let (base, arguments) = self.call_operands(call, callee, mark);
                self.code.emit(Op::TailCall { base, arguments }, value.line());
                Op::Return { first, values: Arguments { count: 1, spreads: true } }
            }
            // A handler can change only captured locals, and this copies such a one.
            [value] if !value.spreads() => Op::ReturnOne { from: self.in_register(value) },
            _ => {
                let spreads = self.push_all(values);
                Op::Return { first, values: Arguments { count: (self.top - mark) as u8, spreads } }
            }
        };
        self.close_from(0, line);
        self.code.emit(op, line);
        self.top = mark;
    }
}
