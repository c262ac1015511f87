//! The names and strings of a chunk, each held once.

use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;

/// A name or a string. Equal ones have the same symbol.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Symbol(u32);

impl Symbol {
    pub const ENV: Symbol = Symbol(0);
    pub const SELF: Symbol = Symbol(1);
    pub const FOR_STATE: Symbol = Symbol(2);
    pub const SETMETATABLE: Symbol = Symbol(3);
}

pub struct Symbols {
    texts: Vec<Arc<[u8]>>,
    by_text: FxHashMap<Arc<[u8]>, Symbol>,
}

impl Symbols {
    pub fn new() -> Symbols {
        let mut symbols = Symbols { texts: Vec::new(), by_text: FxHashMap::default() };
        for (symbol, text) in [
            (Symbol::ENV, "_ENV"),
            (Symbol::SELF, "self"),
            (Symbol::FOR_STATE, "(for state)"),
            (Symbol::SETMETATABLE, "setmetatable"),
        ] {
            assert_eq!(symbols.intern(text.as_bytes()), symbol);
        }
        symbols
    }

    pub fn intern(&mut self, text: &[u8]) -> Symbol {
        if let Some(&symbol) = self.by_text.get(text) {
            return symbol;
        }
        let (symbol, text) = (Symbol(self.texts.len() as u32), Arc::<[u8]>::from(text));
        self.texts.push(text.clone());
        self.by_text.insert(text, symbol);
        symbol
    }
}

impl Index<Symbol> for Symbols {
    type Output = Arc<[u8]>;

    fn index(&self, symbol: Symbol) -> &Arc<[u8]> {
        &self.texts[symbol.0 as usize]
    }
}
