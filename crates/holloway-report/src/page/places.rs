//! The operation that each finding leads to. A finding sums over all code, so this is its dearest instance.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::events::{Id, Note, Position, RustLine};
use crate::finding::{Finding, Problem};
use crate::jit::Jit;

/// What an operation is an instance of.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Clue {
    Call(Option<String>),
    Allocation(Option<String>),
    Promotion,
    Forcing,
    Exit,
    /// A guard with a bridge, under the root with this location.
    Branch(Rc<str>),
}

type Key = (Clue, Option<Rc<str>>, Option<Rc<RustLine>>);

#[derive(Clone, Copy)]
struct Place {
    /// Microseconds and then a count, for logs with few samples.
    weight: (f64, u64),
    piece: usize,
    at: Position,
}

#[derive(Default)]
pub struct Places(BTreeMap<Key, Place>);

impl Places {
    /// `number` gives the page's number for a piece.
    pub fn add(&mut self, jit: &Jit, number: impl Fn(Id) -> usize) {
        let mut offer = |clue, id, at, runs: u64| {
            let Some(piece) = jit.pieces.get(&id) else { return };
            let (site, cost) = (piece.site(at), piece.cost(at));
            let time_us = cost.running() + cost.collector + cost.blackhole;
            let weight = (time_us, cost.exits.saturating_add(runs));
            let place = Place { weight, piece: number(id), at };
            let best = self.0.entry((clue, jit.guest(site), jit.rust(site))).or_insert(place);
            if weight > best.weight {
                *best = place;
            }
        };
        for (&id, piece) in &jit.pieces {
            for note in &piece.notes {
                match note {
                    Note::Call { at, callee, .. } => offer(Clue::Call(callee.clone()), id, *at, 0),
                    Note::Allocation { at, r#type, .. } => {
                        offer(Clue::Allocation(r#type.clone()), id, *at, 0)
                    }
                    Note::Promotion { at } => offer(Clue::Promotion, id, *at, 0),
                    Note::Forcing { at } => offer(Clue::Forcing, id, *at, 0),
                    _ => {}
                }
            }
            for (at, _) in piece.costs.iter().filter(|(_, cost)| cost.exits > 0) {
                at.inspect(|&at| offer(Clue::Exit, id, at, 0));
            }
            if let (Some((parent, at)), Some(root)) = (piece.parent, jit.pieces.get(&piece.root)) {
                offer(Clue::Branch(root.location.clone()), parent, at, piece.runs.unwrap_or(0));
            }
        }
    }

    /// Nothing, for a finding about code that was never made or about no one operation.
    pub fn of(&self, finding: &Finding) -> Option<(usize, Position)> {
        let clue = match &finding.problem {
            Problem::Call { callee, .. } => Clue::Call(callee.clone()),
            Problem::Allocation { r#type, .. } => Clue::Allocation(r#type.clone()),
            Problem::Promotion => Clue::Promotion,
            Problem::Forcing => Clue::Forcing,
            Problem::Exits => Clue::Exit,
            Problem::Storm { root, .. } => Clue::Branch(root.clone()),
            _ => return None,
        };
        let place = self.0.get(&(clue, finding.guest.first().cloned(), finding.rust.clone()))?;
        Some((place.piece, place.at))
    }
}
