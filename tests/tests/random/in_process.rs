//! Tests that run the emulator in this process, where the ways that have the same code share it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clstep_launch::{Description, Profile, Snapshot};
use clstep_runtime::{Checks, Control, End, Engine, Finding, Output, Program, Schedule, Settings};
use clstep_session::Prepared;
use fastrand::Rng;

use crate::generator::{Conduct, Size};
use crate::outcome::{Outcome, Way, same_outcome, same_races};
use crate::program::Plan;
use crate::{check_planned, seeds};

/// Findings that a run should meet.
const KINDS: [&str; 3] = ["out-of-bounds", "uninitialized", "data-race"];

/// A seed's launch, and the ways to run it beside the plain one.
fn choose(seed: u64) -> (Plan, Vec<Way>) {
    let mut rng = Rng::with_seed(seed.rotate_left(32) ^ 1);
    let conduct = match rng.u32(..10) {
        0..5 => Conduct::WellDefined,
        5..9 => Conduct::Faulty,
        _ => Conduct::Racy,
    };
    let size = match rng.u32(..20) {
        0..11 => Size::Small,
        11..19 => Size::Medium,
        _ => Size::Large,
    };
    let mut ways = vec![Way::Threads, Way::Reverse];
    let is_padded = rng.u32(..10) == 0;
    // Idle groups would take most of the time under the slow schedules.
    match rng.u32(..4) {
        0 if conduct != Conduct::Racy => ways.push(Way::Bounds),
        1 if !is_padded => ways.push(Way::Lockstep),
        _ if !is_padded => ways.push(Way::Random),
        _ => {}
    }
    let plan = Plan {
        size,
        is_padded,
        ..Plan::of(conduct)
    };
    (plan, ways)
}

#[derive(Default)]
struct Printed(Mutex<Vec<u8>>);

impl Output for Printed {
    fn text(&self, bytes: &[u8]) {
        self.0.lock().unwrap().extend(bytes);
    }
}

struct Built {
    program: Arc<Program>,
    snapshot: Snapshot,
    /// Whether the plain run took several work-items at a time.
    is_widened: Cell<bool>,
}

impl Built {
    fn new(launch: &Path) -> Built {
        let description = Description::read(launch).unwrap();
        let source = description.source.as_ref().unwrap();
        let compiled = source.compile(&Profile::default().target(), &[]).unwrap();
        Built {
            snapshot: description.bind(&compiled.module).unwrap().snapshot,
            program: Program::new(compiled.module).unwrap(),
            is_widened: Cell::new(false),
        }
    }

    fn prepare(&self) -> Prepared {
        Prepared::new(&self.snapshot, &self.program, u64::MAX).unwrap()
    }

    fn run(&self, way: Way, engine: &Engine) -> Result<Outcome, String> {
        let mut settings = Settings {
            is_serial: way != Way::Threads,
            ..Settings::default()
        };
        match way {
            Way::Plain | Way::Threads => {}
            Way::Bounds => settings.checks = Checks::BOUNDS,
            Way::Reverse => settings.schedule = Schedule::Reverse,
            Way::Random => settings.schedule = Schedule::Random(1),
            Way::Lockstep => settings.schedule = Schedule::Lockstep(4),
        }
        let prepared = self.prepare();
        let (printed, flags) = (Printed::default(), way.flags());
        let outcome = engine.run(&prepared.launch, &settings, &printed, &Control::new());
        let outcome = outcome.map_err(|error| format!("{flags}: {error}"))?;
        if outcome.end != End::Finished {
            return Err(format!("{flags}: the launch is {:?}", outcome.end));
        } else if way == Way::Plain {
            self.is_widened.set(outcome.lanes > 1);
        }
        let shown = outcome.findings.triage(|_| false).shown;
        Ok(Outcome {
            results: [
                printed.0.into_inner().unwrap(),
                prepared.memories().concat(),
            ]
            .concat(),
            findings: shown.iter().map(Finding::to_json).collect(),
        })
    }
}

