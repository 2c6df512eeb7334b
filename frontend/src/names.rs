//! Interned spellings of identifiers and literals.

use std::ops::Index;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

/// An interned spelling. The default is the empty one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(u32);
entity_impl!(Symbol, "symbol");

#[derive(Clone, Debug)]
pub struct Names {
    spellings: PrimaryMap<Symbol, Arc<str>>,
    symbols: FxHashMap<Arc<str>, Symbol>,
}

impl Default for Names {
    fn default() -> Names {
        let mut names = Names {
            spellings: PrimaryMap::new(),
            symbols: FxHashMap::default(),
        };
        names.intern("");
        names
    }
}

impl Names {
    pub fn intern(&mut self, spelling: &str) -> Symbol {
        self.get(spelling).unwrap_or_else(|| {
            let spelling = Arc::<str>::from(spelling);
            let symbol = self.spellings.push(spelling.clone());
            self.symbols.insert(spelling, symbol);
            symbol
        })
    }

    pub fn get(&self, spelling: &str) -> Option<Symbol> {
        self.symbols.get(spelling).copied()
    }
}

impl Index<Symbol> for Names {
    type Output = str;

    fn index(&self, symbol: Symbol) -> &str {
        &self.spellings[symbol]
    }
}
