//! A file that is ready to run, and the roots that it has in the heap.

use std::cell::{Cell, Ref, RefCell};
use std::panic::{catch_unwind, resume_unwind};
use std::rc::Rc;

use holloway_backend::{EntryId, ExitId, Handler, NativeHost, Statistics, Words};
use holloway_gc::{Exhausted, Pins, Relocator, Roots};
use holloway_ir::eval::{Outcome, Panicked};
use holloway_ir::text::Module;
use holloway_ir::{Const, Opcode, Type};

use crate::calls::{self, Signature};
use crate::code::{Code, Compilation};
use crate::evaluator::Evaluator;
use crate::{Error, program};

/// Runs a file, compiled or in the evaluator. It holds the thread's roots, so a thread has one at a time.
pub struct Machine(Rc<State>);

struct State {
    module: RefCell<Module>,
    signatures: Vec<Signature>,
    code: Option<Code>,
    /// The values that must come through the collection that is under way.
    held: RefCell<Vec<Const>>,
    /// What ran out in this run. To the file, that was a call that panicked.
    exhausted: Cell<Option<Exhausted>>,
}

impl Machine {
    /// Takes a file that has just been read. With no `compilation` it will run in the evaluator.
    pub fn new(module: Module, compilation: Option<Compilation>) -> Result<Machine, Error> {
        let signatures = calls::signatures(&module)?;
        let bumps = program::opcodes(&module).any(|opcode| opcode == Opcode::MallocNursery);
        if bumps && holloway_gc::compiled::describe().nursery.is_none() {
            return Err(Error::Link("it is lowered for a nursery, and there is none".into()));
        }
        let code = compilation.map(|how| Code::new(&module, &signatures, how)).transpose()?;
        let (held, exhausted) = Default::default();
        let state = Rc::new(State { module: module.into(), signatures, code, held, exhausted });
        if let Some(code) = &state.code {
            code.backend.set_handler(Rc::<State>::downgrade(&state));
        }
        holloway_gc::set_roots(Some(state.clone()));
        Ok(Machine(state))
    }

    /// The file, with its instances where they now are. Nothing may collect while it is borrowed.
    pub fn module(&self) -> Ref<'_, Module> {
        self.0.module.borrow()
    }

    /// Runs the first trace until a `finish`, or a guard that has no bridge, and then polls.
    ///
    /// The evaluator tells `on_enter` of each part of it that is entered: 0 is the root, and the
    /// bridges follow.
    ///
    /// # Safety
    /// Every access and call that the file makes on these arguments must be valid.
    pub unsafe fn run(
        &self,
        args: &[u64],
        mut on_enter: impl FnMut(usize),
    ) -> Result<Outcome, Error> {
        let State { code, exhausted, .. } = &*self.0;
        // SAFETY: the caller vouches for the file.
        let mut outcome = unsafe {
            match code {
                Some(code) => code.run(0, args),
                None => {
                    let (module, native) = (&self.module(), NativeHost::new());
                    Evaluator { module, native, on_enter: &mut on_enter, exhausted }.run(0, args)
                }
            }
        };
        if let Outcome::Finish(values) | Outcome::Guard { values, .. } = &mut outcome {
            self.0.poll(values);
        }
        exhausted.take().map_or(Ok(outcome), |exhausted| Err(exhausted.into()))
    }

    /// Does something that may collect, and keeps some values up to date through it.
    pub fn holding(&self, values: &mut Vec<Const>, action: impl FnOnce()) {
        self.0.holding(values, action);
    }

    /// Figures about each trace that was compiled.
    pub fn statistics(&self) -> impl Iterator<Item = Statistics> {
        self.0.code.iter().flat_map(Code::statistics)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        holloway_gc::set_roots(None);
    }
}

impl State {
    fn holding<R>(&self, values: &mut Vec<Const>, action: impl FnOnce() -> R) -> R {
        self.held.replace(std::mem::take(values));
        let result = action();
        *values = self.held.take();
        result
    }

    fn poll(&self, values: &mut Vec<Const>) {
        if holloway_gc::poll_is_due()
            && let Err(payload) = self.holding(values, || catch_unwind(holloway_gc::poll))
        {
            self.exhausted.set(Some(*payload.downcast().unwrap_or_else(|it| resume_unwind(it))));
        }
    }

    fn code(&self) -> &Code {
        self.code.as_ref().expect("only machine code has a handler")
    }

    fn give_back(&self, root: usize, outcome: Outcome, words: &mut Words) -> Result<(), Panicked> {
        let results = self.signatures[root].results().iter().copied();
        *words = calls::returned(outcome, results)?.collect();
        Ok(())
    }
}

impl Handler for State {
    fn call(&self, entry: EntryId, words: &mut Words) -> Result<(), Panicked> {
        let typed = self.signatures[entry.index()].params.iter().zip(words.drain(..));
        let mut args = typed.map(|(&ty, word)| Const::new(ty, word)).collect();
        self.poll(&mut args);
        if self.exhausted.get().is_some() {
            return Err(Panicked);
        }
        let args: Vec<u64> = args.into_iter().map(Const::bits).collect();
        // SAFETY: this is a call that the file makes, and whoever runs it has vouched for those.
        let outcome = unsafe { self.code().run(entry.index(), &args) };
        self.give_back(entry.index(), outcome, words)
    }

    fn finish_call(&self, exit: ExitId, words: &mut Words) -> Result<(), Panicked> {
        // SAFETY: the back end passes an exit that it has just taken, and its words.
        let outcome = unsafe { self.code().leave(exit, words) };
        self.give_back(self.code().root_of(exit), outcome, words)
    }
}

impl Roots for State {
    fn pin(&self, pins: &mut Pins) {
        self.code.iter().for_each(|code| code.backend.pin(pins));
    }

    fn relocate(&self, relocator: &mut Relocator<'_>) {
        self.code.iter().for_each(|code| code.relocate(relocator));
        let mut moved = |address| relocator.relocate(address as usize) as u64;
        self.module.borrow_mut().relocate(&mut moved);
        for value in self.held.borrow_mut().iter_mut().filter(|value| value.ty() == Type::Ref) {
            *value = Const::new(Type::Ref, moved(value.bits()));
        }
    }

    /// The heap is made before the file has been read to its end, and outlives the last run.
    fn heap_changed(&self) {}
}
