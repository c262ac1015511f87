//! What compiled code asks for on its slow paths.
//!
//! Each function here is called by a few lines of assembly, which save every register before and load
//! them all again afterward. So the code at each site is no more than a call or a jump.
//!
//! # Safety
//!
//! Only that assembly may call them, on behalf of the innermost activation.

use holloway_gc::compiled;
use holloway_ir::eval::Panicked;
use holloway_ir::object::HEADER_BYTES;

use super::{ANCHOR, Activation, INNERMOST, Places, REGISTERS};
use crate::location::Loc;
use crate::native::{self, Saved};
use crate::safepoint::Callee;
use crate::{CodeId, ExitId, Handler, Words};

/// # Safety
///
/// Compiled code is running, and the result is not kept beyond the routine.
unsafe fn innermost<'a>() -> &'a Activation<'a> {
    // SAFETY: `run` lists its activation for as long as the code runs.
    unsafe { &*INNERMOST.get().cast() }
}

/// A guard has failed. Its frame returns, to `run` or with the results that the handler gives.
pub unsafe extern "C" fn leave(saved: Saved) {
    // SAFETY: an exit's stub has jumped here.
    let (activation, (code, number, bottom)) = unsafe { (innermost(), saved.exit()) };
    let (compiler, memory) =
        (activation.backend.compiler.borrow(), activation.backend.memory.borrow());
    let record = compiler.code(CodeId(code));
    let exit = ExitId { code: CodeId(code), at: record.exits.guard(number) };
    let top = bottom + record.statistics.frame_bytes as usize;
    let places = Places { registers: Some(saved), top: Some(top), data: memory.data() };
    // SAFETY: these are the places that were recorded for the exit, and its frame still stands.
    let values = record.exits.delivered(number).map(|place| unsafe { places.read(place) });
    let caller = native::caller(top);
    // SAFETY: that is the frame's caller.
    unsafe { saved.return_to(caller) };
    if caller == activation.base.get() {
        activation.delivered.borrow_mut().extend(values);
        return activation.exit.set(Some(exit));
    }
    let mut words = Words::new();
    values.for_each(|value| words.push(value));
    drop((compiler, memory));
    activation.complete_call(saved, caller, &mut words, |handler, words| {
        handler.finish_call(exit, words)
    });
}

/// A compiled call has found no code, or a poll due.
pub unsafe extern "C" fn handle(saved: Saved) {
    // SAFETY: compiled code has called here.
    let (activation, caller) = (unsafe { innermost() }, saved.caller());
    let (compiler, memory) =
        (activation.backend.compiler.borrow(), activation.backend.memory.borrow());
    let Callee::Compiled { entry, .. } = activation.frame(&compiler, caller).safepoint.callee
    else {
        unreachable!("only a compiled call goes to the handler")
    };
    let places = Places { registers: Some(saved), top: None, data: memory.data() };
    let params = compiler.signatures[entry.index()].params.iter();
    let mut words = Words::new();
    // SAFETY: the call has put its arguments in these places.
    params.for_each(|&place| words.push(unsafe { places.read(place) }));
    drop((compiler, memory));
    activation
        .complete_call(saved, caller, &mut words, |handler, words| handler.call(entry, words));
}

/// A bump has found no room.
pub unsafe extern "C" fn allocate(saved: Saved) {
    // SAFETY: compiled code has called here.
    let (activation, caller) = (unsafe { innermost() }, saved.caller());
    let callee = activation.frame(&activation.backend.compiler.borrow(), caller).safepoint.callee;
    activation.suspend(saved, caller);
    // SAFETY: the trace's author vouches for its allocations, and the registers are the safepoint's.
    unsafe {
        let (result, payload) = match callee {
            Callee::Reserve { bytes, result } => {
                (result, compiled::reserve(bytes as usize).add(HEADER_BYTES as usize))
            }
            Callee::Allocate { header, length, result } => {
                let length = saved.place(length).read() as usize;
                (result, compiled::allocate(header as usize, length))
            }
            _ => unreachable!("only a bump asks for room"),
        };
        saved.place(result).write(payload.expose_provenance() as u64);
    }
}

/// A barrier has found a clean card.
pub unsafe extern "C" fn remember(saved: Saved) {
    // SAFETY: a barrier passes its address.
    compiled::remember(unsafe { saved.argument().read() });
}

/// A call has returned to a frame that the collector had left out of its minor collections.
pub unsafe extern "C" fn pass_watermark(saved: Saved) {
    // SAFETY: the return was to the watermark's code, which goes on to the address left here.
    unsafe { saved.argument().write(innermost().watermarks.borrow_mut().pass()) }
}

impl Activation<'_> {
    /// Lets the frames from `bottom` outward be found.
    fn suspend(&self, saved: Saved, bottom: usize) {
        ANCHOR.set(bottom);
        self.saved.set(Some(saved));
    }

    /// Has the handler make the call that a frame is in, and leaves its outcome as compiled code would.
    fn complete_call(
        &self,
        saved: Saved,
        bottom: usize,
        words: &mut Words,
        call: impl FnOnce(&dyn Handler, &mut Words) -> Result<(), Panicked>,
    ) {
        let handler = self.backend.handler.borrow().as_ref().and_then(|handler| handler.upgrade());
        self.suspend(saved, bottom);
        let outcome = call(&*handler.expect("compiled calls have a handler"), words);

        let (compiler, memory) = (self.backend.compiler.borrow(), self.backend.memory.borrow());
        let frame = self.frame(&compiler, bottom);
        let Callee::Compiled { entry, on_panic, .. } = frame.safepoint.callee else {
            unreachable!("a compiled frame's caller is in a compiled call")
        };
        let results = &compiler.signatures[entry.index()].results;
        if outcome.is_err() {
            words.clear();
            words.resize(results.len(), 0);
            let start = compiler.code(frame.code).start;
            if !self.is_diverted_by_force(frame, start) {
                self.divert(
                    frame,
                    start,
                    on_panic.expect("a call that panics has a guard for that"),
                );
            }
        }
        assert_eq!(words.len(), results.len(), "the handler gives the entry's results");
        for (&(loc, ty), &word) in results.iter().zip(&*words) {
            let word = REGISTERS.held(ty, word);
            match loc {
                // SAFETY: the registers are loaded from here when the routine returns.
                Loc::Reg(reg) => unsafe { saved.place(reg).write(word) },
                Loc::Data(transfer) => memory.data().set(transfer, word),
                _ => unreachable!("results are in registers or transfer words"),
            }
        }
    }
}
