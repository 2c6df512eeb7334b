//! Changes to a text, each placed by its offset in the original.

use clstep_ir::Span;

#[derive(Default)]
pub(super) struct Edits(Vec<Edit>);

struct Edit {
    start: u32,
    end: u32,
    text: String,
}

impl Edits {
    /// Insertions at one offset keep the order in which they were made.
    pub fn insert(&mut self, at: u32, text: impl Into<String>) {
        let (start, end, text) = (at, at, text.into());
        self.0.push(Edit { start, end, text });
    }

    pub fn replace(&mut self, span: Span, text: impl Into<String>) {
        let (start, end, text) = (span.start, span.end, text.into());
        self.0.push(Edit { start, end, text });
    }

    pub fn apply(mut self, original: &str) -> String {
        self.0.sort_by_key(|edit| edit.start);
        let (mut edited, mut done) = (String::new(), 0);
        for Edit { start, end, text } in self.0 {
            edited += original.get(done..start as usize).unwrap_or_default();
            edited += &text;
            done = done.max(end as usize);
        }
        edited + &original[done..]
    }
}
