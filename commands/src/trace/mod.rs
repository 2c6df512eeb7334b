//! `clstep trace`

mod chrome;
mod summary;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clstep_host::trace::TraceFlags;
use clstep_host::{Exported, InterceptMode, Selection, SharedState};

use self::summary::Summary;
use crate::exec::{Environment, HostProgram, ProgramArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    files: Exported<Files>,
    #[command(flatten)]
    selection: Exported<Selection>,
}

/// The files of [`TraceFlags`], by shorter names.
#[derive(clap::Args)]
struct Files {
    /// Write the log to this file instead of stderr
    #[arg(long, value_name = "FILE", env = "CLSTEP_TRACE_OUTPUT")]
    output: Option<PathBuf>,

    /// Also write a Chrome trace, which Perfetto opens
    #[arg(long, value_name = "FILE", env = "CLSTEP_TRACE_CHROME")]
    chrome: Option<PathBuf>,
}

pub fn run(
    Args {
        program,
        files,
        selection,
    }: Args,
) -> Result<i32> {
    let mut environment = Environment::intercepting(InterceptMode::Trace)?;
    environment.extend(&files.variables);
    let Files { output, chrome } = files.flags;
    let flags = TraceFlags {
        trace: true,
        trace_output: output,
        trace_chrome: chrome,
    };
    start_files(&flags)?;
    let host = HostProgram::new(&program.words, &selection, environment)?;
    let status = host.run()?;
    sum_up(&host.shared, &flags)?;
    Ok(host.conclude(status, 1))
}

/// Empties the files, to which the program's processes then append.
pub fn start_files(flags: &TraceFlags) -> Result<()> {
    for path in [&flags.trace_output, &flags.trace_chrome]
        .into_iter()
        .flatten()
    {
        fs::write(path, "").with_context(|| cannot_write(path))?;
    }
    Ok(())
}

/// Ends the log with its summary, and writes the Chrome trace.
pub fn sum_up(shared: &SharedState, flags: &TraceFlags) -> Result<()> {
    if !shared.is_reached.load(std::sync::atomic::Ordering::Relaxed) {
        return Ok(());
    }
    let mut text: String = shared
        .pending_calls()
        .map(|call| call + " did not return\n")
        .collect();
    text += &Summary::of(shared.trace_entries()?).to_string();
    match &flags.trace_output {
        Some(path) => (File::options().append(true).open(path))
            .and_then(|mut log| log.write_all(text.as_bytes()))
            .with_context(|| cannot_write(path))?,
        None => io::stderr().write_all(text.as_bytes())?,
    }
    if let Some(path) = &flags.trace_chrome {
        let write = || chrome::write(shared.trace_entries()?, BufWriter::new(File::create(path)?));
        write().with_context(|| cannot_write(path))?;
    }
    Ok(())
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write '{}'", path.display())
}
