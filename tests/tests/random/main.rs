//! Random kernels must give PoCL's results, and the same ones however the emulator runs them.
//!
//! `CLSTEP_TEST_PROGRAMS` is how many programs each test runs, and `CLSTEP_TEST_SEED` is the seed
//! of the first. A launch that fails is kept, and the test names its folder.

mod collective;
mod control;
mod expression;
mod generator;
mod memory;
mod place;
mod program;
mod spirv;
mod statement;
mod types;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{env, fs, thread};

use clstep_tests::{clstep, finish, ran_in_lanes};
use serde_json::Value;

use crate::generator::Conduct;
use crate::program::{OUTPUTS, write_launch};

fn seeds(usual_count: u64) -> Range<u64> {
    let setting = |name| {
        env::var(name)
            .ok()
            .map(|text| text.parse::<u64>().expect(name))
    };
    let first = setting("CLSTEP_TEST_SEED").unwrap_or(0);
    first..first + setting("CLSTEP_TEST_PROGRAMS").unwrap_or(usual_count)
}

/// Checks launches of `batch` programs each, on all cores, and then fails if any did. Only a device
/// is given several at once, so those keep to what it supports.
fn check_all(
    seeds: Range<u64>,
    batch: u64,
    conduct: Conduct,
    check: impl Fn(&Path) -> Result<(), String> + Sync,
) {
    let starts = Mutex::new(seeds.clone().step_by(batch as usize));
    let next = || starts.lock().unwrap().next();
    let failures = Mutex::new(Vec::new());
    let work = || {
        while let Some(start) = next() {
            let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let seeds = start..seeds.end.min(start + batch);
            write_launch(folder.path(), seeds.clone(), conduct, batch > 1);
            if let Err(difference) = check(folder.path()) {
                eprintln!(
                    "seeds {seeds:?}, kept in {}:\n{difference}",
                    folder.keep().display()
                );
                failures.lock().unwrap().push(seeds);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(work);
        }
    });
    assert_eq!(failures.into_inner().unwrap(), []);
}

#[test]
#[ignore = "needs PoCL"]
fn well_defined_programs_agree_with_pocl() {
    check_all(seeds(60), 20, Conduct::WellDefined, |launch| {
        let mut command = clstep();
        command
            .arg("compare")
            .arg(launch)
            .args(["--device", "Portable", "--exact"]);
        command.env("POCL_CACHE_DIR", launch.join("cache"));
        match finish(&mut command) {
            compared if compared.status == Some(0) => Ok(()),
            compared => Err(compared.stderr),
        }
    });
}

/// What a run shows of a launch.
#[derive(Clone, PartialEq)]
struct Outcome {
    /// The kernel's printf, and then the buffers.
    lines: Vec<String>,
    findings: Vec<Value>,
}

impl Outcome {
    fn of(launch: &Path, flags: &str) -> Result<Outcome, String> {
        let report = launch.join("report.jsonl");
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
            lines: run.stdout.lines().map(str::to_owned).collect(),
            findings: fs::read_to_string(report)
                .unwrap()
                .lines()
                .map(finding)
                .collect(),
        })
    }

    fn with_findings_sorted(mut self) -> Outcome {
        self.findings.sort_by_key(Value::to_string);
        self
    }

    fn with_bounds_alone(mut self) -> Outcome {
        self.findings
            .retain(|finding| finding["kind"] == "out-of-bounds");
        self
    }
}

/// Runs a launch in every way, and returns the findings of the default checks.
fn run_in_every_flavour(launch: &Path) -> Result<Vec<Value>, String> {
    let reference = Outcome::of(launch, "--threads 1")?;
    type Comparable = fn(Outcome) -> Outcome;
    let flavours: [(&str, Comparable); 4] = [
        ("--threads 3", |outcome| outcome),
        ("--checks bounds", Outcome::with_bounds_alone),
        ("--schedule reverse", Outcome::with_findings_sorted),
        ("--schedule lockstep:4", Outcome::with_findings_sorted),
    ];
    for (flags, comparable) in flavours {
        let [expected, found] = [reference.clone(), Outcome::of(launch, flags)?].map(comparable);
        if found.lines != expected.lines {
            return Err(format!("{flags} changes the buffers or the printed text"));
        } else if found.findings != expected.findings {
            let [expected, found] = [expected, found].map(|it| Value::from(it.findings));
            return Err(format!(
                "{flags} changes the findings from\n{expected}\nto\n{found}"
            ));
        }
    }
    Ok(reference.findings)
}

// One program to a launch: what keeps one from being widened would otherwise hold back the rest.
#[test]
fn well_defined_programs_are_the_same_in_every_flavour() {
    let (seeds, widened) = (seeds(30), AtomicUsize::new(0));
    check_all(seeds.clone(), 1, Conduct::WellDefined, |launch| {
        let run = finish(clstep().arg("run").arg(launch).arg("--show-lanes"));
        widened.fetch_add(ran_in_lanes(&run).into(), Ordering::Relaxed);
        match run_in_every_flavour(launch)?.first() {
            Some(finding) => Err(format!("a false finding: {finding}")),
            None => Ok(()),
        }
    });
    let (count, widened) = (seeds.count(), widened.into_inner());
    assert!(
        count < 20 || widened >= count / 2,
        "only {widened} of {count} programs ran in lanes"
    );
}

#[test]
fn faulty_programs_are_the_same_in_every_flavour() {
    let kinds = Mutex::new(Vec::new());
    let seeds = seeds(30);
    check_all(seeds.clone(), 1, Conduct::Faulty, |launch| {
        let findings = run_in_every_flavour(launch)?;
        kinds
            .lock()
            .unwrap()
            .extend(findings.iter().map(|finding| finding["kind"].clone()));
        Ok(())
    });
    let kinds = kinds.into_inner().unwrap();
    for kind in ["out-of-bounds", "uninitialized"] {
        assert!(
            seeds.clone().count() < 20 || kinds.contains(&kind.into()),
            "no program had a fault of kind {kind}"
        );
    }
}

/// The lines of each race. Which of its two accesses comes first depends on the schedule.
fn races(launch: &Path, flags: &str) -> Result<BTreeSet<BTreeSet<Option<u64>>>, String> {
    let findings = Outcome::of(launch, flags)?.findings;
    let lines = findings.iter().map(|finding| {
        if finding["kind"] != "data-race" {
            return Err(format!("{flags}: a false finding: {finding}"));
        }
        let places = finding["related"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([finding]);
        Ok(places.map(|place| place["line"].as_u64()).collect())
    });
    lines.collect()
}

#[test]
fn races_are_on_the_same_lines_in_every_flavour() {
    let has_raced = AtomicBool::new(false);
    let seeds = seeds(20);
    check_all(seeds.clone(), 1, Conduct::Racy, |launch| {
        let expected = races(launch, "--threads 1")?;
        has_raced.fetch_or(!expected.is_empty(), Ordering::Relaxed);
        for flags in ["--threads 3", "--schedule reverse", "--schedule lockstep:4"] {
            let found = races(launch, flags)?;
            if found != expected {
                return Err(format!(
                    "{flags} changes the races from {expected:?} to {found:?}"
                ));
            }
        }
        Ok(())
    });
    assert!(
        has_raced.into_inner() || seeds.count() < 20,
        "no program had a race"
    );
}
