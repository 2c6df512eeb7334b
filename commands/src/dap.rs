//! `clstep dap`: the debug adapter that an editor starts.

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use clap::Parser;
use clstep_dap::Clstep;

use crate::Cli;

pub fn run() -> Result<i32> {
    if io::stdin().is_terminal() {
        eprintln!(
            "clstep: this command is for an editor to start, and waits for its requests. \
             In a terminal, use `clstep debug`"
        );
    }
    let executable = std::env::current_exe().context("clstep cannot find its own file")?;
    let clstep = Clstep { executable, check };
    clstep_dap::serve(io::stdin(), io::stdout(), clstep).context("cannot serve the editor")?;
    Ok(0)
}

/// The usage that clap adds would be that of a command which the user has not typed.
fn check(words: &[OsString]) -> Result<(), String> {
    let Err(error) = Cli::try_parse_from([&"clstep".into()].into_iter().chain(words)) else {
        return Ok(());
    };
    let text = error.to_string();
    let parts = text.trim_start_matches("error: ").split("\n\n");
    let parts =
        parts.take_while(|part| !part.starts_with("Usage") && !part.starts_with("For more"));
    Err(parts.map(str::trim).collect::<Vec<_>>().join("; "))
}
