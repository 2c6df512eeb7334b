//! Each kind of finding, with its whole message, and kernels that must have none.
//!
//! A kernel's first line holds its flags for `clstep run`. One in `faulty/` must give the text of
//! its `.stderr` twin, and nothing when `REPAIRED` is defined. `UPDATE_EXPECTED=1` rewrites twins.

mod examples;
mod hosts;
mod races;
mod suppressions;

use std::fs;
use std::path::{Path, PathBuf};

use clstep_tests::{Finished, clstep, finish, repository};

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
        .arg("run")
        .arg(kernel.file_name().unwrap());
    finish(command.args(flags).args(more.split_whitespace()))
}

#[track_caller]
fn expect_text(twin: &Path, found: &str) {
    if std::env::var_os("UPDATE_EXPECTED").is_some() {
        fs::write(twin, found).unwrap();
    }
    let expected = fs::read_to_string(twin).unwrap();
    assert!(
        found == expected,
        "{} differs from:\n{found}",
        twin.display()
    );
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

#[test]
fn what_was_printed_before_a_time_out_arrives() {
    let finished = run(&folder("faulty").join("endless_loop.cl"), "");
    assert_eq!(finished.stdout, "printed before the loop\n");
}
