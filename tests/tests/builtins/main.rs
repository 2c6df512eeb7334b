//! Built-ins that need a running launch: memory, teams of work-items, images and printf.
//!
//! Each test runs one kernel of the file that is named like its module.

mod functions;
mod printf;
mod sub_groups;

use clstep_tests::{Finished, clstep, finish};

fn run(file: &str, kernel: &str, flags: &str) -> Finished {
    let mut command = clstep();
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/builtins"));
    command
        .args(["run", file, "--kernel", kernel])
        .args(flags.split_whitespace());
    finish(&mut command)
}

/// The output of a run that has no finding and no warning.
#[track_caller]
fn clean_output(file: &str, kernel: &str, flags: &str) -> String {
    let finished = run(file, kernel, flags).expect_status(0);
    assert_eq!(finished.stderr, "");
    finished.stdout
}
