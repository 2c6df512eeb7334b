//! Races between a host program and its commands, and the API's other rules about memory.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use clstep_tests::{Finished, clstep, finish, repository};
use serde_json::Value;

fn folder() -> PathBuf {
    repository().join("tests/tests/host_races")
}

fn compile(name: &str) -> String {
    let output = format!("{}/host_races_{name}", env!("CARGO_TARGET_TMPDIR"));
    let source = format!("{name}.c");
    let words = ["-g", &source, "-o", &output, "-lOpenCL", "-pthread"];
    finish(Command::new("cc").current_dir(folder()).args(words)).expect_status(0);
    output
}

static TWINS: LazyLock<String> = LazyLock::new(|| compile("twins"));
static CORRECT: LazyLock<String> = LazyLock::new(|| compile("correct"));

/// Also gives the lines of the report.
fn exec(flags: &[&str], program: &[&str]) -> (Finished, Vec<Value>) {
    let report = tempfile::NamedTempFile::new().unwrap();
    let mut command = clstep();
    command.current_dir(folder()).args(["exec", "--report"]);
    let finished = finish(
        command
            .arg(report.path())
            .args(flags)
            .arg("--")
            .args(program),
    );
    let lines = fs::read_to_string(report.path()).unwrap();
    let lines = lines.lines().map(|it| serde_json::from_str(it).unwrap());
    (finished, lines.collect())
}

/// Checks that the faulty twin has one finding, at the marked lines, and the valid one none.
fn expect_twins(kind: &str, scenarios: &[(&str, &str)]) {
    let source = fs::read_to_string(folder().join("twins.c")).unwrap();
    for &(name, words) in scenarios {
        let (valid, _) = exec(&[], &[&TWINS, name, "valid"]);
        assert_eq!(valid.clean_stdout(), "", "{name}");
        let (faulty, report) = exec(&[], &[&TWINS, name, "faulty"]);
        let text = faulty.expect_status(1).stderr;
        let [finding] = &report[..] else {
            panic!("{name} has not one finding:\n{text}");
        };
        assert!(
            finding["kind"] == kind && text.contains(words),
            "{name}:\n{text}"
        );
        let mark = format!("// {name}");
        let marked = (1..).zip(source.lines()).filter(|it| it.1.ends_with(&mark));
        let marked: Vec<u64> = marked.map(|(number, _)| number).collect();
        let places = ["stack", "related"].map(|key| finding[key].as_array().unwrap());
        let is_named = |&line: &u64| {
            let mut all = places.iter().copied().flatten();
            all.any(|place| place["file"] == "twins.c" && place["line"] == line)
        };
        assert!(marked.iter().all(is_named), "{name} {marked:?}:\n{text}");
    }
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn commands_on_the_same_bytes_need_an_order() {
    let scenarios = [
        (
            "two_queues",
            "launch 2 of `copy` reads 65536 bytes at offset 0",
        ),
        (
            "late_queue",
            "that launch 1 of `count` writes on another queue",
        ),
        ("halves", "writes 4 bytes at offset 32764"),
        ("interleaved", "the same out-of-order queue"),
        (
            "appended",
            "clEnqueueFillBuffer writes 4 bytes at offset 396",
        ),
        ("overwritten_input", "that launch 1 of `copy` reads"),
        ("last_slice", "that launch 99 of `even` writes"),
        ("sub_buffers", "reads 1 byte at offset 1024"),
        ("image_columns", "enqueue a barrier"),
        ("user_event", "wait list"),
        ("same_destination", "writes memory of the host"),
    ];
    expect_twins("host-race", &scenarios);
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn the_host_must_wait_for_its_memory() {
    let scenarios = [
        (
            "early_read",
            "reads the result of a non-blocking clEnqueueReadBuffer",
        ),
        ("released_queue", "clWaitForEvents"),
        ("early_rectangle", "writes the result"),
        ("changed_source", "writes the source"),
        ("changed_small_source", "changed or freed the source"),
        ("freed_source", "freed the source"),
        ("returned_source", "writes the source"),
        ("early_mapping", "reads the mapping"),
        (
            "late_mapping",
            "writes a mapping after its clEnqueueUnmapMemObject",
        ),
        ("lent_read", "without a map, after launch 1 of `count`"),
        ("lent_write", "changed at byte 8"),
        ("lent_overwritten", "the host writes it here"),
    ];
    expect_twins("host-race", &scenarios);
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn the_other_rules_about_memory_hold() {
    let scenarios = [
        ("fill_of_mapped", "has mapped for reading"),
        ("mapped_twice", "has mapped for writing"),
        ("shared_array", "written through another buffer"),
        ("same_image", "both `from` and `to`"),
    ];
    expect_twins("invalid-access", &scenarios);
    expect_twins("uninitialized", &[("migrated", "from `from`")]);
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn overlapping_maps_for_writing_are_refused() {
    let run = |twin| exec(&[], &[&TWINS, "written_twice", twin]).0;
    assert_eq!(run("valid").clean_stdout(), "");
    let faulty = run("faulty");
    assert_eq!(faulty.stdout, "refused\n");
    assert!(faulty.stderr.contains("already mapped for writing"));
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn an_unseen_fault_fails_the_program_and_is_named() {
    for (name, words) in [
        ("small_read", "arrived only when"),
        ("small_lent", "brought into step only"),
        ("unwritten", "as 0xcd"),
        ("early_times", "no profiling times"),
    ] {
        let text = exec(&[], &[&TWINS, name, "faulty"])
            .0
            .expect_status(70)
            .stderr;
        assert!(text.contains(words), "{name}:\n{text}");
        assert_eq!(exec(&[], &[&TWINS, name, "valid"]).0.clean_stdout(), "");
        let forgiving = ["--checks", "default,no-host-race"];
        assert_eq!(
            exec(&forgiving, &[&TWINS, name, "faulty"]).0.clean_stdout(),
            ""
        );
    }
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn correct_programs_are_left_alone() {
    let names = "polling callbacks indirect_waits threads handlers forks system_calls relay \
                 neighbours readers source_behind_user_event";
    for name in names.split(' ') {
        assert_eq!(exec(&[], &[&CORRECT, name]).0.clean_stdout(), "", "{name}");
    }
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn open_mappings_do_not_slow_other_commands() {
    assert_eq!(exec(&[], &[&CORRECT, "many_mappings"]).0.clean_stdout(), "");
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn a_host_race_can_be_suppressed_and_survives_a_trace() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("known.toml");
    let path = path.to_str().unwrap();
    for name in ["two_queues", "lent_read"] {
        let program = [&TWINS, name, "faulty"];
        exec(&["--trace", "--gen-suppressions", path], &program)
            .0
            .expect_status(1);
        assert_eq!(
            exec(&["--suppressions", path], &program).0.clean_stdout(),
            ""
        );
    }
}

#[test]
#[ignore = "needs pyopencl"]
fn a_finding_names_the_lines_of_python() {
    let run = |twin| exec(&[], &["/usr/bin/python3", "early.py", twin]);
    assert_eq!(run("valid").0.clean_stdout(), "8001\n");
    let (finished, report) = run("faulty");
    assert_eq!(finished.expect_status(1).stdout, "8001\n");
    assert_eq!(report[0]["file"], "early.py");
    assert_eq!(
        [&report[0]["line"], &report[0]["related"][0]["line"]],
        [17, 14]
    );
}
