//! Which lines, branches and functions have run, counted in work-items, in lcov's format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::io;

use clstep_ir::{FuncId, Module, demangle};
use clstep_runtime::{Counts, PointKind, points};

use crate::{Locate, Sum};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Coverage(BTreeMap<String, FileCoverage>);

#[derive(Debug, Default, PartialEq, Eq)]
struct FileCoverage {
    /// By name: the line, and the calls.
    functions: BTreeMap<String, (u32, u64)>,
    /// By line, branch and side.
    sides: BTreeMap<[u32; 3], u64>,
    lines: BTreeMap<u32, u64>,
}

impl Coverage {
    /// All that a program could run, none of which has.
    pub fn of_program(module: &Module, locate: &mut Locate) -> Coverage {
        let mut coverage = Coverage::default();
        for id in module.functions.keys() {
            coverage.add_function(module, id, &Counts::default(), locate);
        }
        coverage
    }

    pub fn of_launch(module: &Module, counts: &Counts, locate: &mut Locate) -> Coverage {
        let mut coverage = Coverage::default();
        let ran = BTreeSet::from_iter(counts.points.keys().map(|point| point.function));
        // A debugger adds code of its own.
        for id in ran.into_iter().filter(|&id| module.functions.is_valid(id)) {
            coverage.add_function(module, id, counts, locate);
        }
        coverage
    }

    fn add_function(&mut self, module: &Module, id: FuncId, counts: &Counts, locate: &mut Locate) {
        let function = &module.functions[id];
        let mut entry = function.first_statement().map(|(_, span)| span);
        // By each inlined copy of a line: the count of its busiest statement, and its branches so far.
        let mut lines = BTreeMap::<_, (Option<u64>, u32)>::new();
        for (.., point) in points(module, id) {
            let count = counts.points.get(&point).copied().unwrap_or(0);
            let (path, line) = locate(point.span);
            let path = path.replace(['\n', '\r'], "?");
            let file = self.0.entry(path.clone()).or_default();
            let (most, branches) = lines.entry((path, line, point.inlined)).or_default();
            if let PointKind::Edge(side) = point.kind {
                *branches += u32::from(side == 0);
                *file.sides.entry([line, *branches - 1, side]).or_default() += count;
                continue;
            }
            *most = Some(count).max(*most);
            if entry.take_if(|span| *span == point.span).is_some() {
                let name = title(&function.name, line);
                file.functions.entry(name).or_insert((line, 0)).1 += count;
            }
        }
        for ((path, line, _), (most, _)) in lines {
            if let Some(count) = most {
                *self
                    .0
                    .entry(path)
                    .or_default()
                    .lines
                    .entry(line)
                    .or_default() += count;
            }
        }
    }
}

/// lcov knows a function by its name alone, which C++'s lambdas and overloads share.
fn title(symbol: &str, line: u32) -> String {
    let title = match demangle::function(symbol) {
        name if name == symbol => name.into(),
        name => format!("{name}:{line}"),
    };
    // A comma would end it.
    title.replace([',', '\n', '\r'], ";")
}

impl FileCoverage {
    /// `None` if the record is not one of ours.
    fn add_record(&mut self, key: &str, value: &str) -> Option<()> {
        let (first, rest) = value.split_once(',').unwrap_or((value, ""));
        match key {
            "FN" => {
                _ = self
                    .functions
                    .entry(rest.into())
                    .or_insert((first.parse().ok()?, 0))
            }
            "FNDA" => self.functions.get_mut(rest)?.1 += first.parse::<u64>().ok()?,
            "DA" => {
                *self.lines.entry(first.parse().ok()?).or_default() += rest.parse::<u64>().ok()?
            }
            "BRDA" => {
                let (place, taken) = value.rsplit_once(',')?;
                let place: Option<Vec<u32>> = place.split(',').map(|it| it.parse().ok()).collect();
                let taken = if taken == "-" { 0 } else { taken.parse().ok()? };
                *self.sides.entry(place?.try_into().ok()?).or_default() += taken;
            }
            "FNF" | "FNH" | "BRF" | "BRH" | "LF" | "LH" => {}
            _ => return None,
        }
        Some(())
    }

    fn write(&self, text: &mut String) -> std::fmt::Result {
        let mut functions = Vec::from_iter(&self.functions);
        functions.sort_by_key(|(_, (line, _))| line);
        for (name, (line, _)) in &functions {
            writeln!(text, "FN:{line},{name}")?;
        }
        for (name, (_, calls)) in &functions {
            writeln!(text, "FNDA:{calls},{name}")?;
        }
        totals(text, "FN", self.functions.values().map(|it| it.1))?;
        let sides = Vec::from_iter(&self.sides);
        for branch in sides.chunk_by(|a, b| a.0[..2] == b.0[..2]) {
            let is_reached = branch.iter().any(|(_, taken)| **taken != 0);
            for ([line, ordinal, side], taken) in branch {
                let taken = if is_reached {
                    taken.to_string()
                } else {
                    "-".into()
                };
                writeln!(text, "BRDA:{line},{ordinal},{side},{taken}")?;
            }
        }
        totals(text, "BR", self.sides.values().copied())?;
        for (line, count) in &self.lines {
            writeln!(text, "DA:{line},{count}")?;
        }
        totals(text, "L", self.lines.values().copied())
    }
}

/// How many were found, and how many hit.
fn totals(
    text: &mut String,
    key: &str,
    counts: impl ExactSizeIterator<Item = u64>,
) -> std::fmt::Result {
    let (found, hit) = (counts.len(), counts.filter(|&it| it != 0).count());
    writeln!(text, "{key}F:{found}\n{key}H:{hit}")
}

impl Sum for Coverage {
    fn add_text(&mut self, text: &str) -> io::Result<()> {
        let mut file = None;
        for record in text
            .lines()
            .filter(|it| !["TN:", "end_of_record"].contains(it))
        {
            let (key, value) = record.split_once(':').unwrap_or((record, ""));
            if key == "SF" {
                file = Some(self.0.entry(value.into()).or_default());
            } else if file
                .as_mut()
                .and_then(|it| it.add_record(key, value))
                .is_none()
            {
                return Err(io::Error::other(format!(
                    "`{record:.60}` is no coverage of ours"
                )));
            }
        }
        Ok(())
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for (path, file) in &self.0 {
            text += &format!("TN:\nSF:{path}\n");
            file.write(&mut text).expect("a string takes any text");
            text += "end_of_record\n";
        }
        text
    }
}
