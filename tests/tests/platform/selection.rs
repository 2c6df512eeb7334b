//! Picking launches, and what the emulator's flags do inside a program.

use crate::support::{Place, assert_has};

const PROGRAM: &str = "--report report.jsonl -- @pipeline kernels scale racy scale racy overrun";

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn other_launches_have_bounds_checks_alone() {
    let place = Place::new();
    for (selection, expected) in [
        ("--kernel scale", &["out-of-bounds 5"][..]),
        ("--kernel racy", &["data-race 2", "out-of-bounds 5"]),
        ("--launch 3-4", &["data-race 4", "out-of-bounds 5"]),
        ("--launch 1 --launch 4", &["data-race 4", "out-of-bounds 5"]),
        ("--kernel scale,racy", &["data-race 2", "out-of-bounds 5"]),
        ("--launch racy:2", &["data-race 4", "out-of-bounds 5"]),
    ] {
        place
            .run(&format!("exec {selection} {PROGRAM}"))
            .expect_status(1);
        assert_eq!(place.reported(&["kind", "launch"]), expected, "{selection}");
    }
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn stop_after_ends_the_program() {
    let place = Place::new();
    let finished = place
        .run(&format!("exec --launch scale:2 --stop-after {PROGRAM}"))
        .expect_status(0);
    assert_eq!(
        (
            finished.stdout.as_str(),
            place.read("report.jsonl").as_str()
        ),
        ("", "")
    );
    place
        .run(&format!("exec --launch 2 --stop-after {PROGRAM}"))
        .expect_status(1);
    assert_eq!(place.reported(&["kind"]), ["data-race"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_selection_that_misses_lists_the_kernels() {
    let finished = Place::new().run("exec --kernel blur -- @pipeline kernels scale report");
    assert_has(
        &finished.expect_status(2).stderr,
        "made 2, of report, scale",
    );
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_finding_names_the_file_and_the_debugger_command() {
    let finished =
        Place::new().run("exec --max-work-group-size 64 -- @pipeline kernels scale overrun");
    let stderr = finished.expect_status(1).stderr;
    assert_has(&stderr, "--> pipeline.cl:13:");
    assert_has(&stderr, "--launch 2 --max-work-group-size=64 -- /");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn prints_and_probes_come_in_order() {
    let place = Place::new();
    let words =
        "exec --only-items 2 --probe 4:values[get_global_id(0)] -- @pipeline kernels scale report";
    let expected =
        "[2,0,0] pipeline.cl:4: values[get_global_id(0)] = 3\nvalues[2] is 9\n3 6 9 12\n";
    assert_eq!(place.run(words).expect_status(0).stdout, expected);
    let misplaced = place
        .run("exec --probe 4:nothing -- @pipeline kernels scale")
        .expect_status(2);
    assert_has(&misplaced.stderr, "--probe 4:nothing");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn build_options_are_appended() {
    let finished = Place::new()
        .run("exec --build-options=-UOFFSET --build-options=-DOFFSET=8 -- @pipeline kernels scale");
    assert_eq!(finished.expect_status(0).stdout, "10 20 30 40\n");
}
