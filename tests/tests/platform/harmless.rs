//! clstep never harms the program that it watches.

use std::fs;

use clstep_tests::finish;

use crate::support::{Place, assert_has};

/// The lines of `touchy chatter` that its thread did not print. Checks that it lost none of those.
#[track_caller]
fn without_ticks(stdout: &str) -> Vec<&str> {
    let (ticks, others): (Vec<_>, _) = stdout.lines().partition(|line| line.contains("tick"));
    assert_eq!(ticks.last(), Some(&&*format!("{} ticks", ticks.len() - 1)));
    others
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn another_threads_text_is_not_the_kernels() {
    let place = Place::new();
    let kernel = r#"kernel void k(global int *v) { printf("%d\n", v[0] + 7); }"#;
    fs::write(place.path("k.cl"), kernel).unwrap();
    let compared = place.run("compare --report report.jsonl -- @touchy chatter k.cl");
    assert_eq!(without_ticks(&compared.expect_status(0).stdout), ["7"; 4]);
    assert_eq!(place.reported(&["verdict"]), ["identical"]);
    let captured = place.run("capture --output out -- @touchy chatter k.cl");
    assert_eq!(without_ticks(&captured.expect_status(0).stdout), ["7"; 4]);
    assert_eq!(place.read("out/0001-k/printf.txt"), "7\n".repeat(4));
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn the_search_for_a_cause_neither_takes_nor_adds_output() {
    let place = Place::new();
    // The conversion gives another value on an x86 processor than on the emulator.
    let kernel = r#"kernel void k(global int *v) {
        int i = get_global_id(0);
        printf("once\n");
        v[i] = (int)(1e20f * (i + 1));
    }"#;
    fs::write(place.path("k.cl"), kernel).unwrap();
    let compared = place.run("compare -- @touchy chatter k.cl");
    assert_eq!(without_ticks(&compared.stdout), ["once"; 4]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_callback_may_enqueue() {
    let place = Place::new();
    for command in ["compare --report report.jsonl", "capture --output out"] {
        let mut command = place.clstep(&format!("{command} -- @touchy callback"));
        finish(command.env("POCL_MAX_PTHREAD_COUNT", "1")).expect_status(0);
    }
    assert_eq!(place.reported(&["verdict"]), ["identical"; 2]);
    assert_eq!(place.list("out"), ["0001-add", "0002-add"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn launches_behind_a_user_event_take_bounded_memory() {
    let place = Place::new();
    let finished = place.run("capture --output out -- @touchy backlog");
    let finished = finished.expect_status(2);
    assert_has(
        &finished.stderr,
        "launch 60, of `add`: the launches that wait",
    );
    assert!(place.path("out/0001-add/outputs.toml").exists());
    let mebibytes: u32 = finished.stdout.trim().parse().unwrap();
    assert!(mebibytes < 1000, "{mebibytes}");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn nothing_is_written_into_the_programs_files() {
    let place = Place::new();
    let outputs = "--report report.jsonl --log log --printf-json prints --gen-suppressions known \
                   --trace-output calls --trace-chrome chrome";
    let finished = place.run(&format!("exec {outputs} -- @touchy closing"));
    assert_eq!(finished.expect_status(1).stdout, "0\n");
    assert_eq!(place.read("own.txt"), "");
    assert_eq!(place.reported(&["kind"]), ["out-of-bounds"]);
    assert_has(&place.read("calls"), "launch 2");
    for name in ["log", "known"] {
        assert_has(&place.read(name), "out-of-bounds");
    }
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn counts_are_whole_however_the_program_ends() {
    let place = Place::new();
    for (end, status) in [("return", 1), ("_exit", 1), ("interrupt", 130)] {
        let words = format!("exec --report report.jsonl -- @touchy repeating {end}");
        place.run(&words).expect_status(status);
        assert_eq!(
            place.reported(&["launch", "count"]),
            ["1 3", "3 3"],
            "{end}"
        );
    }
}
