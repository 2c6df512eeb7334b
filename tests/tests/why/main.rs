//! `clstep why`, on bugs that are planted at known lines.

mod launches;
mod programs;

use std::fs;

use clstep_tests::{Finished, Scratch, repository};
use serde_json::Value;

struct Answer {
    finished: Finished,
    steps: Vec<Value>,
}

impl Answer {
    fn expressions(&self) -> Vec<&str> {
        (self.steps.iter())
            .map(|step| step["expression"].as_str().unwrap())
            .collect()
    }

    fn last(&self) -> &Value {
        self.steps.last().expect(&self.finished.stderr)
    }

    #[track_caller]
    fn expect_text(&self, part: &str) {
        let Finished { stdout, stderr, .. } = &self.finished;
        assert!(
            stdout.contains(part) || stderr.contains(part),
            "no {part:?} in\n{stdout}\n{stderr}"
        );
    }
}

fn data(name: &str) -> String {
    fs::read_to_string(repository().join("tests/tests/why").join(name)).unwrap()
}

/// Runs `clstep why` beside a copy of this folder's files.
fn ask(status: i32, words: &[&str]) -> Answer {
    let scratch = Scratch::default();
    for name in ["planted.cl", "programs.cl", "host.py"] {
        scratch.write(name, data(name));
    }
    scratch.write("report", "");
    let finished = scratch
        .clstep(&[&["why", "--report=report"], words].concat())
        .expect_status(status);
    let mut steps = scratch.report("report");
    steps.retain(|line| line["type"] == "step");
    Answer { finished, steps }
}

/// The line of a file that ends with a comment of this one word.
fn marked(file: &str, mark: &str) -> usize {
    let is_marked =
        |line: &str| line.ends_with(&format!("// {mark}")) || line.ends_with(&format!("# {mark}"));
    data(file).lines().position(is_marked).expect(mark) + 1
}
