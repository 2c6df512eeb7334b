//! A verdict follows from what a kernel computes, however it is written. The device is a capture
//! whose one result is a chosen number of ulp from the emulator's.

use clstep_tests::Scratch;

use crate::Compared;

const LAUNCH: &str = r#"version = 1
source = "k.cl"
global = [1]
local = [1]

[args]
v = "0.5,1.25,3,0.75"
picture = { image = [2, 1], format = "r:float", data = "10,20" }
smooth = { sampler = "linear" }
sharp = { sampler = "nearest" }
out = "zeros:1"

[device]
name = "made up"
"#;

/// Text that changes nothing, though it names freedoms and uses them.
const DISTRACTIONS: [&str; 4] = [
    "",
    "/* fast_normalize(v) and CLK_FILTER_LINEAR */\n\n",
    "constant char *label = \"fast_length(CLK_FILTER_LINEAR)\";",
    "float unused = fast_length(v[0]) + exp(v[0].x) + read_imagef(picture, smooth, (float2)1).x;
     if (v[0].x < 0) out[0] = native_sin(v[0].y);",
];

/// A capture of a kernel with these statements, after these definitions.
fn capture(definitions: &str, statements: &str) -> Scratch {
    let scratch = Scratch::default();
    let source = format!(
        "{definitions}
        kernel void k(global const float4 *v, read_only image2d_t picture, sampler_t smooth,
                      sampler_t sharp, global float *out) {{
            {statements}
        }}"
    );
    scratch.write("k.cl", source);
    scratch.write("launch.toml", LAUNCH);
    scratch
}

fn verdict(scratch: &Scratch, result: u32, printed: &str) -> String {
    scratch.write("out.bin", result.to_le_bytes());
    scratch.write("printf.txt", printed);
    let outputs = "version = 1\nprinted = \"printf.txt\"\n[buffers]\nout = \"out.bin\"\n";
    scratch.write("outputs.toml", outputs);
    let mut command = scratch.command(&["compare", "--recorded", ".", "--report=report"]);
    let compared = Compared::of(scratch, &mut command);
    compared.line["verdict"].as_str().unwrap().into()
}

/// Checks the verdict on `out[0] = EXPRESSION` for each error in ulp, beside each distraction.
#[track_caller]
fn check(definitions: &str, expression: &str, expected: &[(u32, &str)]) {
    let statement = format!("out[0] = {expression};");
    let plain = capture(definitions, &statement);
    let printed = plain
        .clstep(&["run", ".", "--print=out"])
        .expect_status(0)
        .stdout;
    let own: f32 = printed.split(['[', ']']).nth(1).unwrap().parse().unwrap();
    for distraction in DISTRACTIONS {
        let scratch = capture(definitions, &format!("{distraction} {statement}"));
        for &(ulp, expected) in expected {
            let found = verdict(&scratch, own.to_bits() + ulp, "");
            assert_eq!(found, expected, "{ulp} ulp in `{distraction} {statement}`");
        }
    }
}

#[test]
fn a_formula_keeps_its_freedom_however_it_is_called() {
    let definitions = "#define SIZE(p) (0 - -fast_length(p))
        float size(float4 p) { return fast_length(p); }";
    for call in [
        "fast_length(v[0])",
        "fast_length(v[0] /* ) */)",
        "SIZE(v[0])",
        "size(v[0])",
    ] {
        check(definitions, call, &[(500, "close"), (100_000, "different")]);
    }
}

#[test]
fn other_arithmetic_gets_none_of_it() {
    let expected = [(500, "different")];
    // One of the distractions computes this very product, inside `fast_length`.
    check("", "v[0].y * v[0].y", &expected);
    check(
        "#define fast_distance(a, b) a.x - b.y",
        "fast_distance(v[0], v[0])",
        &expected,
    );
}

#[test]
fn the_sampler_that_is_used_decides_whether_a_read_filters() {
    let definitions = "constant sampler_t blurred = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP;
        constant sampler_t crisp = CLK_FILTER_NEAREST | CLK_ADDRESS_CLAMP;
        __attribute__((noinline)) float at(read_only image2d_t picture, sampler_t sampler) {
            return read_imagef(picture, sampler, (float2)(0.8f, 0.5f)).x;
        }";
    for (read, expected) in [
        ("at(picture, smooth)", "close"),
        ("at(picture, blurred)", "close"),
        ("at(picture, sharp)", "different"),
        ("at(picture, crisp)", "different"),
        ("at(picture, crisp) + 0 * at(picture, smooth)", "different"),
        ("read_imagef(picture, sharp, (int2)0).x", "different"),
    ] {
        check(definitions, read, &[(5000, expected)]);
    }
}

#[test]
fn errors_add_up_only_where_several_operations_reach_a_result() {
    // `tanh` may be off by 5 ulp.
    check("", "tanh(v[0].y)", &[(5, "close"), (6, "different")]);
    let definitions = "#define BOTH(p) (tanh(p.y) + tanh(p.z))
        float one(float x) { return tanh(x); }";
    for sum in [
        "tanh(v[0].y) + tanh(v[0].z)",
        "BOTH(v[0])",
        "one(v[0].y) + one(v[0].z)",
    ] {
        check(definitions, sum, &[(10, "close"), (30, "different")]);
    }
}

#[test]
fn prints_are_compared_unless_one_shows_an_address() {
    for (statements, expected) in [
        (r#"printf("%d\n", 6);"#, "identical"),
        (r#"printf("%d\n", 5);"#, "different"),
        (r#"printf("%d%%p\n", 5);"#, "different"),
        (
            r#"printf("%d\n", 5); if (v[0].x < 0) printf("%p\n", out);"#,
            "different",
        ),
        (r#"printf("%p\n", out);"#, "identical"),
        (r#"printf("%20p\n", out);"#, "identical"),
    ] {
        let found = verdict(&capture("", statements), 0, "6\n");
        assert_eq!(found, expected, "{statements}");
    }
}