#[test]
fn a_dry_run_finds_the_bytes_that_a_launch_reads_and_changes() {
    let (engine, settings) = (Engine::new(Some(1)), Settings::default());
    let plan = |_| Plan {
        size: Size::Medium,
        ..Plan::of(Conduct::WellDefined)
    };
    let check = |launch: &Path, _| {
        let mut built = Built::new(launch);
        let run = |built: &Built| {
            let (prepared, printed) = (built.prepare(), Printed::default());
            let ran = engine.run(&prepared.launch, &settings, &printed, &Control::new());
            assert_eq!(ran.unwrap().end, End::Finished);
            prepared.memories()
        };
        let (launch, size) = (built.prepare().launch, settings.sub_group_size);
        let footprint = engine.footprint(&launch, size, Duration::MAX).unwrap();
        let mut expected = run(&built);
        // With all other bytes inverted, it must write the same, and leave the rest.
        let Snapshot { args, memories, .. } = &mut built.snapshot;
        for (arg, touched) in args.iter().zip(footprint) {
            let Some((memory, window)) = arg.window() else {
                continue;
            };
            let [read, written] = [false, true].map(|is_write| touched.runs(is_write));
            let holds = |runs: &[Range<u64>], at| runs.iter().any(|run| run.contains(&(at as u64)));
            for at in window {
                let byte = &mut memories[memory].bytes[at];
                *byte = if holds(&read, at) { *byte } else { !*byte };
                if !holds(&written, at) {
                    expected[memory][at] = *byte;
                }
            }
        }
        match run(&built) == expected {
            true => Ok(()),
            false => Err("the dry run has missed some bytes, or added some".into()),
        }
    };
    assert_eq!(check_planned(seeds(20), 1, plan, check), []);
}

/// The test for long runs.
#[test]
fn programs_of_all_sizes_are_the_same_in_every_flavour() {
    let (seeds, engine) = (seeds(60), Engine::new(Some(3)));
    let counts = Mutex::new(BTreeMap::<String, usize>::new());
    let check = |launch: &Path, seed| {
        let ((plan, ways), built) = (choose(seed), Built::new(launch));
        let run = |way| built.run(way, &engine);
        let findings = match plan.conduct {
            Conduct::Racy => same_races(&ways, run)?.findings,
            _ => same_outcome(&ways, run)?.findings,
        };
        if let (Conduct::WellDefined, Some(finding)) = (plan.conduct, findings.first()) {
            return Err(format!("a false finding: {finding}"));
        }

        let source = fs::read_to_string(launch.join("kernel.cl")).unwrap();
        let has_kind = |kind| findings.iter().any(|finding| finding["kind"] == kind);
        let mut traits = vec![
            ("Padded", plan.is_padded),
            ("in-lanes", built.is_widened.get()),
            ("printf", source.contains("printf")),
            ("atomics", source.contains("atomic_")),
            ("work-group-functions", source.contains("work_group_")),
            ("sub-group-functions", source.contains("sub_group_")),
        ];
        traits.extend(KINDS.map(|kind| (kind, has_kind(kind))));
        let traits = traits.iter().filter(|it| it.1).map(|it| it.0.to_owned());
        let ways = ways.iter().map(|way| format!("{way:?}"));
        let plan = [format!("{:?}", plan.size), format!("{:?}", plan.conduct)];
        for name in traits.chain(ways).chain(plan) {
            *counts.lock().unwrap().entry(name).or_default() += 1;
        }
        Ok(())
    };
    let failures = check_planned(seeds.clone(), 1, |seed| choose(seed).0, check);
    let (count, counts) = (seeds.count(), counts.into_inner().unwrap());
    println!("of {count} programs, these passed: {counts:?}");
    assert_eq!(failures, []);
    if count >= 60 {
        assert!(counts["in-lanes"] >= count / 2);
        assert!(KINDS.iter().all(|&kind| counts.contains_key(kind)));
    }
}
