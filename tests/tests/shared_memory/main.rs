//! Shared virtual memory and Intel's unified shared memory, as a program in C uses them.

mod devices;
mod findings;
mod tools;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use clstep_tests::{Finished, clstep, finish, repository};

fn folder() -> PathBuf {
    repository().join("tests/tests/shared_memory")
}

fn compile(name: &str) -> String {
    let output = format!("{}/shared_memory_{name}", env!("CARGO_TARGET_TMPDIR"));
    let source = format!("{name}.c");
    let words = ["-g", &source, "-o", &output, "-lOpenCL"];
    finish(Command::new("cc").current_dir(folder()).args(words)).expect_status(0);
    output
}

static TWINS: LazyLock<String> = LazyLock::new(|| compile("twins"));
static VALID: LazyLock<String> = LazyLock::new(|| compile("valid"));

fn run(words: &[&str]) -> Finished {
    finish(clstep().current_dir(folder()).args(words))
}

/// Runs a command on a scenario of `valid.c`.
fn run_on(words: &[&str], scenario: &str) -> Finished {
    let scenario = Vec::from_iter(scenario.split(' '));
    run(&[words, &["--", &VALID], &scenario].concat())
}

/// Checks that a text has these parts, in this order.
#[track_caller]
fn expect_parts(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let found = rest.split_once(part);
        rest = found
            .unwrap_or_else(|| panic!("no {part:?} in its place:\n{text}"))
            .1;
    }
}
