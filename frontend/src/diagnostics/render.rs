//! Diagnostics as text.

use std::io::{self, Write};
use std::ops::Range;

use clstep_ir::encoding::printable;
use clstep_ir::{Position, Sources, Span};
use codespan_reporting::diagnostic::{self as report, Label, LabelStyle};
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term::termcolor::{Buffer, ColorSpec, WriteColor};
use codespan_reporting::term::{self, Chars, Config};

use super::{Diagnostic, Diagnostics, MAX_KEPT, Message, Place, Severity};
use crate::Log;
use crate::location::Loc;

/// How many macros are shown at each end of a long chain.
const CHAIN_ENDS: usize = 4;

/// How many bytes of a line are shown on each side of a place, and of the place itself.
const REACH: usize = 120;

/// How many bytes of a message are shown: it may quote a token of any length.
const MAX_MESSAGE: usize = 2000;

/// A macro that a token came through: its name, and the place in its body unless it is predefined.
pub(crate) type MacroStep<'a> = (&'a str, Option<Span>);

impl Diagnostics {
    /// The build log. `macro_chain` lists the macros behind a place, outermost first.
    pub(crate) fn render<'a>(
        &self,
        sources: &Sources,
        macro_chain: impl Fn(Loc) -> Vec<MacroStep<'a>>,
        log: &mut Buffer,
    ) {
        for diagnostic in &self.kept {
            render(diagnostic, sources, &macro_chain(diagnostic.loc), log);
        }
        for (count, kind) in [(self.warnings, "warnings"), (self.errors, "errors")] {
            if count > MAX_KEPT {
                _ = writeln!(log, "note: only the first {MAX_KEPT} {kind} are shown");
            }
        }
    }
}

impl Diagnostic {
    pub(super) fn short_message(&self) -> &str {
        &self.message[..self.message.floor_char_boundary(MAX_MESSAGE)]
    }

    /// The other places to show: the macros at each end of its chain, and then its notes.
    pub(super) fn related(&self, chain: &[MacroStep]) -> Vec<(Span, String)> {
        let macros =
            shown_macros(chain).filter_map(|(name, span)| Some((span?, expanded_from(name))));
        let notes = self.notes.iter().map(|(at, text)| (at.span, text.clone()));
        macros.chain(notes).collect()
    }
}

fn shown_macros<'a>(chain: &[MacroStep<'a>]) -> impl Iterator<Item = MacroStep<'a>> {
    let (outer, rest) = chain.split_at(chain.len().min(CHAIN_ENDS));
    let inner = &rest[rest.len().saturating_sub(CHAIN_ENDS)..];
    outer.iter().chain(inner).copied()
}

fn expanded_from(name: &str) -> String {
    format!("expanded from macro '{name}'")
}

fn render(diagnostic: &Diagnostic, sources: &Sources, chain: &[MacroStep], log: &mut Buffer) {
    let mut report = headline(diagnostic.severity, &diagnostic.message);
    for (name, _) in shown_macros(chain).filter(|(_, span)| span.is_none()) {
        let note = expanded_from(name) + ", which is predefined";
        report.notes.push(note);
    }
    let hidden = chain.len().saturating_sub(2 * CHAIN_ENDS);
    if hidden > 0 {
        let note = format!("{hidden} more macros lie between these");
        report.notes.push(note);
    }
    let related = diagnostic.related(chain);
    emit(report, Some(diagnostic.loc.span), &related, sources, log);
}

impl Log {
    /// Adds what another compiler has said, with the other places that explain it.
    pub fn add(
        &mut self,
        sources: &Sources,
        (severity, text): (Severity, &str),
        span: Option<Span>,
        related: &[(Span, String)],
    ) {
        let forms = [
            (&mut self.plain, Buffer::no_color()),
            (&mut self.coloured, Buffer::ansi()),
        ];
        for (log, mut buffer) in forms {
            emit(
                headline(severity, text),
                span,
                related,
                sources,
                &mut buffer,
            );
            *log += &String::from_utf8_lossy(buffer.as_slice());
        }
        let placed = |(span, text): &(Span, String)| (Place::new(sources, *span), text.clone());
        self.messages.extend(span.map(|span| Message {
            severity,
            text: text.into(),
            place: Place::new(sources, span),
            notes: related.iter().map(placed).collect(),
        }));
    }
}

