//! What the states of one thread share: a heap, a JIT and an interrupt.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::{Rc, Weak};
use std::sync::atomic::{AtomicU64, Ordering};

use holloway::Config;
use holloway::gc::{self, Heap, Interrupt};
use rustc_hash::FxHashMap;

use super::lua::Core;
use super::{Error, ErrorKind, Lua, Result, interrupt};

thread_local! {
    /// It has no destructor, so that a state in another thread-local can still find itself when it is dropped.
    static HOST: RefCell<ManuallyDrop<Weak<Host>>> = const { RefCell::new(ManuallyDrop::new(Weak::new())) };
    static CONFIG: RefCell<Option<Config>> = const { RefCell::new(None) };
}

/// Sets up the JIT and the heap for the states that this thread makes from now on.
///
/// A thread that never calls this has the defaults, whatever the environment says.
///
/// ```
/// use holloway_lua::{Config, configure_thread};
///
/// configure_thread(Config::default().enabled(false))?;
/// # Ok::<(), holloway_lua::Error>(())
/// ```
///
/// # Errors
/// [`ErrorKind::InUse`], if the thread has a state, or a handle to something of one.
pub fn configure_thread(config: Config) -> Result<()> {
    if Host::current().is_some() {
        return Err(Error::new(
            ErrorKind::InUse,
            "this thread has a Lua state or a handle already",
        ));
    }
    // It fails only while the thread ends.
    let _ = CONFIG.try_with(|current| current.replace(Some(config.clone())));
    config.install();
    Ok(())
}

/// It lasts as long as any state or handle of its thread.
pub struct Host {
    states: RefCell<FxHashMap<StateId, Member>>,
    /// The states that have been entered and not left, outermost first.
    pub entered: RefCell<Vec<Lua>>,
    pub interrupt: Interrupt,
    _heap: Heap,
}

/// No two states of a process have the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StateId(u64);

struct Member {
    core: Weak<Core>,
    memory_limit: Option<usize>,
}

impl Host {
    pub fn current() -> Option<Rc<Host>> {
        HOST.with_borrow(|host| host.upgrade())
    }

    pub fn current_or_new() -> Rc<Host> {
        Host::current().unwrap_or_else(|| {
            let config = CONFIG.try_with(|config| config.borrow().clone()).ok().flatten();
            let host = Rc::new(Host {
                states: RefCell::default(),
                entered: RefCell::default(),
                interrupt: Interrupt::new(interrupt::serve),
                _heap: crate::heap::open(&config.unwrap_or_default()),
            });
            HOST.with_borrow_mut(|current| **current = Rc::downgrade(&host));
            host
        })
    }

    pub fn innermost(&self) -> Option<Lua> {
        self.entered.borrow().last().cloned()
    }

    /// The heap has the least limit that any state has set.
    fn apply_memory_limits(&self) {
        let least = self.states.borrow().values().filter_map(|state| state.memory_limit).min();
        gc::set_limit(least.unwrap_or(usize::MAX));
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        HOST.with_borrow_mut(|current| **current = Weak::new());
    }
}

impl StateId {
    /// Its state, unless that is gone or belongs to another thread.
    pub fn find(self) -> Option<Lua> {
        Lua::upgrade(&Host::current()?.states.borrow().get(&self)?.core)
    }
}

/// A state's place among those of its thread.
pub struct Membership {
    pub host: Rc<Host>,
    pub id: StateId,
}

impl Membership {
    pub fn new(host: Rc<Host>, core: Weak<Core>) -> Membership {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let id = StateId(COUNT.fetch_add(1, Ordering::Relaxed));
        host.states.borrow_mut().insert(id, Member { core, memory_limit: None });
        Membership { host, id }
    }

    pub fn set_memory_limit(&self, bytes: Option<usize>) {
        self.host.states.borrow_mut().entry(self.id).and_modify(|state| state.memory_limit = bytes);
        self.host.apply_memory_limits();
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let member = self.host.states.borrow_mut().remove(&self.id);
        if member.is_some_and(|member| member.memory_limit.is_some()) {
            self.host.apply_memory_limits();
        }
        // Handles keep the heap, and with no state left nothing else would collect it.
        if self.host.states.borrow().is_empty() && Rc::strong_count(&self.host) > 1 {
            gc::collect();
        }
    }
}
