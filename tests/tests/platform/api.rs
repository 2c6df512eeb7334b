//! The platform's answers to right and wrong calls.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use clstep_tests::finish;

use crate::support::{Place, assert_has, host};

/// The scenarios that PoCL runs too, which shows that they expect no more than the specification.
const PORTABLE: [&str; 8] = [
    "rectangles",
    "sub_buffers",
    "images",
    "samplers",
    "user_events",
    "out_of_order",
    "linking",
    "destructors",
];

fn assert_clean(words: &str) {
    let finished = Place::new()
        .run(&format!("exec -- {words}"))
        .expect_status(0);
    assert_eq!(finished.stderr, "", "{words}");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn valid_programs_run_as_on_pocl() {
    for scenario in PORTABLE {
        finish(Command::new(host("valid")).arg(scenario)).expect_status(0);
        assert_clean(&format!("@valid {scenario}"));
    }
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn threads_share_a_queue() {
    assert_clean("@valid threads");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_forked_child_launches_too() {
    assert_clean("@valid forking");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_program_exits_with_launches_queued() {
    assert_clean("@valid abandoning");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn queries_follow_a_required_sub_group_size() {
    assert_clean("@valid sub_groups");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn probes_are_no_findings() {
    assert_clean("@valid probing");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_failed_user_event_cancels_its_dependents() {
    assert_clean("@faulty cancelled");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn memory_stays_flat() {
    // Enough launches for released handles to come round again.
    let finished = Place::new()
        .run("exec -- @valid churning 100 70000")
        .expect_status(0);
    let growth_kib: i64 = finished.stdout.trim().parse().unwrap();
    assert!(growth_kib < 1024, "grew by {growth_kib} KiB");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn failed_calls_are_explained() {
    let place = Place::new();
    place
        .run("exec --report report.jsonl -- @faulty calls")
        .expect_status(1);
    let mut messages = place.reported(&["kind", "message"]);
    let build = messages.pop().unwrap();
    assert_has(
        &build,
        "api clBuildProgram failed with CL_BUILD_PROGRAM_FAILURE: program-",
    );
    assert_has(&build, ".cl:2:5: ");
    let expected = [
        "clCreateKernel failed with CL_INVALID_KERNEL_NAME: the program has no kernel `cpy`; it has copy",
        "clCreateBuffer failed with CL_INVALID_HOST_PTR: host_ptr is given, but flags has neither \
         CL_MEM_USE_HOST_PTR nor CL_MEM_COPY_HOST_PTR",
        "clEnqueueReadBuffer failed with CL_INVALID_VALUE: 12 bytes from offset 8 reach beyond the \
         end of the buffer, which has 16 bytes",
        "clEnqueueCopyBuffer failed with CL_MEM_COPY_OVERLAP: the source and the destination overlap",
        "clSetKernelArg failed with CL_INVALID_ARG_SIZE: argument 1 of `copy`, \
         `global const int *from`: arg_size is 2, but a cl_mem has 8 bytes",
        "clEnqueueNDRangeKernel failed with CL_INVALID_KERNEL_ARGS: argument 1 of `copy`, \
         `global const int *from`, has not been set",
        "clEnqueueNDRangeKernel failed with CL_INVALID_WORK_GROUP_SIZE: `copy`: the local size [3] \
         does not divide the global size [4]",
        "clEnqueueNDRangeKernel failed with CL_INVALID_WORK_GROUP_SIZE: `copy`: the local size \
         [64, 64] makes 4096 work-items, but CL_DEVICE_MAX_WORK_GROUP_SIZE is 1024",
    ];
    assert_eq!(messages, expected.map(|message| format!("api {message}")));
    assert_eq!(
        place
            .run("exec --checks bounds -- @faulty calls")
            .expect_status(0)
            .stderr,
        ""
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn bad_arguments_get_the_codes_of_the_specification() {
    Place::new()
        .run("exec --checks bounds -- @faulty codes")
        .expect_status(0);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn bad_handles_get_their_codes() {
    let place = Place::new();
    place
        .run("exec --report report.jsonl -- @faulty handles")
        .expect_status(1);
    let expected = [
        "clReleaseMemObject failed with CL_INVALID_MEM_OBJECT: the memory object was released already",
        "clRetainKernel failed with CL_INVALID_KERNEL: a queue was given where a kernel belongs",
        "clFinish failed with CL_INVALID_COMMAND_QUEUE: the queue is no handle that this platform made",
        "clEnqueueBarrierWithWaitList failed with CL_INVALID_EVENT_WAIT_LIST: entry 0 of the wait \
         list: the event was released already",
    ];
    assert_eq!(place.reported(&["message"]), expected);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn kernels_see_the_state_of_their_buffers() {
    let place = Place::new();
    for (scenario, finding, word) in [
        ("mapped", "invalid-access 2 [0,0,0]", "mapped"),
        ("released", "invalid-access 2 [0,0,0]", "released"),
        ("unwritten", "uninitialized 2 [2,0,0]", "from"),
    ] {
        place
            .run(&format!("exec --report report.jsonl -- @faulty {scenario}"))
            .expect_status(1);
        assert_eq!(place.reported(&["kind", "line", "work_item"]), [finding]);
        assert_has(&place.reported(&["message"])[0], word);
    }
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_cached_binary_keeps_its_source_and_includes() {
    let place = Place::new();
    let run = |kernels| {
        let words = format!("exec --report report.jsonl -- @pipeline kernels {kernels}");
        finish(place.clstep(&words).env("CACHE", "binary"))
    };
    run("scale").expect_status(0);
    std::fs::remove_file(place.path("pipeline.cl")).unwrap();
    std::fs::remove_file(place.path("pipeline.h")).unwrap();
    assert_eq!(run("scale").expect_status(0).stdout, "3 6 9 12\n");
    assert_has(
        &run("overrun").expect_status(1).stderr,
        "values[get_global_id(0) + 1] = 0;",
    );
    assert_eq!(place.reported(&["file", "line"]), ["pipeline.cl 13"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_time_out_lets_the_program_go_on() {
    let place = Place::new();
    let finished = place.run("exec --timeout 0.2 --report report.jsonl -- @faulty endless");
    assert_eq!(finished.expect_status(1).stdout, "spinning\n");
    assert_eq!(place.reported(&["kind"]), ["timeout"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn an_interrupt_ends_an_endless_kernel() {
    let place = Place::new();
    let mut command = place.clstep("exec --trace -- @faulty endless");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().starts_with("clSetKernelArg")));
    finish(Command::new("kill").args(["-INT", &child.id().to_string()])).expect_status(0);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