fn headline(severity: Severity, message: &str) -> report::Diagnostic<usize> {
    let report = match severity {
        Severity::Warning => report::Diagnostic::warning(),
        Severity::Error => report::Diagnostic::error(),
    };
    report.with_message(&message[..message.floor_char_boundary(MAX_MESSAGE)])
}

fn emit(
    mut report: report::Diagnostic<usize>,
    span: Option<Span>,
    related: &[(Span, String)],
    sources: &Sources,
    log: &mut Buffer,
) {
    let primary = span.map(|span| (LabelStyle::Primary, span, ""));
    let related =
        (related.iter()).map(|(span, text)| (LabelStyle::Secondary, *span, text.as_str()));
    let places = primary.into_iter().chain(related);
    let mut excerpts = Excerpts(Vec::new());
    for (style, span, text) in places {
        let (excerpt, marked) = Excerpt::around(span, sources);
        let label = Label::new(style, excerpts.0.len(), marked);
        report.labels.push(label.with_message(text));
        excerpts.0.push(excerpt);
    }
    let config = Config {
        chars: Chars::ascii(),
        ..Config::default()
    };
    term::emit_to_write_style(&mut Printable(log), &config, &excerpts, &report)
        .expect("each label lies in its excerpt");
}

/// Lets the renderer's own colours through, and no control character of the source or of a name.
struct Printable<'a>(&'a mut Buffer);

impl Write for Printable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl WriteColor for Printable<'_> {
    fn supports_color(&self) -> bool {
        self.0.supports_color()
    }

    fn set_color(&mut self, color: &ColorSpec) -> io::Result<()> {
        self.0.set_color(color)
    }

    fn reset(&mut self) -> io::Result<()> {
        self.0.reset()
    }
}

/// A piece of one line, which the renderer is given as a file of its own. Whole files will not do:
/// `#line` can rename any line, and a generated kernel may be a single line of a megabyte.
struct Excerpt<'a> {
    position: Position<'a>,
    text: String,
}

impl<'a> Excerpt<'a> {
    /// The excerpt that shows a span, and the part of it to mark.
    fn around(span: Span, sources: &'a Sources) -> (Excerpt<'a>, Range<usize>) {
        let file = &sources[span.file];
        let line_index = file.line_index(span.start);
        let line = file.line_text(line_index);
        let line_start = file.line_starts()[line_index];
        let start = line.floor_char_boundary((span.start - line_start) as usize);
        let length = span.end.saturating_sub(span.start) as usize;
        let end = line.floor_char_boundary(start + length.min(REACH));
        let from = line.floor_char_boundary(start.saturating_sub(REACH));
        let to = line.floor_char_boundary(end + REACH);

        let lead = if from > 0 { "..." } else { "" };
        let trail = if to < line.len() { "..." } else { "" };
        let is_invisible = |c: char| c.is_ascii_control() && c != '\t';
        let shown = line[from..to].replace(is_invisible, " ");
        let excerpt = Excerpt {
            position: sources.position(span),
            text: format!("{lead}{shown}{trail}"),
        };
        (excerpt, start - from + lead.len()..end - from + lead.len())
    }
}

struct Excerpts<'a>(Vec<Excerpt<'a>>);

impl<'a> Files<'a> for Excerpts<'_> {
    type FileId = usize;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, id: usize) -> Result<&'a str, Error> {
        Ok(self.0[id].position.file)
    }

    fn source(&'a self, id: usize) -> Result<&'a str, Error> {
        Ok(&self.0[id].text)
    }

    fn line_index(&self, _: usize, _: usize) -> Result<usize, Error> {
        Ok(0)
    }

    fn line_number(&self, id: usize, _: usize) -> Result<usize, Error> {
        // `#line 0` is allowed, but the renderer takes the number's logarithm.
        Ok(self.0[id].position.line.max(1) as usize)
    }

    fn column_number(&self, id: usize, _: usize, _: usize) -> Result<usize, Error> {
        Ok(self.0[id].position.column as usize)
    }

    fn line_range(&self, id: usize, _: usize) -> Result<Range<usize>, Error> {
        Ok(0..self.0[id].text.len())
    }
}
