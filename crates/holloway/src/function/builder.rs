//! A function as it is being described.
//!
//! Operations go into one arena in the order of the calls that make them, and each block chains its own.
//! All that can be checked without the whole graph is checked at once.

use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use holloway_ir::{self as ir, Const, Detail, Opcode, Operand, Scratch, Trace, scratch};

use super::module::{Body, Shared};
use super::nominate::{Loops, Nominator};
use super::value::{Owner, Repr};
use super::{Error, ErrorKind, FunctionId, Type, Value};

/// A block of one [`Builder`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Block {
    owner: Owner,
    pub(super) number: ir::Block,
}

/// `b` and a number, as errors show it. The entry is `b0`.
impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b{}", self.number.index())
    }
}

#[derive(Default)]
pub(super) struct BlockData {
    /// Its run of [`Builder::params`].
    pub params: Range<usize>,
    /// Its run of [`Builder::edges`].
    pub edges: Range<usize>,
    /// The ends of its chain of operations.
    pub first: Option<ir::Value>,
    last: Option<ir::Value>,
    pub is_ended: bool,
    pub is_cold: bool,
}

/// An edge, whose arguments are the next operands of its terminator.
pub(super) struct Edge {
    pub to: ir::Block,
    pub case: Option<i64>,
}

/// Where an operation or a parameter stands.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub block: ir::Block,
    pub next: Option<ir::Value>,
}

/// Describes one function. It comes from [`Module::build`](super::Module::build).
///
/// Operations are appended to the current block, which is the entry at first. Blocks may be filled in
/// any order, and left and taken up again. Those that the entry does not lead to are dropped.
///
/// No method reports a mistake. The builder keeps the first, and [`compile`](Self::compile) gives it:
///
/// ```
/// use holloway::function::{Module, Type::F64, Type::I64};
///
/// let module = Module::new()?;
/// let mut f = module.build(module.declare("half", &[I64], &[F64])?)?;
/// let half = f.mul(0.5, f.params(f.entry())[0]);
/// f.ret(&[half]);
/// assert_eq!(
///     f.compile().unwrap_err().to_string(),
///     "function `half`: block b0: v0 is i64, but `mul` expects f64",
/// );
/// # Ok::<(), holloway::function::Error>(())
/// ```
pub struct Builder {
    pub(super) module: Rc<Shared>,
    pub(super) function: FunctionId,
    owner: Owner,
    /// Every operation and parameter. It has no blocks of its own.
    pub(super) arena: Trace,
    /// For each of those.
    pub(super) places: Scratch<Place>,
    pub(super) blocks: Scratch<BlockData>,
    pub(super) params: Scratch<Value>,
    pub(super) edges: Scratch<Edge>,
    pub(super) current: ir::Block,
    /// How many operands are staged for the operation that is being made.
    passed: usize,
    /// The results of the last call.
    pub(super) results: Scratch<Value>,
    wants_optimising: bool,
    size: usize,
    error: Option<Error>,
}

impl Builder {
    /// The most blocks, parameters, edges, operations and operands that a function may have in all.
    pub const MAX_SIZE: usize = 1 << 23;
    /// Up to this size, the arena is kept for the next function.
    const SMALL: usize = 1 << 11;

    pub(super) fn new(module: Rc<Shared>, function: FunctionId, params: &[Type]) -> Builder {
        let mut builder = Builder {
            arena: module.spare_arena.take(),
            module,
            function,
            owner: Owner::new(),
            places: scratch!(Place),
            blocks: scratch!(BlockData),
            params: scratch!(Value),
            edges: scratch!(Edge),
            current: ir::Block::ENTRY,
            passed: 0,
            results: scratch!(Value),
            wants_optimising: false,
            size: 0,
            error: None,
        };
        builder.block(params);
        builder
    }

    /// The block that runs first. Its parameters are the function's, and no edge may lead to it.
    #[inline]
    pub fn entry(&self) -> Block {
        self.handle(ir::Block::ENTRY)
    }

    /// Makes an empty block. The current block stays the same.
    pub fn block(&mut self, params: &[Type]) -> Block {
        let (number, start) = (ir::Block::at(self.blocks.len()), self.params.len());
        self.charge(1 + params.len());
        for &ty in params {
            let param = self.output(ty, number);
            self.params.push(param);
        }
        self.blocks.push(BlockData { params: start..self.params.len(), ..BlockData::default() });
        self.handle(number)
    }

    /// The parameters of a block.
    ///
    /// # Panics
    /// If the block is another builder's.
    #[track_caller]
    #[inline]
    pub fn params(&self, block: Block) -> &[Value] {
        assert!(block.owner == self.owner, "block {block} belongs to another builder");
        &self.params[self.blocks[block.number.index()].params.clone()]
    }

    /// Makes a block the current one.
    #[inline]
    pub fn switch_to(&mut self, block: Block) {
        if self.owns(block) {
            self.current = block.number;
        }
    }

    /// Says that a block seldom runs, so that it is kept out of the way of the others.
    pub fn set_cold(&mut self, block: Block) {
        if self.owns(block) {
            self.blocks[block.number.index()].is_cold = true;
        }
    }

    /// Has the function optimised when it is compiled, which then takes about twice as long.
    ///
    /// That folds constants, shares common subexpressions and loads, turns division by a constant into
    /// multiplication, and moves invariant work out of loops. Without it, only unused work is dropped.
    pub fn optimise(&mut self) {
        self.wants_optimising = true;
    }

    /// Checks the function, and gives it machine code.
    ///
    /// After an error the function is still undefined, and can be built again.
    pub fn compile(self) -> Result<(), Error> {
        self.compile_with(&mut Loops::default())
    }

