//! Findings in host programs.

use std::fs;
use std::process::Command;

use clstep_tests::{Finished, binary, clstep, finish, repository};

use crate::{expect_text, folder};

fn exec(script: &str, argument: &str) -> Finished {
    let args = ["exec", "--", "/usr/bin/python3", script, argument];
    finish(clstep().current_dir(folder("")).args(args))
}

fn host(fault: &str) -> Finished {
    exec("host.py", fault)
}

#[test]
#[ignore = "needs pyopencl"]
fn a_kept_pointer_reaches_its_own_allocation() {
    assert_eq!(exec("kept.py", "moved").clean_stdout(), "40\n20 12\n");
    assert_eq!(exec("kept.py", "constant").clean_stdout(), "10\n");
    assert_eq!(exec("kept.py", "variable").clean_stdout(), "41\n20 30\n");
}

#[test]
#[ignore = "needs pyopencl"]
fn a_kept_pointer_reaches_no_other_allocation() {
    for (way, words) in [
        ("absent", "memory that this launch was not given"),
        ("other_program", "memory that this launch was not given"),
        ("local", "memory that this launch was not given"),
        ("freed", "a buffer that has been freed"),
    ] {
        let finished = exec("kept.py", way).expect_status(1);
        assert_eq!(finished.stdout, "40\n20 30\n", "{way}");
        assert!(
            finished.stderr.contains(words),
            "{way}: {}",
            finished.stderr
        );
    }
}

#[test]
#[ignore = "needs pyopencl"]
fn misused_buffers_get_their_reports() {
    for fault in [
        "mapped",
        "overlapping",
        "read_only",
        "unwritten",
        "write_only",
    ] {
        let finished = host(fault).expect_status(1);
        // The copy of the source lies in the user's own cache.
        let lines = finished.stderr.split_inclusive('\n').map(|line| {
            let copy = line.split_once("--> ").zip(line.split_once("/generated/"));
            copy.map_or(line.into(), |((indent, _), (_, name))| {
                format!("{indent}--> CACHE/generated/{name}")
            })
        });
        expect_text(
            &folder("host").join(fault).with_extension("stderr"),
            &lines.collect::<String>(),
        );
    }
    assert_eq!(host("none").clean_stdout(), "4096\n");
}

#[test]
#[ignore = "needs pyopencl"]
fn an_access_that_only_the_host_forbids_is_made() {
    for fault in ["read_only", "write_only"] {
        assert_eq!(host(fault).stdout, "4096\n");
    }
}

#[test]
#[ignore = "needs pyopencl"]
fn every_case_of_the_suite_passes() {
    let suites = repository().join("tests/suites");
    let cases = fs::read_dir(suites.join("cases"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut python = Command::new("/usr/bin/python3");
    python
        .arg(suites.join("cases.py"))
        .args(cases)
        .env("PATH", binary().parent().unwrap());
    finish(&mut python).expect_status(0);
}
