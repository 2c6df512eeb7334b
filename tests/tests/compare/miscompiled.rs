//! A driver that gets one statement wrong.

use std::process::Command;

use clstep_tests::{Scratch, finish, repository};

use crate::{Compared, command};

const SOURCE: &str = r#"#define SWAP(a, b) do { int t = a; a = b; b = t + 0; } while (0)
float scale(float v, int k) {
    float scaled = v * 0.3f + k;
    if (k == 5)
        return scaled * 1.5f;
    return scaled;
}
kernel void k(global const float *x, global float *out, local int *shared) {
    int i = get_global_id(0), me = get_local_id(0);
    shared[me] = i * 11;
    barrier(CLK_LOCAL_MEM_FENCE);
    float2 sum = shared[7 - me];
    for (int k = 0; k < 8; k++) {
        sum.y += scale(x[i], k);
        if (k > 6) sum.x -= 1;
    }
    MORE
    out[i] = sum.x * sum.y + me;
    if (i == 3) printf("item %d\n", i);
}"#;
const FLAGS: &str =
    "--global=16 --local=8 --arg=x=random:16 --arg=out=zeros:16 --arg=shared=local:8";

fn miscompile(source: &str, flags: &str, variables: &[(&str, &str)]) -> Compared {
    let scratch = Scratch::default();
    let layer = repository().join("tests/tests/compare/miscompile.c");
    finish(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .arg(scratch.path("layer.so"))
            .arg(layer),
    )
    .expect_status(0);
    let mut command = command(&scratch, source, flags);
    command.env("OPENCL_LAYERS", scratch.path("layer.so"));
    command.envs(
        variables
            .iter()
            .map(|(name, value)| (format!("MISCOMPILE_{name}"), value)),
    );
    Compared::of(&scratch, &mut command)
}

