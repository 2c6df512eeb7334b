//! `compare -- PROGRAM`, and the captures that it saves.

use clstep_tests::{Scratch, finish};

use crate::Compared;

const HOST: &str = r#"
import numpy as np, pyopencl as cl
platform = next(p for p in cl.get_platforms() if "Portable" in p.name)
context = cl.Context(platform.get_devices()[:1])
queue = cl.CommandQueue(context)
program = cl.Program(context, """kernel void count(global float *x) { x[get_global_id(0)] += 1; }
kernel void fused(global float *x) { x[get_global_id(0)] = x[get_global_id(0)] * 0.7f - 1; }
kernel void grouped(global float *x) { x[get_global_id(0)] = get_local_id(0); }
kernel void talk(global float *x) { printf("item %d\\n", (int)get_global_id(0)); }
""").build()
x = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.random.default_rng(1).random(4096, "f"))
for kernel, size in [(program.count, 4096), (program.fused, 4096), (program.grouped, 4096), (program.talk, 2)]:
    kernel(queue, (size,), None, x)
queue.finish()
"#;

fn compare_host(scratch: &Scratch, flags: &[&str]) -> clstep_tests::Finished {
    let words = [
        &["compare", "--report=report"],
        flags,
        &["--", "/usr/bin/python3", "-c", HOST],
    ]
    .concat();
    finish(scratch.command(&words).env("PYOPENCL_NO_CACHE", "1"))
}

#[test]
#[ignore = "needs PoCL and pyopencl"]
fn each_launch_gets_its_verdict_and_those_that_differ_are_saved() {
    let scratch = Scratch::default();
    let finished = compare_host(&scratch, &["--output=saved"]).expect_status(1);
    assert_eq!(finished.stdout.matches("item ").count(), 2);
    let summary = |line: &serde_json::Value| {
        format!(
            "{} {} {}",
            line["launch"], line["verdict"], line["causes"][0]["kind"]
        )
    };
    assert_eq!(
        scratch
            .report("report")
            .iter()
            .map(summary)
            .collect::<Vec<_>>(),
        [
            r#"1 "identical" null"#,
            r#"2 "close" "contraction""#,
            r#"3 "different" "local-size""#,
            r#"4 "identical" null"#
        ]
    );
    assert_eq!(scratch.path("saved").read_dir().unwrap().count(), 1);

    let mut replay = scratch.command(&[
        "compare",
        "--recorded",
        "saved/0003-grouped",
        "--report=report",
    ]);
    Compared::of(&scratch, replay.env("OCL_ICD_VENDORS", "/nonexistent"))
        .expect("different", &["local-size:3"]);
}

#[test]
#[ignore = "needs PoCL and pyopencl"]
fn close_launches_pass_with_a_summary() {
    let scratch = Scratch::default();
    let finished = compare_host(&scratch, &["--launch=1-2"]).expect_status(0);
    assert_eq!(
        finished.stderr,
        "clstep: 2 launches: 1 identical, 1 close\n  count  1 identical\n  fused  1 close\n"
    );
    assert_eq!(scratch.report("report").len(), 2);
}

#[test]
#[ignore = "needs PoCL and pyopencl"]
fn a_cause_is_sought_once_and_still_hides_no_later_fault() {
    let scratch = Scratch::default();
    let source = "kernel void k(global const float *in, global float *out, global int *q, int by) {
        int i = get_global_id(0);
        out[i] = in[i] * 0.7f - 0.35f;
        if (i == 0) *q = 7 / by;
    }";
    let script = "k, out = program.k, cl.Buffer(context, 0, 1024)
