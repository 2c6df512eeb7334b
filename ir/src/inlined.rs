//! The calls that were inlined, so that a call stack still shows them.

use std::ops::Index;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{FuncId, Span};

/// The chain of calls through which an instruction was inlined. The default is the empty chain.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inlined(u32);
entity_impl!(Inlined, "inlined");

#[derive(Clone, Copy, Debug)]
pub struct InlinedCall {
    pub callee: FuncId,
    /// Where the call stood.
    pub span: Span,
    /// The chain of the call itself, which was added before this one.
    pub outer: Inlined,
}

/// The innermost call of each chain; `None` for the empty chain.
#[derive(Clone, Debug)]
pub struct InlinedCalls(PrimaryMap<Inlined, Option<InlinedCall>>);

impl Default for InlinedCalls {
    fn default() -> InlinedCalls {
        InlinedCalls([None].into_iter().collect())
    }
}

impl InlinedCalls {
    pub fn push(&mut self, call: InlinedCall) -> Inlined {
        self.0.push(Some(call))
    }

    pub fn is_valid(&self, chain: Inlined) -> bool {
        self.0.is_valid(chain)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Inlined, &InlinedCall)> {
        let chains = self.0.iter();
        chains.filter_map(|(chain, call)| Some((chain, call.as_ref()?)))
    }
}

impl Index<Inlined> for InlinedCalls {
    type Output = Option<InlinedCall>;

    fn index(&self, chain: Inlined) -> &Option<InlinedCall> {
        &self.0[chain]
    }
}
