//! Machine code as text.

use std::fmt;
use std::ops::Range;

use holloway_ir::{Descrs, Trace, Type, Value};

use crate::code::Code;
use crate::compiler::Compiler;
use crate::environment::Environment;
use crate::location::Loc;
use crate::nominate::{Loops, Nominator};
use crate::target::Target;
use crate::{BackendError, CodeId, EntryId, Features, Linkage, Options, Statistics};

/// What a stretch of code is for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Part {
    /// Setting up the frame and the inputs.
    Entry,
    /// An operation, with the moves that come before it.
    Operation(Value),
    /// The rare case of an operation, out of line.
    SlowPath(Value),
    /// What all the exit stubs share.
    Leave,
    /// The stub of a guard.
    Exit(Value),
    /// Data.
    Constants,
}

impl Part {
    pub(crate) fn rename(&mut self, origin: impl Fn(Value) -> Value) {
        if let Part::Operation(at) | Part::SlowPath(at) | Part::Exit(at) = self {
            *at = origin(*at);
        }
    }
}

/// Why the allocator of a function made a move.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Reason {
    /// The value is wanted in its slot later.
    Spill,
    /// It had no register until here.
    Reload,
    /// A constant is wanted in a register.
    Constant,
    /// The instruction takes the value in another register, or overwrites it.
    Operand,
    /// A result is wanted in another place than it is made in.
    Result,
    /// The value has waited in another register, because an instruction needed its own.
    Preserve,
    /// The block at the end of an edge takes the value elsewhere.
    Edge,
    /// The function or the loop takes the value elsewhere than its first block wants it.
    Entry,
}

impl Reason {
    pub(crate) fn of_load(from: Loc) -> Reason {
        if from.slot().is_some() { Reason::Reload } else { Reason::Constant }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One instruction or constant.
#[derive(Clone, Debug)]
pub struct Line {
    /// What it is for.
    pub part: Part,
    /// Why it is there, if it is a move that the allocator of a function has added.
    pub reason: Option<Reason>,
    /// Its offset in code memory.
    pub address: u32,
    /// Its encoding.
    pub bytes: Vec<u8>,
    /// Its assembly text, in the syntax of GNU `as`. Branches show the offset that they go to,
    /// and words of the data pages go by their names.
    pub text: String,
    /// The target's way to complete the text, once the code is placed and its branches are aimed.
    complete: fn(&mut Line),
}

impl Line {
    pub(crate) fn new(part: Part, span: Range<u32>, text: String, complete: fn(&mut Line)) -> Line {
        Line { part, reason: None, address: span.start, bytes: vec![0; span.len()], text, complete }
    }

    /// Fills the line in from finished `code`, which is placed at `start`.
    pub(crate) fn place(&mut self, start: u32, code: &[u8]) {
        let length = self.bytes.len();
        self.bytes.copy_from_slice(&code[self.address as usize..][..length]);
        self.address += start;
        (self.complete)(self);
    }
}

/// A [`Compiler`] for any target, whose code goes nowhere.
trait AnyCompiler {
    fn options(&mut self) -> &mut Options;
    fn new_entry(&mut self, params: &[Type], results: &[Type]) -> EntryId;
    fn compile(
        &mut self,
        source: (&Trace, &Descrs),
        environment: &Environment,
        linkage: Linkage,
        nominator: &mut dyn Nominator,
    ) -> Result<CodeId, BackendError>;
    fn code(&self, id: CodeId) -> &Code;
}

impl<T: Target> AnyCompiler for Compiler<T> {
    fn options(&mut self) -> &mut Options {
        &mut self.options
    }

    fn new_entry(&mut self, params: &[Type], results: &[Type]) -> EntryId {
        self.new_entry(params, results)
    }

    fn compile(
        &mut self,
        source: (&Trace, &Descrs),
        environment: &Environment,
        linkage: Linkage,
        nominator: &mut dyn Nominator,
    ) -> Result<CodeId, BackendError> {
        self.compile(source, None, environment, linkage, nominator, |_| Ok(()))
    }

    fn code(&self, id: CodeId) -> &Code {
        self.code(id)
    }
}

/// Compiles traces for any target, on any host, only to show their code.
pub struct Lister {
    compiler: Box<dyn AnyCompiler>,
    environment: Environment,
}

#[cfg(feature = "all-targets")]
impl Lister {
    /// The names of the targets. The levels are those of the x86-64 ABI.
    pub const TARGETS: &[&str] =
        &["x86_64", "x86_64-v2", "x86_64-v3", "i686", "i686-v2", "i686-v3", "aarch64", "s390x"];

    /// A lister for one of [`TARGETS`](Self::TARGETS).
    pub fn for_target(name: &str) -> Option<Lister> {
        use crate::{aarch64::AArch64, s390x::S390x, x86::X86};
        Some(match name {
            "x86_64" => Self::new(X86::<8> { features: Features::NONE }),
            "x86_64-v2" => {
                Self::new(X86::<8> { features: Features { sse41: true, ..Features::NONE } })
            }
            "x86_64-v3" => Self::new(X86::<8> { features: Features::ALL }),
            "i686" => Self::new(X86::<4> { features: Features::NONE }),
            "i686-v2" => {
                Self::new(X86::<4> { features: Features { sse41: true, ..Features::NONE } })
            }
            "i686-v3" => Self::new(X86::<4> { features: Features::ALL }),
            "aarch64" => Self::new(AArch64),
            "s390x" => Self::new(S390x),
            _ => return None,
        })
    }
}

impl Lister {
    /// A lister for the code that this processor would run.
    pub fn for_host() -> Result<Lister, BackendError> {
        crate::native::target(Features::ALL).map(Self::new)
    }

    fn new(target: impl Target + 'static) -> Lister {
        let options = Options { check: true, listing: true, ..Options::default() };
        let compiler = Box::new(Compiler::new(target, options));
        Lister { compiler, environment: Environment::placeholder(None) }
    }

    /// Compiles for a heap with a nursery, in which the constants in this range can move.
    /// The default is a heap without one.
    pub fn with_nursery(self, range: Range<u64>) -> Lister {
        Lister { environment: Environment::placeholder(Some(range)), ..self }
    }

    /// Refuses code beyond so many bytes.
    pub fn with_code_limit(mut self, bytes: usize) -> Lister {
        self.compiler.options().code_limit = bytes;
        self
    }

    /// Like [`Backend::new_entry`](crate::Backend::new_entry).
    pub fn new_entry(&mut self, params: &[Type], results: &[Type]) -> EntryId {
        self.compiler.new_entry(params, results)
    }

    /// Like [`Backend::compile`](crate::Backend::compile).
    pub fn compile(
        &mut self,
        trace: &Trace,
        descrs: &Descrs,
        linkage: Linkage,
    ) -> Result<CodeId, BackendError> {
        self.compile_nominated(trace, descrs, linkage, &mut Loops::default())
    }

    /// Like [`Backend::compile_nominated`](crate::Backend::compile_nominated).
    pub fn compile_nominated(
        &mut self,
        trace: &Trace,
        descrs: &Descrs,
        linkage: Linkage,
        nominator: &mut dyn Nominator,
    ) -> Result<CodeId, BackendError> {
        self.compiler.compile((trace, descrs), &self.environment, linkage, nominator)
    }

    /// Like [`Backend::statistics`](crate::Backend::statistics).
    pub fn statistics(&self, code: CodeId) -> Statistics {
        self.compiler.code(code).statistics
    }

    /// The code of a trace, before any bridge was attached to it.
    pub fn listing(&self, code: CodeId) -> &[Line] {
        &self.compiler.code(code).listing
    }
}
