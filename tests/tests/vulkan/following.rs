//! `clstep why` and the debuggers, across dispatches, copies and the host's writes.

use clstep_tests::finish;

use crate::support::{ADD, assert_has, host, on_lavapipe, run, with_shaders};

const TRIPLE: &str = "
layout(local_size_x = 4) in;
layout(binding = 0) buffer Values { uint values[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    values[i] = 3 * values[i];
}";

/// `add` takes what `triple` has left, by way of `between`.
fn relay(between: &str) -> String {
    format!(
        "buffer src 4 10 20 30 0x01234567; buffer middle-src 4; buffer a 4; buffer b 4
         shader triple.spv; bind; storage src; dispatch 1; barrier; {between}
         shader add.spv; bind; storage a; storage b; dispatch 1; submit; wait"
    )
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts
        .iter()
        .fold(text, |rest, part| match rest.split_once(part) {
            Some((_, rest)) => rest,
            None => panic!("{part:?} is not in its place in:\n{text}"),
        });
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn why_goes_through_copies_and_mappings() {
    let scratch = with_shaders(&[("add", ADD), ("triple", TRIPLE)]);
    let why = |question: &str, between| {
        run(&scratch, &format!("why {question}"), &relay(between)).clean_stdout()
    };
    let copies = "copy src middle-src; barrier; copy middle-src a; barrier";
    let copied = "copied by the host's vkCmdCopyBuffer";
    let mapped = "by the host's code, through a mapping";
    assert_in_order(
        &why("b[1]", copies),
        &[
            "b[1] = 61",
            "add.comp:5",
            copied,
            copied,
            "values[1] = 60",
            "triple.comp:6",
            "= 20",
            mapped,
        ],
    );
    assert_in_order(
        &why("b[1]", "fill a 7; barrier"),
        &["b[1] = 8", "written by the host's vkCmdFillBuffer"],
    );
    assert_in_order(
        &why("b[3]", "submit; wait; move src a"),
        &["add.comp:5", mapped, "read", "triple.comp:6"],
    );

    let changed = "copy src a; submit; wait; poke a 2 500";
    assert_in_order(&why("b[1]", changed), &[copied, "triple.comp:6"]);
    let poked = why("b[2]", changed);
    assert_in_order(&poked, &["a[2] = 500", mapped]);
    assert!(!poked.contains("triple.comp"), "{poked}");
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn why_goes_on_where_the_driver_rounds_otherwise() {
    let wave = "
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Levels { float levels[]; };
        void main() { uint i = gl_LocalInvocationIndex; levels[i] = exp(levels[i] / 7) + i / 9.0; }";
    let scratch = with_shaders(&[("wave", wave)]);
    let script = "buffer a 64 1.5; shader wave.spv; bind; storage a; dispatch 1; barrier; dispatch 1; submit; wait";
    assert_has(
        &run(&scratch, "compare", script).expect_status(0).stderr,
        " close",
    );
    let steps = run(&scratch, "why levels[5] --follow levels", script).clean_stdout();
    assert_in_order(&steps, &["launch 2", "launch 1"]);
}

#[test]
#[ignore = "needs lavapipe, glslang, gdb and lldb"]
fn the_debuggers_stop_in_a_dispatch_and_go_back_to_an_earlier_one() {
    let scratch = with_shaders(&[("add", ADD), ("triple", TRIPLE)]);
    for name in ["add", "triple"] {
        let mut compiler = std::process::Command::new("glslangValidator");
        compiler
            .current_dir(scratch.path(""))
            .args(["-V", "-gVS", "-o"]);
        finish(compiler.args(["spv", "comp"].map(|it| format!("{name}.{it}")))).expect_status(0);
    }
    for debugger in ["gdb", "lldb"] {
        let mut command =
            scratch.command(&["debug", "--batch", "--debugger", debugger, "--launch", "2"]);
        for line in [
            "cl who a[2]",
            "cl launch 1 2 triple.comp:6",
            "p i",
            "p values[i]",
            "cl end",
            "c",
        ] {
            command.args(["--ex", line]);
        }
        command.args(["--", host(), &(relay("copy src a; barrier") + "; print b")]);
        let session = finish(on_lavapipe(&mut command)).expect_status(0);
        assert_in_order(
            &session.stdout,
            &[
                "in launch 1 of triple, at triple.comp:6",
                "vkCmdCopyBuffer",
                " 2\n",
                " 30\n",
                "b = 31 61 91",
            ],
        );
    }
}
