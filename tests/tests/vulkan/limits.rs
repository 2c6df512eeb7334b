//! Dispatches that cannot be checked are said, and no end of a program loses one.

use clstep_tests::finish;

use crate::support::{ADD, assert_has, command, native, run, validated, with_shaders};

const BOUND: &str = "buffer a 8 iota; buffer b 8 100; shader add.spv; storage a; storage b";

#[test]
fn work_that_the_program_never_awaits_is_checked_at_its_exit() {
    let scratch = with_shaders(&[("add", ADD)]);
    let script = format!("{BOUND}; dispatch 2; submit; wait; submit; begin; dispatch 3; submit");
    run(&scratch, "exec --report report", &script).expect_status(1);
    let finding = &scratch.report("report")[0];
    assert_eq!(
        (&finding["kind"], &finding["launch"]),
        (&"out-of-bounds".into(), &3.into())
    );
}

#[test]
fn work_that_never_runs_is_said() {
    let scratch = with_shaders(&[("add", ADD)]);
    let script = format!("{BOUND}; dispatch 2; barrier; dispatch 2; submit wait 1");
    run(&scratch, "exec", &script)
        .expect_refusal(&["the program ended before the dispatch did", "2 of 2"]);
    run(&scratch, "exec", &format!("{script}; quit"))
        .expect_refusal(&["at launch 1, of `add`; 1 more"]);
}

#[test]
fn a_second_submit_of_a_waiting_command_buffer_is_said() {
    let script = format!(
        "{BOUND}; begin simultaneous; dispatch 2; barrier; submit wait 1; submit; signal 1; wait; print b"
    );
    let ran = run(&with_shaders(&[("add", ADD)]), "exec", &script);
    assert_eq!(ran.stdout, "b = 102 104 106 108 110 112 114 116\n");
    ran.expect_refusal(&["launch 1", "submitted again", "2 of 2"]);
}

#[test]
fn the_budget_goes_to_the_selected_launches() {
    let scratch = with_shaders(&[("add", ADD)]);
    let dispatches = "dispatch 2; barrier;".repeat(12);
    let bound = "buffer a 65536; buffer b 16384; shader add.spv; storage a; storage b";
    let script = format!("{bound}; {dispatches} submit; wait; say done");
    let ran = run(&scratch, "compare --max-staging 768K", &script);
    assert_eq!(ran.stdout, "done\n");
    ran.expect_refusal(&["launch 12", "--max-staging"]);
    let picked = run(&scratch, "compare --max-staging 1M --launch 12", &script);
    assert_has(&picked.expect_status(0).stderr, "1 identical");
    // What is only read is copied once.
    run(&scratch, "compare --max-staging 1200K", &script).expect_status(0);
    let one_by_one = "begin once; dispatch 2; barrier; submit;".repeat(12);
    run(
        &scratch,
        "compare --max-staging 768K",
        &format!("{bound}; {one_by_one} wait"),
    )
    .expect_status(0);
}

#[test]
fn a_fault_that_crashes_the_driver_is_reported_at_its_line() {
    let source = "
layout(local_size_x = 4) in;
layout(binding = 0) buffer B { uint b[]; };
shared uint cells[4];
void main() {
    cells[gl_LocalInvocationID.x] = 0;
    barrier();
    cells[b[gl_LocalInvocationID.x]] = 1;
    barrier();
    b[gl_LocalInvocationID.x] = cells[0];
}
";
    let scratch = with_shaders(&[("add", ADD), ("wild", source)]);
    let script = format!(
        "{BOUND}; dispatch 2; buffer at 4 0 1 2 500000000; shader wild.spv; bind; storage at; dispatch 1
        barrier; dispatch 1; submit; wait; say survived"
    );
    let crashes = finish(&mut native(&scratch, &script)).status.is_none();
    let ran = run(&scratch, "exec --report report", &script).expect_status(1);
    let finding = &scratch.report("report")[0];
    assert_eq!(
        (&finding["kind"], &finding["line"]),
        (&"out-of-bounds".into(), &8.into())
    );
    // Newer versions of lavapipe drop the store.
    let said = "ended while the device was at launch 2, of `wild`; 1 more";
    assert_eq!(ran.stderr.contains(said), crashes, "{}", ran.stderr);
    run(&scratch, "capture --output saved", &script);
    assert!(scratch.path("saved/0002-wild/launch.toml").exists());
}

#[test]
fn a_program_without_dispatches_is_left_alone() {
    let scratch = with_shaders(&[]);
    let script = "image picture 4 4; pass picture; submit; wait; say drawn; close";
    let ran = finish(validated(&mut command(&scratch, "exec", script))).expect_status(0);
    assert_eq!(ran.stdout, "drawn\n");
    assert_has(&ran.stderr, "submitted no compute dispatch");
    run(&scratch, "compare", script).expect_refusal(&["launched no kernel"]);
}
