//! Turns the counts of a kernel's launches into a record of lcov's format.
//!
//! A program may make many short launches, so the record is laid out once. Its numbers have a fixed
//! width, and each launch updates them in place.

use std::collections::BTreeMap;
use std::io;

use clstep_ir::{FuncId, Module, demangle};
use clstep_runtime::{Counts, Point, PointKind, points};

use crate::{Coverage, Locate, Tally};

const DIGITS: usize = 12;

pub struct Meter {
    /// Each adds the count of its busiest point to a number of the record, which it has by index.
    sources: Vec<(Vec<Point>, usize)>,
    /// With zeros for its numbers.
    record: Vec<u8>,
    /// Where each number ends in it.
    ends: Vec<usize>,
    written: Option<Written>,
}

struct Written {
    offset: u64,
    numbers: Vec<u64>,
    text: Vec<u8>,
}

/// What a number of the record counts, in one file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    /// Its line and its name.
    Function(u32, String),
    /// The line, the branch and the side.
    Side([u32; 3]),
    Line(u32),
}

type Subjects = BTreeMap<String, BTreeMap<Subject, Vec<Vec<Point>>>>;

impl Meter {
    pub fn new(
        module: &Module,
        functions: impl IntoIterator<Item = FuncId>,
        locate: &mut Locate,
    ) -> Meter {
        let mut files = Subjects::new();
        for id in functions {
            add_subjects(&mut files, module, id, locate);
        }
        let (mut record, mut sources, mut ends) = (String::new(), Vec::new(), Vec::new());
        for (path, subjects) in files {
            record += &format!("TN:\nSF:{path}\n");
            for (subject, own) in subjects {
                let (before, after) = match subject {
                    Subject::Function(line, name) => {
                        (format!("FN:{line},{name}\nFNDA:"), format!(",{name}\n"))
                    }
                    Subject::Side([line, branch, side]) => {
                        (format!("BRDA:{line},{branch},{side},"), "\n".into())
                    }
                    Subject::Line(line) => (format!("DA:{line},"), "\n".into()),
                };
                sources.extend(own.into_iter().map(|points| (points, ends.len())));
                record += &format!("{before}{:0DIGITS$}", 0);
                ends.push(record.len());
                record += &after;
            }
            record += "end_of_record\n";
        }
        Meter {
            sources,
            record: record.into(),
            ends,
            written: None,
        }
    }

    pub fn add(&mut self, counts: &Counts, tally: &Tally<Coverage>) -> io::Result<()> {
        let mut numbers = vec![0; self.ends.len()];
        for (points, number) in &self.sources {
            let counts = points.iter().filter_map(|it| counts.points.get(it));
            numbers[*number] += counts.max().unwrap_or(&0);
        }
        if let Some(old) = self.written.take() {
            let sums = numbers.iter().zip(&old.numbers).map(|(a, b)| a + b);
            let numbers = Vec::from_iter(sums);
            let text = self.text(&numbers);
            if tally.replace(old.offset, &old.text, &text)? {
                self.written = Some(Written {
                    numbers,
                    text,
                    ..old
                });
                return Ok(());
            }
        }
        let text = self.text(&numbers);
        let offset = tally.add(&text)?;
        self.written = Some(Written {
            offset,
            numbers,
            text,
        });
        Ok(())
    }

    fn text(&self, numbers: &[u64]) -> Vec<u8> {
        let mut text = self.record.clone();
        // From the last, since a number with too many digits moves what follows it.
        for (&end, mut number) in self.ends.iter().zip(numbers.iter().copied()).rev() {
            let mut digits = text[end - DIGITS..end].iter_mut().rev();
            while number > 0
                && let Some(digit) = digits.next()
            {
                (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
            }
            if number > 0 {
                text.splice(end - DIGITS..end - DIGITS, number.to_string().into_bytes());
            }
        }
        text
    }
}

fn add_subjects(files: &mut Subjects, module: &Module, id: FuncId, locate: &mut Locate) {
    let function = &module.functions[id];
    let mut entry = function.first_statement().map(|(_, span)| span);
    let mut add = |path: &str, subject, points| {
        let file = files.entry(path.replace(['\n', '\r'], "?")).or_default();
        file.entry(subject).or_default().push(points);
    };
    // By each inlined copy of a line: its statements, and its branches so far.
    let mut lines = BTreeMap::<_, (Vec<Point>, u32)>::new();
    for (.., point) in points(module, id) {
        let (path, line) = locate(point.span);
        let (statements, branches) = lines
            .entry((path.clone(), line, point.inlined))
            .or_default();
        if let PointKind::Edge(side) = point.kind {
            *branches += u32::from(side == 0);
            add(
                &path,
                Subject::Side([line, *branches - 1, side]),
                vec![point],
            );
            continue;
        }
        statements.push(point);
        if entry.take_if(|span| *span == point.span).is_some() {
            add(
                &path,
                Subject::Function(line, title(&function.name, line)),
                vec![point],
            );
        }
    }
    for ((path, line, _), (statements, _)) in lines {
        if !statements.is_empty() {
            add(&path, Subject::Line(line), statements);
        }
    }
}

/// lcov knows a function by its name alone, which C++'s lambdas and operators share.
fn title(symbol: &str, line: u32) -> String {
    // A comma would end it.
    let name = demangle::function(symbol).replace([',', '\n', '\r'], ";");
    match name.contains(|it: char| !it.is_alphanumeric() && it != '_') {
        true => format!("{name}:{line}"),
        false => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_may_outgrow_its_field() {
        let meter = Meter {
            sources: Vec::new(),
            record: b"a000000000000b000000000000c".into(),
            ends: vec![13, 26],
            written: None,
        };
        assert_eq!(
            meter.text(&[12_000_000_000_034, 56]),
            b"a12000000000034b000000000056c"
        );
    }
}
