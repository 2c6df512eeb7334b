//! `trace`, `capture` and `compare` over a driver.

use std::sync::LazyLock;

use clstep_tests::Finished;

use crate::{compile, expect_parts, run, run_on};

static CELLS: LazyLock<String> = LazyLock::new(|| compile("cells"));

fn on_cells(words: &[&str], variant: &str) -> Finished {
    run(&[words, &["--", &CELLS, "weighed", variant]].concat())
}

#[test]
#[ignore = "needs cc and PoCL"]
fn a_list_is_compared_cell_by_cell() {
    let same = on_cells(&["compare"], "plain").expect_status(0).stderr;
    expect_parts(&same, &["1 identical"]);
    let parts = [
        "shared15[0]: emulator ",
        "shared13[0].weight is written by work-item [0,0,0]",
        "cause: local-size",
        "further shared allocations that differ: 4",
    ];
    expect_parts(
        &on_cells(&["compare"], "open").expect_status(1).stderr,
        &parts,
    );
}

#[test]
#[ignore = "needs cc and PoCL"]
fn pointers_that_cannot_be_waited_for_are_not_guessed() {
    let skipped = on_cells(&["compare"], "gated").expect_status(2).stderr;
    expect_parts(&skipped, &["skipped", "points to further shared memory"]);
}

#[test]
#[ignore = "needs cc and PoCL"]
fn a_capture_replays_with_its_pointers_on_the_emulator_and_on_a_device() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("saved");
    on_cells(&["capture", "--output", output.to_str().unwrap()], "plain").expect_status(0);
    let launch = output.join("0001-weigh");
    let launch = launch.to_str().unwrap();
    let printed = run(&["run", launch, "--print", "shared15"]).clean_stdout();
    assert_eq!(printed, "shared15 = [0, 0, 192, 63, 0, 0, 0, 0]\n");
    for flags in ["--recorded", "--device=Portable"] {
        let compared = run(&["compare", launch, "--exact", flags]);
        assert_eq!(compared.clean_stdout(), "");
    }
}

#[test]
#[ignore = "needs cc and OpenCL"]
fn functions_that_are_got_by_address_are_traced_with_their_arguments() {
    let trace = run_on(&["exec", "--trace"], "unified_commands")
        .expect_status(0)
        .stderr;
    let parts = [
        "clDeviceMemAllocINTEL(context=context1, device=device1, properties=NULL, size=32",
        "clEnqueueMemcpyINTEL(queue=queue1",
    ];
    expect_parts(&trace, &parts);
}
