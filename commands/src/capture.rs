//! `clstep capture`

use std::fs;
use std::io::{self, IsTerminal};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use clstep_host::capture::CaptureFlags;
use clstep_host::{Exported, InterceptMode, Selection};

use crate::exec::{Environment, HostProgram, ProgramArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    capture: Exported<CaptureFlags>,
    #[command(flatten)]
    selection: Exported<Selection>,
}

pub fn run(
    Args {
        program,
        capture,
        selection,
    }: Args,
) -> Result<i32> {
    let folder = capture.output.display();
    fs::create_dir_all(&capture.output).with_context(|| format!("cannot make '{folder}'"))?;
    crate::outputs::claim_captures(&capture.output)?;
    let mut environment = Environment::intercepting(InterceptMode::Capture)?;
    environment.extend(&capture.variables);
    let mut host = HostProgram::new(&program.words, &selection, environment)?;
    host.needs_launches = true;
    let status = host.run()?;
    clstep_host::capture::report_unfinished(&host.shared);
    let status = host.conclude(status, 1);
    if io::stderr().is_terminal() {
        let (saved, total) = (
            host.shared.saved.load(Relaxed),
            host.shared.launches.load(Relaxed),
        );
        eprintln!("clstep: saved {saved} of {total} launches in '{folder}'");
    }
    Ok(status)
}
