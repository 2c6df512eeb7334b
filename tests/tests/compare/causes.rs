//! Each cause that PoCL can show.

use clstep_tests::Scratch;
use serde_json::json;

use crate::{Compared, command, compare};

/// A kernel over `x`, `y` and `out`, whose body starts on line 3.
fn over(ty: &str, body: &str) -> String {
    format!(
        "kernel void k(global const {ty} *x, global const {ty} *y, global {ty} *out) {{\n  int i = get_global_id(0);\n{body}\n}}"
    )
}

const RANDOM: &str = "--global=4096 --arg=x=random:4096 --arg=y=random:4096 --arg=out=zeros:4096";

#[test]
#[ignore = "needs PoCL"]
fn contraction_names_only_the_lines_that_matter() {
    let source = over(
        "float",
        "float exact = x[i] * 2 + 1;\nfloat p = x[i] * y[i];\nfloat unfused = p - 0.25f;\nout[i] = exact * y[i] - unfused * 7;",
    );
    let close = compare(&source, RANDOM).expect("close", &["contraction:6"]);
    assert!(
        close.finished.stdout.contains("k.cl:6: out[i] = exact"),
        "{:?}",
        close.finished
    );
    assert!(close.line["buffers"][0]["max_ulp"].as_u64().unwrap() > 4);
    compare(&source, &format!("{RANDOM} --exact")).expect("different", &["contraction:6"]);
}

#[test]
#[ignore = "needs PoCL"]
fn contraction_may_change_integers_and_prints() {
    let body = "float error = x[i] * y[i] - (float)((double)x[i] * y[i]);\nout[i] = error > 0;\nif (i < 9) printf(\"%d\\n\", error > 0);";
    let source = over("float", body).replace("float *out", "int *out");
    compare(&source, RANDOM).expect("close", &["contraction:3"]);
}

#[test]
#[ignore = "needs PoCL"]
fn a_large_launch_names_a_line_that_only_one_group_runs() {
    let body =
        "out[i] = x[i] * y[i] - 0.25f;\nif (get_group_id(0) == 1) out[i] = out[i] * x[i] - y[i];";
    let flags = RANDOM.replace("4096", "131072") + " --local=64";
    compare(&over("float", body), &flags).expect("close", &["contraction:3", "contraction:4"]);
}

#[test]
#[ignore = "needs PoCL"]
fn flushed_denormals() {
    let source = over(
        "float",
        "float usual = y[i] + 1;\nout[i] = x[i] * 1e-39f / usual;",
    );
    compare(
        &source,
        &format!("{RANDOM} --build-options=-cl-denorms-are-zero"),
    )
    .expect("close", &["denormal:4"]);
}

#[test]
#[ignore = "needs PoCL"]
fn precision_is_shown_with_the_devices_own_results() {
    let source = over(
        "float",
        "float root = sqrt(y[i]);\nfloat t = tanh(x[i]);\nout[i] = root * t - 0.3f;",
    );
    let compared = compare(&source, RANDOM).expect("close", &["contraction:5", "precision:4"]);
    let cause = &compared.line["causes"][1];
    assert_eq!(
        json!([cause["builtin"], cause["bound"], cause["within_bound"]]),
        json!(["tanh", 5.0, true])
    );
}

#[test]
#[ignore = "needs PoCL"]
fn atomics_depend_on_order() {
    let scratch = Scratch::default();
    let source = "kernel void k(global int *next, global int *out) {\nout[atomic_inc(next)] = get_global_id(0);\n}";
    let mut command = command(
        &scratch,
        source,
        "--global=64 --local=64 --arg=next=[0] --arg=out=zeros:64 --schedule=reverse",
    );
    Compared::of(&scratch, &mut command).expect("different", &["order:2"]);
}

