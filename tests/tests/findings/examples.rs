//! A fault that is put into a correct example is caught.

use std::fs;

use clstep_tests::{Scratch, repository};

/// Runs each mutant of the examples that work in local memory, and expects a finding of this kind.
fn catch_all(kind: &str, mutants: impl Fn(&str) -> Vec<String>) {
    for name in ["histogram", "matmul", "reduce", "scan"] {
        let (example, scratch) = (repository().join("kernels").join(name), Scratch::default());
        scratch.write(
            "launch.toml",
            fs::read(example.join("launch.toml")).unwrap(),
        );
        let file = format!("{name}.cl");
        let mutants = mutants(&fs::read_to_string(example.join(&file)).unwrap());
        assert!(!mutants.is_empty());
        for mutant in mutants {
            scratch.write(&file, &mutant);
            scratch
                .clstep(&["run", ".", "--report", "report"])
                .expect_status(1);
            let is_caught = scratch
                .report("report")
                .iter()
                .any(|finding| finding["kind"] == kind);
            assert!(is_caught, "no {kind} in:\n{mutant}");
        }
    }
}

fn replaced(source: &str, at: usize, old: &str, new: &str) -> String {
    format!("{}{new}{}", &source[..at], &source[at + old.len()..])
}

#[test]
fn removing_any_barrier() {
    catch_all("data-race", |source| {
        let calls = source.match_indices("barrier(");
        calls
            .map(|(at, call)| replaced(source, at, call, "(void)("))
            .collect()
    });
}

#[test]
fn shifting_any_index_past_the_end() {
    catch_all("out-of-bounds", |source| {
        let is_access = |&(at, _): &(usize, &str)| {
            let line = source[..at].rsplit('\n').next().unwrap();
            !line.contains("local ") && !line.contains("//")
        };
        let subscripts = source.match_indices('[').filter(is_access);
        subscripts
            .map(|(at, bracket)| replaced(source, at, bracket, "[(1 << 24) + "))
            .collect()
    });
}
