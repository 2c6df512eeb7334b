//! Each kind of finding, with its whole message, and kernels that must have none.
//!
//! A kernel's first line holds its flags for `clstep run`. One in `faulty/` must give the text of
//! its `.stderr` twin, and nothing when `REPAIRED` is defined. `UPDATE_EXPECTED=1` rewrites twins.

mod examples;
mod generated;
mod hosts;
mod races;
mod suppressions;

use std::fs;
use std::path::{Path, PathBuf};

use clstep_tests::{Finished, clstep, expect_text, finish, repository};

fn folder(name: &str) -> PathBuf {
    repository().join("tests/tests/findings").join(name)
}

fn kernels_in(name: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(folder(name))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let kernels: Vec<_> = files
        .filter(|path| path.extension().is_some_and(|e| e == "cl"))
        .collect();
    assert!(!kernels.is_empty());
    kernels
}

fn run(kernel: &Path, more: &str) -> Finished {
    command("run", kernel, more)
}

fn command(name: &str, kernel: &Path, more: &str) -> Finished {
    let source = fs::read_to_string(kernel).unwrap();
    let flags = source
        .lines()
        .next()
        .unwrap()
        .trim_start_matches("//")
        .split_whitespace();
    let mut command = clstep();
    command
        .current_dir(kernel.parent().unwrap())
        .arg(name)
        .arg(kernel.file_name().unwrap());
    finish(command.args(flags).args(more.split_whitespace()))
}

#[test]
fn faulty_kernels_get_their_reports() {
    for kernel in kernels_in("faulty") {
        let finished = run(&kernel, "");
        expect_text(&kernel.with_extension("stderr"), &finished.stderr);
        finished.expect_status(1);
    }
}

#[test]
fn repaired_kernels_are_silent() {
    for kernel in kernels_in("faulty") {
        assert_eq!(run(&kernel, "-DREPAIRED").expect_status(0).stderr, "");
    }
}

#[test]
fn valid_kernels_are_silent_in_any_order() {
    for kernel in kernels_in("valid") {
        for flags in ["--threads 3", "--schedule reverse", "--schedule random:7"] {
            assert_eq!(run(&kernel, flags).expect_status(0).stderr, "");
        }
    }
}

/// The kinds and places of a run's findings.
fn places(stderr: &str) -> Vec<&str> {
    let headline = |line: &&str| line.starts_with("error[") || line.contains("-->");
    let lines = stderr.lines().filter(headline);
    lines.filter_map(|line| line.split(']').next()).collect()
}

const IN_EVERY_FLAVOUR: [&str; 12] = [
    "member_through_pointer",
    "member_vector_load",
    "returned_variable",
    "left_block",
    "restrict_in_place",
    "barrier_flags",
    "stored_unset_member",
    "unset_bit",
    "spin_on_later_group",
    "spin_by_leader",
    "spin_before_barrier",
    "lock_never_freed",
];

#[test]
fn findings_do_not_depend_on_the_schedule() {
    for name in IN_EVERY_FLAVOUR {
        let kernel = folder("faulty").join(name).with_extension("cl");
        let expected = fs::read_to_string(kernel.with_extension("stderr")).unwrap();
        for flags in ["--schedule reverse", "--schedule lockstep:1"] {
            let finished = run(&kernel, flags).expect_status(1);
            assert_eq!(places(&finished.stderr), places(&expected), "{flags}");
        }
    }
}

#[test]
#[ignore = "needs gdb"]
fn stepped_kernels_get_the_same_findings() {
    let stepped = "--batch --debugger gdb --ex continue --ex detach";
    let is_found = |name: &str, flags: &str| {
        let kernel = folder("faulty").join(name).with_extension("cl");
        let expected = fs::read_to_string(kernel.with_extension("stderr")).unwrap();
        let finished = command("debug", &kernel, flags).expect_status(1);
        let headline = expected.lines().find(|it| it.starts_with("error")).unwrap();
        assert!(finished.stderr.contains(headline), "{}", finished.stderr);
        command("debug", &kernel, &format!("{flags} -DREPAIRED")).expect_status(0);
    };
    is_found("lock_in_lockstep", stepped);
    // In lockstep no group is fast-forwarded.
    let stepped = format!("{stepped} --schedule lockstep:1");
    for name in IN_EVERY_FLAVOUR {
        is_found(name, &stepped);
    }
    for name in ["member_pointers.cl", "restrict_reads.cl", "built_bits.cl"] {
        command("debug", &folder("valid").join(name), &stepped).expect_status(0);
    }
}

#[test]
#[ignore = "needs PoCL"]
fn a_deadlock_is_a_fault_under_compare() {
    let kernel = folder("faulty").join("spin_on_later_group.cl");
    let finished = command("compare", &kernel, "").expect_status(1);
    assert!(finished.stderr.contains("error[deadlock]"));
}

#[test]
fn what_was_printed_before_a_time_out_arrives() {
    let finished = run(&folder("faulty").join("endless_loop.cl"), "");
    assert_eq!(finished.stdout, "printed before the loop\n");
}
