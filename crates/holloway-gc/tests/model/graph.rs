//! The model: a graph that never forgets an object, and says what is reachable.

use std::collections::{BTreeMap, BTreeSet};

pub type Id = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain,
    Frame,
    Owner { hidden: Option<Id> },
    Weak { key: Id },
    Ephemeron { key: Id, value: Option<Id> },
}

pub struct Object {
    pub kind: Kind,
    /// The count of its fields, which is 0 unless it is a node.
    pub fields: usize,
    /// The fields that are not empty.
    pub edges: BTreeMap<usize, Id>,
    pub hash: Option<u64>,
    /// The last collection before which it was strongly reachable, or was made.
    pub reached_at: u32,
    /// The last collection before which it was not, if that is known to be earlier than `reached_at`.
    pub lapsed_at: u32,
    /// For a pair, the last collection after which it was seen with its key.
    pub intact_at: u32,
}

#[derive(Default)]
pub struct Graph {
    pub objects: Vec<Object>,
    /// The count of chances that the heap has had to collect.
    pub time: u32,
}

impl Graph {
    pub fn add(&mut self, kind: Kind, fields: usize) -> Id {
        let (edges, time) = (BTreeMap::new(), self.time);
        let object = Object {
            kind,
            fields,
            edges,
            hash: None,
            reached_at: time,
            lapsed_at: 0,
            intact_at: time,
        };
        self.objects.push(object);
        self.objects.len() - 1
    }

    /// What the roots keep alive.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Id>) -> BTreeSet<Id> {
        let mut reached = BTreeSet::new();
        let mut work: Vec<Id> = roots.into_iter().collect();
        let mut ephemerons = Vec::new();
        while !work.is_empty() {
            while let Some(id) = work.pop() {
                if reached.insert(id) {
                    work.extend(self.objects[id].edges.values());
                    match self.objects[id].kind {
                        Kind::Owner { hidden } => work.extend(hidden),
                        Kind::Ephemeron { key, value: Some(value) } => {
                            ephemerons.push((key, value))
                        }
                        _ => {}
                    }
                }
            }
            let live = ephemerons.extract_if(.., |(key, _)| reached.contains(key));
            work.extend(live.map(|(_, value)| value));
        }
        reached
    }

    /// Notes what is reachable just before the heap may collect.
    pub fn tick(&mut self, reachable: &BTreeSet<Id>) {
        for &id in reachable {
            let object = &mut self.objects[id];
            if object.reached_at != self.time {
                object.lapsed_at = self.time;
            }
            object.reached_at = self.time + 1;
        }
        self.time += 1;
    }

    /// Whether the heap has had a chance to find an object dead after some time.
    pub fn lapsed_since(&self, id: Id, time: u32) -> bool {
        let object = &self.objects[id];
        let lapsed_at = if object.reached_at == self.time { object.lapsed_at } else { self.time };
        lapsed_at > time
    }
}
