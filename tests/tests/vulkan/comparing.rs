//! `clstep compare` on a program, a capture and a lone shader.

use std::fs;

use clstep_tests::{Scratch, finish};
use serde_json::Value;

use crate::support::{ADD, assert_has, on_lavapipe, run, validated, with_shaders};

/// `y[i]` is the expression, of `x` from -4 to 4.
fn of_x(expression: &str) -> String {
    format!(
        "
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Y {{ float y[]; }};
        layout(push_constant) uniform Step {{ float step; }};
        void main() {{ uint i = gl_GlobalInvocationID.x; float x = step * i - 4; y[i] = {expression}; }}"
    )
}

const OF_X: &str =
    "buffer y 256; shader f.spv; bind; storage y; push 0.0313; dispatch 4; submit; wait";

/// The one comparison of `clstep WORDS`, which must end with this status.
#[track_caller]
fn compare(scratch: &Scratch, words: &str, status: i32) -> Value {
    let words = Vec::from_iter(
        ["compare", "--report", "verdict"]
            .into_iter()
            .chain(words.split(' ')),
    );
    let finished =
        finish(validated(on_lavapipe(&mut scratch.command(&words)))).expect_status(status);
    assert!(
        !finished.stdout.contains("Validation"),
        "{}",
        finished.stdout
    );
    scratch.report("verdict").pop().unwrap()
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn functions_are_held_to_vulkans_bounds_with_the_device_and_without() {
    let functions = [
        "exp(3 * x) + pow(abs(x) + 0.1, 2.5)",
        "sin(x) * cos(2 * x)",
        "log(x * x + 0.5) + tanh(x)",
        "atan(x, 1.5) + asin(x / 5) + inversesqrt(x + 5)",
    ];
    for function in functions {
        let scratch = with_shaders(&[("f", &of_x(function))]);
        run(&scratch, "compare --report verdict", OF_X).expect_status(0);
        let live = scratch.report("verdict").pop().unwrap();
        assert_eq!(live["verdict"], "close", "{function}");
        assert_has(&live["causes"].to_string(), "the device's own results");
        run(&scratch, "capture --output saved", OF_X).expect_status(0);
        assert_eq!(
            compare(&scratch, "--recorded saved/0001-f", 0)["verdict"],
            "close",
            "{function}"
        );
    }
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn a_reordering_is_close_but_a_small_error_is_different() {
    let others = [
        ("(exp(x) + x / 3) * 3", "close"),
        ("exp(x) * 3.0003 + x", "different"),
        ("exp(x) * 3 + x + (i == 200 ? 0.001 : 0)", "different"),
    ];
    let scratch = with_shaders(&[("f", &of_x("exp(x) * 3 + x"))]);
    run(&scratch, "capture --output saved", OF_X).expect_status(0);
    for (expression, verdict) in others {
        let other = with_shaders(&[("f", &of_x(expression))]);
        fs::copy(other.path("f.spv"), scratch.path("saved/0001-f/shader.spv")).unwrap();
        let compared = compare(
            &scratch,
            "--recorded saved/0001-f",
            i32::from(verdict != "close"),
        );
        assert_eq!(compared["verdict"], verdict, "{expression}");
    }
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn an_undefined_result_is_different_and_named() {
    let scratch = with_shaders(&[("f", &of_x("pow(x, floor(step * 100))"))]);
    let found = run(&scratch, "compare --output saved", OF_X).expect_status(1);
    assert_has(&found.stderr, "Vulkan leaves pow undefined at -");
    assert_has(&found.stderr, "f.comp:5");
    assert_eq!(compare(&scratch, "saved/0001-f", 1)["verdict"], "different");
}

#[test]
#[ignore = "needs lavapipe, glslang and the validation layer"]
fn a_capture_runs_on_the_device_with_every_kind_of_binding() {
    let all = "
        #extension GL_EXT_buffer_reference : require
        layout(local_size_x = 4) in;
        layout(constant_id = 3) const uint FACTOR = 1;
        layout(buffer_reference) buffer Words { uint at[]; };
        layout(binding = 0) buffer Parts { uint part[]; } parts[2];
        layout(binding = 1) uniform Bias { uint bias; };
        layout(binding = 2) uniform sampler2D picture;
        layout(binding = 3, rgba8) writeonly uniform image2D canvas;
        layout(push_constant) uniform Far { Words far; };
        void main() {
            int i = int(gl_GlobalInvocationID.x);
            parts[1].part[i] = FACTOR * parts[0].part[i] + bias + far.at[i];
            far.at[i] = i * i;
            imageStore(canvas, ivec2(i % 4, 1), texelFetch(picture, ivec2(i % 2, 1), 1));
        }";
    let scratch = with_shaders(&[("all", all)]);
    let script = "buffer a 24 iota; buffer bias 4 7; buffer far 8 5; image picture 4 4 2; image canvas 4 2
        shader all.spv; spec 3 9; bind; storage a 0 8; element; storage a 16 8; uniform bias; sampled picture
        storage-image canvas; push &far; base 1 0 0 1 1 1; submit; wait";
    assert_has(
        &run(&scratch, "compare", script).expect_status(0).stderr,
        "1 identical",
    );
    run(&scratch, "capture --output saved", script).expect_status(0);
    assert_eq!(
        compare(&scratch, "saved/0001-all", 0)["verdict"],
        "identical"
    );
}

#[test]
#[ignore = "needs lavapipe, glslang and the validation layer"]
fn a_lone_shader_is_compared_with_a_vulkan_device() {
    let scratch = with_shaders(&[("add", ADD)]);
    let launch = "add.spv --groups 2 --arg a=range:8 --arg b=zeros:8";
    let compared = compare(&scratch, launch, 0);
    assert_eq!(compared["verdict"], "identical");
    assert_has(&compared["device"].to_string(), "llvmpipe");
    let words = Vec::from_iter(
        ["compare", "--device", "abacus"]
            .into_iter()
            .chain(launch.split(' ')),
    );
    finish(on_lavapipe(&mut scratch.command(&words)))
        .expect_refusal(&["no Vulkan device has 'abacus'", "llvmpipe"]);
}
