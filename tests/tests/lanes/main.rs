//! Large launches run in vector lanes, and give what one work-item at a time gives.

use clstep_tests::{clstep, finish, ran_in_lanes};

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
    run.args([
        "--arg",
        "in=random:1024:0:1000000",
        "--arg",
        "out=zeros:3072",
    ]);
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
