//! Finds the problems in one JIT's code.
//!
//! Whether there is a problem depends on counts and on the code, so that it does not vary from run to run. The
//! samples give its cost. Only entries, and a call that the author asked for, need a sample to be named.

use std::collections::{BTreeMap, BTreeSet};

use crate::events::{Aborted, Id, Note, Position, Site};
use crate::finding::{Evidence, Finding, Ledger, Problem};
use crate::jit::Jit;
use crate::piece::Piece;
use crate::time::Split;

/// From one promotion in one family. A few values are usual, and a peeled loop meets each twice.
const PROMOTION_BRIDGES: u64 = 8;
const STORM_BRIDGES: u64 = 16;
/// Well over what a guard takes to earn its bridge.
const MANY_EXITS: u64 = 10_000;
const FORCINGS: u64 = 10;
const WRITES: u64 = 3;
/// The reasons for a call that are likely to be an oversight.
const OVERSIGHTS: [&str; 8] =
    ["unmarked", "layout", "operator", "iterator", "depth", "pointer", "loop", "refused"];

pub fn diagnose(jit: &Jit, ledger: &mut Ledger) {
    let mut doctor = Doctor { jit, ledger };
    for piece in jit.pieces.values() {
        doctor.calls(piece);
        doctor.allocations(piece);
    }
    doctor.entries();
    families(jit).iter().for_each(|(&root, guards)| doctor.family(root, guards));
    for ((site, location), writes) in jit.writes.iter().filter(|(_, it)| it.count >= WRITES) {
        let (rust, guest) = (jit.rust(*site), Some(location.clone()));
        let evidence = Evidence { rust, guest, cost_us: writes.making_us, count: writes.count };
        doctor.ledger.add(Problem::Invalidation, evidence);
    }
}

pub fn diagnose_abort(jit: &Jit, event: Aborted, ledger: &mut Ledger) {
    let Aborted { location, reason, cause, at, cpu_us: cost_us } = event;
    let problem = match &*cause {
        "chance" => return,
        _ => Problem::Abort { cause, reason },
    };
    let guest = jit.guest(at).or(Some(location));
    ledger.add(problem, Evidence { rust: jit.rust(at), guest, cost_us, count: 1 });
}

/// Whether it is more than an accident of which turn was traced.
pub fn is_real(finding: &Finding) -> bool {
    match &finding.problem {
        Problem::Abort { cause, .. } => {
            finding.count > 1 || cause.ends_with("length") || cause == "back_end"
        }
        _ => true,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Promotion,
    Forcing,
    Other,
}

/// What the failures of some guards have come to.
#[derive(Clone, Copy, Default)]
struct Failures {
    bridges: u64,
    exits: u64,
    cost_us: f64,
}

type Guards = BTreeMap<(Role, Site), Failures>;

/// The guards that have failed, by the root that they descend from.
fn families(jit: &Jit) -> BTreeMap<Id, Guards> {
    let mut failed: BTreeMap<(Id, Position), Failures> = BTreeMap::new();
    let mut roles = BTreeMap::new();
    for (&id, piece) in &jit.pieces {
        roles.extend(piece.notes.iter().filter_map(|note| match *note {
            Note::Promotion { at } => Some(((id, at), Role::Promotion)),
            Note::Forcing { at } => Some(((id, at), Role::Forcing)),
            _ => None,
        }));
        if let Some(guard) = piece.parent {
            let failures = failed.entry(guard).or_default();
            (failures.bridges, failures.cost_us) =
                (failures.bridges + 1, failures.cost_us + piece.making_us);
        }
        for (&at, cost) in piece.costs.iter().filter(|(_, cost)| cost.exits > 0) {
            at.into_iter().for_each(|at| failed.entry((id, at)).or_default().exits = cost.exits);
        }
    }
    let (mut families, mut methods) = (BTreeMap::<Id, Guards>::new(), BTreeMap::new());
    for ((id, at), failures) in failed {
        let Some(piece) = jit.pieces.get(&id) else { continue };
        // A method is made again once it has a few bridges, so its versions count as one.
        let root = match jit.pieces.get(&piece.root).filter(|root| &*root.kind == "method") {
            Some(method) => *methods.entry(&method.location).or_insert(piece.root),
            None => piece.root,
        };
        let key = (roles.get(&(id, at)).copied().unwrap_or(Role::Other), piece.site(at));
        let (sum, cost) =
            (families.entry(root).or_default().entry(key).or_default(), piece.cost(at));
        sum.bridges += failures.bridges;
        sum.exits = sum.exits.saturating_add(failures.exits);
        sum.cost_us += failures.cost_us + cost.code + cost.blackhole;
    }
    families
}

struct Doctor<'a> {
    jit: &'a Jit,
    ledger: &'a mut Ledger,
}

