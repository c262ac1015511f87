//! The hooks by which the runtime keeps its log. Each does nothing if there is none.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use holloway_backend::{CodeId, ExitId};
use holloway_codewriter::Insn;
use holloway_ir::Provenance;
use rustc_hash::FxHashMap;

use super::counts::Counts;
use super::events::VERSION;
use super::provenance::{Instruction, Names, Site, pack, promotes, site};
use super::sampler::Sampler;
use super::{Activity, Event, GuestId, LogFile};
use crate::Config;
use crate::abort::Abort;
use crate::compile::Recorded;
use crate::config::LogDetail;
use crate::jit::Jit;
use crate::places::Key;
use crate::portal::Portal;
use crate::watch::WatchId;

/// Minor collections that come closer together than this share a line.
const COLLECTIONS_APART: Duration = Duration::from_millis(10);

/// What one JIT keeps for its log.
pub(crate) struct Observer {
    log: Arc<LogFile>,
    number: u32,
    pub(super) sampler: Sampler,
    pub(super) names: RefCell<Names>,
    counts: RefCell<Counts>,
    /// Where each armed cell was first folded.
    folds: RefCell<FxHashMap<WatchId, Provenance>>,
    /// What the thread was doing when the collector stopped it.
    interrupted: Cell<Activity>,
    /// When collections were last written, and the heap's counts then.
    collected: Cell<Option<(Instant, holloway_gc::Statistics)>>,
    is_closed: Cell<bool>,
}

impl Observer {
    pub fn new(log: Arc<LogFile>, config: &Config) -> Box<Observer> {
        let (number, target) = (log.join(), std::env::consts::ARCH);
        log.write(number, &Event::Start { version: VERSION, target, is_enabled: config.enabled });
        let (names, counts, folds, collected, is_closed) = Default::default();
        Box::new(Observer {
            sampler: Sampler::start(log.clone(), number, config.logs(LogDetail::Full)),
            log,
            number,
            names,
            counts,
            folds,
            interrupted: Cell::new(Activity::Interpreting),
            collected,
            is_closed,
        })
    }

    pub(super) fn write(&self, event: &Event) {
        if !self.is_closed.get() {
            self.log.write(self.number, event);
        }
    }

    /// That of the operations that an instruction records. The stack comes innermost first.
    #[inline]
    pub fn provenance<'a>(
        &self,
        guest: Option<GuestId>,
        mut stack: impl Iterator<Item = Instruction<'a>>,
        insn: Option<&Insn>,
    ) -> Provenance {
        let mut names = self.names.borrow_mut();
        pack(Site(guest, stack.find_map(|at| names.line_at(at))), insn.is_some_and(promotes))
    }

    pub fn guest_named(&self, location: String) -> GuestId {
        self.names.borrow_mut().guest(location)
    }

    /// The location of a merge point, if it has been asked for since the last collection.
    pub fn guest_at(&self, key: &Key) -> Option<GuestId> {
        self.names.borrow().located.get(key).copied()
    }

    /// Keeps the time that was just spent from being charged to the next piece of code.
    pub fn charge_nothing(&self) {
        self.sampler.take_making_us();
    }

    /// From now on the thread's time is another JIT's.
    pub fn hand_over(&self) {
        self.sampler.finish();
    }

    pub fn note_fold(&self, cell: WatchId, provenance: Provenance) {
        self.folds.borrow_mut().entry(cell).or_insert(provenance);
    }

    pub fn pause_begins(&self) {
        let is_for_code = self.sampler.activity() == Activity::Running;
        let activity = if is_for_code { Activity::CollectingForCode } else { Activity::Collecting };
        self.interrupted.set(self.sampler.switch(activity));
        if self.collected.get().is_none() {
            self.collected
                .set(Some((Instant::now() - COLLECTIONS_APART, holloway_gc::statistics())));
        }
    }

    pub fn pause_ends(&self) {
        self.sampler.switch(self.interrupted.get());
        self.names.borrow_mut().located.clear();
        let (then, old) = self.collected.get().expect("the pause has begun");
        let new = holloway_gc::statistics();
        let major = new.major_collections - old.major_collections;
        if major > 0 || then.elapsed() >= COLLECTIONS_APART {
            self.collected.set(Some((Instant::now(), new)));
            self.write(&Event::Collected {
                minor: new.minor_collections - old.minor_collections,
                major,
                pause_us: (new.time - old.time).as_micros() as u64,
                used_bytes: new.used_bytes,
            });
        }
    }

    pub fn heap_changed(&self) {
        self.collected.set(None);
    }
}

