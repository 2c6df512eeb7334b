//! Requests to print expressions at a line, with no edit to the source.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use clstep_ir::{Sources, Span};

const USAGE: &str = "a probe is [FILE:]LINE:EXPR[,EXPR...] [if CONDITION], such as 12:sum";

/// Prints expressions each time that a line is about to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// The end of a file's path; `None` for the main file.
    pub file: Option<String>,
    pub line: u32,
    pub expressions: Vec<String>,
    pub condition: Option<String>,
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
    pub(crate) fn names(&self, sources: &Sources, span: Span, is_in_main_file: bool) -> bool {
        let position = sources.position(span);
        let is_in_file = match &self.file {
            Some(file) => {
                let (wanted, found) = (Path::new(file), Path::new(position.file));
                found.ends_with(wanted) || wanted.ends_with(found)
            }
            None => is_in_main_file,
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
            let (line, rest) = text[start..].split_once(':')?;
            let file = start.checked_sub(1).map(|end| text[..end].to_owned());
            Some((file, line.parse().ok().filter(|&line| line > 0)?, rest))
        });
        let (file, line, rest) = readings.next().ok_or(USAGE)?;
        let (list, condition) = split_condition(rest)?;
        let (mut expressions, mut start) = (Vec::new(), 0);
        let commas = outermost(list).filter(|&at| list[at..].starts_with(','));
        for end in commas.chain([list.len()]) {
            match list[start..end].trim() {
                "" => return Err(format!("an expression is missing; {USAGE}")),
                expression => expressions.push(expression.to_owned()),
            }
            start = end + 1;
        }
        Ok(Probe {
            file,
            line,
            expressions,
            condition: condition.map(str::to_owned),
        })
    }
}

/// Splits `EXPR [if CONDITION]`.
pub fn split_condition(text: &str) -> Result<(&str, Option<&str>), String> {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let keyword = outermost(text).find_map(|at| {
        let (before, after) = (&text[..at], text[at..].strip_prefix("if")?);
        let is_word = !before.ends_with(is_in_name) && !after.starts_with(is_in_name);
        is_word.then(|| (before.trim(), after.trim()))
    });
    match keyword {
        None => Ok((text.trim(), None)),
        Some((_, "")) => Err("a condition must follow `if`".into()),
        Some((before, condition)) => Ok((before, Some(condition))),
    }
}

/// The positions of the characters that are outside brackets, quotes and the middle of `? :`.
fn outermost(text: &str) -> impl Iterator<Item = usize> {
    let (mut depth, mut quote, mut is_escaped) = (0, None, false);
    text.char_indices().filter_map(move |(at, c)| {
        match (quote, c) {
            _ if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) => quote = (c != open).then_some(open),
            (None, '\'' | '"') => quote = Some(c),
            (None, ':') if text[at + 1..].starts_with(':') || text[..at].ends_with(':') => {}
            (None, '(' | '[' | '{' | '?') => depth += 1,
            (None, ')' | ']' | '}' | ':') => depth -= 1,
            (None, _) => return (depth == 0).then_some(at),
        }
        None
    })
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}:")?;
        }
        write!(f, "{}:{}", self.line, self.expressions.join(","))?;
        match &self.condition {
            Some(condition) => write!(f, " if {condition}"),
            None => Ok(()),
        }
    }
}
