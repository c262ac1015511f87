//! The rules for blocks and edges.
//!
//! A block that is not reached obeys them too, except that it may use any earlier value, and may
//! lead to a block that was never opened.

use super::{Check, Fault, Role, Verifier, VerifyError, passes, require};
use crate::{Block, Cfg, Const, Descrs, Edge, Opcode, Trace, Value};

/// Where the verifier is in a function.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    cfg: &'a Cfg,
    /// The block of each value.
    homes: &'a [Block],
    pub block: Block,
}

impl Place<'_> {
    /// Checks that the operation `at` may use a value.
    #[inline]
    pub fn sees(&self, value: Value, at: Value) -> Check {
        let defined_in =
            *self.homes.get(value.index()).ok_or("uses a value that does not exist")?;
        let dominates = self.cfg.dominates(defined_in, self.block);
        if value < at && (dominates || !self.cfg.is_reached(self.block)) {
            return Ok(());
        }
        Err(Fault::NotDominated { value, defined_in })
    }
}

pub(super) fn verify_function(function: &Trace, descrs: &Descrs) -> Result<(), VerifyError> {
    let (homes, cfg) = (homes(function)?, &Cfg::new(function));
    let mut verifier = Verifier::new(function, descrs);
    for (at, &block) in function.values().zip(&homes) {
        (verifier.at, verifier.place) = (at, Some(Place { cfg, homes: &homes, block }));
        let checked = verifier.operation().and_then(|()| match function[at].opcode {
            Opcode::Block => starts(function, cfg, &homes, at),
            _ if at == function.terminator(block) => leaves(function, cfg, block),
            _ => Ok(()),
        });
        let opcode = Some(function[at].opcode);
        checked.map_err(|fault| VerifyError { at, opcode, block: Some(block), fault })?;
    }
    Ok(())
}

/// The block of each value, if the blocks are whole and hold every operation.
fn homes(function: &Trace) -> Result<Vec<Block>, VerifyError> {
    let unended = |block, at: Option<Value>| VerifyError {
        at: at.unwrap_or(Value::at(0)),
        opcode: None,
        block: Some(block),
        fault: Fault::NoTerminator,
    };
    if let Some(open) = function.open_block() {
        return Err(unended(open, function.last()));
    }
    let mut homes = vec![Block::ENTRY; function.len()];
    let mut housed = 0;
    for block in function.blocks().filter(|&it| it == Block::ENTRY || function.is_filled(it)) {
        let values = function.block_values(block);
        let last = values.clone().next_back();
        if !last.is_some_and(|last| function[last].opcode.is_terminator()) {
            return Err(unended(block, last));
        }
        housed += values.len();
        values.for_each(|value| homes[value.index()] = block);
    }
    if housed == homes.len() {
        return Ok(homes);
    }
    let mut later = function.values().skip(function.block_values(Block::ENTRY).len());
    let at = later.find(|value| homes[value.index()] == Block::ENTRY).expect("one is left over");
    let fault = "stands outside every block".into();
    Err(VerifyError { at, opcode: Some(function[at].opcode), block: None, fault })
}

fn starts(function: &Trace, cfg: &Cfg, homes: &[Block], at: Value) -> Check {
    let block = homes[at.index()];
    let is_first = block != Block::ENTRY && function.block_values(block).next() == Some(at);
    require!(is_first, "must be the first operation of a block");
    let is_in_order = cfg.idom(block).is_none_or(|idom| function.terminator(idom) < at);
    require!(is_in_order, "must stand after the blocks that dominate it");
    Ok(())
}

fn leaves(function: &Trace, cfg: &Cfg, block: Block) -> Check {
    let (last, edges) = (function.terminator(block), function.edges(block));
    let count = match function[last].opcode {
        Opcode::Goto => 1,
        Opcode::Branch => 2,
        Opcode::Switch => edges.len().max(1),
        _ => 0,
    };
    require!(edges.len() == count, "expected {count} edges, found {}", edges.len());
    if let Some(first) = edges.first() {
        let tested = function[last].opcode.info().params.len() - 1;
        require!(first.arg_range().start == tested, "expected {tested} operands before its edges");
    }
    if function[last].opcode == Opcode::Switch {
        cases(function, last, edges)?;
    } else {
        require!(edges.iter().all(|edge| edge.case.is_none()), "only a switch has cases");
    }
    for edge in edges {
        if edge.to == Block::ENTRY {
            return Err(Fault::EdgeToEntry);
        }
        if function.is_filled(edge.to) {
            let (args, params) = (function.edge_args(block, edge), function.params(edge.to));
            let (expected, found) = (params.len(), args.len());
            if expected != found {
                return Err(Fault::ArgumentCount { to: edge.to, expected, found });
            }
            passes(
                function,
                Role::Edge(edge.to),
                args,
                params.map(|it| function.type_of(it.into())),
            )?;
        } else if cfg.is_reached(block) {
            return Err(Fault::Unfilled(edge.to));
        }
    }
    Ok(())
}

fn cases(function: &Trace, switch: Value, edges: &[Edge]) -> Check {
    let ty = function.type_of(function.args(switch)[0]);
    let mut cases: Vec<i64> = edges.iter().map_while(|edge| edge.case).collect();
    require!(cases.len() + 1 == edges.len(), "each edge but the last must have a case");
    for &case in &cases {
        require!(Const::int(ty, case).signed() == case, "case {case} is not a signed {ty}");
    }
    cases.sort_unstable();
    match cases.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(Fault::DuplicateCase(pair[0])),
        None => Ok(()),
    }
}
