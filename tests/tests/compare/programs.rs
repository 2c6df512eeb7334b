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
fn close_launches_pass_in_silence() {
    let scratch = Scratch::default();
    compare_host(&scratch, &["--launch=1-2"]).clean_stdout();
    assert_eq!(scratch.report("report").len(), 2);
}
