//! Every form of `--arg`.

use clstep_tests::Scratch;

use crate::passed;

const PAIR: &str = "typedef struct { uchar tag; float2 at; } pair;";

#[test]
fn buffers_in_every_form() {
    let scratch = Scratch::default();
    for (ty, value, expected) in [
        ("int", "1,2,-3", "1, 2, -3"),
        ("float", "[1, 2.5, .5e1, inf]", "1, 2.5, 5, inf"),
        ("float", "[0.1]", "0.1"),
        ("double", "[0.1, 1e300]", "0.1, 1e300"),
        ("half", "[0.1, 65504]", "0.1, 65504"),
        (
            "ulong",
            "[18446744073709551615, 0xff]",
            "18446744073709551615, 255",
        ),
        ("float4", "zeros:1", "0, 0, 0, 0"),
        ("short2", "fill:2:-7", "-7, -7, -7, -7"),
        ("short2", "fill:2:1,2", "1, 2, 1, 2"),
        ("int", "range:3", "0, 1, 2"),
        ("int3", "range:2:10:-2", "10, 8, 6, 4, 2, 0"),
        ("float", "range:3:1:0.25", "1, 1.25, 1.5"),
        ("int2", "[[1, 2], [3, 4]]", "1, 2, 3, 4"),
        ("void", "bytes:01ff", "1, 255"),
        ("int", "uninit:2", "0, 0"),
        (
            "pair",
            "[{ tag = 1, at = [2, 3] }]",
            "{tag = 1, at = {2, 3}}",
        ),
        (
            "pair",
            "range:2",
            "{tag = 0, at = {1, 2}}, {tag = 3, at = {4, 5}}",
        ),
    ] {
        let printed = passed(
            &scratch,
            PAIR,
            &format!("global {ty} *x"),
            &["--arg", &format!("x={value}")],
        );
        assert_eq!(
            printed.clean_stdout(),
            format!("x = [{expected}]\n"),
            "{ty} {value}"
        );
    }
}

#[test]
fn random_numbers_are_fixed_by_the_seed_and_the_name() {
    let scratch = Scratch::default();
    let random = |ty: &str, value: &str, seed: &str| {
        let parameters = format!("global {ty} *x, global {ty} *y");
        let (x, y) = (format!("--arg=x={value}"), format!("--arg=y={value}"));
        passed(
            &scratch,
            "",
            &parameters,
            &[&x, &y, "--print=y", "--seed", seed],
        )
        .clean_stdout()
    };
    assert_eq!(
        random("int", "random:4:-5:5", "0"),
        "x = [2, -1, -5, 0]\ny = [-4, 2, 2, -3]\n"
    );
    assert_eq!(
        random("float", "random:2", "0"),
        "x = [0.7772469, 0.487608]\ny = [0.11284557, 0.78423846]\n"
    );
    assert_ne!(
        random("float", "random:2", "1"),
        random("float", "random:2", "0")
    );
}

#[test]
fn values_reach_the_kernel() {
    let scratch = Scratch::default();
    scratch.write(
        "show.cl",
        r#"typedef enum { SLOW, FAST } mode_t;
        typedef struct { char c; struct { double d; int a[2]; } inner; mode_t mode; } options;
        kernel void show(float f, uint u, int3 v, options o, local int *l, global int *none) {
            l[2] = 7;
            printf("%g %u %v3hld %d %g %d %d %d %d\n", f, u, v, o.c, o.inner.d, o.inner.a[1], o.mode, l[2], none == 0);
        }"#,
    );
    let options = "--arg=o={ c = -1, inner = { d = 0.18, a = [4, 5] }, mode = 'FAST' }";
    let args = [
        "--arg=f=2.5",
        "--arg=u=0xff",
        "--arg=v=1,2,3",
        options,
        "--arg=l=local:3",
        "--arg=none=null",
    ];
    let printed = scratch.clstep(&[&["run", "show.cl", "--global=1"], &args[..]].concat());
    assert_eq!(printed.clean_stdout(), "2.5 255 1,2,3 -1 0.18 5 1 7 1\n");
}

