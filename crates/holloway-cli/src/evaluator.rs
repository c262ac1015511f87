//! Runs a file as it is written, without machine code.

use std::cell::Cell;

use holloway_backend::NativeHost;
use holloway_gc::Exhausted;
use holloway_ir::eval::{self, Host, Outcome, Panicked};
use holloway_ir::text::Module;
use holloway_ir::{Abi, CallDescr, NewDescr, Opcode, Scalar, Target, Type};

use crate::calls;

/// Calls of traces recurse on the native stack.
const MAX_DEPTH: u32 = 1000;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// Whether an evaluation is under way on this thread. The collector cannot see its values, so a
/// function that it calls must not collect.
pub fn is_evaluating() -> bool {
    DEPTH.get() > 0
}

/// A host that can also call the traces of a file.
pub(crate) struct Evaluator<'a> {
    pub module: &'a Module,
    pub native: NativeHost,
    /// It is told of each part of the first trace that is entered: 0 is the root, and bridges follow.
    pub on_enter: &'a mut dyn FnMut(usize),
    pub exhausted: &'a Cell<Option<Exhausted>>,
}

impl Evaluator<'_> {
    /// Runs a root until a `finish`, or a guard that has no bridge.
    pub fn run(&mut self, number: usize, args: &[u64]) -> Outcome {
        DEPTH.set(DEPTH.get() + 1);
        let outcome = self.follow(number, args.to_vec());
        DEPTH.set(DEPTH.get() - 1);
        outcome
    }

    fn follow(&mut self, number: usize, mut args: Vec<u64>) -> Outcome {
        let module = self.module;
        let tree = module.trees().nth(number).expect("the calls were checked");
        let (mut part, mut target) = (0, Target::Entry);
        loop {
            if number == 0 {
                (self.on_enter)(part);
            }
            let trace = tree.traces().nth(part).expect("it is the root or a bridge");
            let outcome =
                eval::enter(trace, target, &module.descrs, self, &args, &mut { u64::MAX });
            let values = match &outcome {
                Outcome::Jump(values) => {
                    (part, target) = (0, trace.target);
                    values
                }
                Outcome::Guard { position, values } => {
                    let later = tree.bridges[part..].iter().position(|it| it.exit == *position);
                    let Some(distance) = later else { return outcome };
                    (part, target) = (part + distance + 1, Target::Entry);
                    values
                }
                Outcome::Finish(_) | Outcome::OutOfFuel => return outcome,
            };
            args = values.iter().map(|value| value.bits()).collect();
        }
    }
}

impl Host for Evaluator<'_> {
    fn call(
        &mut self,
        descr: &CallDescr,
        function: u64,
        args: &[u64],
        outputs: &mut [u64],
    ) -> Result<(), Panicked> {
        if descr.abi != Abi::Compiled {
            return self.native.call(descr, function, args, outputs);
        }
        if DEPTH.get() > MAX_DEPTH {
            self.exhausted.set(Some(Exhausted::Stack));
            return Err(Panicked);
        }
        let whole = |&scalar| Type::ALL.into_iter().find(|&ty| Scalar::from(ty) == scalar);
        let results = descr.results.iter().map(|it| whole(it).expect("the calls were checked"));
        let words = calls::returned(self.run(function as usize, args), results)?;
        outputs.iter_mut().zip(words).for_each(|(output, word)| *output = word);
        Ok(())
    }

    fn load(&mut self, address: u64, scalar: Scalar) -> u64 {
        self.native.load(address, scalar)
    }

    fn store(&mut self, address: u64, scalar: Scalar, word: u64) {
        self.native.store(address, scalar, word);
    }

    fn copy(&mut self, to: u64, from: u64, bytes: u64) {
        self.native.copy(to, from, bytes);
    }

    fn allocate(&mut self, descr: &NewDescr, length: u64) -> u64 {
        self.native.allocate(descr, length)
    }

    fn reserve(&mut self, bytes: u64) -> u64 {
        self.native.reserve(bytes)
    }

    fn remember(&mut self, address: u64, bytes: u64) {
        self.native.remember(address, bytes);
    }

    fn interrupts(&mut self, guard: Opcode) -> bool {
        self.native.interrupts(guard)
    }

    fn thread_word(&mut self, offset: i64) -> u64 {
        self.native.thread_word(offset)
    }

    fn timestamp(&mut self) -> u64 {
        self.native.timestamp()
    }
}
