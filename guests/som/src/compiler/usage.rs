//! Finds which variables each block captures, and which of them need a cell.
//!
//! A block copies what it captures. That is right unless the variable may be assigned afterwards, so
//! only such a variable lives in a cell, and the block copies the reference to the cell.

use std::collections::{BTreeSet, HashMap};

use super::control::Control;
use crate::syntax::{Body, BodyId, Expression, Method, Variable};

/// Counts steps of the walk, which follows the order of evaluation.
type Time = usize;

#[derive(Clone, Default)]
struct Facts {
    /// How many real blocks enclose its declaration.
    depth: usize,
    declared: Time,
    first_captured: Option<Time>,
    last_assigned: Option<Time>,
    is_mentioned: bool,
    starts_assigned: bool,
}

pub struct Usage {
    facts: Vec<Facts>,
    captures: HashMap<BodyId, BTreeSet<Variable>>,
    /// Whether any block has a `^`, even one that is inlined.
    pub returns_from_block: bool,
}

impl Usage {
    /// The sends that `kept` names are not inlined.
    pub fn of(method: &Method, kept: &[BodyId]) -> Usage {
        let facts = vec![Facts::default(); method.variables];
        let usage = Usage { facts, captures: HashMap::new(), returns_from_block: false };
        let mut walk = Walk { usage, kept, blocks: Vec::new(), loops: Vec::new(), now: 0 };
        walk.body(&method.body, false);
        walk.usage
    }

    pub fn is_cell(&self, variable: Variable) -> bool {
        let Facts { first_captured, last_assigned, .. } = self.facts[variable.0];
        first_captured.is_some() && last_assigned >= first_captured
    }

    pub fn is_captured(&self, variable: Variable) -> bool {
        self.facts[variable.0].first_captured.is_some()
    }

    pub fn is_assigned(&self, variable: Variable) -> bool {
        self.facts[variable.0].last_assigned.is_some()
    }

    /// Whether it always gets a value before it is read, and so need not start as nil.
    pub fn starts_assigned(&self, variable: Variable) -> bool {
        self.facts[variable.0].starts_assigned
    }

    pub fn captures(&self, block: &Body) -> Vec<Variable> {
        self.captures.get(&block.id).into_iter().flatten().copied().collect()
    }
}

struct Walk<'a> {
    usage: Usage,
    kept: &'a [BodyId],
    /// The real blocks around this point, and when each inlined loop around it began.
    blocks: Vec<BodyId>,
    loops: Vec<Time>,
    now: Time,
}

impl Walk<'_> {
    fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    fn body(&mut self, body: &Body, is_block: bool) {
        let (declared, depth) = (self.tick(), self.blocks.len());
        for variable in body.parameters.iter().chain(&body.locals) {
            self.usage.facts[variable.0] = Facts { depth, declared, ..Facts::default() };
        }
        for statement in &body.statements {
            match statement {
                Expression::Assign(variable, value) if body.locals.contains(variable) => {
                    self.expression(value);
                    let facts = &mut self.usage.facts[variable.0];
                    facts.starts_assigned |= !facts.is_mentioned;
                    self.assign(*variable);
                }
                _ => {
                    let is_return = matches!(statement, Expression::Return(_));
                    self.usage.returns_from_block |= is_block && is_return;
                    self.expression(statement);
                }
            }
        }
    }

    fn expression(&mut self, expression: &Expression) {
        match expression {
            Expression::Literal(_) => {}
            Expression::Variable(variable) => self.mention(*variable),
            Expression::Super | Expression::Name(_) => self.mention(Variable::SELF),
            Expression::Assign(variable, value) => {
                self.expression(value);
                self.assign(*variable);
            }
            Expression::AssignField(_, value) => {
                self.expression(value);
                self.mention(Variable::SELF);
            }
            Expression::Return(value) => {
                self.expression(value);
                self.mention(Variable::SELF);
                self.mention(Variable::HOME);
            }
            Expression::Block(body) => {
                self.blocks.push(body.id);
                self.body(body, true);
                self.blocks.pop();
            }
            Expression::Send(send) => match Control::recognise(send) {
                Some(control) if !self.kept.contains(&control.id()) => self.control(&control),
                _ => send.operands.iter().for_each(|operand| self.expression(operand)),
            },
        }
    }

    fn control(&mut self, control: &Control) {
        control.values.iter().for_each(|value| self.expression(value));
        let (outer, start) = (self.loops.len(), self.tick());
        self.loops.extend(control.is_loop().then_some(start));
        control.blocks.iter().for_each(|body| self.body(body, true));
        self.loops.truncate(outer);
    }

    fn assign(&mut self, variable: Variable) {
        self.mention(variable);
        self.usage.facts[variable.0].last_assigned = Some(self.tick());
    }

    fn mention(&mut self, variable: Variable) {
        let now = self.tick();
        let facts = &mut self.usage.facts[variable.0];
        facts.is_mentioned = true;
        for block in &self.blocks[facts.depth..] {
            self.usage.captures.entry(*block).or_default().insert(variable);
            // If the variable outlives a turn of a loop, all of the next turn follows this capture.
            let repeated = self.loops.iter().find(|&&start| start > facts.declared);
            facts.first_captured.get_or_insert(repeated.copied().unwrap_or(now));
        }
    }
}
