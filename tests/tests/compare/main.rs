//! `compare`, against PoCL, against a PoCL that is made to miscompile, and against a GPU's bits.

mod agreement;
mod causes;
mod earned;
mod miscompiled;
mod programs;
mod recorded;
mod spelling;

use std::process::Command;

use clstep_tests::{Finished, Scratch, finish};
use serde_json::Value;

/// A finished comparison of one launch.
struct Compared {
    finished: Finished,
    line: Value,
}

impl Compared {
    /// Runs a command that writes `report` in the scratch folder.
    #[track_caller]
    fn of(scratch: &Scratch, command: &mut Command) -> Compared {
        let finished = finish(command);
        let line = scratch
            .path("report")
            .exists()
            .then(|| scratch.report("report").pop())
            .flatten();
        Compared {
            line: line.unwrap_or_else(|| panic!("no report: {finished:?}")),
            finished,
        }
    }

    /// Checks the verdict with its exit status, and each cause as `KIND:LINE`.
    #[track_caller]
    fn expect(self, verdict: &str, causes: &[&str]) -> Compared {
        let found = self.line["causes"].as_array().into_iter().flatten();
        let found: Vec<_> = found
            .map(|cause| format!("{}:{}", cause["kind"].as_str().unwrap(), cause["line"]))
            .collect();
        let Finished {
            stdout,
            stderr,
            status,
        } = &self.finished;
        assert_eq!(self.line["verdict"], verdict, "{stdout}{stderr}");
        assert_eq!(found, causes, "{stdout}{stderr}");
        let expected = match verdict {
            "different" => 1,
            "skipped" => 2,
            _ => 0,
        };
        assert_eq!(*status, Some(expected), "{stdout}{stderr}");
        self
    }
}

/// The command that compares this source on PoCL. `flags` are split at spaces.
fn command(scratch: &Scratch, source: &str, flags: &str) -> Command {
    scratch.write("k.cl", source);
    let mut command = scratch.command(&["compare", "k.cl", "--device=Portable", "--report=report"]);
    command.args(flags.split_whitespace());
    command
}

#[track_caller]
fn compare(source: &str, flags: &str) -> Compared {
    let scratch = Scratch::default();
    Compared::of(&scratch, &mut command(&scratch, source, flags))
}
