//! Errors and warnings: collected as a list, and rendered last.

mod message;
mod render;

use std::fmt::Display;

pub use self::message::{Message, Place};
pub(crate) use self::render::MacroStep;
use crate::location::Loc;
use crate::options::Options;

/// How many errors, and how many warnings, are kept. Nobody reads more.
const MAX_KEPT: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub loc: Loc,
    /// Other places that explain it.
    pub notes: Vec<(Loc, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    kept: Vec<Diagnostic>,
    errors: usize,
    warnings: usize,
    last_was_kept: bool,
    no_warnings: bool,
    warnings_are_errors: bool,
}

impl Diagnostics {
    pub fn new(options: &Options) -> Diagnostics {
        Diagnostics {
            no_warnings: options.no_warnings,
            warnings_are_errors: options.warnings_are_errors,
            ..Diagnostics::default()
        }
    }

    pub fn error(&mut self, loc: Loc, kind: impl Display) {
        self.report(Severity::Error, loc, &kind);
    }

    pub fn warning(&mut self, loc: Loc, kind: impl Display) {
        if self.no_warnings {
            self.last_was_kept = false;
        } else if self.warnings_are_errors {
            self.error(loc, format_args!("{kind} [-Werror]"));
        } else {
            self.report(Severity::Warning, loc, &kind);
        }
    }

    /// Adds a related place to the error or warning before.
    pub fn note(&mut self, loc: Loc, text: impl Display) {
        if let Some(last) = self.kept.last_mut().filter(|_| self.last_was_kept) {
            last.notes.push((loc, text.to_string()));
        }
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether more errors would go unseen, so that looking for them is a waste.
    pub fn is_full(&self) -> bool {
        self.errors > MAX_KEPT
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.kept.iter()
    }

    fn report(&mut self, severity: Severity, loc: Loc, kind: &dyn Display) {
        self.last_was_kept = false;
        let count = match severity {
            Severity::Warning => &mut self.warnings,
            Severity::Error => &mut self.errors,
        };
        if *count >= MAX_KEPT {
            *count += 1;
            return;
        }
        // A macro that uses a faulty argument many times would repeat one message.
        let message = kind.to_string();
        let is_same = |old: &Diagnostic| {
            old.severity == severity && old.loc.span == loc.span && old.message == message
        };
        if !self.kept.iter().any(is_same) {
            *count += 1;
            self.last_was_kept = true;
            self.kept.push(Diagnostic {
                severity,
                message,
                loc,
                notes: Vec::new(),
            });
        }
    }
}
