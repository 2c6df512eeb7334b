//! Each kernel in `races/` has one, on the lines that are marked `// race`,
//! and none when `REPAIRED` is defined.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use clstep_tests::{Finished, clstep, finish};
use serde_json::Value;

use crate::expect_text;

/// Runs `clstep run` in a folder, and gives the findings too.
fn run(folder: &Path, arguments: &str) -> (Finished, Vec<Value>) {
    let report = tempfile::NamedTempFile::new().unwrap();
    let mut command = clstep();
    command
        .current_dir(folder)
        .arg("run")
        .args(arguments.split_whitespace());
    let finished = finish(command.arg("--report").arg(report.path()));
    let report = fs::read_to_string(report.path()).unwrap();
    let mut findings: Vec<Value> = report.lines().map(|line| line.parse().unwrap()).collect();
    findings
        .iter_mut()
        .for_each(|finding| finding["process"] = Value::Null);
    (finished, findings)
}

fn folder() -> PathBuf {
    crate::folder("races")
}

fn run_case(name: &str, flags: &str) -> (Finished, Vec<Value>) {
    let launch = "--global 512 --local 64 --arg data=zeros:512 --arg flags=zeros:512";
    run(
        &folder(),
        &format!("{name}.cl {launch} --build-options=-cl-std=CL2.0 {flags}"),
    )
}

fn check(name: &str) {
    let source = fs::read_to_string(folder().join(name).with_extension("cl")).unwrap();
    let marked = (1..)
        .zip(source.lines())
        .filter(|(_, line)| line.ends_with("// race"));
    let marked: BTreeSet<u64> = marked.map(|(number, _)| number).collect();

    let (finished, findings) = run_case(name, "--threads 1");
    let [race] = &findings[..] else {
        panic!("not one finding:\n{}", finished.stderr)
    };
    let places = [race]
        .into_iter()
        .chain(race["related"].as_array().unwrap());
    let lines: BTreeSet<u64> = places
        .map(|place| place["line"].as_u64().unwrap())
        .collect();
    assert_eq!((race["kind"].as_str(), lines), (Some("data-race"), marked));
    finished.expect_status(1);

    assert_eq!(run_case(name, "--threads 4").1, findings);
    assert_eq!(run_case(name, "-DREPAIRED").0.expect_status(0).stderr, "");
}

macro_rules! cases {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name));
        }
    )*};
}

cases! {
    across_groups early_atomic last_group loose_guard lost_update missing_barrier narrow_scope
    narrow_rows neighbouring_bytes read_after_swap relaxed_flag seeded_swap
    shared_loop_bound struct_copy sub_groups unequal_writes wrapped_index wrong_flag
    early_fence fence_by_one unused_load failed_exchange failed_exchange_writes ended_sequence
    other_space sub_group_scope group_barrier_as_release one_reader_of_many many_locks
    reader_in_other_sub_group broken_relay read_back late_read shared_scratch
}

#[test]
fn the_report_says_what_would_cure_it() {
    for name in [
        "missing_barrier",
        "wrong_flag",
        "across_groups",
        "lost_update",
    ] {
        let twin = folder().join(name).with_extension("stderr");
        expect_text(&twin, &run_case(name, "").0.stderr);
    }
}

#[test]
fn no_schedule_hides_a_race() {
    for schedule in ["reverse", "random:1", "lockstep:32"] {
        let (_, findings) = run_case("missing_barrier", &format!("--schedule {schedule}"));
        let kinds: Vec<_> = findings.iter().map(|finding| &finding["kind"]).collect();
        assert_eq!(kinds, ["data-race"], "{schedule}");
    }
}

#[test]
fn of_two_races_that_are_alike_the_first_in_the_source_is_shown() {
    for schedule in ["forward", "reverse", "random:1"] {
        let (_, findings) = run_case("two_alike", &format!("--schedule {schedule}"));
        let lines: Vec<_> = findings.iter().map(|it| it["line"].as_u64()).collect();
        assert!(matches!(lines[..], [Some(4 | 5)]), "{schedule}: {lines:?}");
    }
}

#[test]
fn equal_writes_race_on_request() {
    let (_, findings) = run_case("unequal_writes", "-DREPAIRED --uniform-writes");
    assert_eq!(findings[0]["kind"], "data-race");
}

