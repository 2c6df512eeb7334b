//! The kernels in `programs/` check their own results. PoCL runs them too where it can, so that
//! what they expect is not just our own reading of the language.

use clstep_tests::{Finished, clstep, finish};

fn launch(command: &str, program: &str, flags: &[&str]) -> Finished {
    let path = format!("tests/tests/language/programs/{program}.cl");
    let launch = [
        &path,
        "--kernel",
        "test",
        "--global",
        "1",
        "--arg",
        "result=zeros:2",
    ];
    finish(clstep().arg(command).args(launch).args(flags)).expect_status(0)
}

/// `result` holds the first line whose check failed, and whether the end was reached.
fn passes(program: &str, options: &str) {
    for checks in ["default", "bounds"] {
        let options = format!("--build-options={options} -Werror");
        let ran = launch(
            "run",
            program,
            &[&options, "--checks", checks, "--print", "result"],
        );
        assert_eq!(
            (ran.stdout.as_str(), ran.stderr.as_str()),
            ("result = [0, 1]\n", "")
        );
    }
}

fn passes_as_on_pocl(program: &str) {
    passes(program, "");
    passes(program, "-cl-std=CL2.0");
    let options = "--build-options=-I tests/tests/language/programs";
    launch(
        "compare",
        program,
        &[options, "--device", "Portable", "--exact"],
    );
}

#[test]
#[ignore = "needs PoCL"]
fn scalars() {
    passes_as_on_pocl("scalars");
}

#[test]
#[ignore = "needs PoCL"]
fn vectors() {
    passes_as_on_pocl("vectors");
}

#[test]
#[ignore = "needs PoCL"]
fn structs_arrays_and_pointers() {
    passes_as_on_pocl("aggregates");
}

#[test]
#[ignore = "needs PoCL"]
fn initializers() {
    passes_as_on_pocl("initializers");
}

#[test]
#[ignore = "needs PoCL"]
fn control_flow() {
    passes_as_on_pocl("control");
}

#[test]
#[ignore = "needs PoCL"]
fn functions_and_overloads() {
    passes_as_on_pocl("functions");
}

#[test]
fn half_arithmetic() {
    passes("half", "");
}

#[test]
fn generic_pointers_global_variables_and_atomics() {
    passes("version2", "-cl-std=CL2.0");
    passes("version2", "-cl-std=CL3.0");
}

#[test]
fn a_format_may_be_chosen_at_run_time() {
    let printed = launch("run", "formats", &[]).stdout;
    assert_eq!(printed, "even 0\nodd 1\nfirst row\nsecond row\n");
}

#[test]
fn what_cannot_run_fails_only_the_launch_that_reaches_it() {
    let run = |flag: &str| {
        let launch = [
            "tests/tests/language/programs/unsupported.cl",
            "--global",
            "1",
            "--arg",
            flag,
        ];
        finish(clstep().arg("run").args(launch))
    };
    run("choice=0").expect_status(0);
    for (flag, reason) in [
        ("choice=1", "inline assembly"),
        ("choice=2", "a printf in which"),
        ("choice=3", "`__builtin_amdgcn_readfirstlane`"),
        ("choice=4", "`__builtin_IB_get_simd_id`"),
    ] {
        let failed = run(flag).expect_status(2);
        assert!(failed.stderr.contains(reason), "{}", failed.stderr);
    }
}
