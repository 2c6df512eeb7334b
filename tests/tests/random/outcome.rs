//! The ways to run a launch, and what must be the same in all.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use clstep_tests::{clstep, finish};
use serde_json::Value;

use crate::program::OUTPUTS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// In lanes where it can be. The others are compared with this one.
    Plain,
    Threads,
    Bounds,
    Reverse,
    Random,
    Lockstep,
}

impl Way {
    pub fn flags(self) -> &'static str {
        match self {
            Way::Plain => "--threads 1",
            Way::Threads => "--threads 3",
            Way::Bounds => "--checks bounds",
            Way::Reverse => "--schedule reverse",
            Way::Random => "--schedule random:1",
            Way::Lockstep => "--schedule lockstep:4",
        }
    }

    /// Those findings that this way must keep, in an order that it must keep.
    fn comparable(self, outcome: &Outcome) -> Value {
        let mut findings = outcome.findings.clone();
        match self {
            Way::Plain | Way::Threads => {}
            Way::Bounds => findings.retain(|finding| finding["kind"] == "out-of-bounds"),
            Way::Reverse | Way::Random | Way::Lockstep => findings.sort_by_key(Value::to_string),
        }
        findings.into()
    }
}

/// What a run shows of a launch.
pub struct Outcome {
    /// The kernel's printf, and then the buffers.
    pub results: Vec<u8>,
    pub findings: Vec<Value>,
}

impl Outcome {
    /// That of `clstep run`.
    pub fn of(launch: &Path, way: Way) -> Result<Outcome, String> {
        let (report, flags) = (launch.join("report.jsonl"), way.flags());
        let mut command = clstep();
        command
            .arg("run")
            .arg(launch)
            .args(flags.split(' '))
            .arg("--report")
            .arg(&report);
        let run = finish(command.args(OUTPUTS.iter().flat_map(|name| ["--print", name])));
        if !matches!(run.status, Some(0 | 1)) {
            return Err(format!("{flags}: {}", run.stderr));
        }
        let finding = |line| {
            let mut finding: Value = serde_json::from_str(line).unwrap();
            finding["process"].take();
            finding
        };
        Ok(Outcome {
            results: run.stdout.into(),
            findings: fs::read_to_string(report)
                .unwrap()
                .lines()
                .map(finding)
                .collect(),
        })
    }

    /// The lines of each race. Which of its two accesses comes first depends on the schedule.
    fn races(&self, way: Way) -> Result<BTreeSet<BTreeSet<Option<u64>>>, String> {
        let lines = self.findings.iter().map(|finding| {
            if finding["kind"] != "data-race" {
                return Err(format!("{}: a false finding: {finding}", way.flags()));
            }
            let related = finding["related"].as_array().into_iter().flatten();
            let places = related.chain([finding]);
            Ok(places.map(|place| place["line"].as_u64()).collect())
        });
        lines.collect()
    }
}

/// The plain outcome, if the other ways have the same.
pub fn same_outcome(
    others: &[Way],
    run: impl Fn(Way) -> Result<Outcome, String>,
) -> Result<Outcome, String> {
    let reference = run(Way::Plain)?;
    for &way in others {
        let (outcome, flags) = (run(way)?, way.flags());
        let [expected, found] = [&reference, &outcome].map(|it| way.comparable(it));
        if outcome.results != reference.results {
            return Err(format!("{flags} changes the buffers or the printed text"));
        } else if found != expected {
            return Err(format!(
                "{flags} changes the findings from\n{expected}\nto\n{found}"
            ));
        }
    }
    Ok(reference)
}

/// The plain outcome, if the other ways have races on the same lines, and no way has another finding.
pub fn same_races(
    others: &[Way],
    run: impl Fn(Way) -> Result<Outcome, String>,
) -> Result<Outcome, String> {
    let reference = run(Way::Plain)?;
    let expected = reference.races(Way::Plain)?;
    for &way in others {
        let (found, flags) = (run(way)?.races(way)?, way.flags());
        if found != expected {
            return Err(format!(
                "{flags} changes the races from {expected:?} to {found:?}"
            ));
        }
    }
    Ok(reference)
}