impl Doctor<'_> {
    fn add(&mut self, problem: Problem, site: Site, cost_us: f64, count: u64) {
        let (rust, guest) = (self.jit.rust(site), self.jit.guest(site));
        self.ledger.add(problem, Evidence { rust, guest, cost_us, count });
    }

    fn entries(&mut self) {
        let pieces = || self.jit.pieces.values();
        let busiest = pieces().max_by_key(|piece| piece.entries);
        let Some(piece) = busiest.filter(|piece| piece.entries >= MANY_EXITS) else { return };
        // An entry that follows an exit is the exit's fault.
        let sum = |count: fn(&Piece) -> u64| pieces().map(count).fold(0, u64::saturating_add);
        let (count, exits) = (sum(|piece| piece.entries), sum(|piece| piece.total().exits));
        if count.saturating_sub(exits) < MANY_EXITS {
            return;
        }
        let Split { interpreter, blackhole, .. } = self.jit.time.split();
        let [interpreter, blackhole] = [interpreter, blackhole].map(Option::unwrap_or_default);
        let (problem, cost_us) =
            if pieces().all(|it| it.parent.is_some() || &*it.kind == "function") {
                // No sample says which part of the interpreter's time is the loop's.
                (Problem::NoLoop, interpreter + blackhole)
            } else {
                let guards =
                    pieces().flat_map(|piece| piece.costs.values()).filter(|cost| cost.exits > 0);
                (Problem::Entries, guards.fold(blackhole, |rest, guard| rest - guard.blackhole))
            };
        if problem == Problem::NoLoop || cost_us > 0.0 {
            let rust = piece.sites.iter().find_map(|&(_, site)| self.jit.rust(site));
            let guest = Some(piece.location.clone());
            self.ledger.add(problem, Evidence { rust, guest, cost_us, count });
        }
    }

    fn calls(&mut self, piece: &Piece) {
        for note in &piece.notes {
            let Note::Call { at, callee, why, definition } = note else { continue };
            let cost_us = piece.cost(*at).running() + piece.cost(*at).collector;
            if cost_us > 0.0 || OVERSIGHTS.contains(&&**why) {
                let definition = self.jit.rust(Site(None, *definition));
                let problem =
                    Problem::Call { callee: callee.clone(), why: why.clone(), definition };
                self.add(problem, piece.site(*at), cost_us, 1);
            }
        }
    }

    /// An object costs all the code of its site, which fills it in, and the collections that it starts.
    fn allocations(&mut self, piece: &Piece) {
        let (mut code_us, mut seen) = (BTreeMap::<Site, f64>::new(), BTreeSet::new());
        for (at, cost) in piece.costs.iter().filter_map(|(at, cost)| Some(((*at)?, cost))) {
            *code_us.entry(piece.site(at)).or_default() += cost.code;
        }
        let made = piece.notes.iter().filter_map(|note| match note {
            Note::Allocation { at, r#type, .. } => Some((*at, r#type.as_ref()?)),
            _ => None,
        });
        let types: BTreeMap<_, _> = made.collect();
        for note in &piece.notes {
            let Note::Allocation { at, r#type, escape, escape_at, holder } = note else { continue };
            let (site, cost) = (piece.site(*at), piece.cost(*at));
            let filling = code_us.get(&site).copied().filter(|_| seen.insert(site));
            let escape_at = self.jit.rust(piece.site(*escape_at));
            let holder = holder.and_then(|holder| types.get(&holder).copied().cloned());
            let (r#type, escape) = (r#type.clone(), escape.clone());
            let problem = Problem::Allocation { r#type, escape, escape_at, holder };
            self.add(problem, site, filling.unwrap_or(0.0) + cost.calls + cost.collector, 1);
        }
    }

    fn family(&mut self, root: Id, guards: &Guards) {
        let mut branches = Vec::new();
        for (&(role, site), &failures) in guards {
            let Failures { bridges, exits, cost_us } = failures;
            match role {
                Role::Promotion if bridges >= PROMOTION_BRIDGES || exits >= MANY_EXITS => {
                    self.add(Problem::Promotion, site, cost_us, bridges);
                }
                Role::Forcing if exits >= FORCINGS => {
                    self.add(Problem::Forcing, site, cost_us, exits)
                }
                _ if exits >= MANY_EXITS && bridges == 0 => {
                    self.add(Problem::Exits, site, cost_us, exits)
                }
                _ if bridges > 0 => branches.push((role, site, failures)),
                _ => {}
            }
        }
        let bridges = branches.iter().map(|(.., it)| it.bridges).sum();
        let Some(root) = self.jit.pieces.get(&root).filter(|_| bridges >= STORM_BRIDGES) else {
            return;
        };
        // One line of the interpreter may branch for many places of the guest.
        let mut lines: BTreeMap<Option<u32>, u64> = BTreeMap::new();
        branches.iter().for_each(|(_, site, it)| *lines.entry(site.1).or_default() += it.bridges);
        let busiest = branches.iter().max_by_key(|(_, site, it)| (lines[&site.1], it.bridges));
        let (role, site, _) = *busiest.expect("there are bridges");
        let cost_us = branches.iter().map(|(.., it)| it.cost_us).sum();
        let is_promotion = role == Role::Promotion;
        self.add(
            Problem::Storm { root: root.location.clone(), is_promotion },
            site,
            cost_us,
            bridges,
        );
    }
}
