//! However a program gets to OpenCL, it gets the emulator, or the user hears why not.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use clstep_tests::finish;
use serde_json::Value;

use crate::support::{Place, assert_has, board, host, loader, opener, sealed_vendor};

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_linked_program_sees_the_emulator_alone() {
    let place = Place::new();
    let mut command = place.clstep("exec -- @pipeline describe");
    let finished = finish(command.env("OCL_ICD_FILENAMES", "libpocl.so.2")).expect_status(0);
    assert_eq!(
        finished.stdout,
        "1 platform, clstep; 1 CPU; type 2; local 65536; group 1024; queue 0\n"
    );
    assert_eq!(finished.stderr, "");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn an_opened_loader_gives_the_emulator() {
    for library in ["libOpenCL.so", "libOpenCL.so.1", &loader()] {
        let finished = finish(Place::new().clstep("exec --").args([&opener(), library]));
        assert_eq!(finished.expect_status(0).stdout, "clstep\n", "{library}");
    }
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_linked_vendor_gives_way() {
    let finished = finish(Place::new().clstep("exec --checks bounds --").arg(board()));
    assert!(
        finished
            .expect_status(0)
            .stdout
            .starts_with("1 platform, clstep\n")
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn no_loader_is_needed() {
    let finished = finish(
        Place::new()
            .clstep("exec -- ldd @pipeline")
            .env("LC_ALL", "C"),
    );
    let libraries = finished
        .stdout
        .lines()
        .filter(|line| line.contains("libOpenCL"));
    assert!(
        libraries.map(|line| line.contains("clstep")).eq([true]),
        "{}",
        finished.stdout
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn the_device_takes_its_flags_and_variables() {
    let place = Place::new();
    let expected = "1 platform, clstep; 0 CPU; type 4; local 16384; group 64; queue 0\n";
    let flags = "--device-type gpu --local-mem-size 16K --max-work-group-size 64";
    assert_eq!(
        place
            .run(&format!("exec {flags} -- @pipeline describe"))
            .expect_status(0)
            .stdout,
        expected
    );
    let variables = [
        ("CLSTEP_DEVICE_TYPE", "gpu"),
        ("CLSTEP_LOCAL_MEM_SIZE", "16K"),
        ("CLSTEP_MAX_WORK_GROUP_SIZE", "64"),
    ];
    let finished = finish(place.clstep("exec -- @pipeline describe").envs(variables));
    assert_eq!(finished.expect_status(0).stdout, expected);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn children_share_the_report() {
    let place = Place::new();
    fs::create_dir(place.path("elsewhere")).unwrap();
    let script =
        "$0 kernels overrun; cp pipeline.* elsewhere; cd elsewhere; $0 kernels scale overrun";
    let mut command = place.clstep("exec --report report.jsonl --error-exitcode 7 -- sh -c");
    finish(command.args([script, &host("pipeline")])).expect_status(7);
    assert_eq!(
        place.reported(&["kind", "launch"]),
        ["out-of-bounds 1", "out-of-bounds 3"]
    );
    assert_ne!(place.report()[0]["process"], place.report()[1]["process"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_finding_is_seen_though_the_program_discards_stderr() {
    let place = Place::new();
    let mut command = place.clstep("exec -- sh -c");
    let finished =
        finish(command.args(["$0 kernels overrun overrun 2>/dev/null", &host("pipeline")]));
    let stderr = finished.expect_status(1).stderr;
    assert_eq!(stderr.lines().count(), 2, "{stderr}");
    assert_has(
        &stderr,
        "error[out-of-bounds]: pipeline.cl:13: write to `values[4]`",
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn the_programs_own_status_wins() {
    let place = Place::new();
    let mut command = place.clstep("exec -- sh -c");
    finish(command.args(["$0 kernels overrun; exit 9", &host("pipeline")])).expect_status(9);
    assert_has(
        &place
            .run("exec -- @faulty crashing")
            .expect_status(139)
            .stderr,
        "SIGSEGV",
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_program_that_never_arrives_is_told_of() {
    let place = Place::new();
    assert_has(
        &place.run("exec -- true").expect_status(2).stderr,
        "'true' never reached clstep",
    );
    let cleared = place
        .run("exec -- env -i @pipeline describe")
        .expect_status(2);
    assert_has(&cleared.stderr, "it drops clstep's variables");
    let by_path = finish(place.clstep("exec --").args([opener(), sealed_vendor()]));
    assert_has(
        &by_path.expect_status(2).stderr,
        "opens a vendor's library by its path",
    );
    assert_has(
        &place.run("exec -- no-such-program").expect_status(2).stderr,
        "cannot run 'no-such-program'",
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn env_attaches_a_shell() {
    let place = Place::new();
    let script = r#"eval "$("$CLSTEP" env --report report.jsonl --build-options '-D "X=a b"')"
                    eval "$("$CLSTEP" env)"; $0 kernels scale overrun"#;
    let finished = finish(place.command("sh").args(["-c", script, &host("pipeline")]));
    assert_has(&finished.expect_status(0).stderr, "error[out-of-bounds]");
    assert_eq!(place.reported(&["kernel", "launch"]), ["overrun 2"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_bad_variable_is_named() {
    let place = Place::new();
    let script = r#"eval "$("$CLSTEP" env)"; CLSTEP_CHECKS=everything $0 describe"#;
    let finished = finish(place.command("sh").args(["-c", script, &host("pipeline")]));
    assert_has(&finished.expect_status(2).stderr, "CLSTEP_CHECKS");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn every_function_of_the_headers_is_exported() {
    let variables = Place::new()
        .run("env --format json")
        .expect_status(0)
        .stdout;
    let variables: Value = serde_json::from_str(&variables).unwrap();
    let library = variables["OCL_ICD_FILENAMES"].as_str().unwrap();
    let symbols = finish(Command::new("nm").args(["-D", "--defined-only", library]))
        .expect_status(0)
        .stdout;
    let exported: BTreeSet<_> = symbols
        .lines()
        .filter_map(|line| line.rsplit(' ').next())
        .collect();

    let mut declared = Vec::new();
    for header in ["cl.h", "cl_gl.h", "cl_egl.h", "cl_layer.h"] {
        let text = fs::read_to_string(format!("/usr/include/CL/{header}")).unwrap();
        let after_convention = text.split("CL_API_CALL").skip(1);
        let names = after_convention.filter_map(|rest| rest.trim_start().split('(').next());
        declared.extend(
            names
                .filter(|name| name.starts_with("cl"))
                .map(|name| name.trim().to_owned()),
        );
    }
    // Functions of vendors and of later extensions are found by address, not by symbol.
    declared.retain(|name| {
        !name.ends_with("INTEL") && !name.contains(['_', ' ']) && name != "clDeinitLayer"
    });
    assert!(declared.len() > 120, "{declared:?}");
    declared.retain(|name| !exported.contains(name.as_str()));
    assert_eq!(declared, [""; 0]);
}
