//! Memory that holds the same constant on each edge to a join, as a class that all have checked does.

use holloway_ir::{Operand, Type, Value};
use smallvec::SmallVec;

use super::Builder;
use super::joins::Arrival;
use crate::location::Bytes;

/// How many of the immutable locations that a path has read last are looked at.
const RECENT: usize = 16;

/// The locations that a path knows to hold constants.
#[derive(Default)]
pub(crate) struct Pinned {
    mutable: SmallVec<[(Bytes, Operand); 4]>,
    immutable: SmallVec<[(Bytes, Operand); 4]>,
}

fn find(constants: &[(Bytes, Operand)], bytes: Bytes) -> Option<Operand> {
    constants.iter().find(|it| it.0 == bytes).map(|it| it.1)
}

impl Pinned {
    /// The constant that a mutable location holds on every arrival.
    pub(super) fn agreed(arrivals: &[Arrival], bytes: Bytes) -> Option<Operand> {
        let held = |arrival: &Arrival| find(&arrival.pinned.mutable, bytes);
        held(&arrivals[0]).filter(|&it| arrivals[1..].iter().all(|other| held(other) == Some(it)))
    }
}

impl Builder<'_> {
    fn constant_at(&self, bytes: Bytes, held: Operand) -> Option<(Bytes, Operand)> {
        Some((bytes, self.facts.resolve(held))).filter(|it| it.1.is_constant())
    }

    pub fn pinned(&self) -> Pinned {
        let (mutable, immutable) = (self.memory.mutable.iter().rev(), &self.memory.immutable);
        let recent = immutable.latest_keys().take(RECENT);
        Pinned {
            mutable: mutable
                .filter_map(|it| self.constant_at(it.location.bytes, it.held))
                .collect(),
            immutable: recent.filter_map(|it| self.constant_at(it, immutable[&it])).collect(),
        }
    }

    /// Whether some immutable bytes hold a constant on an arrival, if only since its dominator.
    fn is_pinned(&self, arrival: &Arrival, bytes: Bytes, constant: Operand) -> bool {
        let older = || self.memory.immutable.get(&bytes).map(|&held| self.facts.resolve(held));
        find(&arrival.pinned.immutable, bytes).or_else(older) == Some(constant)
    }

    /// Keeps the immutable constants that every arrival knows at the same place.
    pub(super) fn keep_pinned(&mut self, arrivals: &[Arrival]) {
        for &(bytes, constant) in &arrivals[0].pinned.immutable {
            if arrivals[1..].iter().all(|arrival| self.is_pinned(arrival, bytes, constant)) {
                self.memory.immutable.insert(bytes, constant);
            }
        }
    }

    /// Gives a parameter those that every arrival knows of the object that it passes.
    pub(super) fn pin_fields(&mut self, param: Value, args: &[Operand], arrivals: &[Arrival]) {
        let objects = || args.iter().map(|arg| arg.value());
        if self.out.type_of(param.into()) != Type::Ref || objects().any(|it| it.is_none()) {
            return;
        }
        for &(bytes, constant) in &arrivals[0].pinned.immutable {
            let holds = |(object, arrival)| self.is_pinned(arrival, bytes.at(object), constant);
            if bytes == bytes.at(args[0].value()) && objects().zip(arrivals).skip(1).all(holds) {
                self.memory.immutable.insert(bytes.at(Some(param)), constant);
            }
        }
    }
}
