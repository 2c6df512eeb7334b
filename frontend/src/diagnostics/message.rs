//! Diagnostics as data, for editors.

use clstep_ir::{Sources, Span};

use super::{Diagnostics, MacroStep, Severity};
use crate::location::Loc;

/// An error or a warning that needs nothing else to be shown.
#[derive(Clone, Debug)]
pub struct Message {
    pub severity: Severity,
    pub text: String,
    pub place: Place,
    /// The macros that it was expanded from, and other places that explain it.
    pub notes: Vec<(Place, String)>,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// How many characters of the line it covers.
    pub width: u32,
}

impl Place {
    pub fn new(sources: &Sources, span: Span) -> Place {
        let position = sources.position(span);
        let first_line = sources.text(span).lines().next().unwrap_or_default();
        Place {
            file: position.file.into(),
            line: position.line,
            column: position.column,
            width: first_line.chars().count().max(1) as u32,
        }
    }
}

impl Diagnostics {
    /// What the build log says. `macro_chain` lists the macros behind a place, outermost first.
    pub(crate) fn messages<'a>(
        &self,
        sources: &Sources,
        macro_chain: impl Fn(Loc) -> Vec<MacroStep<'a>>,
    ) -> Vec<Message> {
        let messages = self.kept.iter().map(|diagnostic| {
            let notes = diagnostic.related(&macro_chain(diagnostic.loc));
            let placed = |(span, text)| (Place::new(sources, span), text);
            Message {
                severity: diagnostic.severity,
                text: diagnostic.short_message().into(),
                place: Place::new(sources, diagnostic.loc.span),
                notes: notes.into_iter().map(placed).collect(),
            }
        });
        messages.collect()
    }
}
