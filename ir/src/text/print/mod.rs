//! Writes the text form.

mod code;
mod entities;

pub use code::{function, inst, terminator};
pub use entities::module;

use crate::{Module, Span};

fn list<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(", ")
}

fn quoted(bytes: impl AsRef<[u8]>) -> String {
    format!("\"{}\"", bytes.as_ref().escape_ascii())
}

/// Each word that applies, after a space.
fn flags(words: &[(&str, bool)]) -> String {
    let applying = words.iter().filter(|(_, applies)| *applies);
    applying.map(|(word, _)| format!(" {word}")).collect()
}

/// ` keyword value`, if there is a value.
fn clause(keyword: &str, value: Option<impl std::fmt::Display>) -> String {
    value.map_or(String::new(), |value| format!(" {keyword} {value}"))
}

fn word_for<T: PartialEq>(words: &[(&'static str, T)], case: T) -> &'static str {
    let found = words.iter().find(|(_, each)| *each == case);
    found.expect("every case has a word").0
}

/// ` @file line:column line:column`. A generated module may have no files, and then no places.
fn place(module: &Module, span: Span) -> String {
    if !module.sources.is_valid(span.file) {
        return String::new();
    }
    let position = |offset| {
        let at = Span::empty(span.file, offset);
        let position = module.sources.physical_position(at);
        format!("{}:{}", position.line, position.column)
    };
    let (start, end) = (position(span.start), position(span.end));
    if start == end {
        format!(" @{} {start}", span.file)
    } else {
        format!(" @{} {start} {end}", span.file)
    }
}
