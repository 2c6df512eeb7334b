//! Large launches run in vector lanes, and give what one work-item at a time gives.

use clstep_tests::{clstep, finish, ran_in_lanes};

const SHAPES: &str = "tests/tests/lanes/shapes.cl";

/// Everything that a launch says, but for the command that would debug it.
fn outcome(kernel: &str, sizes: [&str; 2], schedule: &str) -> (Option<i32>, String, Vec<String>) {
    let mut run = clstep();
    run.args([
        "run", SHAPES, "--kernel", kernel, "--global", sizes[0], "--local", sizes[1],
    ]);
    run.args([
        "--arg",
        "in=random:1024:0:1000000",
        "--arg",
        "out=zeros:3072",
        "--print",
        "out",
    ]);
    let done = finish(run.args(["--schedule", schedule, "--show-lanes"]));
    assert_eq!(
        ran_in_lanes(&done),
        schedule == "forward",
        "{kernel} with {sizes:?}"
    );
    let findings = done
        .stderr
        .lines()
        .filter(|line| !line.contains("= debug:") && !line.ends_with(" at a time"));
    (
        done.status,
        done.stdout,
        findings.map(String::from).collect(),
    )
}

#[test]
fn lanes_change_no_result_and_no_finding() {
    let source = std::fs::read_to_string(clstep_tests::repository().join(SHAPES)).unwrap();
    let kernels = source
        .lines()
        .filter_map(|line| line.strip_prefix("KERNEL(")?.strip_suffix(") {"));
    for kernel in kernels {
        // Sixteen lanes, eight, and lanes that are not all filled.
        for sizes in [
            ["768", "64"],
            ["24,32", "8,4"],
            ["768", "12"],
            ["6,128", "3,2"],
        ] {
            let (wide, scalar) = (
                outcome(kernel, sizes, "forward"),
                outcome(kernel, sizes, "reverse"),
            );
            assert_eq!(
                wide.0,
                Some(kernel.starts_with("faulty").into()),
                "{kernel}: {:#?}",
                wide.2
            );
            assert_eq!(wide, scalar, "{kernel} with {sizes:?}");
        }
    }
}
