//! One numbering of locations and Rust lines for the whole page. In a log, each JIT has its own.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::events::RustLine;

pub struct Numbering<T: ?Sized> {
    pub all: Vec<Rc<T>>,
    numbers: BTreeMap<Rc<T>, usize>,
}

impl<T: ?Sized> Default for Numbering<T> {
    fn default() -> Self {
        Numbering { all: Vec::new(), numbers: BTreeMap::new() }
    }
}

impl<T: ?Sized + Ord> Numbering<T> {
    pub fn add(&mut self, name: &Rc<T>) -> usize {
        *self.numbers.entry(name.clone()).or_insert_with(|| {
            self.all.push(name.clone());
            self.all.len() - 1
        })
    }
}

#[derive(Default)]
pub struct Names {
    pub guests: Numbering<str>,
    pub lines: Numbering<RustLine>,
}