for seed, by in enumerate([1, 1, 0, 0, 1]):
    data = np.random.default_rng(seed).random(256, 'f')
    k(queue, (256,), (64,), cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data), out, x, np.int32(by))";
    let said = compare_script(&scratch, &[], source, script)
        .expect_status(1)
        .stderr;
    let report = scratch.report("report");
    let lines = report.iter().filter(|it| it["type"] == "comparison");
    let lines = lines.map(|it| {
        format!(
            "{} {} {}",
            it["verdict"], it["causes"][0]["kind"], it["causes_from_launch"]
        )
    });
    assert_eq!(
        lines.collect::<Vec<_>>(),
        [
            r#""close" "contraction" null"#,
            r#""close" "contraction" 1"#,
            r#""different" "division-by-zero" null"#,
            r#""different" "division-by-zero" 3"#,
            r#""close" "contraction" 1"#,
        ]
    );
    assert_eq!(said.matches("cause: division-by-zero").count(), 1, "{said}");
    assert!(
        said.contains(
            "  k  3 close, 2 different\n    different in launch 3 and 1 more: division-by-zero"
        ),
        "{said}"
    );
}

/// Compares a host that has a queue, and the kernels of `source` in `program`.
fn compare_script(
    scratch: &Scratch,
    flags: &[&str],
    source: &str,
    script: &str,
) -> clstep_tests::Finished {
    let (opening, _) = HOST.split_once("program = ").unwrap();
    let script = format!(
        "{opening}x = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.ones(4, 'i'))\n\
         program = cl.Program(context, {source:?}).build('-cl-std=CL3.0')\n{script}"
    );
    let program = ["--", "/usr/bin/python3", "-c", &script];
    scratch.clstep(&[&["compare", "--report=report"], flags, &program].concat())
}

const SET: &str = "kernel void set(global int *x) {\n x[0] = 7;\n#ifdef N\n x[0] = N;\n#endif\n}";
const LAUNCH: &str = "program.set(queue, (1,), None, x)\n\
    out = np.zeros(4, 'i'); cl.enqueue_copy(queue, out, x); print(out[0])";

#[test]
#[ignore = "needs PoCL and pyopencl"]
fn both_sides_get_the_build_options() {
    let scratch = Scratch::default();
    let finished = compare_script(&scratch, &["--build-options=-DN=9"], SET, LAUNCH);
    assert_eq!(finished.expect_status(0).stdout, "9\n");
    assert_eq!(scratch.report("report")[0]["verdict"], "identical");
}

#[test]
#[ignore = "needs PoCL and pyopencl"]
fn a_probe_prints_beside_one_that_fits_nowhere() {
    let scratch = Scratch::default();
    let printed = compare_script(&scratch, &["--probe=2:x[0]"], SET, LAUNCH)
        .expect_status(0)
        .stdout;
    assert!(printed.contains("x[0] = 1\n"), "{printed}");
    let finished = compare_script(
        &scratch,
        &["--probe=2:x[0]", "--probe=90:x[0]"],
        SET,
        LAUNCH,
    );
    assert_eq!(finished.stdout, printed);
    finished.expect_refusal(&["--probe 90:x[0]"]);
}

#[test]
#[ignore = "needs PoCL and pyopencl"]
fn an_open_user_event_loses_no_launch_in_silence() {
    let scratch = Scratch::default();
    let dropped = format!("cl.UserEvent(context)\n{LAUNCH}");
    compare_script(&scratch, &[], SET, &dropped).expect_status(0);
    assert_eq!(scratch.report("report")[0]["verdict"], "identical");

    let stuck = "gate = cl.UserEvent(context)\n\
        program.set(queue, (1,), None, x, wait_for=[gate])\n\
        import ctypes; ctypes.CDLL(None).exit(0)";
    compare_script(&scratch, &[], SET, stuck).expect_refusal(&["user events was open"]);
}

#[test]
#[ignore = "needs PoCL and pyopencl"]
fn findings_come_before_the_device_can_crash() {
    let scratch = Scratch::default();
    let source = "kernel void set(global int *x) { x[1L << 40] = 1; }";
    let finished = compare_script(&scratch, &[], source, LAUNCH);
    assert!(
        finished.stderr.contains("ended with signal"),
        "{finished:?}"
    );
    assert_eq!(scratch.report("report")[0]["kind"], "out-of-bounds");
}
