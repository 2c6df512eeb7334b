//! Captures, which need no device: those in `h100/` hold the bits of an NVIDIA H100, and
//! `version-1/` pins the format.

use std::fs;

use clstep_tests::{Scratch, finish, repository};

use crate::Compared;

fn capture(name: &str) -> String {
    repository()
        .join("tests/tests/compare")
        .join(name)
        .display()
        .to_string()
}

#[track_caller]
fn replay(name: &str, flags: &[&str]) -> Compared {
    let scratch = Scratch::default();
    let mut command =
        scratch.command(&["compare", "--recorded", &capture(name), "--report=report"]);
    Compared::of(
        &scratch,
        command.args(flags).env("OPENCL_DYLIB_PATH", "/nonexistent"),
    )
}

#[test]
fn the_freedoms_of_a_gpu_are_close() {
    for (name, cause) in [
        ("one-expression", "contraction:3"),
        ("two-statements", "contraction:4"),
        ("denormal", "denormal:3"),
        ("divide", "precision:3"),
        ("sqrt", "precision:3"),
        ("sin", "precision:3"),
        ("exp", "precision:3"),
        ("pow", "precision:3"),
        ("native-sin", "precision:3"),
    ] {
        replay(&format!("h100/{name}"), &[]).expect("close", &[cause]);
    }
}

#[test]
fn faults_that_a_gpu_shows_are_different() {
    replay("h100/division-by-zero", &[]).expect("different", &["division-by-zero:2"]);
    replay("h100/printf-vector", &[]).expect("different", &["unexplained:2"]);
    let lockstep = replay("h100/lockstep", &[]).expect("different", &["order:8", "data-race:8"]);
    assert_eq!(lockstep.line["causes"][0]["schedule"], "lockstep:32");
    assert_eq!(lockstep.line["buffers"][0]["first"]["device"], 496);
}

#[test]
fn an_error_beyond_a_built_ins_bound_is_not_excused() {
    let scratch = Scratch::default();
    for entry in fs::read_dir(capture("h100/native-sin"))
        .unwrap()
        .map(Result::unwrap)
    {
        scratch.write(
            entry.file_name().to_str().unwrap(),
            fs::read(entry.path()).unwrap(),
        );
    }
    scratch.write(
        "kernel.cl",
        scratch.read("kernel.cl").replace("native_sin", "sin"),
    );
    let mut command = scratch.command(&["compare", "--recorded", ".", "--report=report"]);
    Compared::of(&scratch, &mut command).expect("different", &["unexplained:3"]);

    fs::remove_file(scratch.path("outputs.toml")).unwrap();
    finish(&mut command).expect_refusal(&["no recorded outputs"]);
}

#[test]
fn a_capture_stands_in_for_its_device() {
    let scratch = Scratch::default();
    scratch.write(
        "k.cl",
        "kernel void k(global int *x) { x[0] = __NV_CL_C_VERSION; }",
    );
    let like = [
        "run",
        "k.cl",
        "--like",
        &capture("h100/sin"),
        "--arg=x=[0]",
        "--print=x",
    ];
    assert_eq!(
        scratch
            .clstep(&[&like[..], &["--global=1"]].concat())
            .clean_stdout(),
        "x = [300]\n"
    );
    scratch
        .clstep(&[&like[..], &["--global=2048", "--local=2048"]].concat())
        .expect_refusal(&["allows 1024"]);
}

#[test]
fn another_devices_macros_are_the_cause() {
    let compared = replay("version-1", &["--like", &capture("h100/sin")]);
    assert_eq!(
        compared.line["causes"][0]["kind"], "source",
        "{:?}",
        compared.finished
    );
    assert_eq!(compared.line["causes"][0]["macro"], "__NV_CL_C_VERSION");
}

#[test]
fn the_first_format_is_read_and_still_written() {
    let scratch = Scratch::default();
    let output = scratch.path("again").display().to_string();
    let compared = replay("version-1", &["--exact", "--output", &output])
        .expect("different", &["contraction:10"]);
    assert_eq!(compared.finished.stdout, "7 3 1 1\n");
    let arguments = |text: &str| text.split("[args]").nth(1).unwrap().to_owned();
    let pinned = fs::read_to_string(capture("version-1/launch.toml")).unwrap();
    assert_eq!(
        arguments(&scratch.read("again/0001-everything/launch.toml")),
        arguments(&pinned)
    );
    scratch
        .clstep(&["compare", "--recorded", "again/0001-everything"])
        .expect_status(0);
}
