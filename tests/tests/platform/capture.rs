//! `clstep capture` and `clstep compare -- PROGRAM`, on PoCL.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::time::Duration;

use clstep_tests::finish;

use crate::support::{Place, assert_has};

fn replay(place: &Place, capture: &str, buffer: &str) -> String {
    place
        .run(&format!("run out/{capture} --print {buffer}"))
        .expect_status(0)
        .stdout
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn captures_run_without_the_program() {
    let place = Place::new();
    let finished = place
        .run("capture --output out -- @pipeline kernels scale report scale")
        .expect_status(0);
    assert_eq!(finished.stderr, "");
    assert_has(&finished.stdout, "values[3] is 12\n");
    assert_eq!(
        place.list("out"),
        ["0001-scale", "0002-report", "0003-scale"]
    );
    fs::remove_file(place.path("pipeline.cl")).unwrap();
    fs::remove_file(place.path("pipeline.h")).unwrap();
    assert_eq!(
        replay(&place, "0003-scale", "values"),
        "values = [9, 18, 27, 36]\n"
    );
    for capture in place.list("out") {
        place
            .run(&format!("compare --recorded --exact out/{capture}"))
            .expect_status(0);
    }
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn every_kind_of_argument_is_kept() {
    let place = Place::new();
    place
        .run("capture --output out -- @pipeline everything")
        .expect_status(0);
    assert_eq!(replay(&place, "0001-blend", "part"), "part = [224, 0]\n");
    assert_has(
        &replay(&place, "0001-blend", "whole"),
        "whole = [224, 10, 0,",
    );
    place
        .run("compare --recorded --exact out/0001-blend")
        .expect_status(0);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn unwritten_bytes_are_kept() {
    let place = Place::new();
    place
        .run("capture --output out -- @faulty unwritten")
        .expect_status(0);
    place
        .run("run out/0001-copy --report report.jsonl")
        .expect_status(1);
    assert_eq!(
        place.reported(&["kind", "work_item"]),
        ["uninitialized [2,0,0]"]
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn linked_programs_and_gated_launches_are_kept() {
    let place = Place::new();
    place
        .run("capture --output out -- @valid linking")
        .expect_status(0);
    assert_eq!(replay(&place, "0001-k", "v"), "v = [42]\n");
    place
        .run("capture --output out -- @valid user_events")
        .expect_status(0);
    assert_eq!(replay(&place, "0002-increment", "v"), "v = [3]\n");
    place
        .run("capture --output more -- @valid out_of_order")
        .expect_status(0);
    assert_eq!(place.list("more").len(), 2);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_source_is_not_named_after_its_capture() {
    let place = Place::new();
    place
        .run("capture --output out -- @faulty unwritten")
        .expect_status(0);
    assert_has(
        &place
            .run("exec -- @faulty unwritten")
            .expect_status(1)
            .stderr,
        "/program-",
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_selection_keeps_the_programs_numbers() {
    let place = Place::new();
    let words = "capture --output out --launch scale:2 --stop-after -- @pipeline kernels scale report scale scale";
    place.run(words).expect_status(0);
    assert_eq!(place.list("out"), ["0003-scale"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_warm_cache_still_gives_the_source() {
    let place = Place::new();
    let cache = tempfile::tempdir().unwrap();
    let capture = |output| {
        let words = format!("capture --output {output} -- @pipeline kernels scale");
        finish(
            place
                .clstep(&words)
                .env("CACHE", "binary")
                .env("XDG_CACHE_HOME", cache.path()),
        )
    };
    capture("cold").expect_status(0);
    capture("out").expect_status(0);
    assert_eq!(
        replay(&place, "0001-scale", "values"),
        "values = [3, 6, 9, 12]\n"
    );

    fs::remove_dir_all(cache.path().join("clstep/sources")).unwrap();
    assert_has(
        &capture("unknown").expect_status(2).stderr,
        "Clear the program's kernel cache",
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_launch_that_hangs_is_captured() {
    let place = Place::new();
    let mut command = place.clstep("capture --output out -- @faulty endless");
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    while !place.path("out/0001-spin").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(20));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(
        place
            .run("run out/0001-spin --timeout 0.1")
            .expect_status(1)
            .stdout,
        "spinning\n"
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn saving_stops_at_the_size_limit() {
    let place = Place::new();
    let words = format!(
        "capture --output out --max-size 100K -- @pipeline kernels{}",
        " scale".repeat(12)
    );
    let finished = place.run(&words).expect_status(0);
    assert_eq!(finished.stdout, "531441 1062882 1594323 2125764\n");
    assert_eq!(
        finished.stderr.matches("--max-size").count(),
        1,
        "{}",
        finished.stderr
    );
    let saved = place.list("out");
    assert!((1..12).contains(&saved.len()), "{saved:?}");
    let last = format!("compare --recorded out/{}", saved.last().unwrap());
    place.run(&last).expect_status(0);
    let files = saved
        .iter()
        .flat_map(|name| fs::read_dir(place.path("out").join(name)).unwrap());
    let used: u64 = files
        .map(|file| 512 * file.unwrap().metadata().unwrap().blocks())
        .sum();
    assert!(used <= 100 << 10, "{used}");
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_failure_to_save_is_an_error_and_the_program_goes_on() {
    let place = Place::new();
    let mut command = place.clstep("capture --output out -- sh -c");
    let script = "rmdir out; touch out; $0 kernels scale scale";
    let finished =
        finish(command.args([script, &crate::support::host("pipeline")])).expect_status(2);
    assert_eq!(finished.stdout, "9 18 27 36\n");
    assert_eq!(
        finished.stderr.matches("cannot save launch").count(),
        1,
        "{}",
        finished.stderr
    );
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn compare_repeats_each_launch_on_the_emulator() {
    let place = Place::new();
    let finished = place.run("compare --report report.jsonl -- @pipeline kernels scale report");
    assert_has(&finished.expect_status(0).stdout, "3 6 9 12\n");
    assert_eq!(
        place.reported(&["launch", "kernel", "verdict"]),
        ["1 scale identical", "2 report identical"]
    );
    place
        .run("compare --report report.jsonl -- @pipeline everything")
        .expect_status(0);
    assert_eq!(place.reported(&["verdict"]), ["identical"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn an_earlier_runs_captures_are_set_aside() {
    let place = Place::new();
    let capture = |kernels| {
        place.run(&format!(
            "capture --output out -- @pipeline kernels {kernels}"
        ))
    };
    capture("scale scale").expect_status(0);
    fs::write(place.path("out/notes"), "mine").unwrap();
    assert_has(&capture("report").expect_status(0).stderr, "out/.earlier-1");
    assert_eq!(place.list("out"), [".earlier-1", "0001-report", "notes"]);
    assert_eq!(place.list("out/.earlier-1"), ["0001-scale", "0002-scale"]);
    place
        .run("compare --recorded out/0001-report --output out")
        .expect_refusal(&["would replace the capture"]);
}

#[test]
#[ignore = "needs OpenCL's headers and loader, PoCL and pyopencl"]
fn a_changed_capture_is_called_damaged_and_changes_no_other() {
    let place = Place::new();
    place
        .run("capture --output out -- @pipeline kernels scale report scale")
        .expect_status(0);
    let names = place.list("out/0002-report");
    let is_data = |name: &&String| name.ends_with(".bin") || name.ends_with(".txt");
    assert_eq!(names.iter().filter(is_data).count(), 2);
    let check = |name: &str| place.run(&format!("compare --recorded out/{name}"));
    for name in names.iter().filter(is_data) {
        let path = place.path("out/0002-report").join(name);
        let bytes = fs::read(&path).unwrap();
        fs::write(&path, vec![1; bytes.len()]).unwrap();
        check("0002-report").expect_refusal(&["damaged", name]);
        check("0001-scale").expect_status(0);
        fs::write(&path, bytes).unwrap();
    }
    check("0002-report").expect_status(0);
    fs::write(place.path("out/0002-report/outputs.toml"), "version = 1").unwrap();
    check("0002-report").expect_refusal(&["damaged", "lacks"]);
}
