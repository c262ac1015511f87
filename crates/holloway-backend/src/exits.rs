//! Where each guard of a trace leaves the values that it delivers.
//!
//! This is most of what the back end keeps, so a value takes four bytes.

use std::ops::Range;

use holloway_ir::{Type, Value};

use crate::location::{Loc, Reg, Slot};

#[derive(Clone, Copy)]
enum Place {
    Reg,
    Slot,
    /// One of [`Exits::others`].
    Other,
}

#[derive(Clone, Copy)]
struct Delivery {
    ty: Type,
    place: Place,
    index: u16,
}

struct Exit {
    at: Value,
    /// The ends of its parts of [`Exits::delivered`] and [`Exits::others`].
    delivered_end: u32,
    others_end: u32,
}

pub struct Exits {
    exits: Vec<Exit>,
    delivered: Vec<Delivery>,
    /// The places that are neither registers nor slots.
    others: Vec<Loc>,
    /// The values, by position in `delivered`, that are in a slot besides their register.
    stored: Vec<(u32, Slot)>,
    /// The positions of the exits in the order of their guards, unless they are in that order.
    by_guard: Vec<u32>,
}

impl Exits {
    pub fn with_capacity(exits: usize, values: usize) -> Exits {
        let (exits, delivered) = (Vec::with_capacity(exits), Vec::with_capacity(values));
        Exits { exits, delivered, others: Vec::new(), stored: Vec::new(), by_guard: Vec::new() }
    }

    /// Adds the next guard. `stored` is as [`stored`](Self::stored) gives it.
    pub fn push(
        &mut self,
        at: Value,
        delivered: impl Iterator<Item = (Loc, Type)>,
        stored: impl Iterator<Item = (u32, Slot)>,
    ) {
        let start = self.delivered.len() as u32;
        self.stored.extend(stored.map(|(value, slot)| (start + value, slot)));
        for (loc, ty) in delivered {
            let (place, index) = match loc {
                Loc::Reg(reg) => (Place::Reg, reg.0.into()),
                Loc::Slot(slot) => (Place::Slot, slot.0.try_into().expect("frames are small")),
                Loc::Const(_) | Loc::Data(_) => {
                    self.others.push(loc);
                    (Place::Other, 0)
                }
            };
            self.delivered.push(Delivery { ty, place, index });
        }
        let (delivered_end, others_end) = (self.delivered.len() as u32, self.others.len() as u32);
        self.exits.push(Exit { at, delivered_end, others_end });
    }

    #[inline]
    fn part(&self, exit: u32, end: impl Fn(&Exit) -> u32) -> Range<usize> {
        let start = exit.checked_sub(1).map_or(0, |before| end(&self.exits[before as usize]));
        start as usize..end(&self.exits[exit as usize]) as usize
    }

    /// Is called after the last [`push`](Self::push).
    pub fn sort(&mut self) {
        if !self.exits.is_sorted_by_key(|exit| exit.at) {
            self.by_guard = (0..self.exits.len() as u32).collect();
            self.by_guard.sort_by_key(|&exit| self.exits[exit as usize].at);
        }
    }

    pub fn position(&self, guard: Value) -> u32 {
        let found = match &self.by_guard[..] {
            [] => self.exits.binary_search_by_key(&guard, |exit| exit.at).map(|exit| exit as u32),
            sorted => {
                sorted.binary_search_by_key(&guard, |&exit| self.guard(exit)).map(|at| sorted[at])
            }
        };
        found.expect("a bridge starts at a guard")
    }

    #[inline]
    pub fn guard(&self, exit: u32) -> Value {
        self.exits[exit as usize].at
    }

    /// The places and types of an exit's values.
    #[inline]
    pub fn delivered(&self, exit: u32) -> impl Iterator<Item = (Loc, Type)> {
        let mut others = self.others[self.part(exit, |exit| exit.others_end)].iter();
        let delivered = &self.delivered[self.part(exit, |exit| exit.delivered_end)];
        delivered.iter().map(move |&Delivery { ty, place, index }| match place {
            Place::Reg => (Loc::Reg(Reg(index as u8)), ty),
            Place::Slot => (Loc::Slot(Slot(index.into())), ty),
            Place::Other => (*others.next().expect("each has its place"), ty),
        })
    }

    /// Those of them, by position, that are in a slot too, so that a bridge need not store them again.
    pub fn stored(&self, exit: u32) -> impl Iterator<Item = (u32, Slot)> {
        let Range { start, end } = self.part(exit, |exit| exit.delivered_end);
        let first = |value: usize| self.stored.partition_point(|&(at, _)| (at as usize) < value);
        self.stored[first(start)..first(end)]
            .iter()
            .map(move |&(at, slot)| (at - start as u32, slot))
    }
}
