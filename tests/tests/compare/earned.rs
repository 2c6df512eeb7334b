//! What `close` and `identical` take. The device is a capture of the emulator's result, changed.

use clstep_tests::Scratch;

use crate::Compared;

/// Compares one work-item of `source`, whose `out` has this many bytes and whose `x` is 1e-4, 1.25, 3.
#[track_caller]
fn compare(
    source: &str,
    size: usize,
    flags: &[&str],
    change: impl Fn(&mut [u8]),
) -> (Compared, Scratch) {
    let scratch = Scratch::default();
    scratch.write("k.cl", source);
    scratch.write("blank.bin", vec![0; size]);
    let launch = "version = 1\nlaunch = 1\nsource = 'k.cl'\nglobal = [1]\nlocal = [1]\n\
        [args]\nx = '1e-4,1.25,3'\nout = { buffer = '@blank.bin' }\n[device]\nname = 'made up'\n";
    scratch.write("launch.toml", launch);
    scratch
        .clstep(&["run", ".", "--save=out=out.bin"])
        .expect_status(0);
    let mut bytes = std::fs::read(scratch.path("out.bin")).unwrap();
    change(&mut bytes);
    scratch.write("out.bin", bytes);
    scratch.write("outputs.toml", "version = 1\n[buffers]\nout = 'out.bin'\n");
    let mut command = scratch.command(&["compare", "--recorded", ".", "--report=report"]);
    (Compared::of(&scratch, command.args(flags)), scratch)
}

fn kernel(ty: &str, body: &str) -> String {
    format!("kernel void k(global const float *x, global {ty} *out) {{ {body} }}")
}

/// Adds to the bits of one of the 32-bit words.
fn nudge(word: usize, by: u32) -> impl Fn(&mut [u8]) {
    move |bytes| {
        let word = &mut bytes.as_chunks_mut().0[word];
        *word = (u32::from_le_bytes(*word) + by).to_le_bytes();
    }
}

#[track_caller]
fn verdict(source: &str, size: usize, flags: &[&str], change: impl Fn(&mut [u8])) -> String {
    let (compared, _) = compare(source, size, flags, change);
    compared.line["verdict"].as_str().unwrap().into()
}

#[test]
fn a_number_must_keep_a_digit() {
    let source = kernel("float", "out[0] = native_exp(x[0]) - 1;");
    assert_eq!(verdict(&source, 4, &[], nudge(0, 1 << 14)), "close");
    let (zeros, _) = compare(&source, 4, &[], |bytes| bytes.fill(0));
    let zeros = zeros.expect("different", &["unexplained:1", "precision:1"]);
    let said = &zeros.finished.stderr;
    assert!(said.contains("no correct digit"), "{said}");
    assert!(
        said.contains("tried: flushing denormals; the 8192 ulp that native_exp"),
        "{said}"
    );
    assert_eq!(
        verdict(&source, 4, &["--abs=0.001"], |bytes| bytes.fill(0)),
        "close"
    );
}

#[test]
fn a_small_integer_may_be_off_by_one_only_as_an_exception() {
    let source = kernel(
        "int",
        "for (int i = 0; i < 4; i++) out[i] = native_exp(x[0]) > 1;",
    );
    assert_eq!(verdict(&source, 16, &[], |bytes| bytes[0] = 0), "close");
    assert_eq!(
        verdict(&source, 16, &[], |bytes| bytes.fill(0)),
        "different"
    );
}

#[test]
fn a_sum_of_errors_widens_no_other_number() {
    let source = kernel(
        "float",
        "out[0] = tanh(x[1]) + tanh(x[2]); out[1] = tanh(x[1] + 1);",
    );
    let both = |alone| {
        move |bytes: &mut [u8]| {
            nudge(0, 10)(bytes);
            nudge(1, alone)(bytes);
        }
    };
    assert_eq!(verdict(&source, 8, &[], both(5)), "close");
    assert_eq!(verdict(&source, 8, &[], both(10)), "different");
}

#[test]
fn errors_of_opposite_results_do_not_cancel_in_any_number() {
    let body = "for (int i = 0; i < 2000; i++) {
        float v = x[1] + i * 1e-4f;
        out[2 * i] = sin(v) + sin(0.2f - v);
        out[2 * i + 1] = sin(v) - sin(v - 0.2f);
    }";
    let one_ulp_of_a_sine = |bytes: &mut [u8]| {
        for word in bytes.as_chunks_mut().0 {
            *word = (f32::from_le_bytes(*word) + f32::EPSILON / 2.0).to_le_bytes();
        }
    };
    assert_eq!(
        verdict(&kernel("float", body), 16_000, &[], one_ulp_of_a_sine),
        "close"
    );
}

#[test]
fn data_counts_wherever_it_lies_and_padding_does_not() {
    let types = "typedef struct { char tag; int value; } pair;
        typedef union { pair p; short s[4]; } cell;
        typedef struct { int count; char kind; int items[0]; } list;";
    let (usual, exact): (&[&str], &[&str]) = (&[], &["--exact"]);
    for (ty, body, byte, flags, expected) in [
        (
            "float4",
            "((global float *)out)[4] = 5;",
            19,
            usual,
            "different",
        ),
        (
            "float4",
            "((global float *)out)[4] = 5;",
            16,
            usual,
            "close",
        ),
        (
            "float4",
            "((global float *)out)[4] = 5;",
            16,
            exact,
            "different",
        ),
        (
            "cell",
            "out[0].s[1] = 1; out[1].p.tag = 1;",
            2,
            usual,
            "different",
        ),
        (
            "cell",
            "out[0].s[1] = 1; out[1].p.tag = 1;",
            10,
            exact,
            "identical",
        ),
        (
            "cell",
            "cell c = {.s = {1, 2, 3, 4}}; *out = c;",
            2,
            exact,
            "different",
        ),
        (
            "list",
            "global int *items = out->items; items[1] = 1;",
            13,
            usual,
            "different",
        ),
        (
            "pair",
            "((global char *)out)[2] = 1;",
            2,
            usual,
            "different",
        ),
        ("pair", "pair p = {1, 2}; *out = p;", 2, exact, "identical"),
        ("float3", "*out = 1;", 13, exact, "identical"),
    ] {
        let source = format!("{types} {}", kernel(ty, body));
        let found = verdict(&source, 20, flags, |bytes| bytes[byte] += 1);
        assert_eq!(found, expected, "byte {byte} after `{body}` with {flags:?}");
    }
}

#[test]
fn the_map_shows_each_errors_size_and_whether_it_is_explained() {
    let source = kernel("float", "out[0] = native_exp(x[1]); out[1] = x[1];");
    let (_, scratch) = compare(&source, 8, &["--html=page"], nudge(0, 500));
    let page = scratch.read("page");
    assert!(
        page.contains(r#"<path class="explained size1" d="M0 0"#),
        "{page}"
    );
    assert!(!page.contains(r#"<path class="wrong"#), "{page}");

    let (_, scratch) = compare(&source, 8, &["--html=page"], nudge(1, 1 << 23));
    assert!(
        scratch
            .read("page")
            .contains(r#"<path class="wrong size3" d="M1 0"#)
    );
}
