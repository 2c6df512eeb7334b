//! A finding as data, and its two presentations: text for people and JSON for programs.

use std::fmt::Write;
use std::sync::Arc;

use clstep_ir::encoding::{lossy, printable};
use clstep_ir::{Sources, Span};
use serde_json::json;

use crate::{Fault, Kind, item};

/// A place in a source, with its line, so that it can be shown without the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// How many characters of the line it covers.
    pub width: u32,
    pub line_text: String,
    /// `None` for a place in the host program.
    pub compiled: Option<Compiled>,
}

/// Where a place lies in the text that was compiled, which no `#line` changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiled {
    pub file: String,
    pub text: Arc<str>,
    pub line: u32,
}

impl Location {
    pub fn new(sources: &Sources, span: Span) -> Location {
        let (position, file) = (sources.position(span), &sources[span.file]);
        let first_line = sources.text(span).lines().next().unwrap_or_default();
        Location {
            file: position.file.into(),
            line: position.line,
            column: position.column,
            width: first_line.chars().count().max(1) as u32,
            line_text: lossy(file.line_text(file.line_index(span.start))),
            compiled: file.has_text().then(|| Compiled {
                file: file.name.clone(),
                text: file.text.clone(),
                line: sources.physical_position(span).line,
            }),
        }
    }

    /// Shows the line with the place underlined. Of a generated, endless line it shows a part.
    fn render(&self, marker: char, label: &str, gutter: usize, out: &mut String) {
        const MOST_BEFORE: usize = 100;
        const MOST_SHOWN: usize = 200;
        let Location {
            file, line, column, ..
        } = self;
        let skipped = (*column as usize - 1).saturating_sub(MOST_BEFORE);
        let part = |from: usize, count: usize| {
            let chars = self.line_text.chars().skip(from).take(count);
            chars
                .collect::<String>()
                .replace('\t', "    ")
                .replace(char::is_control, "?")
        };
        let indent = part(skipped, *column as usize - 1 - skipped)
            .chars()
            .count();
        let marks = marker
            .to_string()
            .repeat((self.width as usize).min(MOST_SHOWN - MOST_BEFORE));
        let _ = writeln!(out, "{:gutter$}--> {file}:{line}:{column}", "");
        if self.line_text.is_empty() {
            // The module has no text for this file.
            let _ = writeln!(out, "{}", format!("{:gutter$} | {label}", "").trim_end());
            return;
        }
        let _ = writeln!(
            out,
            "{line:gutter$} | {}",
            part(skipped, MOST_SHOWN).trim_end()
        );
        let underline = format!("{:gutter$} | {:indent$}{marks} {label}", "", "");
        let _ = writeln!(out, "{}", underline.trim_end());
    }
}

/// Another place that takes part in a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Related {
    pub location: Location,
    pub message: String,
}

/// A function that was running, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub function: String,
    pub location: Location,
}

/// A fault in words, with all that is needed to show it once its launch is gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: Kind,
    pub fault: Fault,
    /// The same in every run of the kernel, whichever work-items meet the fault. 0 for the host's.
    pub id: u32,
    pub message: String,
    /// Innermost first, so the first frame holds the finding's place. Empty for a host's call.
    pub stack: Vec<Frame>,
    /// The global id of the lowest work-item that met it.
    pub work_item: Option<[u64; 3]>,
    /// Whether that is a shader's invocation.
    pub is_invocation: bool,
    /// How often it was met.
    pub count: u64,
    pub related: Vec<Related>,
    /// What its places leave unsaid.
    pub notes: Vec<String>,
    /// What to change.
    pub help: Option<String>,
}

/// Findings of different launches are the same finding if this is equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    kernel: String,
    pub kind: Kind,
    /// A place in the source with its text, or a host call's message without its numbers.
    place: String,
    pub is_infinity: bool,
}

