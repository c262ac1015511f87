//! One thread's JIT, and its main loop.
//!
//! Compiled code, the tracer and the blackhole all return to the loop in [`Jit::drive`] and never call
//! one another, so no run of exits makes the native stack grow.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use holloway_backend::{Backend, CodeId, ExitId, NativeHost, Options};
use holloway_codewriter::reflect::MaybeTwin;
use holloway_codewriter::{Codewriter, FunctionId, GreenLeaf, JitCode, Refusal};
use holloway_ir::{Detail, Type, eval};
use rustc_hash::FxHashMap;

use crate::compile::Compiled;
use crate::counters::{self, Slot};
use crate::log::Event;
use crate::machine::{End, Machine};
use crate::places::{Key, Places, Verdict};
use crate::scratch::{self, Scratch};
use crate::{Config, Statistics, Visit};

/// The most bridges that may grow from one trace and its descendants.
pub(crate) const BRIDGE_BUDGET: u32 = 4096;

/// How the JIT leaves a portal's words.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Outcome {
    /// They are its parameters, to go on with from the merge point.
    Continue,
    /// They are its result.
    Return,
}

/// A portal that can be traced.
pub(crate) struct Portal {
    pub id: FunctionId,
    pub seed: u64,
    pub code: Rc<JitCode>,
    pub params: Rc<[Type]>,
    pub greens: Rc<[GreenLeaf]>,
}

impl Portal {
    pub fn is_green(&self, position: usize) -> bool {
        self.greens.iter().any(|green| green.position == position)
    }

    pub fn slot(&self, key: &Key) -> Slot {
        Slot::of(self.seed, key.words[..self.greens.len()].iter().copied())
    }
}

/// No `RefCell` here is borrowed across a call of the guest's code, which may enter the JIT again.
pub(crate) struct Jit {
    pub config: Config,
    pub backend: Option<Backend>,
    pub writer: RefCell<Codewriter>,
    pub places: RefCell<Places>,
    /// By the index of their code.
    pub compiled: RefCell<Vec<Compiled>>,
    pub scratch: Scratch,
    pub statistics: Cell<Statistics>,
    /// Whether compiling has stopped for good. What is compiled still runs.
    pub is_full: Cell<bool>,
    portals: RefCell<FxHashMap<usize, Option<Rc<Portal>>>>,
    #[expect(clippy::vec_box, reason = "a machine in use stays off the native stack")]
    idle_machines: RefCell<Vec<Box<Machine>>>,
    log_number: u32,
}

thread_local! {
    static JIT: RefCell<Option<Rc<Jit>>> = const { RefCell::new(None) };
}

/// Gives the current thread a new JIT.
pub fn install(config: Config) {
    JIT.set(Some(Rc::new(Jit::new(config))));
}

/// Nothing, before the thread has a JIT and while its locals are being destroyed.
#[inline]
fn current() -> Option<Rc<Jit>> {
    JIT.try_with(|jit| jit.borrow().clone()).ok()?
}

/// The first tick on a thread overflows only because nothing has set the counters' limits.
#[cold]
fn install_default() {
    // It fails only while the thread ends, when there is nothing left to speed up.
    let _ = JIT.try_with(|jit| jit.replace(Some(Rc::new(Jit::new(Config::default())))));
}

/// What the current thread's JIT has done since its settings were installed.
pub fn statistics() -> Statistics {
    current().map(|jit| jit.statistics.get()).unwrap_or_default()
}

/// The jitcode of a function as text, or why it has none.
pub fn jitcode_text(twin: MaybeTwin) -> Result<String, String> {
    let mut writer = Codewriter::default();
    let id = writer.function(twin.ok_or("the function has no twin")?);
    writer.jitcode(id).map(|code| code.to_string()).ok_or_else(|| writer.refusals[0].to_string())
}