#[test]
fn a_barrier_hides_no_race_where_the_local_size_is_open() {
    let source = fs::read_to_string(folder().join("open_local_size.cl")).unwrap();
    let kernels = source
        .lines()
        .filter_map(|line| line.strip_prefix("kernel void ")?.split('(').next());
    for kernel in kernels {
        let launch =
            format!("open_local_size.cl --kernel {kernel} --global 64 --arg data=range:128");
        let (open, findings) = run(&folder(), &launch);
        assert_eq!(
            findings.len(),
            usize::from(kernel.starts_with("fixed")),
            "{kernel}: {}",
            open.stderr
        );
        assert_eq!(
            open.stderr.contains("the host gave no local size"),
            !findings.is_empty()
        );
        run(&folder(), &format!("{launch} --local 64"))
            .0
            .expect_status(0);
    }
}

#[test]
fn no_number_of_releases_hides_a_race() {
    let launch =
        "many_releases.cl --global 300032 --local 64 --arg data=zeros:1 --arg flags=zeros:1";
    let (_, findings) = run(&folder(), launch);
    let lines: Vec<_> = findings.iter().map(|finding| &finding["line"]).collect();
    assert_eq!(lines, [5]);
}

fn run_large(kernel: &str, flags: &str) -> (Finished, Vec<Value>) {
    let launch = "--global 131072 --arg to=range:131072 --arg data=zeros:131072";
    run(
        &folder(),
        &format!("large.cl --kernel {kernel} {launch} {flags}"),
    )
}

fn messages(kernel: &str, flags: &str) -> Vec<String> {
    let findings = run_large(kernel, flags).1;
    findings
        .iter()
        .map(|it| it["message"].as_str().unwrap().into())
        .collect()
}

#[test]
fn the_first_and_the_last_of_many_scattered_writes_race_unless_they_are_equal() {
    for threads in [1, 3] {
        let messages = |arguments| {
            messages(
                "scatter",
                &format!("--local 64 --threads {threads} {arguments}"),
            )
        };
        assert_eq!(
            messages("--arg last=0 --arg step=1"),
            [
                "race on `data[0]`: work-item [0,0,0] of group [0,0,0] writes it, and work-item [131071,0,0] of group [2047,0,0] writes it"
            ]
        );
        assert!(messages("--arg last=0 --arg step=0").is_empty());
        assert!(messages("--arg last=131071 --arg step=1").is_empty());
    }
}

#[test]
fn tiny_groups_that_share_a_batch_race_as_groups() {
    assert!(messages("update", "--local 2 --arg a=9").is_empty());
    for other in [8, 11, 70_000] {
        let [wide, scalar] = ["forward", "reverse"].map(|schedule| {
            let flags = format!("--local 2 --arg a={other} --schedule {schedule} --show-lanes");
            let (finished, findings) = run_large("update", &flags);
            assert_eq!(clstep_tests::ran_in_lanes(&finished), schedule == "forward");
            let names_both = |id: u32| finished.stderr.contains(&format!("[{id},0,0]"));
            assert!(names_both(9) && names_both(other), "{}", finished.stderr);
            (findings.iter().map(|it| it["help"].to_string())).collect::<BTreeSet<_>>()
        });
        assert_eq!(wide, scalar);
    }
}

#[test]
fn a_counter_in_a_buffer_of_data_races_only_with_a_plain_access_to_itself() {
    assert!(messages("append", "--local 64 --arg reset=1").is_empty());
    let messages = messages("append", "--local 64 --arg reset=0");
    assert!(
        matches!(&messages[..], [it] if it.starts_with("race on `data[0]`")),
        "{messages:?}"
    );
}

#[test]
fn a_random_schedule_runs_in_lanes_only_if_a_trial_finds_no_race() {
    let run = |a: u32, schedule: &str| {
        let flags =
            format!("--local 64 --arg a={a} --schedule {schedule} --show-lanes --print data");
        run_large("update", &flags).0
    };
    let random = run(9, "random:1");
    assert!(clstep_tests::ran_in_lanes(&random));
    assert_eq!(random.stdout, run(9, "forward").stdout);
    assert!(!clstep_tests::ran_in_lanes(
        &run(10, "random:1").expect_status(1)
    ));
}
