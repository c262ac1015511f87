//! The names, constants and templates of a function, each held once.

use std::hash::Hash;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::syntax::tree::Literal;
use crate::syntax::{Symbol, Symbols};
use crate::{Constant, Number, Template};

/// A constant, with floats told apart by their bits.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Boolean(bool),
    Integer(i64),
    Float(u64),
    String(Symbol),
}

pub type Pool<T> = IndexSet<T, FxBuildHasher>;

#[derive(Default)]
pub struct Pools {
    names: Pool<Symbol>,
    constants: Pool<Key>,
    templates: Pool<Template>,
}

fn index_in<T: Eq + Hash>(pool: &mut Pool<T>, item: T) -> u32 {
    pool.insert_full(item).0 as u32
}

impl Pools {
    pub fn name(&mut self, name: Symbol) -> u32 {
        index_in(&mut self.names, name)
    }

    /// The index of any literal but nil.
    pub fn constant(&mut self, literal: Literal) -> u32 {
        let key = match literal {
            Literal::Nil => unreachable!("nil has instructions of its own"),
            Literal::Boolean(value) => Key::Boolean(value),
            Literal::Number(Number::Integer(value)) => Key::Integer(value),
            Literal::Number(Number::Float(value)) => Key::Float(value.to_bits()),
            Literal::String(text) => Key::String(text),
        };
        index_in(&mut self.constants, key)
    }

    pub fn template(&mut self, template: Template) -> u32 {
        index_in(&mut self.templates, template)
    }

    pub fn finish(self, symbols: &Symbols) -> (Vec<Arc<[u8]>>, Vec<Constant>, Vec<Template>) {
        let constants = self.constants.into_iter().map(|key| match key {
            Key::Boolean(value) => Constant::Boolean(value),
            Key::Integer(value) => Constant::Integer(value),
            Key::Float(bits) => Constant::Float(f64::from_bits(bits)),
            Key::String(text) => Constant::String(symbols[text].clone()),
        });
        let names = self.names.into_iter().map(|name| symbols[name].clone());
        (names.collect(), constants.collect(), self.templates.into_iter().collect())
    }
}