/// Runs a portal from its merge point for as long as the JIT can, after [`tick`](crate::tick) gave true.
/// If the portal panics, so does this.
///
/// # Safety
/// `words` holds the parameters of the portal that `twin` belongs to, and has room for its result.
pub unsafe fn enter(twin: fn() -> MaybeTwin, seed: u64, visit: Visit, words: *mut u64) -> Outcome {
    let Some(jit) = current() else {
        install_default();
        return Outcome::Continue;
    };
    let Some(portal) = jit.portal(twin, seed) else { return Outcome::Continue };
    let Some(_claim) = jit.scratch.claim() else { return Outcome::Continue };
    let mut machine = jit.idle_machines.borrow_mut().pop().unwrap_or_default();
    // SAFETY: the caller vouches for the parameters.
    let params = unsafe { std::slice::from_raw_parts(words, portal.params.len()) };
    machine.words.clear();
    machine.words.extend(params);
    let outcome = match jit.drive(&portal, visit, &mut machine) {
        End::MergePoint { .. } => Outcome::Continue,
        End::Return => Outcome::Return,
        End::Panic => machine.unwind(&jit, &portal),
    };
    // SAFETY: these are the parameters or the result, and the caller vouches for the room.
    unsafe { words.copy_from(machine.words.as_ptr(), machine.words.len()) };
    jit.idle_machines.borrow_mut().push(machine);
    outcome
}

impl Jit {
    fn new(mut config: Config) -> Jit {
        let options =
            Options { code_limit: config.code_limit, check: config.check, ..Options::default() };
        let backend =
            Backend::for_host(options).map_err(|error| error.to_string()).and_then(|backend| {
                scratch::base_offset()
                    .map(|_| backend)
                    .ok_or_else(|| "compiled code cannot reach thread-locals".to_owned())
            });
        let wanted = config.enabled;
        config.enabled &= backend.is_ok();
        counters::start(&config);
        let (backend, failure) =
            backend.map_or_else(|reason| (None, Some(reason)), |backend| (Some(backend), None));
        let jit = Jit {
            log_number: config.log.as_ref().map_or(0, |log| log.join()),
            config,
            backend,
            writer: RefCell::default(),
            places: RefCell::new(Places::new()),
            compiled: RefCell::default(),
            scratch: Scratch::default(),
            statistics: Cell::default(),
            is_full: Cell::new(false),
            portals: RefCell::default(),
            idle_machines: RefCell::default(),
        };
        if let Some(reason) = failure.filter(|_| wanted) {
            jit.log(|| Event::Disabled { reason: &reason });
            jit.give_up(&reason);
        }
        jit
    }

