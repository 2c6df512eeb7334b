//! Watches, hovers, and what is typed in the debug console.

use std::path::{Path, PathBuf};

use clstep_stepping::{Frame, Line, Reply, Site};
use serde::Deserialize;
use serde_json::json;

use super::text::Style;
use super::{Debugger, Followed};
use crate::link::FromStub;
use crate::wire::Request;

impl Debugger {
    pub(super) fn evaluate(&mut self, request: &Request) -> Result<Followed, String> {
        #[derive(Deserialize)]
        struct Arguments {
            expression: String,
            context: Option<String>,
        }
        let asked: Arguments = request.arguments()?;
        let text = asked.expression.trim();
        // An editor evaluates watches again at each stop, so they must change nothing.
        let is_typed = matches!(asked.context.as_deref(), None | Some("repl"));
        if let (Some(command), true) = (command(text), is_typed) {
            return self.command(request, command);
        }
        let (frame, text) = (self.frame_of(request)?, text.trim_end_matches(';'));
        let node = match assignment(text).filter(|_| is_typed) {
            Some((place, operator, value)) => {
                let node = self.node(frame, place)?;
                match operator {
                    "" => self.assign(&node, value)?,
                    _ => self.assign(&node, &format!("({place}) {operator} ({value})"))?,
                }
                node
            }
            None => self.node(frame, text)?,
        };
        let body = self.describe(node, "result", Style::of(request));
        Ok(Followed::Answer(body))
    }

    fn command(&mut self, request: &Request, line: &str) -> Result<Followed, String> {
        let frame = match self.session.item_count() {
            0 => Frame {
                item: 0,
                point: None,
            },
            _ => self.frame_of(request)?,
        };
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if name == "break" {
            let (site, condition) = self.parse_break(frame, rest.trim())?;
            let message = FromStub::Break(request.clone(), site, condition);
            self.connection.tell(message);
            return Ok(Followed::AnsweredByAdapter);
        }
        let result = |text: &str| json!({ "result": text, "variablesReference": 0 });
        Ok(match self.session.command(frame, line)? {
            Reply::Text(text) => {
                let text = clstep_ir::encoding::printable(text.trim_end());
                Followed::Answer(result(&text))
            }
            Reply::Resume(action) => self.moving(result(""), action),
        })
    }

    /// `[FILE:]LINE` or a function's name, and then perhaps `if` and a condition.
    fn parse_break(&self, frame: Frame, text: &str) -> Result<(Site, Option<String>), String> {
        let (location, condition) = match text.split_once(" if ").or(text.split_once(" if(")) {
            Some((location, _)) => (location.trim(), Some(text[location.len() + 3..].trim())),
            None => (text, None),
        };
        let site = match location.parse::<Line>() {
            Ok(line) => Site::Line {
                path: self.file_named(line.file.as_deref(), frame)?,
                line: line.number,
                column: None,
            },
            Err(_) if location.is_empty() => {
                return Err("usage: cl break LOCATION [if EXPR]".into());
            }
            Err(problem) if location.contains([':', ' ']) => return Err(problem),
            Err(_) => Site::Function(location.into()),
        };
        let points = self.programs.iter().flat_map(|program| {
            let points = program.points_at(&site).to_vec();
            points.into_iter().map(move |point| (program, point))
        });
        let check = |(program, point): (&std::sync::Arc<clstep_stepping::DebugProgram>, _)| {
            condition.map_or(Ok(()), |it| program.check_condition(it, point))
        };
        match points.map(check).reduce(Result::or) {
            Some(checked) => checked?,
            // A later program may have it.
            None if self.is_program && !matches!(site, Site::Line { line: 0, .. }) => {}
            None => return Err(format!("there is no code at {site}")),
        }
        Ok((site, condition.map(String::from)))
    }

    /// A file of a program, by any end of its path; by default the frame's.
    fn file_named(&self, name: Option<&Path>, frame: Frame) -> Result<PathBuf, String> {
        let present = self.place_of(frame).map(|(path, _)| path);
        let Some(name) = name else {
            return Ok(present.ok_or("name a file, as in FILE:LINE")?.into());
        };
        let listed = self.programs.iter().rev().flat_map(|program| {
            let points = program.points().iter();
            points.map(|(_, point)| program.locate(point.span).0)
        });
        let mut files = present.into_iter().chain(listed);
        match files.find(|file| file.ends_with(name)) {
            Some(file) => Ok(file.into()),
            None => (std::path::absolute(name).ok())
                .filter(|path| path.is_file())
                .ok_or_else(|| format!("there is no file '{}'", name.display())),
        }
    }
}

/// What follows `cl`, unless that is a variable's name in an expression.
fn command(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("cl")?;
    let name = rest.trim_start();
    let is_command = name.len() < rest.len() && name.starts_with(char::is_alphabetic);
    (is_command || rest.is_empty()).then_some(name)
}

/// The two sides of `a = b` or `a += b`, with the operator that comes before the `=`.
fn assignment(text: &str) -> Option<(&str, &str, &str)> {
    let (before, value) = text.split_once('=')?;
    let place = before.trim_end_matches(|c| "+-*/%&|^<>!".contains(c));
    let operator = &before[place.len()..];
    let is_comparison = value.starts_with('=') || matches!(operator, "<" | ">" | "!");
    (!is_comparison && !place.contains(['\'', '"', '{'])).then_some((place, operator, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comparisons_are_no_assignments() {
        assert_eq!(assignment("a[i] = b == c"), Some(("a[i] ", "", " b == c")));
        assert_eq!(assignment("a>>=2"), Some(("a", ">>", "2")));
        for text in ["a == b", "a <= b", "a>=b", "a != b", "'='", "(S){.a = 1}"] {
            assert_eq!(assignment(text), None, "{text}");
        }
    }

    #[test]
    fn a_variable_may_be_named_like_the_commands() {
        assert_eq!(command("cl  item 3"), Some("item 3"));
        for text in ["cl + 1", "clamp(x, 0, 1)", "cl[2]"] {
            assert_eq!(command(text), None, "{text}");
        }
    }
}