/// Checks the line of the first cause, and gives its message.
#[track_caller]
fn departure(more: &str, variables: &[(&str, &str)], line: u32) -> String {
    let Compared {
        line: report,
        finished,
    } = miscompile(&SOURCE.replace("MORE", more), FLAGS, variables);
    let (stderr, cause) = (finished.expect_status(1).stderr, &report["causes"][0]);
    assert!(
        report["verdict"] == "different" && cause["kind"] == "unexplained" && cause["line"] == line,
        "{stderr}"
    );
    cause["message"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs PoCL"]
fn in_a_called_function_in_a_loop() {
    let message = departure("", &[("FROM", "1.5f"), ("TO", "1.25f")], 5);
    assert!(
        message.contains("in work-item [0,0,0], the result becomes"),
        "{message}"
    );
    let message = departure("", &[("FROM", "0.3f + k"), ("TO", "0.3f + (k & 3)")], 3);
    assert!(message.contains("in its pass 5"), "{message}");
}

#[test]
#[ignore = "needs PoCL"]
fn in_a_condition() {
    assert!(departure("", &[("FROM", "k > 6"), ("TO", "k > 5")], 15).contains("different ways"));
}

#[test]
#[ignore = "needs PoCL"]
fn in_a_neighbour_before_a_barrier() {
    let message = departure("", &[("FROM", "i * 11"), ("TO", "i * 11 + (i == 7)")], 10);
    assert!(
        message.contains("[7,0,0], shared[me] becomes 77 on the emulator and 78 on the device"),
        "{message}"
    );
}

#[test]
#[ignore = "needs PoCL"]
fn in_a_whole_statement_or_one_whose_target_moves() {
    departure("", &[("FROM", "sum.x -= 1;"), ("TO", "sum.x -= 2;")], 15);
    let more = "int pair[2], at = 0; pair[at++] = i * 37;\nme += pair[0];";
    let message = departure(more, &[("FROM", "* 37"), ("TO", "* 37 + 1")], 17);
    assert!(message.contains("pair[at++] becomes 0"), "{message}");
    let more = "int pair[2], *p = pair; *p++ = 2, p++;\nme += 777;";
    departure(more, &[("FROM", "777"), ("TO", "778")], 18);
}

#[test]
#[ignore = "needs PoCL"]
fn beside_an_overflow_that_the_device_shares() {
    let more = "me += (i + 2) * 1103515245 & 7;";
    departure(more, &[("FROM", "1.5f"), ("TO", "1.25f")], 5);
}

#[test]
#[ignore = "needs PoCL"]
fn in_a_kernel_with_loops_around_a_barrier() {
    let more = "while (me > 2) me /= 2;";
    departure(more, &[("FROM", "me /= 2"), ("TO", "me /= 3")], 17);
}

#[test]
#[ignore = "needs PoCL"]
fn in_a_macro() {
    departure(
        "int other = 2; SWAP(other, me);",
        &[("FROM", "t + 0"), ("TO", "t + 1")],
        17,
    );
}

#[test]
#[ignore = "needs PoCL"]
fn a_fault_that_recording_hides_is_said_to_be_so() {
    let message = departure(
        "",
        &[
            ("FROM", "1.5f"),
            ("TO", "1.25f"),
            ("UNLESS", "clstep_trace"),
        ],
        18,
    );
    assert!(
        message.contains("itself changes the device's result"),
        "{message}"
    );
}

#[test]
#[ignore = "needs PoCL"]
fn in_printf() {
    assert!(
        departure("", &[("FROM", "item %d"), ("TO", "%d")], 19).contains("printf wrote other text")
    );
}

#[test]
#[ignore = "needs PoCL"]
fn the_emulator_takes_the_launchs_sub_group_size() {
    let source = "kernel void k(global int *x) { *x = get_max_sub_group_size(); }";
    let flags = "--global=24 --local=24 --arg=x=[0] --checks=bounds --build-options=-cl-std=CL3.0";
    let device = |size| {
        [
            ("SUB_GROUPS", "1"),
            ("FROM", "get_max_sub_group_size()"),
            ("TO", size),
        ]
    };
    miscompile(source, flags, &device("12")).expect("identical", &[]);
    let said = miscompile(source, flags, &device("24"))
        .finished
        .expect_status(1)
        .stderr;
    assert!(said.contains("--sub-group-size 12 k.cl"), "{said}");
}

/// NVIDIA's compiler makes one operation of the two.
#[test]
#[ignore = "needs PoCL"]
fn the_reciprocal_of_a_root_may_be_rounded_once() {
    let source = "kernel void k(global float *x) {\nfloat v = x[get_global_id(0)];\n\
        x[get_global_id(0)] = 1 / sqrt(v) - 1;\n}";
    let flags = "--global=256 --arg=x=random:256";
    let once = [("FROM", "1 / sqrt("), ("TO", "(float)rsqrt(0.0 + ")];
    miscompile(source, flags, &once).expect("close", &["precision:3"]);
    let coarse = [("FROM", "1 / sqrt("), ("TO", "1.00001f * rsqrt(")];
    miscompile(source, flags, &coarse).expect("different", &["precision:3"]);
}

#[test]
#[ignore = "needs PoCL"]
fn a_built_in_beyond_its_bound_is_different() {
    let source =
        "kernel void k(global float *x) {\nx[get_global_id(0)] = cos(x[get_global_id(0)]);\n}";
    let imprecise = [("FROM", "cos("), ("TO", "1.00001f * cos(")];
    let flags = "--global=64 --arg=x=random:64";
    let compared = miscompile(source, flags, &imprecise).expect("different", &["precision:2"]);
    assert_eq!(compared.line["causes"][0]["within_bound"], false);

    let imprecise = [("FROM", "native_cos("), ("TO", "1.00001f * cos(")];
    miscompile(&source.replace("cos", "native_cos"), flags, &imprecise)
        .expect("close", &["precision:2"]);
}
