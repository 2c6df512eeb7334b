use std::fs;

use super::*;
use crate::target::Target;

struct Run {
    cx: Context,
    output: Preprocessed,
}

impl Run {
    fn new(name: &str, text: &str, options: &str, includes: &Includes) -> Run {
        let mut cx = Context::new(&Options::parse(options).unwrap(), &Target::default());
        let output = cx.preprocess(name, text, includes);
        Run { cx, output }
    }

    fn of(text: &str) -> Run {
        Run::new("k.cl", text, "", &Includes::nothing())
    }

    fn spell(&self, tokens: &[Token]) -> String {
        let words: Vec<_> = tokens
            .iter()
            .map(|token| &self.cx.names[token.spelling])
            .collect();
        words.join(" ")
    }

    /// The tokens, with a space between each two, of a run that had nothing to report.
    #[track_caller]
    fn text(&self) -> String {
        assert_eq!(self.cx.log(), "");
        self.spell(&self.output.tokens)
    }

    fn messages(&self) -> Vec<&str> {
        self.cx
            .diagnostics
            .iter()
            .map(|it| it.message.as_str())
            .collect()
    }
}

#[track_caller]
fn check(text: &str, expected: &str) {
    assert_eq!(Run::of(text).text(), expected);
}

#[track_caller]
fn check_message(text: &str, expected: &str) {
    let run = Run::of(text);
    let messages = run.messages();
    assert!(
        matches!(messages[..], [only] if only.contains(expected)),
        "{messages:?}"
    );
}

fn headers(all: &[(&str, &str)]) -> Includes {
    Includes {
        headers: all
            .iter()
            .map(|&(name, text)| (name.into(), text.into()))
            .collect(),
        ..Includes::nothing()
    }
}

#[test]
fn a_macro_does_not_expand_inside_itself() {
    check("#define a a + b\n#define b a\na; b", "a + a ; a + b");
    check("#define id(x) x\n#define n n + 1\nid(id(n))", "n + 1");
    check("#define id(x) x\nid(id)(1)", "id ( 1 )");
}

#[test]
fn rescanning_takes_in_the_text_that_follows() {
    check(
        "#define f(x) x * g\n#define g(x) f(x)\nf(2)(9)",
        "2 * 9 * g",
    );
    check(
        "#define open f(\n#define f(x) [x]\nopen 1) f + f\n(2)",
        "[ 1 ] f + [ 2 ]",
    );
    check(
        "#define nil\n#define f() 1\n#define id(x) x\nf nil () id(f nil ())",
        "f ( ) 1",
    );
}

#[test]
fn arguments_are_split_before_they_are_expanded() {
    check(
        "#define two 1, 2\n#define f(x) g(x)\n#define g(x, y) y x\nf(two) g((a, b), )",
        "2 1 ( a , b )",
    );
    check(
        "#define f(x) x\nf(1\n#ifdef f\n2\n#else\n3\n#endif\n)",
        "1 2",
    );
}

