//! A correct device is never `different`, however its program writes buffers and orders commands.

use crate::support::{Place, assert_has};

/// The verdicts and the kinds of findings of a scenario.
#[track_caller]
fn compare(scenario: &str, status: i32) -> Vec<String> {
    let place = Place::new();
    let words = format!("compare --report report.jsonl -- @correct {scenario}");
    place.run(&words).expect_status(status);
    let lines = place.reported(&["verdict", "kind"]);
    lines
        .iter()
        .map(|it| it.replace("null", "").trim().into())
        .collect()
}

#[test]
#[ignore = "needs OpenCL's headers and loader, and PoCL"]
fn bytes_count_as_written_whoever_wrote_them() {
    assert_eq!(compare("native", 0), ["identical"]);
    assert_eq!(compare("past_const", 0), ["identical"; 2]);
    assert_eq!(compare("filled_late", 0), ["identical"]);
    assert_eq!(compare("only_read", 1)[..2], ["identical", "uninitialized"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, and PoCL"]
fn a_refused_build_changes_nothing() {
    assert_eq!(compare("rebuilt", 0), ["identical"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, and PoCL"]
fn outputs_are_read_before_another_queue_changes_them() {
    assert_eq!(compare("overwritten", 0), ["identical"; 8]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, and PoCL"]
fn an_image_and_its_buffer_may_be_arguments_together() {
    assert_eq!(compare("image_in_buffer fetch put", 0), ["identical"; 2]);
    assert_eq!(compare("image_in_buffer both", 2), ["skipped"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, and PoCL"]
fn shared_memory_beyond_the_arguments_is_compared() {
    assert_eq!(compare("indirect", 0), ["identical"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, and PoCL"]
fn launches_in_a_command_buffer_are_compared_captured_and_traced() {
    assert_eq!(compare("command_buffer", 0), ["identical"; 5]);

    let place = Place::new();
    let captured = place.run("capture --output out --launch 4 -- @correct command_buffer");
    captured.expect_status(0);
    let replayed = place.run("run out/0004-add --print x").expect_status(0);
    assert_eq!(replayed.stdout, "x = [111, 111]\n");

    let traced = place.run("trace --output log -- @correct command_buffer");
    traced.expect_status(0);
    let log = place.read("log");
    assert_has(&log, "kernel=kernel1:add, …) = CL_SUCCESS");
    assert_has(&log, "…) = CL_SUCCESS; launch 3; launch 4\n");
    assert_has(&log, "; launch 5\n");
}
