//! Suppressing a finding hides what follows from it, and nothing else.
//!
//! In each kernel of `suppressed/`, `// suppress KIND` marks a line whose finding is suppressed, and
//! `// expect KIND` one whose finding must then be reported.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use clstep_tests::Scratch;

use crate::{kernels_in, run};

type Marks = BTreeSet<(String, u64)>;

fn marks(kernel: &Path, word: &str) -> Marks {
    let (source, prefix) = (fs::read_to_string(kernel).unwrap(), format!("// {word} "));
    let lines = source.lines().zip(1..);
    lines
        .filter_map(|(line, number)| Some((line.split_once(&prefix)?.1.into(), number)))
        .collect()
}

fn reported(kernel: &Path, scratch: &Scratch, flag: &str) -> Marks {
    let [report, rules] = ["report", "rules"].map(|name| scratch.path(name));
    let flags = format!("--report {} {flag} {}", report.display(), rules.display());
    let finished = run(kernel, &flags);
    let found: Marks = (scratch.report("report").iter())
        .map(|it| {
            (
                it["kind"].as_str().unwrap().into(),
                it["line"].as_u64().unwrap(),
            )
        })
        .collect();
    finished.expect_status(i32::from(!found.is_empty()));
    found
}

#[test]
fn unrelated_findings_stay_and_consequences_go() {
    for kernel in kernels_in("suppressed") {
        let (scratch, suppressed) = (Scratch::default(), marks(&kernel, "suppress"));
        let all = reported(&kernel, &scratch, "--gen-suppressions");
        assert!(suppressed.is_subset(&all), "{kernel:?} has {all:?}");
        let rule = |(kind, line): &(String, u64)| {
            format!("[[suppress]]\nkind = '{kind}'\nline = {line}\n")
        };
        scratch.write("rules", suppressed.iter().map(rule).collect::<String>());
        let left = reported(&kernel, &scratch, "--suppressions");
        assert_eq!(left, marks(&kernel, "expect"), "{kernel:?}");
    }
}

#[test]
fn an_accepted_infinity_hides_no_nan_on_its_line() {
    let scratch = Scratch::default();
    let kernel = "kernel void k(global float *x) { x[get_global_id(0)] /= 0.0f; }";
    scratch.write("k.cl", kernel);
    let run = |flags: [&str; 2]| {
        scratch.clstep(&[&["run", "k.cl", "--global=2", "--checks=nan"], &flags[..]].concat())
    };
    run(["--arg=x=[1,2]", "--gen-suppressions=rules"]).expect_status(1);
    run(["--arg=x=[3,4]", "--suppressions=rules"]).clean_stdout();
    let stderr = run(["--arg=x=[1,0]", "--suppressions=rules"])
        .expect_status(1)
        .stderr;
    assert!(
        stderr.contains("a NaN") && !stderr.contains("an infinity"),
        "{stderr}"
    );
}

#[test]
fn generated_suppressions_silence_folded_findings_too() {
    for kernel in kernels_in("suppressed") {
        let scratch = Scratch::default();
        assert_ne!(
            reported(&kernel, &scratch, "--gen-suppressions"),
            Marks::new()
        );
        assert_eq!(
            reported(&kernel, &scratch, "--suppressions"),
            Marks::new(),
            "{kernel:?}"
        );
    }
}

#[test]
fn a_rule_for_a_function_leaves_the_other_callers_of_a_line() {
    let scratch = Scratch::default();
    let source = "
        int get(global int *p, int i) { return p[i]; }
        void put(global int *p, int i, int value) { p[i] = value; }
        int known(global int *p, int i) { put(p, 0, i); return get(p, i - 9); }
        kernel void k(global int *p) { int i = get_global_id(0); int sum = known(p, i);
            put(p, 1, i + sum + get(p, i + 9)); }";
    scratch.write("k.cl", source);
    scratch.write("rules", "[[suppress]]\nfunction = 'known'");
    let run = "run k.cl --global 4 --arg p=zeros:2 --report report --suppressions rules";
    scratch
        .clstep(&run.split(' ').collect::<Vec<_>>())
        .expect_status(1);
    let found = scratch.report("report");
    let found: Vec<_> = found
        .iter()
        .map(|it| format!("{} {}", it["kind"], it["stack"][1]["line"]))
        .collect();
    assert_eq!(found, [r#""out-of-bounds" 6"#, r#""data-race" 6"#]);
}
