//! Which lines, branches and functions have run, counted in work-items, in lcov's format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io;

use crate::Sum;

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
