//! The tree-walker. It has two portals: the loop over the records, and the walk itself.

use holloway::{Frozen, jit, loop_header, merge_point};

use crate::tree::{Expr, Node, Position, Rule};
use crate::value::{Fault, Record, Value};

pub fn count_matches(rule: &Frozen<Rule>, records: &[Record]) -> Result<usize, Fault> {
    scan(rule, records, 0, 0)
}

/// The rules have no loops, so this is the one to compile. Each rule gets a copy of its own: one
/// trace through all of them would need a bridge for each mix of their outcomes.
#[jit]
fn scan(
    rule: &Frozen<Rule>,
    records: &[Record],
    mut next: usize,
    mut matches: usize,
) -> Result<usize, Fault> {
    loop {
        merge_point!(green(rule), location = rule_name);
        let Some(record) = records.get(next) else { return Ok(matches) };
        matches += eval(&rule.body, record)?.truth()? as usize;
        next += 1;
        loop_header!();
    }
}

/// The node is a constant of the trace, so the `match` and the way to its children cost nothing.
/// As a portal it is inlined deeper than a helper, and a subtree can have code of its own.
#[jit]
fn eval<'a>(node: &'a Frozen<Node>, record: &'a Record) -> Result<Value<'a>, Fault> {
    merge_point!(green(node), location = node_position);
    Ok(match &node.expr {
        Expr::Constant(datum) => datum.value(),
        Expr::Field(index) => record.fields[*index].value(),
        Expr::Not(operand) => Value::Bool(!eval(operand, record)?.truth()?),
        Expr::And(left, right) => {
            Value::Bool(eval(left, record)?.truth()? && eval(right, record)?.truth()?)
        }
        Expr::Or(left, right) => {
            Value::Bool(eval(left, record)?.truth()? || eval(right, record)?.truth()?)
        }
        Expr::Arithmetic(operator, left, right) => {
            operator.apply(eval(left, record)?, eval(right, record)?)?
        }
        Expr::Compare(operator, left, right) => {
            Value::Bool(operator.holds(eval(left, record)?, eval(right, record)?)?)
        }
        Expr::In(item, list) => Value::Bool(eval(item, record)?.is_in(list)?),
        Expr::If(condition, yes, no) => {
            eval(if eval(condition, record)?.truth()? { yes } else { no }, record)?
        }
        Expr::Call(rule) => eval(&rule.body, record)?,
    })
}

fn rule_name(rule: &Frozen<Rule>) -> String {
    rule.name.clone()
}

fn node_position(node: &Frozen<Node>) -> Position {
    node.position
}
