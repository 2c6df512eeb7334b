//! Random kernels must give PoCL's results, and the same ones however the emulator runs them.
//!
//! `CLSTEP_TEST_PROGRAMS` is how many programs each test runs, and `CLSTEP_TEST_SEED` is the seed
//! of the first. A launch that fails is kept, and the test names its folder.

mod collective;
mod control;
mod expression;
mod generator;
mod in_process;
mod memory;
mod outcome;
mod place;
mod program;
mod spirv;
mod statement;
mod types;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{env, thread};

use clstep_tests::{clstep, finish, ran_in_lanes};
use serde_json::Value;

use crate::generator::Conduct;
use crate::outcome::{Outcome, Way, same_outcome, same_races};
use crate::program::{Plan, write_launch};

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
    let plan = Plan {
        is_portable: batch > 1,
        ..Plan::of(conduct)
    };
    let failures = check_planned(seeds, batch, |_| plan, |launch, _| check(launch));
    assert_eq!(failures, []);
}

/// Gives the seeds of the launches that fail. A plan and a check depend on the launch's first seed.
fn check_planned(
    seeds: Range<u64>,
    batch: u64,
    plan: impl Fn(u64) -> Plan + Sync,
    check: impl Fn(&Path, u64) -> Result<(), String> + Sync,
) -> Vec<Range<u64>> {
    let starts = Mutex::new(seeds.clone().step_by(batch as usize));
    let next = || starts.lock().unwrap().next();
    let failures = Mutex::new(Vec::new());
    let work = || {
        while let Some(start) = next() {
            let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let seeds = start..seeds.end.min(start + batch);
            write_launch(folder.path(), seeds.clone(), plan(start));
            let checked = catch_unwind(AssertUnwindSafe(|| check(folder.path(), start)));
            if let Err(difference) = checked.unwrap_or_else(|_| Err("a panic".into())) {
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
    failures.into_inner().unwrap()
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

/// Runs a launch in every way, and returns the findings of the default checks.
fn run_in_every_flavour(launch: &Path) -> Result<Vec<Value>, String> {
    let others = [Way::Threads, Way::Bounds, Way::Reverse, Way::Lockstep];
    Ok(same_outcome(&others, |way| Outcome::of(launch, way))?.findings)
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

#[test]
fn races_are_on_the_same_lines_in_every_flavour() {
    let has_raced = AtomicBool::new(false);
    let seeds = seeds(20);
    check_all(seeds.clone(), 1, Conduct::Racy, |launch| {
        let others = [Way::Threads, Way::Reverse, Way::Lockstep];
        let outcome = same_races(&others, |way| Outcome::of(launch, way))?;
        has_raced.fetch_or(!outcome.findings.is_empty(), Ordering::Relaxed);
        Ok(())
    });
    assert!(
        has_raced.into_inner() || seeds.count() < 20,
        "no program had a race"
    );
}