impl Finding {
    pub fn identity(&self, kernel: &str) -> Identity {
        let place = match self.location() {
            // A host's calls often go through one wrapper.
            Some(_) if matches!(self.fault, Fault::Host(_)) => {
                let places = self.stack.iter().map(|frame| &frame.location);
                places
                    .map(|at| format!("{}:{} ", at.file, at.line))
                    .collect()
            }
            // A line may miss several barriers, and have a race of its own too.
            Some(at) if let Fault::Hazard(hazard) = &self.fault => {
                format!("{}:{} {}", at.file, at.line, hazard.identity())
            }
            Some(at) => format!("{}:{}:{} {}", at.file, at.line, at.column, at.line_text),
            None => self.message.replace(|c: char| c.is_ascii_digit(), ""),
        };
        Identity {
            kernel: kernel.into(),
            kind: self.kind,
            place,
            is_infinity: self.is_infinity(),
        }
    }

    /// Many kernels make infinities on purpose, so these are shown last.
    pub fn is_infinity(&self) -> bool {
        self.fault == Fault::NotFinite { is_nan: false }
    }

    pub fn location(&self) -> Option<&Location> {
        self.stack.first().map(|frame| &frame.location)
    }

    /// The text for people. `debug_command` is the command that opens the debugger at it.
    pub fn render(&self, debug_command: Option<&str>, use_color: bool) -> String {
        let (red, bold, plain) = if use_color {
            ("\x1b[1;31m", "\x1b[0;1m", "\x1b[0m")
        } else {
            ("", "", "")
        };
        let mut out = String::new();
        let locations = self
            .location()
            .into_iter()
            .chain(self.related.iter().map(|r| &r.location));
        let gutter = locations
            .map(|at| at.line.to_string().len() + 1)
            .max()
            .unwrap_or(2);
        let who = if self.is_invocation {
            "invocation"
        } else {
            "work-item"
        };
        let mut label = self
            .work_item
            .map_or(String::new(), |id| format!("{who} {}", item(id)));
        if let Some(location) = self.location() {
            if self.count > 1 {
                let _ = write!(label, ", the first of {} times", self.count);
            }
            location.render('^', &label, gutter, &mut out);
        }
        for related in &self.related {
            related
                .location
                .render('-', &related.message, gutter, &mut out);
        }
        let mut note = |text: String| out += &format!("{:gutter$} = {text}\n", "");
        if self.stack.is_empty() && self.count > 1 {
            note(format!("{} times", self.count));
        }
        if self.stack.len() > 1 {
            for (depth, Frame { function, location }) in self.stack.iter().enumerate() {
                let relation = if depth == 0 { "in" } else { "called from" };
                note(format!(
                    "{relation} {function} at {}:{}",
                    location.file, location.line
                ));
            }
        }
        self.notes.iter().cloned().for_each(&mut note);
        if let Some(help) = &self.help {
            note(format!("help: {help}"));
        }
        if let Some(command) = debug_command {
            note(format!("debug: {command}"));
        }
        let (kind, message) = (self.kind.name(), printable(&self.message));
        format!(
            "{red}error[{kind}]{bold}: {message}{plain}\n{}",
            printable(&out)
        )
    }

    /// The fields of a report's line, but for those that name the launch.
    pub fn to_json(&self) -> serde_json::Value {
        let location = self.location();
        let related = self.related.iter().map(|Related { location, message }| {
            json!({
                "file": location.file,
                "line": location.line,
                "column": location.column,
                "width": location.width,
                "message": message,
            })
        });
        let stack = self.stack.iter().map(|Frame { function, location }| {
            json!({ "function": function, "file": location.file, "line": location.line })
        });
        json!({
            "kind": self.kind.name(),
            "id": format!("{:06x}", self.id),
            "message": self.message,
            "help": self.help,
            "file": location.map(|at| &at.file),
            "line": location.map(|at| at.line),
            "column": location.map(|at| at.column),
            "width": location.map(|at| at.width),
            "work_item": self.work_item,
            "count": self.count,
            "related": related.collect::<Vec<_>>(),
            "stack": stack.collect::<Vec<_>>(),
        })
    }
}