#[test]
#[ignore = "needs PoCL"]
fn a_division_by_zero_is_named_but_not_one_that_reaches_nothing() {
    let source = over("int", "int unused = 7 / y[0];\nout[i] = x[i] / y[i];");
    let compared = compare(
        &source,
        "--global=3 --arg=x=fill:3:7 --arg=y=0,1,2 --arg=out=zeros:3",
    );
    let compared = compared.expect("different", &["division-by-zero:4"]);
    let first = &compared.line["buffers"][0]["first"];
    let fields = ["index", "emulator", "work_item", "line"].map(|key| &first[key]);
    assert_eq!(json!(fields), json!([0, 0, [0, 0, 0], 4]));
    assert!(
        compared
            .finished
            .stderr
            .contains("  debug: clstep debug --item 0 --at k.cl:4 k.cl --global 3")
    );
}

#[test]
#[ignore = "needs PoCL"]
fn a_conversion_out_of_range() {
    let source = over("float", "out[i] = (int)x[i];").replace("float *out", "int *out");
    compare(
        &source,
        "--global=3 --arg=x=1,1e20,nan --arg=y=[0] --arg=out=zeros:3",
    )
    .expect("different", &["conversion:3"]);
}

#[test]
#[ignore = "needs PoCL"]
fn an_overrun_is_named_whether_it_reads_or_crashes() {
    let flags = "--global=4 --arg=x=range:4 --arg=y=[0] --arg=out=zeros:4";
    compare(&over("int", "int next = x[i + 1];\nout[i] = next;"), flags)
        .expect("different", &["out-of-bounds:3"]);
    let crashed = compare(&over("int", "out[(1L << 38) + i] = 1;"), flags)
        .expect("different", &["out-of-bounds:3"]);
    assert!(
        crashed.line["reason"]
            .as_str()
            .unwrap()
            .contains("crashed on the device")
    );
}

#[test]
#[ignore = "needs PoCL"]
fn different_text_names_its_conditional() {
    let source = over(
        "int",
        "#if __has_builtin(__builtin_shufflevector) && __has_builtin(__builtin_prefetch)\nout[i] = 1;\n#endif",
    );
    let source = format!("#ifndef __has_builtin\n#define __has_builtin(x) 0\n#endif\n{source}");
    let compared = compare(&source, "--global=1 --arg=x=[0] --arg=y=[0] --arg=out=[0]");
    assert_eq!(
        compared.line["causes"][0]["kind"], "source",
        "{:?}",
        compared.finished
    );
}

#[test]
#[ignore = "needs PoCL"]
fn the_page_stands_alone_and_keeps_text_as_text() {
    let scratch = Scratch::default();
    let source = over(
        "float",
        "out[i] = x[i] * y[i] - 0.25f; // </pre><script>alert(1)</script>",
    );
    Compared::of(
        &scratch,
        &mut command(&scratch, &source, &format!("{RANDOM} --html=page.html")),
    )
    .expect("close", &["contraction:3"]);
    let page = scratch.read("page.html");
    assert!(
        page.contains("<svg")
            && page.contains("Histogram")
            && page.contains("<b>contraction, writes out</b></mark>")
    );
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("src="));
}

#[test]
#[ignore = "needs PoCL"]
fn a_float_sum_by_atomics_depends_on_order_alone() {
    let source = "kernel void k(global const float *x, volatile global uint *sum) {
        uint old;
        do old = *sum;
        while (atomic_cmpxchg(sum, old, as_uint(as_float(old) + x[get_global_id(0)])) != old);
    }";
    let scratch = clstep_tests::Scratch::default();
    let flags =
        "--global=65536 --local=16 --arg=x=random:65536:-1:1 --arg=sum=zeros:1 --schedule=reverse";
    let mut command = crate::command(&scratch, source, flags);
    // One worker makes PoCL's own order the same on each run.
    crate::Compared::of(&scratch, command.env("POCL_MAX_PTHREAD_COUNT", "1"))
        .expect("different", &["order:4"]);
}
