//! `run`, `build`, `init` and the files that they read and write.

mod arguments;
mod examples;
mod files;
mod manual;
mod oclgrind;
mod outputs;
mod probes;
mod results;
mod usage;
mod views;

use clstep_tests::Scratch;

/// Runs a kernel that has these parameters and no body, and gives what `--print x` prints.
fn passed(
    scratch: &Scratch,
    declarations: &str,
    parameters: &str,
    flags: &[&str],
) -> clstep_tests::Finished {
    scratch.write(
        "empty.cl",
        format!("{declarations}\nkernel void empty({parameters}) {{}}"),
    );
    scratch.clstep(&[&["run", "empty.cl", "--global=1", "--print=x"], flags].concat())
}
