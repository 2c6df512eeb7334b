//! Large launches run in vector lanes, and give what one work-item at a time gives.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use clstep_tests::{Scratch, clstep, finish, ran_in_lanes};

const SHAPES: &str = "tests/tests/lanes/shapes.cl";

/// Everything that a launch says, but for the command that would debug it, and whether it ran in lanes.
fn outcome(
    kernel: &str,
    flags: &str,
    schedule: &str,
) -> ((Option<i32>, String, Vec<String>), bool) {
    let mut run = clstep();
    run.args([
        "run",
        SHAPES,
        "--build-options=-cl-std=CL3.0",
        "--kernel",
        kernel,
    ]);
    run.args(flags.split(' '));
    if !flags.contains("--arg") {
        run.args("--arg in=random:1024:0:1000000 --arg out=zeros:3072".split(' '));
    }
    let done = finish(run.args(["--print", "out", "--schedule", schedule, "--show-lanes"]));
    let in_lanes = ran_in_lanes(&done);
    let findings = (done.stderr.lines())
        .filter(|line| !line.contains("= debug:") && !line.ends_with(" at a time"));
    let findings = findings.map(String::from).collect();
    ((done.status, done.stdout, findings), in_lanes)
}

fn check(flags: &str, is_wanted: impl Fn(&str) -> bool) {
    let source = std::fs::read_to_string(clstep_tests::repository().join(SHAPES)).unwrap();
    let kernels = source
        .lines()
        .filter_map(|line| line.strip_prefix("KERNEL(")?.strip_suffix(") {"));
    for kernel in kernels.filter(|kernel| is_wanted(kernel)) {
        let [(wide, in_lanes), (scalar, also_in_lanes)] =
            ["forward", "reverse"].map(|schedule| outcome(kernel, flags, schedule));
        assert!(in_lanes && !also_in_lanes, "{kernel} with {flags}");
        let status = Some(kernel.starts_with("faulty").into());
        assert_eq!(wide.0, status, "{kernel} with {flags}: {:#?}", wide.2);
        assert_eq!(wide, scalar, "{kernel} with {flags}");
    }
}

#[test]
fn full_rows_change_no_result_and_no_finding() {
    check("--global 768 --local 64", |_| true);
    check("--global 24,32 --local 8,4", |_| true);
}

#[test]
fn nor_do_empty_lanes() {
    check("--global 768 --local 12", |_| true);
    check("--global 6,128 --local 3,2", |_| true);
}

#[test]
fn nor_do_short_rows_and_smaller_sub_groups() {
    check("--global 2,384 --local 1,48", |_| true);
    check("--global 24,32 --local 6,8 --sub-group-size 8", |_| true);
}

#[test]
fn nor_do_groups_of_several_sizes() {
    check("--global 768 --local 50", |_| true);
}

#[test]
fn nor_do_tiny_groups_that_share_a_batch() {
    let is_alone = |kernel: &str| ["ids", "nested_exits", "faulty_values"].contains(&kernel);
    for sizes in [
        "768 --local 1",
        "1,768 --local 1,2",
        "2,384 --local 1,1",
        "48,16 --local 2,2",
    ] {
        check(
            &format!("--checks bounds,uninitialized --global {sizes}"),
            is_alone,
        );
    }
}

#[test]
fn a_finding_names_the_lowest_work_item_of_groups_that_share_a_batch() {
    let scratch = Scratch::default();
    let source = "kernel void k(global int *out) {
        int x = get_global_id(0), y = get_global_id(1);
        out[512 * y + x] = 8 / (x < 4 && y == 0);
    }";
    scratch.write("k.cl", source);
    let words = "run k.cl --global 512,2 --local 2,2 --arg out=zeros:1024 --report found";
    scratch
        .clstep(&Vec::from_iter(words.split(' ')))
        .expect_status(1);
    let finding = &scratch.report("found")[0];
    assert_eq!(finding["work_item"], serde_json::json!([4, 0, 0]));
    assert_eq!(finding["count"], 1020);
}

#[test]
fn nor_do_the_most_lanes_in_a_large_launch() {
    let flags = "--global 65536 --local 64 --arg in=random:65600:0:1000000 --arg out=zeros:262144";
    check(flags, |kernel| {
        [
            "array_in_a_loop",
            "chosen_arrays",
            "compared_ids",
            "swapped_pointers",
            "unrolled_arrays",
        ]
        .contains(&kernel)
    });
}

#[test]
fn probes_come_in_the_same_order() {
    check(
        "--global 24,32 --local 8,4 --tag --probe 13:i,j,sum",
        |kernel| kernel == "nested_exits",
    );
}

#[test]
fn a_lane_that_hangs_does_not_hide_what_it_printed() {
    let mut run = clstep();
    run.args([
        "run",
        SHAPES,
        "--build-options=-cl-std=CL3.0",
        "--kernel",
        "hanging",
    ]);
    run.args("--global 768 --local 64 --arg step=0".split(' '));
    let mut child = run.stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
    let is_running = child.try_wait().unwrap().is_none();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(
        (line.unwrap().unwrap().as_str(), is_running),
        ("5 starts", true)
    );
}
