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
