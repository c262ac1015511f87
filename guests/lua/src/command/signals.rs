//! Ctrl-C, and writing to a closed pipe.
//!
//! The first Ctrl-C during a call is an error in that call. Any other ends the process, unless it is meant
//! for the command that `os.execute` runs.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use holloway::gc::Interrupt;
use nix::sys::signal::{SigSet, Signal};
use signal_hook::consts::{SIGINT, SIGPIPE};
use signal_hook::iterator::{Handle, Signals};
use signal_hook::{flag, low_level};

use crate::host::shell::{CTRL_C, WAITING};

/// What the next Ctrl-C is to raise.
static ARMED: Mutex<Option<Interrupt>> = Mutex::new(None);

pub struct Listener(Signals);
pub struct Stopper(Handle);

pub fn listen() -> io::Result<(Listener, Stopper)> {
    // Rust ignores this signal, and a program that does not check its writes would then never end.
    flag::register_conditional_default(SIGPIPE, Arc::new(AtomicBool::new(true)))?;
    flag::register(SIGINT, CTRL_C.clone())?;
    let signals = Signals::new([SIGINT])?;
    let stopper = Stopper(signals.handle());
    Ok((Listener(signals), stopper))
}

impl Listener {
    /// Acts on signals until it is stopped.
    pub fn serve(mut self) {
        // The handler then runs on Lua's thread, so `os.execute` cannot return before it has.
        let _ = SigSet::from(Signal::SIGINT).thread_block();
        for _ in &mut self.0 {
            if WAITING.load(SeqCst) == 0 && CTRL_C.swap(false, SeqCst) {
                arm(None).unwrap_or_else(|| die_of_ctrl_c()).raise();
            }
        }
    }
}

impl Stopper {
    pub fn stop(&self) {
        self.0.close();
    }
}

fn arm(interrupt: Option<Interrupt>) -> Option<Interrupt> {
    std::mem::replace(&mut ARMED.lock().expect("nothing panics with this lock"), interrupt)
}

pub fn interruptibly<T>(interrupt: &Interrupt, action: impl FnOnce() -> T) -> T {
    arm(Some(interrupt.clone()));
    let result = action();
    arm(None);
    result
}

/// A shell tells this from an exit status, and stops the script that it is running.
pub fn die_of_ctrl_c() -> ! {
    let _ = low_level::emulate_default_handler(SIGINT);
    unreachable!("the signal ends the process")
}