#[test]
fn an_alias_shares_memory() {
    let scratch = Scratch::default();
    scratch.write(
        "alias.cl",
        "kernel void alias(global int *tail, global int *x) { tail[0] = 9; }",
    );
    let alias = r#"--arg=tail={ alias = "x", offset = 8 }"#;
    let printed = scratch.clstep(&[
        "run",
        "alias.cl",
        "--global=1",
        alias,
        "--arg=x=range:4",
        "--print=x,tail",
    ]);
    assert_eq!(printed.clean_stdout(), "x = [0, 1, 9, 3]\ntail = [9, 3]\n");
}

#[test]
fn images_and_samplers() {
    let scratch = Scratch::default();
    scratch.write(
        "sample.cl",
        "kernel void sample(read_only image2d_t in, sampler_t how, write_only image2d_t out) {
            write_imagef(out, (int2)(0, 0), read_imagef(in, how, (float2)(0.5f, 0.5f)));
        }",
    );
    let printed = scratch.clstep(&[
        "run",
        "sample.cl",
        "--global=1",
        r#"--arg=in={ image = [2, 1], format = "r:float", data = [1, 2] }"#,
        r#"--arg=how={ sampler = "linear,clamp-to-edge,normalized" }"#,
        r#"--arg=out={ image = [1, 1], format = "rgba:float" }"#,
        "--print=out",
    ]);
    assert_eq!(printed.clean_stdout(), "out = [1.5, 0, 0, 1]\n");
}

#[test]
fn a_missing_argument_shows_the_signature_and_an_example() {
    let scratch = Scratch::default();
    let refused = passed(
        &scratch,
        "",
        "global const float *x, float a, local int *l",
        &["--arg=a=1"],
    );
    assert_eq!(
        refused.expect_status(2).stderr,
        "error: no value for 'x', 'l'\n  \
         kernel void empty(global const float *x, float a, local int *l)\n  \
         for example: --arg x=range:1 --arg l=local:64\n"
    );
}

#[test]
fn ill_typed_arguments_name_their_cause() {
    let scratch = Scratch::default();
    for (parameter, value, cause) in [
        ("global float *x", "2.5", "zeros:N for N elements, or [2.5]"),
        ("global float *x", "ones:4", "none of zeros:N"),
        ("global float *x", "local:4", "for a local pointer"),
        ("global float *x", "zeros:-1", "not a count"),
        (
            "global float *x",
            "zeros:99999999999999",
            "larger than the limit",
        ),
        (
            "global float *x",
            "@missing.npy",
            "cannot read 'missing.npy'",
        ),
        ("global float *x", "{ alias = 'x' }", "circle"),
        ("global float4 *x", "1,2,3", "not a multiple"),
        (
            "global uchar *x",
            "[1, 256]",
            "256 is outside the range of uchar",
        ),
        (
            "global int *x",
            "random:4:5:5",
            "LOW must be less than HIGH",
        ),
        ("int x", "2.5", "not a whole number"),
        ("int x", "zeros:1", "describes a buffer"),
        ("int4 x", "1,2", "takes 4 numbers, not 2"),
        ("local int *x", "zeros:4", "takes local:N"),
        ("pair x", "{ tag = 1 }", "'at' has no value"),
        ("pair x", "{ tag = 1, ta = 2 }", "the fields are tag, at"),
        (
            "image2d_t x",
            "{ image = [4], format = 'r:float' }",
            "has 2 numbers",
        ),
        (
            "image2d_t x",
            "{ image = [2, 2], format = 'r:float', data = 'zeros:3' }",
            "has 4 pixels",
        ),
        ("sampler_t x", "{ sampler = 'cubic' }", "cubic"),
    ] {
        passed(&scratch, PAIR, parameter, &["--arg", &format!("x={value}")])
            .expect_refusal(&[cause]);
    }
    passed(&scratch, "", "int x", &["--arg=y=1"])
        .expect_refusal(&["no parameter 'y'", "empty(int x)"]);
}

#[test]
fn atomics_work_in_a_buffer_with_a_misaligned_start() {
    let scratch = Scratch::default();
    scratch.write(
        "k.cl",
        "kernel void k(global uchar *all, global int *part) { atomic_inc(part); }",
    );
    let launch =
        "run k.cl --global=1024 --arg=all=zeros:6 --arg=part={alias='all',offset=1} --print=all";
    let finished = scratch.clstep(&launch.split(' ').collect::<Vec<_>>());
    assert_eq!(finished.clean_stdout(), "all = [0, 0, 4, 0, 0, 0]\n");
}
