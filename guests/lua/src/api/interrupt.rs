//! Stopping a state from outside.
//!
//! The hook panics, since no protected call in Lua catches a panic. The way in turns that into an error. The
//! request stands until the state's outermost call has ended with it, so Rust code cannot swallow it either.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use holloway::gc::Interrupt;

use super::tenancy::Host;
use super::{Error, ErrorKind, Lua, transit};
use crate::interpreter::Activation;

/// Stops the Lua code of one state, from any thread. [`Lua::interrupt_handle`] gives it.
///
/// ```
/// # use holloway_lua::{ErrorKind, Lua};
/// let lua = Lua::new();
/// let handle = lua.interrupt_handle();
/// std::thread::spawn(move || handle.interrupt());
/// let error = lua.load("while true do pcall(function() while true do end end) end").exec();
/// assert_eq!(error.unwrap_err().kind(), ErrorKind::Interrupted);
/// ```
#[derive(Clone, Debug)]
pub struct InterruptHandle {
    is_requested: Arc<AtomicBool>,
    line: Interrupt,
}

impl InterruptHandle {
    pub(super) fn new(host: &Host) -> InterruptHandle {
        InterruptHandle { is_requested: Arc::default(), line: host.interrupt.clone() }
    }

    /// Makes the state's current call fail with [`ErrorKind::Interrupted`], or else the next that runs Lua code.
    ///
    /// It neither blocks nor allocates, so a signal handler may call it.
    pub fn interrupt(&self) {
        self.is_requested.store(true, SeqCst);
        self.line.raise();
    }

    /// Withdraws a request that has not taken effect, such as one that came just after its call had ended.
    pub fn cancel(&self) {
        self.is_requested.store(false, SeqCst);
    }
}

/// The payload of the panic.
pub struct Stop(pub Error);

impl Host {
    /// A state that runs under an interrupted one must stop too.
    fn must_stop(&self) -> bool {
        self.entered.borrow().iter().any(|lua| lua.core.interrupt.is_requested.load(SeqCst))
    }

    /// Has the next poll heed a request that still stands.
    pub fn renew_interrupt(&self) {
        if self.must_stop() {
            self.interrupt.raise();
        }
    }
}

impl Lua {
    pub(super) fn stop_if_interrupted(&self) {
        if self.host().must_stop() {
            let traceback = transit::traceback(self.state(), self.state().running.get(), 0);
            let error =
                Error::new(ErrorKind::Interrupted, "interrupted").or_traceback(Some(traceback));
            std::panic::resume_unwind(Box::new(Stop(error)));
        }
    }
}

/// The thread's hook. Where no function is running yet, it leaves the request to a later poll.
pub fn serve() {
    let Some(host) = Host::current() else { return };
    let Some(innermost) = host.innermost() else { return };
    if Activation::exposed(0, |frame| frame.get(0).is_function()) == Some(true) {
        innermost.stop_if_interrupted();
    }
    host.renew_interrupt();
}
