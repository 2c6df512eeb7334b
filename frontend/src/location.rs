//! Where a token or a node of the syntax tree came from.

use clstep_ir::Span;

/// A place in the user's text, with the way through macros that led there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loc {
    /// The outermost macro invocation, or the text itself where the user wrote it in place or as
    /// a macro's argument.
    pub span: Span,
    pub(crate) origin: Origin,
    /// How many times a macro had been defined or undefined when the preprocessor gave it out.
    pub(crate) macro_generation: u32,
}

impl Loc {
    /// The place that covers both, reached through the macros of `self`.
    pub fn to(self, other: Loc) -> Loc {
        Loc {
            span: self.span.to(other.span),
            ..self
        }
    }
}

impl From<Span> for Loc {
    fn from(span: Span) -> Loc {
        Loc {
            span,
            origin: Origin::SOURCE,
            macro_generation: 0,
        }
    }
}

/// One token of a macro's body, in one expansion of that macro. Each expansion takes a run of
/// numbers, so that a token carries its whole history in four bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin(pub u32);

impl Origin {
    /// No macro is involved.
    pub const SOURCE: Origin = Origin(0);
}
