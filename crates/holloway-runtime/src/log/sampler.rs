//! Where a thread's time goes.
//!
//! The runtime says what the thread is doing. What comes in long stretches, such as compiling, is clocked. The
//! rest changes too often for a clock, and is sampled: a timer interrupts the thread, and the handler notes the
//! activity and the instruction. The handler writes its samples out itself, so a program that never comes back to
//! the runtime, or is killed, leaves them too. It takes no lock that it would wait for, and allocates nothing.

#![cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "no timer ticks there"))]

use std::cell::Cell;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};

use holloway_backend::ExitId;
use serde::Serialize;

use super::system::{Timer, cpu_nanoseconds};
use super::{Event, LogFile};

/// The CPU time that a line of samples covers.
const WINDOW_NANOSECONDS: u64 = 50_000_000;
/// The most samples in a line. There are fewer unless the file is busy.
const WINDOW_TICKS: usize = 256;
/// More than a line takes with that many.
const LINE_BYTES: usize = 512 + 24 * WINDOW_TICKS;
/// The CPU time between two lines of counts.
const COUNTS_NANOSECONDS: u64 = 500_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activity {
    Interpreting,
    /// On the way from native code into compiled code.
    Entering,
    /// In compiled code, or in what that calls.
    Running,
    /// On the way from an exit to a merge point.
    Leaving,
    Tracing,
    Compiling,
    Logging,
    Collecting,
    /// The same, while compiled code waits.
    CollectingForCode,
}

impl Activity {
    const ALL: [Activity; 9] = {
        use Activity::*;
        [
            Interpreting,
            Entering,
            Running,
            Leaving,
            Tracing,
            Compiling,
            Logging,
            Collecting,
            CollectingForCode,
        ]
    };

    fn clock(self) -> Option<usize> {
        match self {
            Activity::Tracing => Some(0),
            Activity::Compiling => Some(1),
            Activity::Logging => Some(2),
            Activity::Collecting | Activity::CollectingForCode => Some(3),
            _ => None,
        }
    }
}

/// The samples since the last line. Each number in a list is an offset in code memory.
#[derive(Serialize)]
struct Window {
    ticks: u32,
    interpreter: u32,
    entering: u32,
    code: Vec<u32>,
    calls: Vec<u32>,
    collections: Vec<u32>,
    exits: Vec<(u32, u32)>,
}

impl Window {
    fn clear(&mut self) {
        (self.ticks, self.interpreter, self.entering) = (0, 0, 0);
        self.code.clear();
        self.calls.clear();
        self.collections.clear();
        self.exits.clear();
    }
}

#[derive(Serialize)]
pub(crate) struct Samples<'a> {
    cpu_us: u64,
    tracing_us: u64,
    compiling_us: u64,
    logging_us: u64,
    collector_us: u64,
    #[serde(flatten)]
    window: &'a Window,
}

struct Pending {
    window: Window,
    /// When the last line of samples was written, and when counts were last asked for.
    written: u64,
    counted: u64,
    room: Vec<u8>,
}

/// What the thread shares with its handler.
struct Shared {
    log: Arc<LogFile>,
    jit: u32,
    began: u64,
    activity: AtomicU8,
    /// The code and the position of the last exit.
    exit: AtomicU64,
    code_base: AtomicUsize,
    code_bytes: AtomicUsize,
    clocks: [AtomicU64; 4],
    wants_counts: AtomicBool,
    pending: Mutex<Pending>,
}

thread_local! {
    static CURRENT: Cell<*const Shared> = const { Cell::new(ptr::null()) };
}

/// Takes a sample of the thread, which was interrupted at this address.
pub(super) fn tick(address: usize) {
    // SAFETY: a sampler takes its pointer away before it frees what that points to.
    let Some(shared) = (unsafe { CURRENT.get().as_ref() }) else { return };
    let Ok(mut pending) = shared.pending.try_lock() else { return };
    let (Pending { window, written, counted, room }, now) = (&mut *pending, cpu_nanoseconds());
    if (window.ticks as usize) < WINDOW_TICKS {
        shared.sample(address, window);
    }
    if now.saturating_sub(*written) >= WINDOW_NANOSECONDS
        && shared.log.try_write(shared.jit, &shared.event(window, now), room)
    {
        window.clear();
        *written = now;
    }
    if now.saturating_sub(*counted) >= COUNTS_NANOSECONDS {
        shared.wants_counts.store(true, Relaxed);
        *counted = now;
    }
}

impl Shared {
    fn activity(&self) -> Activity {
        Activity::ALL[usize::from(self.activity.load(Relaxed))]
    }

    fn offset(&self, address: usize) -> Option<u32> {
        let offset = address.wrapping_sub(self.code_base.load(Relaxed));
        (offset < self.code_bytes.load(Relaxed)).then_some(offset as u32)
    }

