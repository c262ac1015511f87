//! Trace text, in the notation of PyPy's JIT logs. `docs/trace-text.md` is the reference.
//!
//! ```text
//! buffer tape = 256
//! memory cell = u8
//!
//! [i0]
//! i1 = raw_load_i(@tape, i0, descr=cell)
//! guard_true(i1) [i0]
//! i2 = int_add(i0, 1)
//! jump(i2)
//!
//! bridge 0 [i0]
//! finish(i0)
//! ```

mod declarations;
mod function;
mod lexer;
mod link;
mod literal;
mod operation;
mod parse;
mod print;

pub use link::{Instance, Linker, MAX_BUFFER_BYTES, ObjectType, Placeholders, Symbol, SymbolKind};
pub use literal::{format_number, parse_number};
pub use parse::parse;
pub use print::{Printer, print};

use crate::{Descrs, Opcode, Param, Trace};

/// A file of trace text: one trace, the bridges that grow from it, and the traces that it calls.
#[derive(Clone, Default, Debug)]
pub struct Module {
    /// The descriptors that the file declares.
    pub descrs: Descrs,
    /// The addresses that it names.
    pub symbols: Vec<Symbol>,
    /// The first trace or function. Every bridge's jump goes to it.
    pub root: Trace,
    /// The bridges. Each comes after the trace that it leaves.
    pub bridges: Vec<Bridge>,
    /// The later roots, each with its own bridges. Calls number them from 1, and the first trace 0.
    pub callees: Vec<(Trace, Vec<Bridge>)>,
}

/// A trace that takes over when a guard fails.
#[derive(Clone, Debug)]
pub struct Bridge {
    /// The number of the exit, whose values are the bridge's inputs.
    pub exit: u64,
    /// The bridge.
    pub trace: Trace,
}

/// A root, which is a trace or a function, and its bridges.
#[derive(Clone, Copy, Debug)]
pub struct Tree<'a> {
    /// The root.
    pub root: &'a Trace,
    /// The bridges.
    pub bridges: &'a [Bridge],
}

impl<'a> Tree<'a> {
    /// The root, and then each bridge.
    pub fn traces(self) -> impl Iterator<Item = &'a Trace> {
        std::iter::once(self.root).chain(self.bridges.iter().map(|bridge| &bridge.trace))
    }
}

impl Module {
    /// A file of these roots and their bridges, of which there is at least one.
    pub fn new(
        descrs: Descrs,
        symbols: Vec<Symbol>,
        mut trees: Vec<(Trace, Vec<Bridge>)>,
    ) -> Module {
        let (root, bridges) = trees.remove(0);
        Module { descrs, symbols, root, bridges, callees: trees }
    }

    /// Every root with its bridges, in the order of their numbers.
    pub fn trees(&self) -> impl Iterator<Item = Tree<'_>> {
        let callees = self.callees.iter().map(|(root, bridges)| Tree { root, bridges });
        std::iter::once(Tree { root: &self.root, bridges: &self.bridges }).chain(callees)
    }

    /// Gives the address of each instance, wherever the file has it, to `moved`, and replaces it with
    /// the answer.
    pub fn relocate(&mut self, mut moved: impl FnMut(u64) -> u64) {
        for symbol in &mut self.symbols {
            if let SymbolKind::Instance(_) = symbol.kind {
                symbol.address = moved(symbol.address);
            }
        }
        let callees = self.callees.iter_mut().map(|(root, bridges)| (root, bridges));
        for (root, bridges) in callees.chain([(&mut self.root, &mut self.bridges)]) {
            root.relocate(&mut moved);
            bridges.iter_mut().for_each(|bridge| bridge.trace.relocate(&mut moved));
        }
    }
}

/// Why text is not a valid trace.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    /// The line at fault, from 1.
    pub line: usize,
    /// What is wrong with it.
    pub message: String,
}

/// Whether the name ends in the kind of its result, as in `same_as_i` and `call_n`.
fn has_kind_suffix(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::SameAs | Opcode::Load | Opcode::Call | Opcode::CondCallValue)
}

/// Whether the name ends in `_32` when the operands are that wide.
fn has_width_suffix(opcode: Opcode) -> bool {
    matches!(opcode.info().params.first(), Some(Param::Int | Param::Float))
}
