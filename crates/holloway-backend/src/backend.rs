//! Compiles traces into code memory, and runs them.

use std::cell::RefCell;
use std::marker::PhantomData;

use holloway_ir::{Descrs, Trace};

use crate::compiler::Compiler;
use crate::memory::CodeMemory;
use crate::x86::X86;
use crate::{BackendError, CodeId, ExitId, Features, Line, Statistics, native};

/// How a [`Backend`] works.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The most bytes of code, for all traces together.
    pub code_limit: usize,
    /// Whether to prove each register allocation right.
    pub check: bool,
    /// Whether to keep each trace's code as text.
    pub listing: bool,
    /// The extensions that code may use, of those that the processor has.
    pub features: Features,
}

impl Default for Options {
    fn default() -> Self {
        Options { code_limit: 256 << 20, check: false, listing: false, features: Features::ALL }
    }
}

impl Options {
    /// The code limit, cut to the distance that every branch can cover.
    pub(crate) fn reachable_limit(&self) -> usize {
        self.code_limit.min(1 << 30)
    }
}

/// One thread's compiled traces. Dropping it frees their code.
///
/// It is re-entrant: a function that compiled code calls may compile, patch and run more code.
pub struct Backend {
    compiler: RefCell<Compiler<X86>>,
    memory: RefCell<CodeMemory>,
    /// Code holds the address of this thread's `errno`, and is unprotected while it is patched.
    thread_bound: PhantomData<*const ()>,
}

impl Backend {
    /// A back end for this processor. It maps no memory until it first compiles.
    pub fn for_host(options: Options) -> Result<Backend, BackendError> {
        let target = native::target(options.features).ok_or(BackendError::NoBackend)?;
        Ok(Backend {
            compiler: RefCell::new(Compiler::new(target, options)),
            memory: RefCell::new(CodeMemory::new(options.reachable_limit())),
            thread_bound: PhantomData,
        })
    }

    /// Compiles a verified trace.
    ///
    /// With an `origin` it is a bridge: its inputs are those of that guard's exit plan, and the guard
    /// goes straight to it from now on. `jump_to` is the root that its closing jump goes to, unless
    /// that goes to the trace itself.
    pub fn compile(
        &self,
        trace: &Trace,
        descrs: &Descrs,
        origin: Option<ExitId>,
        jump_to: Option<CodeId>,
    ) -> Result<CodeId, BackendError> {
        self.compiler.borrow_mut().compile(trace, descrs, (origin, jump_to), |update| {
            self.memory.borrow_mut().install::<X86>(update).map_err(BackendError::MemoryRefused)
        })
    }

    /// Runs a root trace until it, or a trace that it leads to, leaves compiled code.
    ///
    /// `delivered` is set to the inputs of the guard's exit plan, or to the operands of the `finish`.
    /// Those and `args` are in canonical form.
    ///
    /// # Safety
    ///
    /// Every access and call that the traces make on these arguments must be valid, and each bridge
    /// and jump must pass the types that are taken.
    pub unsafe fn run(&self, code: CodeId, args: &[u64], delivered: &mut Vec<u64>) -> ExitId {
        let address = {
            let compiler = self.compiler.borrow();
            let code = compiler.code(code);
            assert!(code.is_root, "only a root trace can be entered");
            assert_eq!(args.len(), code.input_count(), "there is one argument for each input");
            self.memory.borrow().address(code.start)
        };
        let mut taken = None;
        let mut on_exit = |state: &native::ExitState| {
            let compiler = self.compiler.borrow();
            let (exit, places) = compiler.exit(state.code(), state.exit());
            delivered.clear();
            // SAFETY: these are the places that were recorded for the exit that was just taken.
            delivered
                .extend(places.iter().map(|&(loc, ty)| ty.canonical(unsafe { state.read(loc) })));
            taken = Some(exit);
        };
        // SAFETY: this is a root's prologue, which reads as many arguments as there are. The code
        // lives as long as `self`, and the caller vouches for what it does.
        unsafe { native::enter(address, args.as_ptr(), &mut on_exit) };
        taken.expect("code is left through an exit")
    }

    /// The bytes of code that a trace takes.
    pub fn code_size(&self, code: CodeId) -> usize {
        self.statistics(code).code_bytes
    }

    /// Figures about a trace.
    pub fn statistics(&self, code: CodeId) -> Statistics {
        self.compiler.borrow().code(code).statistics
    }

    /// A trace's code as it was first written. It is empty without [`Options::listing`].
    pub fn listing(&self, code: CodeId) -> Vec<Line> {
        self.compiler.borrow().code(code).listing.clone()
    }
}
