//! `clstep trace`, by each way of getting between a program and its driver.

use std::path::Path;

use clstep_tests::finish;
use serde_json::Value;

use crate::support::{Place, assert_has, board, host, loader, opener, vendor};

fn assert_is_whole_trace(log: &str) {
    for line in [
        "clCreateBuffer(context=context1, flags=CL_MEM_COPY_HOST_PTR, size=16, host_ptr=0x",
        "clBuildProgram(program=program1, num_devices=0, devices=NULL, options=\"-I. -DOFFSET=1\"",
        "clSetKernelArg(kernel=kernel2:scale, index=0, size=8, value=buffer1) = CL_SUCCESS\n",
        "global=[4], local=NULL, num_events=0, wait_list=NULL) = CL_SUCCESS; launch 2\n",
        "  launch 2, scale, ran for ",
        "  scale, 2 launches\n",
        "16  host to device\n",
        "16  device to host\n",
        "  failed calls: none\n  leaked objects:\n            1  buffer1\n",
    ] {
        assert_has(log, line);
    }
    assert_eq!(log.matches("clCreateContext(").count(), 1, "{log}");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn calls_are_logged_and_summed_up() {
    let place = Place::new();
    let finished =
        place.run("trace --output log --chrome chrome.json -- @pipeline kernels scale scale");
    let finished = finished.expect_status(0);
    assert_eq!(
        (finished.stdout.as_str(), finished.stderr.as_str()),
        ("9 18 27 36\n", "")
    );
    assert_is_whole_trace(&place.read("log"));

    let chrome: Value = serde_json::from_str(&place.read("chrome.json")).unwrap();
    let events = chrome["traceEvents"].as_array().unwrap();
    let count = |name: &str| {
        events
            .iter()
            .filter(|it| it["name"] == name && it["dur"].is_f64())
            .count()
    };
    assert_eq!((count("scale"), count("clEnqueueNDRangeKernel")), (2, 2));
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn the_emulator_gives_the_same_trace() {
    let finished = Place::new().run("exec --trace -- @pipeline kernels scale scale");
    assert_is_whole_trace(&finished.expect_status(0).stderr);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn the_interposer_alone_gives_the_same_trace() {
    let finished = Place::new().run("trace -- env -u OPENCL_LAYERS @pipeline kernels scale scale");
    assert_is_whole_trace(&finished.expect_status(0).stderr);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn the_layer_catches_an_opened_loader() {
    let finished = finish(Place::new().clstep("trace --").args([opener(), loader()]));
    assert_has(
        &finished.expect_status(0).stderr,
        "value=\"Portable Computing Language\"",
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn an_opened_library_without_layers_is_caught_by_its_name() {
    let library = vendor("old/libOpenCL.so.1");
    let place = Place::new();
    let mut command = place.clstep("trace --");
    command.env("LD_LIBRARY_PATH", Path::new(&library).parent().unwrap());
    let finished = finish(command.args([&opener(), "libOpenCL.so.1"])).expect_status(0);
    assert_eq!(finished.stdout, "mock\n");
    assert_has(
        &finished.stderr,
        "name=CL_PLATFORM_NAME, size=256) = CL_SUCCESS; value=\"mock\"",
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_linked_driver_may_lack_functions() {
    let finished = finish(Place::new().clstep("trace --").arg(board())).expect_status(0);
    let stdout =
        "1 platform, mock\nclSetCommandQueueProperty gives -59\nhello from the extension\n";
    assert_eq!(finished.stdout, stdout);
    let calls: Vec<_> = finished.stderr.lines().take(3).collect();
    let expected = [
        "clGetPlatformIDs(num_entries=1) = CL_SUCCESS; platforms=[platform1], count_ret=1",
        "clGetPlatformInfo(platform=platform1, name=CL_PLATFORM_NAME, size=256) = CL_SUCCESS; value=\"mock\"",
        "clSetCommandQueueProperty(queue=NULL, properties=0, enable=CL_TRUE) = CL_INVALID_OPERATION",
    ];
    assert_eq!(calls, expected);
    assert_has(
        &finished.stderr,
        "1  clSetCommandQueueProperty: CL_INVALID_OPERATION\n",
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn the_program_sees_no_change() {
    let place = Place::new();
    let plain = finish(place.command(host("pipeline")).arg("describe")).expect_status(0);
    assert_eq!(
        place
            .run("trace -- @pipeline describe")
            .expect_status(0)
            .stdout,
        plain.stdout
    );
    for scenario in ["user_events", "out_of_order", "images", "linking"] {
        place
            .run(&format!("trace -- @valid {scenario}"))
            .expect_status(0);
    }
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn the_log_is_whole_up_to_a_crash() {
    let place = Place::new();
    place
        .run("trace --output log -- @faulty crashing")
        .expect_status(139);
    let ending =
        "clGetDeviceInfo(device=device1, name=CL_DEVICE_NAME, size=256) did not return\n\nSummary";
    assert_has(&place.read("log"), ending);
    assert_has(&place.read("log"), "clFinish(queue=queue1) = CL_SUCCESS\n");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn build_logs_are_shown() {
    let place = Place::new();
    std::fs::write(place.path("pipeline.h"), "#error no factor\n").unwrap();
    let log = place
        .run("trace -- @pipeline kernels")
        .expect_status(70)
        .stderr;
    assert_has(
        &log,
        "= CL_BUILD_PROGRAM_FAILURE\n  build log of program1 on device1:\n    error",
    );
    assert_has(&log, "no factor");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_selection_leaves_other_launches_out() {
    let finished =
        Place::new().run("trace --launch 2 --stop-after -- @pipeline kernels scale scale scale");
    let finished = finished.expect_status(0);
    assert_eq!(
        (
            finished.stderr.matches("clEnqueueNDRangeKernel").count(),
            &*finished.stdout
        ),
        (1, "")
    );
    assert_has(&finished.stderr, "launch 2, scale, ran for");
}
