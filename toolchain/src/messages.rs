//! What the compilers print, as messages at places in the user's files.

use clstep_compiler::{Log, Severity};
use clstep_ir::{Sources, Span};
use clstep_launch::{Source, read_text};

/// More are most likely consequences.
const MAX_MESSAGES: usize = 20;

#[derive(Debug, PartialEq, Eq)]
struct Printed<'a> {
    severity: Severity,
    file: &'a str,
    line: u32,
    column: Option<u32>,
    text: &'a str,
}

/// Those of the printed messages that have a place.
pub fn read(printed: &str, source: &Source) -> Log {
    let (mut log, mut sources) = (Log::default(), Sources::default());
    sources.add(&source.name, source.text.as_str());
    let lines = Vec::from_iter(printed.lines().chain([""]));
    let messages = lines.windows(2).filter_map(|pair| parse(pair[0], pair[1]));
    let messages = messages.filter(|it| !it.text.ends_with("compilation terminated"));
    for message in messages.take(MAX_MESSAGES) {
        let (token, text) = without_token(message.text);
        let span = locate(&mut sources, &message, token);
        let text = match span {
            Some(_) => text,
            None => format!("{}:{}: {text}", message.file, message.line),
        };
        log.add(&sources, (message.severity, &text), span, &[]);
    }
    log
}

fn parse<'a>(line: &'a str, next: &'a str) -> Option<Printed<'a>> {
    let (severity, place, text) = match line.split_once(": ")? {
        // glslang
        (severity @ ("ERROR" | "WARNING"), rest) => {
            let (place, text) = rest.split_once(": ")?;
            (severity, place, text)
        }
        // slangc, from 2026 on
        (severity, text) if let Some(place) = next.trim().strip_prefix("--> ") => {
            (severity, place, text)
        }
        // dxc, glslc, and slangc before
        (place, rest) => {
            let (severity, text) = rest.split_once(": ")?;
            (severity, place, text)
        }
    };
    let severity = match severity.to_lowercase() {
        word if word.contains("error") => Severity::Error,
        word if word.starts_with("warning") => Severity::Warning,
        _ => return None,
    };
    let number_at_end = |place: &'a str| {
        let (rest, number) = place.trim_end_matches(')').rsplit_once([':', '(', ','])?;
        Some((rest, number.trim().parse().ok()?))
    };
    let (rest, last) = number_at_end(place)?;
    let (file, line, column) = match number_at_end(rest) {
        Some((file, line)) => (file, line, Some(last)),
        None => (rest, last, None),
    };
    Some(Printed {
        severity,
        file,
        line,
        column,
        text: text.trim(),
    })
}

/// glslang gives no column, but starts with `'TOKEN' : `.
fn without_token(text: &str) -> (&str, String) {
    match text.strip_prefix('\'').and_then(|it| it.split_once("' : ")) {
        Some(("", text)) => ("", text.trim().into()),
        Some((token, text)) => (token, format!("'{token}': {}", text.trim())),
        None => ("", text.into()),
    }
}

/// The token if the line has it once, or the word at the column, or else the whole line.
fn locate(sources: &mut Sources, message: &Printed, token: &str) -> Option<Span> {
    let known = sources.iter().find(|(_, file)| *file.name == *message.file);
    let file = match known.map(|(id, _)| id) {
        Some(id) => id,
        None => sources.add(message.file, read_text(message.file.as_ref()).ok()?),
    };
    let index = message.line.checked_sub(1)? as usize;
    let start = *sources[file].line_starts().get(index)?;
    let line = sources[file].line_text(index);
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone = |&(at, _): &(usize, &str)| {
        let touches =
            line[..at].ends_with(is_word) || line[at + token.len()..].starts_with(is_word);
        !(token.is_empty() || touches && token.starts_with(is_word))
    };
    let found = Vec::from_iter(line.match_indices(token).filter(stands_alone));
    let (from, length) = match (message.column, &found[..]) {
        (Some(column), _) => {
            let from = line.floor_char_boundary(column.saturating_sub(1) as usize);
            let rest = &line[from..];
            (from, rest.find(|c| !is_word(c)).unwrap_or(rest.len()))
        }
        (None, [(at, _)]) => (*at, token.len()),
        _ => (line.len() - line.trim_start().len(), line.trim().len()),
    };
    Some(Span {
        file,
        start: start + from as u32,
        end: start + (from + length) as u32,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_compiler_has_its_own_form() {
        let forms = [
            (r"ERROR: C:\a b.x:7: no such: name", "", None),
            (r"C:\a b.x:7: error: no such: name", "", None),
            (r"C:\a b.x:7:3: fatal error: no such: name", "", Some(3)),
            (r"C:\a b.x(7): error 30015: no such: name", "", None),
            (
                "error[E30015]: no such: name",
                r" --> C:\a b.x:7:3",
                Some(3),
            ),
        ];
        for (line, next, column) in forms {
            let expected = Printed {
                severity: Severity::Error,
                file: r"C:\a b.x",
                line: 7,
                column,
                text: "no such: name",
            };
            assert_eq!(parse(line, next), Some(expected), "{line}");
        }
        assert_eq!(parse("ERROR: 2 compilation errors.  No code", ""), None);
    }
}
