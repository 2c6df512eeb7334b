use std::process::Command;

use clstep_tests::{Scratch, binary, finish};

use crate::{host, to_spirv, tool};

const SOURCE: &str = "int twice(int x) {
    return 2 * x;
}
kernel void k(global int *a) {
    int i = get_global_id(0);
    for (int r = 0; r < 3; r++)
        a[i] += twice(r);
    if (i % 4 == 0)
        a[i] = twice(i);
    if (i < 0)
        a[i] = i % 2 ? 1 : twice(1);
}
kernel void unused(global int *a) {
    a[0] = 1;
}
";

/// The records of one kind, with their counts divided by `unit`.
fn records(coverage: &str, key: &str, unit: u64) -> Vec<String> {
    let values = coverage
        .lines()
        .filter_map(|it| it.strip_prefix(key)?.strip_prefix(':'));
    let scaled = |value: &str| {
        let (place, count) = value.rsplit_once(',').unwrap();
        let count = count
            .parse::<u64>()
            .map_or("-".into(), |it| (it as f64 / unit as f64).to_string());
        format!("{place}={count}")
    };
    values.map(scaled).collect()
}

/// Checks the coverage of `SOURCE`, for so many work-items.
#[track_caller]
fn expect_counts(coverage: &str, items: u64) {
    let lines = records(coverage, "DA", items / 4);
    for line in [
        "2=13", "5=4", "6=16", "7=12", "8=4", "9=1", "10=4", "11=0", "14=0",
    ] {
        assert!(lines.iter().any(|it| it == line), "no {line} in {lines:?}");
    }
    let sides = [
        "6,0,0=12", "6,0,1=4", "8,0,0=1", "8,0,1=3", "10,0,0=0", "10,0,1=4", "11,0,0=-", "11,0,1=-",
    ];
    assert_eq!(records(coverage, "BRDA", items / 4), sides);
    assert!(
        coverage.contains("FNDA:0,unused\n") && coverage.contains(&format!("FNDA:{items},k\n"))
    );
    assert_eq!(coverage.matches("SF:").count(), 1);
}

fn run(scratch: &Scratch, command: &[&str], items: u64) -> String {
    let (size, buffer) = (
        format!("--global={items}"),
        format!("--arg=a=zeros:{items}"),
    );
    let launch = [
        "--kernel=k",
        "--local=32",
        "--coverage=info",
        &size,
        &buffer,
    ];
    scratch
        .clstep(&[command, &launch].concat())
        .expect_status(0);
    scratch.read("info")
}

#[test]
fn counts_are_the_same_however_a_launch_runs() {
    let scratch = Scratch::default();
    scratch.write("k.cl", SOURCE);
    for (flag, items) in [
        ("--threads=1", 64),
        ("--threads=3", 1 << 16),
        ("--schedule=lockstep:8", 64),
        ("--checks=bounds", 1024),
    ] {
        expect_counts(&run(&scratch, &["run", "k.cl", flag], items), items);
    }
    expect_counts(&run(&scratch, &["why", "a[4]", "k.cl"], 64), 64);
    expect_counts(&run(&scratch, &["profile", "k.cl"], 64), 64);
}

/// In lanes, loops are unrolled, branches become selects, and points share counters.
#[test]
fn lanes_count_as_single_work_items_do() {
    let scratch = Scratch::default();
    scratch.write(
        "k.cl",
        "kernel void k(global int *a) {
            int i = get_global_id(0), w[4];
            for (int r = 0; r < 4; r++)
                w[r] = i * (r + 3) % 7;
            for (int r = 0; r < 3; r++)
                if (w[r] > w[r + 1] && i % 3 || r == 2 && i % 5 == 0)
                    w[r] = w[r + 1] > 2 ? 1 : 0;
                else if (i % 11 == r)
                    break;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i % 13 == 0)
                return;
            do
                w[0]++;
            while (w[0] < i % 9);
            switch (i % 4) { case 0: w[1]++; case 1: w[2]++; }
            a[i] = w[0] + w[1] + w[2];
        }",
    );
    // Only a large launch is unrolled, and only lockstep gives each point a counter of its own.
    for (items, other) in [
        (1 << 18, "--schedule=reverse"),
        (1024, "--schedule=lockstep:32"),
    ] {
        let in_lanes = run(&scratch, &["run", "k.cl"], items);
        assert!(
            in_lanes.contains(&format!("DA:4,{}\n", 4 * items)),
            "{in_lanes}"
        );
        assert_eq!(in_lanes, run(&scratch, &["run", "k.cl", other], items));
    }
}

#[test]
#[ignore = "needs gdb and PoCL"]
fn replays_count_nothing_twice() {
    let scratch = Scratch::default();
    scratch.write("k.cl", SOURCE);
    let steps = [
        "next",
        "next",
        "next",
        "reverse-next",
        "cl item 70",
        "cl item 3",
        "continue",
    ];
    let steps = steps.map(|it| format!("--ex={it}"));
    let mut command = vec!["debug", "k.cl", "--batch"];
    command.extend(steps.iter().map(String::as_str));
    expect_counts(&run(&scratch, &command, 128), 128);
    expect_counts(&run(&scratch, &["compare", "k.cl"], 128), 128);
}

