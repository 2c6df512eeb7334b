//! Requests to print an expression at a line, with no edit to the source.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use clstep_ir::{FileId, Sources, Span};

/// Prints an expression each time that a line is about to run. It is written `[FILE:]LINE:EXPR`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// The end of a file's path; `None` for the main file.
    pub file: Option<String>,
    pub line: u32,
    pub expression: String,
}

/// Why a program does not print a probe.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProbeError {
    #[error("no statement starts on that line")]
    NoStatement,
    #[error("{0}")]
    Invalid(String),
}

impl Probe {
    /// Whether a place of a unit lies on its line.
    pub(crate) fn names(&self, sources: &Sources, span: Span) -> bool {
        let position = sources.position(span);
        let is_in_file = match &self.file {
            Some(file) => {
                let (wanted, found) = (Path::new(file), Path::new(position.file));
                found.ends_with(wanted) || wanted.ends_with(found)
            }
            None => span.file == FileId::default(),
        };
        position.line == self.line && is_in_file
    }
}

impl FromStr for Probe {
    type Err = String;

    /// The line is the first number between colons: files and expressions may have colons too.
    fn from_str(text: &str) -> Result<Probe, String> {
        let starts = std::iter::once(0).chain(text.match_indices(':').map(|(at, _)| at + 1));
        let mut readings = starts.filter_map(|start| {
            let (line, expression) = text[start..].split_once(':')?;
            Some(Probe {
                file: start.checked_sub(1).map(|end| text[..end].to_owned()),
                line: line.parse().ok().filter(|&line| line > 0)?,
                expression: Some(expression.trim())
                    .filter(|rest| !rest.is_empty())?
                    .to_owned(),
            })
        });
        readings
            .next()
            .ok_or_else(|| "a probe is [FILE:]LINE:EXPR, such as 12:sum".to_owned())
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}:")?;
        }
        write!(f, "{}:{}", self.line, self.expression)
    }
}