#[test]
fn stringifying() {
    let macros = "#define s(...) #__VA_ARGS__\n#define xs(x) s(x)\n#define dir a/b\n";
    check(
        &format!(r#"{macros}s( a  +/**/"b\n",'"' ) s() s(dir)"#),
        r#""a + \"b\\n\",'\"'" "" "dir""#,
    );
    check(&format!("{macros}xs(dir/c.h)"), "\"a/b/c.h\"");
}

#[test]
fn pasting() {
    let macros = "#define p(a, b, c) [a ## b ## c]\n#define x 1\n#define x1 ok\n";
    check(
        &format!("{macros}p(x,1,) p(,,) p(,x,) p(a,,c) p(<,<,=)"),
        "[ ok ] [ ] [ 1 ] [ ac ] [ <<= ]",
    );
    check(
        &format!("{macros}p(a b, c d, e f) p(1.,e,+)"),
        "[ a bc de f ] [ 1.e+ ]",
    );
    check("#define h # ## #\n#define f(a) a h a\nf(1)", "1 ## 1");
    check_message("#define p(a, b) a ## b\np(/, /)", "pasting makes '//'");
}

#[test]
fn variadic_macros() {
    check(
        "#define f(a, ...) g(a, ## __VA_ARGS__)\nf(1) f(1,) f(1, 2, 3)",
        "g ( 1 ) g ( 1 ) g ( 1 , 2 , 3 )",
    );
    check("#define f(rest...) [rest]\nf() f(1, 2)", "[ ] [ 1 , 2 ]");
}

#[test]
fn optional_tokens_need_variable_arguments() {
    let macros = "#define f(a, ...) g(a __VA_OPT__(, (#a)) __VA_ARGS__)\n#define nil\n";
    check(
        &format!("{macros}f(1) f(1, nil) f(1, 2)"),
        "g ( 1 ) g ( 1 ) g ( 1 , ( \"1\" ) 2 )",
    );
}

#[test]
fn a_macro_can_be_saved_and_restored() {
    check(
        "#define a 1\n#pragma push_macro(\"a\")\n#undef a\na\n#pragma pop_macro(\"a\")\na",
        "a 1",
    );
}

#[test]
fn conditions_follow_the_rules_of_c() {
    for condition in [
        "1 + 2 * 3 == 7 && (7 - 2 - 1) / 2 == 2",
        "-1 < 0 && -1 > 0u && -1 >> 63 == -1 && -7 / 2 == -3",
        "0xffffffff + 1 == 1 << 32 && 0xffffffff > -1",
        "(1 || 1 / 0) && !(0 && 1 % 0) && (1 ? 1 : 1 / 0)",
        "(0 ? 1 : 0 ? 2 : 3) == 3 && (1 ? -1 : 0u) > 0",
        "'a' == 97 && '\\xff' < 0 && true && !false && !unknown",
        "defined FLT_MAX && defined(cl_khr_fp64) && !defined(nothing) && HAS",
        "__OPENCL_C_VERSION__ == CL_VERSION_1_2 && INT_MIN < 0 && !__has_builtin(x)",
        "!__has_include(<absent.h>)",
    ] {
        check(
            &format!("#define HAS defined(HAS)\n#if {condition}\nyes\n#else\n{condition}\n#endif"),
            "yes",
        );
    }
}

#[test]
fn skipped_groups_may_hold_anything() {
    let skipped = "don't\n#bad\n#if 1 / 0\n#else\n#endif\n/*\n#endif\n*/";
    check(
        &format!("#if 0\n{skipped}\n#elif 1\na\n#elif 1 / 0\nb\n#else\nc\n#endif"),
        "a",
    );
    check("#ifndef A\n#\n#else\n#endif\na # define", "a # define");
}

#[test]
fn mistakes_are_named() {
    for (text, expected) in [
        ("#if 1\n", "no #endif"),
        ("#endif\n", "#endif without #if"),
        ("#if 0\n#else\n#else\n#endif", "#else after #else"),
        ("#if 1 +\n#endif", "expected a value"),
        ("#if 1.0\n#endif", "floating-point"),
        ("#if 1 / 0\n#endif", "division by zero"),
        ("#if f(1)\n#endif", "'(' is not valid"),
        ("#error can't  be\n", "#error can't  be"),
        ("#defin x", "unknown directive '#defin'"),
        ("#define 1", "the name of a macro"),
        ("#define f(a, a)", "already has a parameter 'a'"),
        ("#define f(a", "')'"),
        ("#define f(a) #b", "after '#'"),
        ("#define f ## a", "'##'"),
        ("#define f /* a\n", "comment never ends"),
        (
            "#define f(a) a\nf(1, 2)",
            "takes 1 argument, but is given 2",
        ),
        ("#define f(a) a\nf(1", "no closing ')'"),
        ("#define a 1\n#define a  1\n#define a 2", "'a' is redefined"),
        (
            "#include \"absent.h\"\n#error unseen",
            "cannot find the included file 'absent.h'",
        ),
        ("#pragma OPENCL EXTENSION cl_none : enable", "'cl_none'"),
    ] {
        check_message(text, expected);
    }
}

#[test]
fn options_define_macros_and_rule_warnings() {
    let run = |text, options| Run::new("k.cl", text, options, &Includes::nothing());
    assert_eq!(
        run("A F(2) B M_PI", "-DA -D 'F(x)=x*x' -DB -UB -DM_PI=3").text(),
        "1 2 * 2 B 3"
    );
    assert_eq!(
        run("__OPENCL_C_VERSION__ __opencl_c_fp64", "-cl-std=CL3.0").text(),
        "300 1"
    );
    assert_eq!(run("#warning a\n", "-w -Werror").text(), "");
    assert!(run("#warning a\n", "-Werror").cx.diagnostics.has_errors());
}

#[test]
fn a_target_replaces_predefined_macros() {
    let macros = [
        ("__NV_CL_C_VERSION".into(), Some("120".into())),
        ("cl_khr_fp16".into(), None),
    ];
    let target = Target {
        macros: macros.into(),
        ..Target::default()
    };
    let mut cx = Context::new(&Options::default(), &target);
    let output = cx.preprocess(
        "k.cl",
        "__NV_CL_C_VERSION cl_khr_fp16",
        &Includes::nothing(),
    );
    assert_eq!(Run { cx, output }.text(), "120 cl_khr_fp16");
}

#[test]
fn only_macros_that_are_up_to_the_device_count_as_tested() {
    let text = "#define OWN 1\n#if OWN && VENDOR && defined FLT_MAX\n#endif\n\
                #ifdef cl_khr_fp64\n__OPENCL_VERSION__ CLK_R name\n#endif";
    let tested = Vec::from_iter(Run::of(text).output.tested_macros);
    assert_eq!(tested, ["VENDOR", "__OPENCL_VERSION__", "cl_khr_fp64"]);
}

#[test]
fn lines_and_files_follow_line_directives() {
    let text = "__LINE__\r\n#line 40 \"a\\\\b.cl\"\r\n\r\n__LINE__ __FILE__\n# 7\n__LINE__ __COUNTER__ __COUNTER__";
    check(text, r#"1 41 "a\\b.cl" 7 0 1"#);
}

#[test]
fn headers_are_guarded_in_both_ways() {
    let includes = headers(&[
        ("guard.h", "#ifndef G\n#define G\nguard\n#endif"),
        ("sub/once.h", "#pragma once\nonce\n#include \"beside.h\""),
        ("sub/beside.h", "beside"),
    ]);
    let text = "#define NAME <sub/once.h>\n#include NAME\n#include \"guard.h\"\n".repeat(3);
    assert_eq!(
        Run::new("k.cl", &text, "", &includes).text(),
        "once beside guard"
    );
}

#[test]
fn a_build_can_be_replayed_without_the_disk() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_str().unwrap().to_owned();
    fs::create_dir(format!("{root}/my inc")).unwrap();
    fs::write(
        format!("{root}/a.h"),
        b"\xef\xbb\xbfouter // caf\xe9\r\n#include <b.h>\0",
    )
    .unwrap();
    fs::write(format!("{root}/my inc/b.h"), "#include \"a.h\"").unwrap();
    fs::write(format!("{root}/my inc/a.h"), b"\xff\xfei\0n\0").unwrap();
    let (name, options) = (format!("{root}/k.cl"), format!("-I \"{root}/my inc\""));
    let first = Run::new(&name, "#include \"a.h\"", &options, &Includes::default());
    assert_eq!(first.text(), "outer in");
    folder.close().unwrap();
    let second = Run::new(&name, "#include \"a.h\"", &options, &first.output.includes);
    assert_eq!(second.text(), "outer in");
}

#[test]
fn a_snippet_sees_the_macros_of_its_place() {
    let mut run = Run::of("#define N 1\nhere\n#undef N\n#define N 2\n");
    let here = run.output.tokens[0].loc.macro_generation;
    for (at, expected) in [(here, "1 8"), (run.cx.macros.generation(), "2 8")] {
        let tokens = run.cx.preprocess_snippet("probe", "N CHAR_BIT", at);
        assert_eq!(run.spell(&tokens), expected);
    }
}

#[test]
fn tokens_lie_in_the_users_own_text() {
    let run = Run::of("#define INNER(x) -x\n#define OUTER(x) INNER(x)\nOUTER(value)");
    let texts = run
        .output
        .tokens
        .iter()
        .map(|token| run.cx.sources.text(token.loc.span));
    assert!(texts.eq(["OUTER(value)", "value"]));
}

#[test]
fn the_text_form_keeps_lines_pragmas_and_portable_names() {
    let text = "#define N 4\n#define P _Pragma(\"unroll N\")\na -N\n\nINT_MIN P b";
    let (options, target) = (Options::default(), Target::default());
    let output = preprocess("k.cl", text, &options, &target, &Includes::nothing());
    let expected = "\n#line 3 \"k.cl\"\na - 4\n\nINT_MIN\n#pragma unroll 4\n#line 5 \"k.cl\"\nb\n";
    assert_eq!(output.as_deref(), Ok(expected));
}

#[test]
fn runaway_expansion_ends_in_one_error() {
    let doubling = |leaf: &str| {
        let steps = (0..40).map(|n| format!("#define M{} M{n} M{n}\n", n + 1));
        format!(
            "#define M0 {}\n{}M40",
            leaf.repeat(64),
            steps.collect::<String>()
        )
    };
    check_message(&doubling("x "), "expands to more than the limit");
    check_message(
        &format!("#define L {}\n{}", "1".repeat(1 << 20), "L ".repeat(40)),
        "steps",
    );
    let nested = |depth| format!("{}x{}", "f(".repeat(depth), ")".repeat(depth));
    check_message(&format!("#define f(x) x x\n{}", nested(40)), "limit");
    check_message(
        &format!("#define f(x) g(x)\n#define g(x) x ## x\n{}", nested(40)),
        "limit",
    );
    check_message(
        &format!("#define f(x) x\n{}", nested(300)),
        "nested more than",
    );
    check_message(
        &format!("#if {}\n#endif", "(-".repeat(200_000)),
        "nested more than",
    );
}

#[test]
fn a_header_that_includes_itself_ends_in_one_error() {
    let includes = headers(&[("self.h", "#include \"self.h\"\n#include \"self.h\"")]);
    let run = Run::new("k.cl", "#include \"self.h\"", "", &includes);
    assert!(matches!(run.messages()[..], [only] if only.contains("include itself")));
}