#[test]
#[ignore = "needs pyopencl and lcov"]
fn processes_add_up_and_genhtml_finds_a_source_that_was_a_string() {
    let scratch = Scratch::default();
    let exec = ["exec", "--coverage=info", "--launch=1"];
    scratch
        .clstep(&[&exec[..], &host(SOURCE)].concat())
        .clean_stdout();
    expect_counts(&scratch.read("info"), 4 * 64);
    let summary = tool(
        &scratch,
        "genhtml --branch-coverage info --output-directory pages",
    );
    assert!(
        summary.contains("(5 of 8 branches)") && summary.contains("(2 of 3 functions)"),
        "{summary}"
    );
}

#[test]
#[ignore = "needs pyopencl, PoCL and gdb"]
fn every_command_covers_a_program_with_what_it_builds_and_never_launches() {
    let scratch = Scratch::default();
    scratch.write("k.cl", SOURCE);
    scratch.write(
        "idle.cl",
        "kernel void idle(global int *a) {\n    a[0] = 1;\n}\n",
    );
    let (source, idle) = (host(SOURCE), scratch.read("idle.cl"));
    let program = [&source[..], &[&idle]].concat();
    let check = || {
        let coverage = scratch.read("info");
        let (unlaunched, launched) = coverage.split_once("end_of_record").unwrap();
        assert!(
            unlaunched.contains("idle.cl\nFN:2,idle\nFNDA:0,idle\n"),
            "{coverage}"
        );
        expect_counts(launched, 4 * 64);
    };
    for command in [
        "exec",
        "compare",
        "profile",
        "why a[4]",
        "debug --batch --ex=continue",
    ] {
        let flags = Vec::from_iter(command.split(' ').chain(["--coverage=info"]));
        scratch
            .clstep(&[&flags[..], &program].concat())
            .expect_status(0);
        check();
    }
    let script = "eval \"$(\"$0\" env --coverage=parts)\" && \"$@\"";
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).arg(binary()).args(&program[1..]);
    finish(shell.current_dir(scratch.path(""))).expect_status(0);
    let summary = tool(
        &scratch,
        "genhtml --branch-coverage parts --output-directory pages",
    );
    assert!(
        summary.contains("(5 of 8 branches)") && summary.contains("(2 of 4 functions)"),
        "{summary}"
    );
}

#[test]
#[ignore = "needs clang, llvm-spirv and pyopencl"]
fn spirv_is_covered_at_its_source() {
    let scratch = Scratch::default();
    scratch.write("k.cl", SOURCE);
    to_spirv(&scratch);
    expect_counts(&run(&scratch, &["run", "k.spv"], 64), 64);
    let profile = [&["profile", "--coverage=info"], &host("k.spv")[..]].concat();
    let text = scratch.clstep(&profile).clean_stdout();
    assert!(text.contains("k.cl:8: divergence, factor 2"), "{text}");
    expect_counts(&scratch.read("info"), 4 * 64);
}

/// Parent and child go on with one record, and neither ends in the ordinary way.
#[test]
#[ignore = "needs pyopencl"]
fn no_launch_is_lost_to_a_fork_or_to_an_abrupt_end() {
    let scratch = Scratch::default();
    let script = "
import os, sys, numpy as np, pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(False))
kernel = cl.Program(queue.context, sys.argv[1]).build().k
out = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(64, np.int32))
for launch in range(203):
    if launch == 3:
        child = os.fork()
    kernel(queue, (64,), (64,), out).wait()
if child:
    os.wait()
os._exit(0)";
    let exec = [
        "exec",
        "--coverage=info",
        "--threads=1",
        "--",
        "/usr/bin/python3",
        "-c",
        script,
        SOURCE,
    ];
    scratch.clstep(&exec).clean_stdout();
    expect_counts(&scratch.read("info"), 403 * 64);
}

#[test]
fn the_clearing_of_a_wgsl_shaders_memory_is_no_branch_of_its_source() {
    let scratch = Scratch::default();
    scratch.write(
        "k.wgsl",
        "@group(0) @binding(0) var<storage, read_write> a: array<u32>;
         var<workgroup> t: array<u32, 32>;
         @compute @workgroup_size(32) fn k(@builtin(local_invocation_index) i: u32) {
             if (i < 8) {
                 a[i] = t[i];
             }
         }",
    );
    let coverage = run(&scratch, &["profile", "k.wgsl", "--report=report"], 32);
    assert_eq!(records(&coverage, "BRDA", 1), ["4,0,0=8", "4,0,1=24"]);
    assert_eq!(scratch.report("report").len(), 1);
}

#[test]
fn a_failed_run_keeps_the_old_file() {
    let scratch = Scratch::default();
    scratch.write("k.cl", SOURCE);
    let before = run(&scratch, &["run", "k.cl"], 64);
    let refused = scratch.clstep(&[
        "run",
        "k.cl",
        "--kernel=k",
        "--global=64",
        "--coverage=info",
    ]);
    assert_eq!((refused.status, scratch.read("info")), (Some(2), before));
    let flags = ["run", "k.cl", "--kernel=k", "--global=1", "--coverage=k.cl"];
    scratch.clstep(&flags).expect_refusal(&["would overwrite"]);
}