    pub fn log<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if let Some(log) = &self.config.log {
            log.write(self.log_number, &event());
        }
    }

    pub fn count(&self, field: impl FnOnce(&mut Statistics) -> &mut u64) {
        let mut statistics = self.statistics.get();
        *field(&mut statistics) += 1;
        self.statistics.set(statistics);
    }

    /// Something could not be compiled. The program goes on in the interpreter, unless that is fatal.
    pub fn give_up(&self, reason: &str) {
        assert!(!self.config.strict, "holloway, with `strict` set: {reason}");
    }

    /// Reports the functions that the codewriter has just refused.
    pub fn report_refusals(&self) {
        let refusals = std::mem::take(&mut self.writer.borrow_mut().refusals);
        for refusal in refusals {
            let Refusal { function, file, line, reason } = &refusal;
            self.log(|| Event::Refused { function, file, line: *line, reason });
            self.give_up(&refusal.to_string());
        }
    }

    fn portal(&self, twin: fn() -> MaybeTwin, seed: u64) -> Option<Rc<Portal>> {
        if let Some(portal) = self.portals.borrow().get(&(twin as usize)) {
            return portal.clone();
        }
        let portal = twin().filter(|_| self.config.enabled).and_then(|twin| {
            let mut writer = self.writer.borrow_mut();
            let id = writer.function(twin);
            let code = writer.jitcode(id)?;
            if self.scratch.home(id, 0, code.scratch).is_none() {
                let reason = "the locals whose address it takes are too large: box them".into();
                let function = writer[id].name().into();
                writer.refusals.push(Refusal { function, file: twin.file, line: 0, reason });
                return None;
            }
            Some(Rc::new(Portal {
                id,
                seed,
                code,
                params: writer[id].param_leaves.clone(),
                greens: writer[id].greens.clone()?,
            }))
        });
        self.portals.borrow_mut().insert(twin as usize, portal.clone());
        self.report_refusals();
        portal
    }

    /// Starts with the parameters in the machine's words, and leaves there what the end calls for.
    fn drive(&self, portal: &Portal, mut visit: Visit, machine: &mut Machine) -> End {
        let mut is_counted = true;
        loop {
            let key = Key::new(portal.id, &portal.greens, |position| machine.words[position]);
            let slot = portal.slot(&key);
            let threshold = if visit == Visit::Loop {
                self.config.threshold
            } else {
                self.config.function_threshold
            };
            let verdict = match is_counted || slot.tick(visit) {
                true => self.places.borrow_mut().visit(&key, slot, threshold),
                false => Verdict::Interpret,
            };
            let end = match verdict {
                Verdict::Run(code) => self.run(portal, code, machine),
                Verdict::Trace if !self.is_full.get() => {
                    machine.trace_root(self, portal, key, visit)
                }
                Verdict::Trace | Verdict::Interpret => End::MergePoint { at_header: false },
            };
            if end != (End::MergePoint { at_header: true }) {
                return end;
            }
            (visit, is_counted) = (Visit::Loop, false);
        }
    }

    fn run(&self, portal: &Portal, code: CodeId, machine: &mut Machine) -> End {
        let mut positions = 0..;
        machine
            .words
            .retain(|_| !portal.is_green(positions.next().expect("an open range has no end")));
        self.count(|statistics| &mut statistics.entries);
        let backend = self.backend.as_ref().expect("there is code, so there is a back end");
        // SAFETY: the code was compiled for these green values, and takes the red ones.
        let exit = unsafe { backend.run(code, &machine.words, &mut machine.delivered) };
        self.leave(exit, machine);
        if machine.is_idle() { End::Return } else { machine.run(self, portal) }
    }

    /// Takes the machine from an exit to the state that it stands for, and starts a bridge if it is hot.
    #[inline(never)]
    fn leave(&self, exit: ExitId, machine: &mut Machine) {
        let mut all = self.compiled.borrow_mut();
        let has_budget = all[all[exit.code.index()].root.index()].bridges < BRIDGE_BUDGET;
        let Compiled { optimised, guards, location, .. } = &mut all[exit.code.index()];
        let trace = &optimised.trace;
        let Detail::Exit(snapshot) = trace[exit.at].detail else {
            return std::mem::swap(&mut machine.words, &mut machine.delivered);
        };
        self.count(|statistics| &mut statistics.guard_exits);
        let (heat, plan) = guards
            .entry(exit.at)
            .or_insert_with(|| (Default::default(), trace.exit_plan(snapshot)));
        // SAFETY: the plan's stores are ones that the interpreter has already asked for.
        let mut host = unsafe { NativeHost::new() };
        let words = eval::recover(
            trace,
            &self.writer.borrow().descrs,
            &mut host,
            (snapshot, plan),
            &machine.delivered,
        );
        machine.resume(self, trace, snapshot, &words);
        if has_budget
            && machine.can_be_traced()
            && !self.is_full.get()
            && heat.warm(1, self.config.bridge_threshold)
        {
            machine.trace_bridge(self, exit, location.clone(), optimised.open_bridge(exit.at));
        }
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        let runs = || {
            self.compiled
                .borrow()
                .iter()
                .filter_map(|compiled| Some(compiled.runs.as_ref()?.get()))
                .collect()
        };
        self.log(|| Event::Summary { statistics: self.statistics.get(), runs: runs() });
    }
}
