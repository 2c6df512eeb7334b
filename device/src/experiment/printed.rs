//! Compares printf output, whatever order the work-items ran in.

use std::collections::{BTreeSet, HashMap};

use clstep_runtime::{Output, Records};
use parking_lot::Mutex;
use serde::Deserialize;

/// What the emulator printed.
#[derive(Default)]
pub(crate) struct Printed {
    text: Vec<u8>,
    /// One line of JSON for each call.
    calls: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Collector(Mutex<Printed>);

impl Collector {
    pub fn finish(self) -> Printed {
        self.0.into_inner()
    }
}

impl Output for Collector {
    fn text(&self, bytes: &[u8]) {
        self.0.lock().text.extend_from_slice(bytes);
    }

    fn records(&self, records: &Records) {
        self.0.lock().calls.extend_from_slice(&records.json);
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Call {
    pub work_item: [u64; 3],
    pub file: String,
    pub line: u32,
    text: String,
    values: Vec<Argument>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Argument {
    #[serde(rename = "type")]
    type_name: String,
}

/// The lines that only one side printed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PrintDifference {
    pub only_ours: Vec<String>,
    pub only_theirs: Vec<String>,
    /// The call that printed the first line of `only_ours`.
    pub call: Option<Call>,
}

impl PrintDifference {
    pub fn count(&self) -> u64 {
        self.only_ours.len().max(self.only_theirs.len()) as u64
    }
}

impl Printed {
    /// `None` if the texts agree, or if ours shows an address, which differs on every device.
    pub fn compare(&self, theirs: &[u8]) -> Option<PrintDifference> {
        let (ours, theirs) = (normalised(&self.text), normalised(theirs));
        let (only_ours, only_theirs) = (surplus(&ours, &theirs), surplus(&theirs, &ours));
        if only_ours.is_empty() && only_theirs.is_empty() {
            return None;
        }
        let calls = serde_json::Deserializer::from_slice(&self.calls).into_iter::<Call>();
        let calls: Vec<Call> = calls.map_while(Result::ok).collect();
        let mut arguments = calls.iter().flat_map(|call| &call.values);
        if arguments.any(|it| it.type_name == "pointer") {
            return None;
        }
        let texts: Vec<String> = calls
            .iter()
            .map(|call| normalised(call.text.as_bytes()))
            .collect();
        // Calls that print parts of a line may interleave.
        if !texts.is_empty() && is_made_of(&theirs, &texts) {
            return None;
        }
        let call = only_ours.first().and_then(|line| {
            let is_whole = |text: &String| text.lines().any(|printed| printed == line);
            let is_part =
                |text: &String| line.contains(text.trim_matches('\n')) && !theirs.contains(text);
            texts
                .iter()
                .position(is_whole)
                .or_else(|| texts.iter().position(is_part))
        });
        Some(PrintDifference {
            only_ours,
            only_theirs,
            call: call.map(|at| calls[at].clone()),
        })
    }
}

/// The text without the signs of NaNs, which a device may choose.
fn normalised(text: &[u8]) -> String {
    String::from_utf8_lossy(text)
        .replace("-nan", "nan")
        .replace("-NAN", "NAN")
}

fn counted<'a>(pieces: impl Iterator<Item = &'a str>) -> HashMap<&'a [u8], usize> {
    let mut counts = HashMap::new();
    pieces.for_each(|piece| *counts.entry(piece.as_bytes()).or_default() += 1);
    counts
}

/// The lines of `text` that `other` lacks.
fn surplus(text: &str, other: &str) -> Vec<String> {
    let mut counts = counted(other.lines());
    let is_lacking = |line: &&str| match counts.get_mut(line.as_bytes()) {
        Some(count) if *count > 0 => {
            *count -= 1;
            false
        }
        _ => true,
    };
    text.lines().filter(is_lacking).map(String::from).collect()
}

/// Whether `text` is the pieces in some order.
fn is_made_of(text: &str, pieces: &[String]) -> bool {
    if text.len() != pieces.iter().map(String::len).sum::<usize>() {
        return false;
    }
    let mut left = counted(pieces.iter().map(String::as_str));
    let lengths: BTreeSet<usize> = pieces
        .iter()
        .map(String::len)
        .filter(|&length| length > 0)
        .collect();
    let (text, mut taken) = (text.as_bytes(), Vec::new());
    let (mut at, mut shorter_than) = (0, usize::MAX);
    // Takes the longest piece that fits, and backs up where none does.
    for _ in 0..16 * pieces.len() + 1024 {
        if at == text.len() {
            return true;
        }
        let is_left = |length: &&usize| {
            text.get(at..at + **length)
                .and_then(|piece| left.get(piece))
                > Some(&0)
        };
        if let Some(&length) = lengths.range(..shorter_than).rev().find(is_left) {
            left.entry(&text[at..at + length])
                .and_modify(|count| *count -= 1);
            taken.push(length);
            (at, shorter_than) = (at + length, usize::MAX);
        } else if let Some(length) = taken.pop() {
            (at, shorter_than) = (at - length, length);
            left.entry(&text[at..at + length])
                .and_modify(|count| *count += 1);
        } else {
            return false;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_lines_may_interleave() {
        let pieces = ["1", "11", "12", "\n", "\n"].map(String::from);
        assert!(is_made_of("112\n11\n", &pieces));
        assert!(!is_made_of("211\n11\n", &pieces));
    }

    #[test]
    fn repeated_lines_are_counted() {
        assert_eq!(surplus("a\nb\na\n", "b\na\n"), ["a"]);
    }
}