/// Goes back to an earlier activity when it is dropped.
#[must_use]
pub(crate) struct Doing<'a>(Option<(&'a Sampler, Activity)>);

impl Drop for Doing<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some((sampler, before)) = self.0 {
            sampler.switch(before);
        }
    }
}

impl Jit {
    pub fn log<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if let Some(observer) = &self.observer {
            observer.write(&event());
        }
    }

    /// The observer, if it wants to know where operations come from.
    #[inline]
    pub fn site_observer(&self) -> Option<&Observer> {
        self.observer.as_deref().filter(|_| self.config.detail > LogDetail::Brief)
    }

    /// Charges the thread's time to an activity, until the result is dropped.
    #[inline]
    pub fn doing(&self, activity: Activity) -> Doing<'_> {
        Doing(self.observer.as_ref().map(|it| (&it.sampler, it.sampler.switch(activity))))
    }

    /// The same, for what is done on behalf of an exit.
    #[inline]
    pub fn leaving(&self, exit: ExitId) -> Doing<'_> {
        self.observer.as_ref().inspect(|observer| observer.sampler.blame(exit));
        self.doing(Activity::Leaving)
    }

    #[inline]
    pub fn log_entry(&self, code: CodeId) {
        if let Some(observer) = &self.observer {
            *observer.counts.borrow_mut().entries.entry(code).or_default() += 1;
            self.log_counts_if_due();
        }
    }

    #[inline]
    pub fn log_exit(&self, guard: ExitId) {
        if let Some(observer) = &self.observer {
            *observer.counts.borrow_mut().exits.entry(guard).or_default() += 1;
        }
    }

    #[inline]
    pub fn log_counts_if_due(&self) {
        if let Some(observer) = self.observer.as_ref().filter(|it| it.sampler.takes_counts()) {
            self.log_counts(observer);
        }
    }

    fn log_counts(&self, observer: &Observer) {
        if let Some(tally) = observer.counts.borrow_mut().take(&self.compiled.borrow()) {
            observer.write(&Event::Counts(tally));
        }
    }

    /// Asks the guest's code for the location of a merge point.
    pub fn locate_guest(&self, observer: &Observer, portal: &Portal, key: Key) -> GuestId {
        let guest = observer.guest_named(self.describe(portal, &key));
        observer.names.borrow_mut().located.insert(key, guest);
        guest
    }

    /// For a line that is about to be written.
    fn site(&self, observer: &Observer, provenance: Provenance) -> Site {
        observer.names.borrow_mut().tell(&self.writer.borrow(), |names| observer.write(names));
        site(provenance)
    }

    pub fn log_aborted(&self, recorded: &Recorded, why: &Abort) {
        let Some(observer) = &self.observer else { return };
        observer.write(&Event::Aborted {
            location: &recorded.location,
            reason: &why.to_string(),
            cause: why.cause(),
            at: self.site(observer, recorded.trace.provenance),
            cpu_us: observer.sampler.take_making_us(),
        });
    }

    pub fn log_invalidated(&self, cell: WatchId, codes: &[CodeId]) {
        let Some(observer) = &self.observer else { return };
        let fold = observer.folds.borrow_mut().remove(&cell).unwrap_or_default();
        for code in codes {
            let at = self.site(observer, fold);
            observer.write(&Event::Invalidated { id: code.index(), at, write: cell.number() });
        }
    }

    /// Writes the last lines, unless that has been done.
    pub fn close_log(&self) {
        let Some(observer) = self.observer.as_ref().filter(|it| !it.is_closed.get()) else {
            return;
        };
        self.log_counts(observer);
        observer.sampler.finish();
        let all = self.compiled.borrow();
        let counted = all.iter().filter(|_| self.config.count_runs);
        let runs = counted.filter_map(|compiled| Some(compiled.runs.as_ref()?.get())).collect();
        observer.write(&Event::Summary { statistics: self.statistics.get(), runs });
        observer.is_closed.set(true);
    }
}
