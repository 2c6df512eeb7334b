//! Source files, and places in them.

use std::ops::Index;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

/// A range of bytes in a file. Text that a macro made has the span of the outermost invocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The span that covers both, or `self` if they lie in different files.
    pub fn to(self, other: Span) -> Span {
        if self.file != other.file {
            return self;
        }
        Span {
            file: self.file,
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }
}

/// A `#line` directive: the line that starts at byte `offset` is line `line` of `name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineMark {
    pub offset: u32,
    pub name: String,
    pub line: u32,
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub name: String,
    pub text: Arc<str>,
    /// In order of offset.
    pub line_marks: Vec<LineMark>,
    line_starts: Vec<u32>,
}

impl SourceFile {
    /// The line that holds a byte, counted from 0 and ignoring `#line`.
    pub fn line_index(&self, offset: u32) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    /// The byte at which each line starts.
    pub fn line_starts(&self) -> &[u32] {
        &self.line_starts
    }

    /// The text of a line, without its line end.
    pub fn line_text(&self, line_index: usize) -> &str {
        let rest = &self.text[self.line_starts[line_index] as usize..];
        rest.lines().next().unwrap_or_default()
    }
}

/// A place as users name it. Lines and columns count from 1, columns in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position<'a> {
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: PrimaryMap<FileId, SourceFile>,
}

impl Sources {
    pub fn add(&mut self, name: impl Into<String>, text: impl Into<Arc<str>>) -> FileId {
        let text = text.into();
        let after_newlines = text.match_indices('\n').map(|(at, _)| at as u32 + 1);
        self.files.push(SourceFile {
            name: name.into(),
            line_starts: std::iter::once(0).chain(after_newlines).collect(),
            line_marks: Vec::new(),
            text,
        })
    }

    pub fn mark_line(&mut self, file: FileId, mark: LineMark) {
        let marks = &mut self.files[file].line_marks;
        // A header that is included twice meets its directives twice.
        if let Err(at) = marks.binary_search_by_key(&mark.offset, |known| known.offset) {
            marks.insert(at, mark);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (FileId, &SourceFile)> {
        self.files.iter()
    }

    /// The text under a span.
    pub fn text(&self, span: Span) -> &str {
        let range = span.start as usize..span.end as usize;
        self[span.file].text.get(range).unwrap_or_default()
    }

    /// Where a span starts, as `#line` directives name it.
    pub fn position(&self, span: Span) -> Position<'_> {
        let mut position = self.physical_position(span);
        let file = &self[span.file];
        let passed = file
            .line_marks
            .partition_point(|mark| mark.offset <= span.start);
        if let Some(mark) = file.line_marks[..passed].last() {
            let since_mark = file.line_index(span.start) - file.line_index(mark.offset);
            position.file = &mark.name;
            position.line = mark.line.saturating_add(since_mark as u32);
        }
        position
    }

    /// Where a span starts in the text that was compiled.
    pub fn physical_position(&self, span: Span) -> Position<'_> {
        let file = &self[span.file];
        let line_index = file.line_index(span.start);
        let before = file.line_starts[line_index] as usize..span.start as usize;
        Position {
            file: &file.name,
            line: line_index as u32 + 1,
            column: file.text.get(before).map_or(0, |text| text.chars().count()) as u32 + 1,
        }
    }
}

impl Index<FileId> for Sources {
    type Output = SourceFile;

    fn index(&self, file: FileId) -> &SourceFile {
        &self.files[file]
    }
}
