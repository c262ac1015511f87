//! The builder, which simplifies each operation before it joins the new trace.
//!
//! Each module adds the methods of one optimisation. All of them read and add to the [`Facts`], so
//! that one walk gets the benefit of every pass. Operands are always those of the new trace.
//!
//! | Module | Job |
//! |---|---|
//! | `facts`, `learn` | what is known, and how a condition adds to it |
//! | `pure` | folding and common subexpressions |
//! | `algebra`, `divide` | the identities that do not fit the table of rules |
//! | `guards`, `overflow` | guards that cannot fail, or must |
//! | `merge` | guards that an earlier one can cover |
//! | `memory`, `calls` | loads, stores and calls |
//! | `objects`, `copies` | the contents of what the trace allocates, and `copy_items` |
//! | `identity` | which object a reference is, and its class |
//! | `scopes` | moving about the blocks of a function |
//! | `joins`, `circuits`, `cells` | what holds where paths meet, at a loop's header, and of the objects that cross either |

mod algebra;
mod calls;
mod cells;
mod circuits;
mod copies;
mod divide;
mod facts;
mod guards;
mod identity;
mod joins;
mod learn;
mod memory;
mod merge;
mod objects;
mod overflow;
mod pinned;
mod pure;
mod scopes;

pub(crate) use calls::call_descr;
pub(crate) use circuits::{Circuit, Unforeseen};
pub(crate) use facts::Comparison;
use facts::Facts;
use holloway_ir::{Const, Detail, Op, Opcode, Operand, SnapshotId, Trace, Type, Value};
pub(crate) use joins::{Arrival, Passed};
pub(crate) use merge::Amendment;
pub(crate) use scopes::{Path, Placement, Scope};

use crate::Context;
use crate::mapping::Operands;

/// The trace ended at a guard that always fails, so nothing more may be added.
#[derive(Debug)]
pub(crate) struct Ended;

pub(crate) type Flow<T = ()> = Result<T, Ended>;

/// A jump that was taken off the end of the trace, so that more can be added.
pub(crate) struct Jump {
    pub args: Operands,
    pub exit: Option<SnapshotId>,
}

/// What a guard for an overflow or a panic would test.
#[derive(Clone, Copy)]
enum Trouble {
    /// The outcome is known, and the operation may be gone.
    Decided(bool),
    /// The outcome of this operation.
    Of(Value),
}

pub(crate) struct Builder<'a> {
    pub context: Context<'a>,
    pub out: Trace,
    pub facts: Facts,
    pub merges: merge::Merges,
    pub objects: objects::Objects,
    expressions: pure::Expressions,
    memory: memory::Memory,
    calls: calls::Calls,
    params: joins::Params,
    spare_paths: Vec<Path>,
    trouble: Trouble,
    /// Whether a `guard_not_invalidated` has passed since anything could invalidate the code.
    is_validated: bool,
    /// How many rewrites are under way, one inside another.
    nesting: u32,
    zeros: [Operand; Type::ALL.len()],
}

impl<'a> Builder<'a> {
    /// A builder for a trace like `model`, with an input for each of the model's `receivers`.
    pub fn new(
        context: Context<'a>,
        model: &Trace,
        receivers: impl Iterator<Item = Value>,
    ) -> (Self, Operands) {
        let mut out = Trace::sized_like(model);
        out.speculative = model.speculative;
        let inputs = receivers.map(|value| out.input(model.type_of(value.into())).into()).collect();
        // A function's table holds only what dominates one point.
        let expressions = if model.is_function() { model.len().min(256) } else { model.len() } / 2;
        let builder = Builder {
            context,
            zeros: Type::ALL.map(|ty| out.intern(Const::new(ty, 0))),
            out,
            facts: Facts::with_capacity(model.len()),
            merges: merge::Merges::default(),
            expressions: pure::Expressions::with_capacity(expressions),
            memory: memory::Memory::default(),
            objects: objects::Objects::default(),
            calls: calls::Calls::default(),
            params: joins::Params::default(),
            spare_paths: Vec::new(),
            trouble: Trouble::Decided(false),
            is_validated: false,
            nesting: 0,
        };
        (builder, inputs)
    }

    /// The position of the next operation.
    pub fn now(&self) -> Value {
        Value::at(self.out.len())
    }

    #[inline]
    pub fn int(&mut self, ty: Type, number: i64) -> Operand {
        self.out.intern(Const::int(ty, number))
    }

    #[inline]
    fn zero_like(&self, operand: Operand) -> Operand {
        self.zeros[self.out.type_of(operand) as usize]
    }

    /// Adds an operation that may do anything with its operands.
    pub fn opaque(&mut self, op: Op, args: &[Operand]) -> Value {
        self.escape_all(args);
        self.out.push(op.opcode, op.ty, args, op.detail)
    }

    /// Adds a label, and gives its outputs. No other value lives across it, so nothing that names
    /// one may be reused.
    pub fn label(&mut self, args: &[Operand]) -> Operands {
        self.out.push(Opcode::Label, None, args, Detail::None);
        self.expressions.clear();
        self.memory = memory::Memory::default();
        self.calls.clear();
        self.is_validated = false;
        args.iter().map(|&arg| self.out.output(self.out.type_of(arg)).into()).collect()
    }

    /// Takes the closing jump off the trace, unless it ends in `finish`.
    pub fn reopen(&mut self) -> Option<Jump> {
        let last = self.out.last().filter(|&last| self.out[last].opcode == Opcode::Jump)?;
        let exit = if let Detail::Exit(exit) = self.out[last].detail { Some(exit) } else { None };
        let jump = Jump { args: self.out.args(last).into(), exit };
        self.out.truncate(last.index());
        Some(jump)
    }
}
