//! `pytest --clstep`

use std::collections::BTreeSet;

use clstep_tests::{Finished, Scratch, finish};

use crate::support::command;
use crate::wheel::install;

const FINDING: &str = "error[out-of-bounds]: write to `out[4]`";

fn pytest(project: &Scratch, args: &[&str]) -> Finished {
    let mut python = command(project, "venv/bin/python");
    // What the plugin shows must not rest on the captured stderr.
    finish(
        python
            .args(["-m", "pytest", "--show-capture=no"])
            .args(args),
    )
}

#[test]
#[ignore = "needs pytest and pyopencl"]
fn a_finding_fails_its_test_and_no_other() {
    let project = install();
    // A plugin of `-p` is loaded before ours.
    project.write("early.py", "import pyopencl\npyopencl.get_platforms()\n");
    let expected = BTreeSet::from([
        "PASSED suite.py::test_clean",
        "FAILED suite.py::test_overrun[first]",
        "FAILED suite.py::test_overrun[again]",
        "FAILED suite.py::test_overrun_and_assertion",
        "FAILED suite.py::test_overrun_and_skip",
        "FAILED suite.py::test_overrun_in_child",
        "PASSED suite.py::test_overrun_in_teardown",
        "ERROR suite.py::test_overrun_in_teardown",
        "XFAIL suite.py::test_known_overrun",
        "FAILED suite.py::Case::test_overrun",
        "PASSED suite.py::test_clean_afterwards",
        "PASSED suite.py::test_without_opencl",
    ]);
    for way in ["-pearly", "-n2"] {
        let run = pytest(&project, &["--clstep", "-rA", way, "suite.py"]).expect_status(1);
        let (details, summary) = run.stdout.split_once("short test summary").unwrap();
        let outcomes = summary.lines().filter(|line| line.contains("suite.py::"));
        let outcomes = outcomes.filter_map(|line| line.split(" - ").next());
        assert_eq!(BTreeSet::from_iter(outcomes), expected, "{}", run.stdout);
        assert_eq!(details.matches(FINDING).count(), 7, "{details}");
        assert!(details.contains("assert [0, 1, 4, 9] == []"), "{details}");
    }
}

#[test]
#[ignore = "needs pytest, pyopencl and PoCL"]
fn a_launch_that_differs_fails_its_test_and_no_other() {
    let project = install();
    project.write("on_device.py", include_str!("data/on_device.py"));
    let run = pytest(&project, &["--clstep-compare", "-rA", "on_device.py"]).expect_status(1);
    for part in [
        "FAILED on_device.py::test_differs[1]",
        "FAILED on_device.py::test_differs[2]",
        "FAILED on_device.py::test_has_finding",
        "PASSED on_device.py::test_agrees",
        "cause: local-size",
        "error[division-by-zero]",
    ] {
        assert!(run.stdout.contains(part), "{part}: {run:?}");
    }
    let summary = "different in launch 1 and 1 more: local-size";
    assert!(run.stderr.contains(summary), "{run:?}");
    pytest(&project, &["--clstep-compare", "on_device.py::test_agrees"]).expect_status(0);
}

#[test]
#[ignore = "needs pytest and pyopencl"]
fn expected_and_suppressed_findings_pass() {
    let project = install();
    project.write("pytest.ini", "[pytest]\naddopts = --clstep\n");
    let run = pytest(&project, &["suite.py", "-k", "clean or known"]).expect_status(0);
    assert!(run.stdout.contains("2 passed"), "{run:?}");
    assert!(run.stdout.contains("1 xfailed"), "{run:?}");

    project.write("known.toml", "[[suppress]]\nkernel = 'squares'\n");
    let mut clstep = command(&project, "venv/bin/clstep");
    clstep.args(["exec", "--suppressions=known.toml", "--", "venv/bin/python"]);
    finish(clstep.args(["-m", "pytest", "suite.py::test_overrun"])).expect_status(0);
}

#[test]
#[ignore = "needs pytest and pyopencl"]
fn a_finding_outside_any_test_fails_the_run() {
    let project = install();
    project.write("test_import.py", "import host\nhost.squares(5)\n");
    let run = pytest(&project, &["--clstep", "test_import.py"]).expect_status(2);
    assert!(run.stdout.contains(FINDING), "{run:?}");

    let hook = "import host\ndef pytest_sessionfinish():\n    host.squares(5)\n";
    project.write("conftest.py", hook);
    let run = pytest(&project, &["--clstep", "suite.py::test_clean"]).expect_status(1);
    assert!(run.stdout.contains(FINDING), "{run:?}");
}

#[test]
#[ignore = "needs pytest and pyopencl"]
fn a_run_that_checks_nothing_does_not_pass() {
    let project = install();
    let test = "suite.py::test_without_opencl";
    pytest(&project, &[test]).expect_status(0);
    pytest(&project, &["--clstep", "--collect-only", test]).expect_status(0);
    pytest(&project, &["--clstep", test]).expect_refusal(&["never reached clstep"]);

    let code = "import pytest; raise SystemExit(pytest.main(['--clstep', 'suite.py']))";
    let run = finish(command(&project, "venv/bin/python").args(["-c", code])).expect_status(4);
    assert!(run.stderr.contains("clstep exec"), "{run:?}");
}

#[test]
#[ignore = "needs pytest and pyopencl"]
fn coverage_adds_up_over_the_workers() {
    let project = install();
    let flags = [
        "--clstep",
        "--coverage",
        "kernels.info",
        "-n2",
        "suite.py::test_clean",
    ];
    pytest(&project, &flags).expect_status(0);
    let coverage = project.read("kernels.info");
    assert!(
        coverage.contains("FNH:1\n") && coverage.matches("SF:").count() == 1,
        "{coverage}"
    );
}
