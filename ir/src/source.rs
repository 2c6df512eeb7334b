//! Source files, and places in them.
//!
//! A file need not have text: a binary module may give only a path, lines and columns. A place's
//! line and column come from tables, never from the text.

use std::ops::Index;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

/// A file without text is taken to have lines of this many bytes, so that its spans hold a line and
/// a column.
const BYTES_IN_UNSEEN_LINE: u32 = 4096;

/// A range of bytes in a file. Text that a macro made has the span of the outermost invocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The span that covers nothing, just before a byte.
    pub fn empty(file: FileId, offset: u32) -> Span {
        Span {
            file,
            start: offset,
            end: offset,
        }
    }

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

/// What a file is to the user.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileRole {
    #[default]
    Own,
    /// The user's, but it has changed on disk since it was compiled, so it has no text here.
    Changed,
    /// A header of the language's library, such as SYCL's. What happens in it is put down to the
    /// user's call, and debuggers step over it.
    Library,
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub name: String,
    /// Empty if the file has none.
    pub text: Arc<str>,
    pub role: FileRole,
    /// In order of offset.
    pub line_marks: Vec<LineMark>,
    /// Empty if the file has no text.
    line_starts: Vec<u32>,
    /// The bytes that start no character, and so take no column.
    continuation_bytes: Vec<u32>,
}

impl SourceFile {
    pub fn has_text(&self) -> bool {
        !self.line_starts.is_empty()
    }

    /// The line that holds a byte, counted from 0 and ignoring `#line`.
    pub fn line_index(&self, offset: u32) -> usize {
        if self.has_text() {
            self.line_starts.partition_point(|&start| start <= offset) - 1
        } else {
            (offset / BYTES_IN_UNSEEN_LINE) as usize
        }
    }

    /// The byte at which each line of the text starts.
    pub fn line_starts(&self) -> &[u32] {
        &self.line_starts
    }

    /// The text of a line, without its line end.
    pub fn line_text(&self, line_index: usize) -> &str {
        let start = self.line_starts.get(line_index);
        let line = start.and_then(|&start| self.text[start as usize..].lines().next());
        line.unwrap_or_default()
    }

    fn line_start(&self, line_index: usize) -> Option<u32> {
        if self.has_text() {
            self.line_starts.get(line_index).copied()
        } else {
            BYTES_IN_UNSEEN_LINE.checked_mul(line_index.try_into().ok()?)
        }
    }

    fn characters_before(&self, offset: u32) -> u32 {
        offset - self.continuation_bytes.partition_point(|&at| at < offset) as u32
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
        let continuations = (0..text.len()).filter(|&at| !text.is_char_boundary(at));
        self.files.push(SourceFile {
            name: name.into(),
            continuation_bytes: continuations.map(|at| at as u32).collect(),
            line_starts: std::iter::once(0).chain(after_newlines).collect(),
            role: FileRole::Own,
            line_marks: Vec::new(),
            text,
        })
    }

    pub fn add_without_text(&mut self, name: impl Into<String>) -> FileId {
        self.files.push(SourceFile {
            name: name.into(),
            text: "".into(),
            role: FileRole::Own,
            line_marks: Vec::new(),
            line_starts: Vec::new(),
            continuation_bytes: Vec::new(),
        })
    }

    pub fn set_role(&mut self, file: FileId, role: FileRole) {
        self.files[file].role = role;
    }

    pub fn is_in_library(&self, span: Span) -> bool {
        (self.files.get(span.file)).is_some_and(|file| file.role == FileRole::Library)
    }

    /// Adds the files of `other` after its own, and tells how many came before them.
    pub fn append(&mut self, other: &Sources) -> u32 {
        let earlier = self.files.len() as u32;
        self.files.extend(other.files.values().cloned());
        earlier
    }

    pub fn is_valid(&self, file: FileId) -> bool {
        self.files.is_valid(file)
    }

    /// The empty span at a line and a column, ignoring `#line`; `None` if there is no such line.
    /// A column past the end of the line stands for that end.
    pub fn span_at(&self, id: FileId, line: u32, column: u32) -> Option<Span> {
        let (file, line_index) = (&self[id], line.checked_sub(1)? as usize);
        let (start, skipped) = (file.line_start(line_index)?, column.saturating_sub(1));
        if !file.has_text() {
            return Some(Span::empty(
                id,
                start + skipped.min(BYTES_IN_UNSEEN_LINE - 1),
            ));
        }
        let next_line = file.line_start(line_index + 1);
        let (mut low, mut high) = (start, next_line.map_or(file.text.len() as u32, |at| at - 1));
        // The last byte with no more characters before it is the one that starts the character.
        let wanted = file.characters_before(start).saturating_add(skipped);
        while low < high {
            let middle = high - (high - low) / 2;
            if file.characters_before(middle) <= wanted {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        Some(Span::empty(id, low))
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

    /// The text under a span; empty if its file has none.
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
        let line_start = file.line_start(line_index).unwrap_or_default();
        Position {
            file: &file.name,
            line: line_index as u32 + 1,
            column: file.characters_before(span.start) - file.characters_before(line_start) + 1,
        }
    }
}

impl Index<FileId> for Sources {
    type Output = SourceFile;

    fn index(&self, file: FileId) -> &SourceFile {
        &self.files[file]
    }
}
