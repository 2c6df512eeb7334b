use std::ffi::{CStr, CString};

use clstep_builtins::ArgType;
use clstep_builtins::printf::{Format, Problem};
use clstep_ir::{PrintArg, Scalar};
use serde_json::json;

use crate::support::{random, to_bits, ty};

fn format(text: &str, types: &str) -> Result<Format, Problem> {
    let arg = |name| match ty(name) {
        ArgType::Number { scalar, lanes } => PrintArg::Number { scalar, lanes },
        _ => PrintArg::Pointer,
    };
    Format::new(
        text.as_bytes(),
        &types.split_whitespace().map(arg).collect::<Vec<_>>(),
    )
}

fn strings(_: u64, out: &mut Vec<u8>) {
    out.extend(b"Text");
}

fn printed(text: &str, types: &str, operands: &[u64]) -> String {
    let mut out = Vec::new();
    format(text, types)
        .unwrap()
        .render(operands, &mut strings, &mut out);
    String::from_utf8(out).unwrap()
}

macro_rules! printed_by_c {
    ($format:expr, $value:expr) => {{
        let (format, mut out) = (CString::new($format.as_str()).unwrap(), [0u8; 512]);
        // SAFETY: the format takes one argument of this type, and the buffer's length is given.
        unsafe { libc::snprintf(out.as_mut_ptr().cast(), out.len(), format.as_ptr(), $value) };
        CStr::from_bytes_until_nul(&out)
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned()
    }};
}

fn specifications(endings: &[&str]) -> Vec<String> {
    let mut all = Vec::new();
    for flags in ["", "-", "+", " ", "#", "0", "-0", "+ ", "#0+"] {
        for size in ["", "12", ".", ".1", "9.3", "30.17"] {
            all.extend(
                endings
                    .iter()
                    .map(|ending| format!("[%{flags}{size}{ending}]")),
            );
        }
    }
    all
}

#[test]
fn integers_print_as_in_c() {
    for text in specifications(&["d", "u", "o", "x", "X", "hhi", "hhx", "hd", "hu"]) {
        for value in [0, 1, -1, 200, -40000, i32::MAX, i32::MIN] {
            let bits = u64::from(value as u32);
            assert_eq!(
                printed(&text, "int", &[bits]),
                printed_by_c!(text, value),
                "{text}"
            );
        }
    }
    for text in specifications(&["ld", "lu", "lo", "lx"]) {
        for value in [0, -1, i64::MIN, 1 << 40] {
            assert_eq!(
                printed(&text, "long", &[value as u64]),
                printed_by_c!(text, value),
                "{text}"
            );
        }
    }
}

#[test]
fn floats_print_as_in_c() {
    let values = [
        0., -0., 0.5, 1.5, 2.5, 100., 1e-4, 9.96e-5, 123456.7, 1e22, 5e-324, 0.1,
    ];
    let values = values
        .into_iter()
        .chain([f64::MAX, f64::NEG_INFINITY, f64::NAN]);
    let values: Vec<f64> = values
        .chain((0..8).map(|i| f64::from_bits(random(i))))
        .collect();
    for text in specifications(&["f", "F", "e", "E", "g", "G", "a", "A"]) {
        for &value in &values {
            let found = printed(&text, "double", &[value.to_bits()]);
            assert_eq!(found, printed_by_c!(text, value), "{text} of {value:e}");
        }
    }
}

#[test]
fn vectors_strings_and_characters() {
    assert_eq!(
        printed("<%#4v3hhx>", "uchar3", &[1, 255, 0]),
        "< 0x1,0xff,   0>"
    );
    assert_eq!(
        printed("%v2hd %d", "short2 char", &[0xffff, 2, 0x80]),
        "-1,2 -128"
    );
    assert_eq!(printed("%.1v2hf", "half2", &[0x3e00, 0xc000]), "1.5,-2.0");
    assert_eq!(
        printed("%-6s|%5.2s|%2c|100%%\0%d", "char* char* int", &[1, 1, 65]),
        "Text  |   Te| A|100%"
    );
    assert_eq!(printed("%p", "int*", &[0x1000]), "0x1000");
}

#[test]
fn a_format_that_would_print_garbage_is_an_error() {
    for (text, types, message) in [
        (
            "%d",
            "float",
            "`%d` cannot print an argument of type float; use `%f`",
        ),
        (
            "%5.2f",
            "ulong",
            "`%5.2f` cannot print an argument of type ulong; use `%lu`",
        ),
        (
            "%g",
            "float4",
            "`%g` cannot print an argument of type float4; use `%v4hlg`",
        ),
        (
            "%v2hlx",
            "uchar2",
            "`%v2hlx` cannot print an argument of type uchar2; use `%v2hhx`",
        ),
        (
            "%s",
            "int",
            "`%s` cannot print an argument of type int; use `%d`",
        ),
        ("%d %u", "int", "`%u` has no argument"),
        (
            "%*d",
            "int int",
            "`%*` is not in OpenCL C: write the number in the format",
        ),
        ("%n", "int*", "`%n` is not in OpenCL C"),
        (
            "%99999999999999999999d",
            "int",
            "`%99999999999999999999d` has a width or precision above the limit of 16384",
        ),
    ] {
        assert_eq!(format(text, types).unwrap_err().message, message);
    }
}

#[test]
fn a_format_with_an_evident_meaning_is_a_warning() {
    let cases: [(&str, &str, &[u64], &str); 6] = [
        ("%d", "ulong", &[1 << 32 | 7], "7"),
        ("%ld", "int", &[0xffff_ffff], "-1"),
        ("%zu", "ulong", &[1 << 32], "4294967296"),
        ("%v2d", "long2", &[1 << 32, 1], "4294967296,1"),
        ("50%\n", "", &[], "50%\n"),
        ("x", "int", &[1], "x"),
    ];
    for (text, types, operands, expected) in cases {
        assert_eq!(format(text, types).unwrap().warnings().len(), 1, "{text}");
        assert_eq!(printed(text, types, operands), expected);
    }
    assert_eq!(
        format("%lf %hhu %c %v2ld", "float int char long2")
            .unwrap()
            .warnings(),
        []
    );
}

#[test]
fn values_keep_their_types() {
    let format = format("%x %v2hlf %s %lu", "char float2 char* ulong").unwrap();
    let floats = [0.1, f64::NEG_INFINITY].map(|x| to_bits(Scalar::Float, x));
    let values = format.values(&[0xff, floats[0], floats[1], 1, u64::MAX], &mut strings);
    let values: Vec<_> = values
        .into_iter()
        .map(|typed| (typed.type_name, typed.value))
        .collect();
    let expected = json!([
        ["char", -1],
        ["float2", [0.1, "-inf"]],
        ["string", "Text"],
        ["ulong", u64::MAX]
    ]);
    assert_eq!(json!(values), expected);
}