    fn sample(&self, address: usize, window: &mut Window) {
        // The last byte of the call belongs to its operation, as the next may not.
        let call = || self.offset(holloway_backend::waiting_call()?.wrapping_sub(1));
        window.ticks += 1;
        match (self.activity(), self.offset(address)) {
            (_, Some(offset)) => window.code.push(offset),
            (Activity::Interpreting, _) => window.interpreter += 1,
            (Activity::Entering, _) => window.entering += 1,
            // Without a call, it is on the way in or out.
            (Activity::Running, _) => match call() {
                Some(offset) => window.calls.push(offset),
                None => window.entering += 1,
            },
            (Activity::CollectingForCode, _) => window.collections.extend(call()),
            (Activity::Leaving, _) => {
                let exit = self.exit.load(Relaxed);
                window.exits.push(((exit >> 32) as u32, exit as u32));
            }
            _ => {}
        }
    }

    fn event<'a>(&self, window: &'a Window, now: u64) -> Event<'a> {
        let [tracing_us, compiling_us, logging_us, collector_us] =
            self.clocks.each_ref().map(|clock| clock.load(Relaxed) / 1000);
        // The clock of a forked child starts again.
        let cpu_us = now.saturating_sub(self.began) / 1000;
        Event::Samples(Samples {
            cpu_us,
            tracing_us,
            compiling_us,
            logging_us,
            collector_us,
            window,
        })
    }
}

/// It stays on the thread that made it, and takes over from any other there.
pub(super) struct Sampler {
    shared: Arc<Shared>,
    timer: Cell<Option<Timer>>,
    /// When the clock that is running was started.
    since: Cell<u64>,
    /// The time of tracing and compiling that has been charged to some code.
    made: Cell<u64>,
    is_finished: Cell<bool>,
}

impl Sampler {
    /// Unless it `is_sampled`, it has only its clocks.
    pub fn start(log: Arc<LogFile>, jit: u32, is_sampled: bool) -> Sampler {
        fn room<T>() -> Vec<T> {
            Vec::with_capacity(WINDOW_TICKS)
        }
        let (began, (ticks, interpreter, entering)) = (cpu_nanoseconds(), (0, 0, 0));
        let (code, calls, collections, exits) = (room(), room(), room(), room());
        let window = Window { ticks, interpreter, entering, code, calls, collections, exits };
        let room = Vec::with_capacity(LINE_BYTES);
        let (exit, code_base, code_bytes, clocks, wants_counts) = Default::default();
        let shared = Arc::new(Shared {
            log,
            jit,
            began,
            activity: AtomicU8::new(Activity::Interpreting as u8),
            exit,
            code_base,
            code_bytes,
            clocks,
            wants_counts,
            pending: Mutex::new(Pending { window, written: began, counted: began, room }),
        });
        CURRENT.set(Arc::as_ptr(&shared));
        let timer = Cell::new(is_sampled.then(Timer::start).flatten());
        Sampler {
            shared,
            timer,
            since: Cell::new(began),
            made: Cell::new(0),
            is_finished: Cell::new(false),
        }
    }

    pub fn activity(&self) -> Activity {
        self.shared.activity()
    }

    /// Gives what the thread was doing before.
    #[inline]
    pub fn switch(&self, new: Activity) -> Activity {
        let old = self.activity();
        if old.clock() != new.clock() {
            self.stop_clock(old);
        }
        self.shared.activity.store(new as u8, Relaxed);
        old
    }

    #[cold]
    fn stop_clock(&self, activity: Activity) {
        let now = cpu_nanoseconds();
        let elapsed = now.saturating_sub(self.since.replace(now));
        activity.clock().map(|clock| self.shared.clocks[clock].fetch_add(elapsed, Relaxed));
    }

    /// The microseconds of tracing and compiling since this was last asked.
    pub fn take_making_us(&self) -> u64 {
        self.stop_clock(self.activity());
        let total = self.shared.clocks[..2].iter().map(|clock| clock.load(Relaxed)).sum::<u64>();
        (total - self.made.replace(total)) / 1000
    }

    /// Names the exit to which the time of leaving is charged.
    pub fn blame(&self, ExitId { code, at }: ExitId) {
        self.shared.exit.store((code.index() as u64) << 32 | at.index() as u64, Relaxed);
    }

    pub fn set_code(&self, addresses: Range<usize>) {
        self.shared.code_base.store(addresses.start, Relaxed);
        self.shared.code_bytes.store(addresses.len(), Relaxed);
    }

    /// True once in a while.
    #[inline]
    pub fn takes_counts(&self) -> bool {
        let wants = &self.shared.wants_counts;
        wants.load(Relaxed) && wants.swap(false, Relaxed)
    }

    /// Writes the last line of samples, unless that has been done.
    pub fn finish(&self) {
        if self.is_finished.replace(true) {
            return;
        }
        self.stop();
        self.stop_clock(self.activity());
        let Shared { log, jit, pending, .. } = &*self.shared;
        let pending = pending.lock().unwrap_or_else(PoisonError::into_inner);
        log.write(*jit, &self.shared.event(&pending.window, cpu_nanoseconds()));
    }

    fn stop(&self) {
        drop(self.timer.take());
        if CURRENT.get() == Arc::as_ptr(&self.shared) {
            CURRENT.set(ptr::null());
        }
        // The handler may come between any two instructions, so that store must not wait.
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.stop();
    }
}