    /// Like [`compile`](Self::compile), with another [`Nominator`] than [`Loops`].
    pub fn compile_with(mut self, nominator: &mut dyn Nominator) -> Result<(), Error> {
        let laid_out = self.error.take().map_or_else(|| self.lay_out(), Err);
        let (module, function, wants_optimising) =
            (self.module.clone(), self.function, self.wants_optimising);
        if self.size <= Self::SMALL {
            self.arena.clear();
            module.spare_arena.set(std::mem::take(&mut self.arena));
        }
        drop(self);
        let defined = laid_out.and_then(|(laid_out, cfg)| {
            module.define(function, Body { function: laid_out, wants_optimising }, &cfg, nominator)
        });
        defined.map_err(|error| error.in_function(&module.declaration(function).name))
    }

    #[inline]
    pub(super) fn handle(&self, number: ir::Block) -> Block {
        Block { owner: self.owner, number }
    }

    #[inline]
    pub(super) fn value(&self, at: ir::Value) -> Value {
        self.defined(at, Type::of(self.arena.type_of(at.into())))
    }

    fn defined(&self, at: ir::Value, ty: Type) -> Value {
        Value(Repr::Defined { ty, at, owner: self.owner })
    }

    #[inline]
    pub(super) fn owns(&mut self, block: Block) -> bool {
        if block.owner != self.owner {
            let fault = format_args!("{block} belongs to another builder");
            self.refuse(Error::new(ErrorKind::Foreign, fault));
        }
        block.owner == self.owner
    }

    #[cold]
    pub(super) fn refuse(&mut self, error: Error) {
        let block = self.handle(self.current);
        self.error.get_or_insert(error.in_block(block));
    }

    #[cold]
    pub(super) fn refuse_type(&mut self, value: Value, user: &str, expected: impl fmt::Display) {
        let fault = format_args!("is {}, but `{user}` expects {expected}", value.ty());
        self.refuse(Error::of_value(ErrorKind::WrongType, value, fault));
    }

    #[inline]
    pub(super) fn charge(&mut self, size: usize) {
        self.size = self.size.saturating_add(size);
        if self.size > Self::MAX_SIZE && self.error.is_none() {
            let fault = format_args!("the limit of {} on its size is passed", Self::MAX_SIZE);
            self.error = Some(Error::new(ErrorKind::TooLarge, fault));
        }
    }

    /// Adds an operand, which must have this type, to the operation that is being made.
    #[inline]
    pub(super) fn pass(&mut self, user: &str, value: Value, ty: Type) {
        match value.0 {
            _ if self.error.is_some() => {}
            Repr::Defined { owner, .. } if owner != self.owner => {
                self.refuse(Error::of_value(
                    ErrorKind::Foreign,
                    value,
                    "belongs to another builder",
                ));
            }
            _ if !value.serves_as(ty) => self.refuse_type(value, user, ty),
            Repr::Defined { at, .. } => self.stage(at.into()),
            Repr::Constant { word, .. } => {
                let constant = self.arena.intern(Const::new(ty.ir(), word));
                self.stage(constant);
            }
        }
    }

    #[inline]
    fn stage(&mut self, operand: Operand) {
        self.arena.stage(operand);
        self.passed += 1;
    }

    /// Likewise, for an integer of either width.
    pub(super) fn pass_integer(&mut self, user: &str, value: Value) {
        match value.0 {
            // A `u32` above the signed range must keep its value.
            Repr::Constant { ty: Type::I32, .. } => self.pass(user, value, Type::I64),
            _ if value.ty().ir().kind() == ir::Kind::Int => self.pass(user, value, value.ty()),
            _ => self.refuse_type(value, user, "an integer"),
        }
    }

    /// Refuses a list of values unless there are as many as `taker` takes.
    pub(super) fn count(
        &mut self,
        user: &str,
        values: &[Value],
        taker: &dyn fmt::Display,
        count: usize,
    ) {
        if values.len() != count {
            let plural = if values.len() == 1 { "" } else { "s" };
            let fault =
                format_args!("`{user}` passes {} value{plural}, but {taker} {count}", values.len());
            self.refuse(Error::new(ErrorKind::WrongCount, fault));
        }
    }

    /// Appends an operation on the operands that were passed, unless there has been an error.
    pub(super) fn append(
        &mut self,
        opcode: Opcode,
        ty: Option<Type>,
        detail: Detail,
    ) -> Option<ir::Value> {
        let count = std::mem::take(&mut self.passed);
        self.charge(1 + count);
        if self.error.is_some() {
            return None;
        }
        let block = &mut self.blocks[self.current.index()];
        if block.is_ended {
            self.refuse(Error::new(ErrorKind::AfterTerminator, "it goes on after its terminator"));
            return None;
        }
        let at = self.arena.push_staged(opcode, ty.map(Type::ir), count, detail);
        self.places.push(Place { block: self.current, next: None });
        match block.last.replace(at) {
            Some(last) => self.places[last.index()].next = Some(at),
            None => block.first = Some(at),
        }
        Some(at)
    }

    /// Appends an operation that has a result.
    pub(super) fn compute(&mut self, opcode: Opcode, ty: Type, detail: Detail) -> Value {
        self.append(opcode, Some(ty), detail).map_or(Value::zero(ty), |at| self.defined(at, ty))
    }

    fn output(&mut self, ty: Type, block: ir::Block) -> Value {
        if self.error.is_some() {
            return Value::zero(ty);
        }
        self.places.push(Place { block, next: None });
        let at = self.arena.output(ty.ir());
        self.defined(at, ty)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("function", &self.function).finish_non_exhaustive()
    }
}
