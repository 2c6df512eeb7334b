//! `clstep trace`

mod chrome;
mod summary;

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clstep_host::trace::TraceFlags;
use clstep_host::{Exported, InterceptMode, Selection, SharedState};
use clstep_os as os;

use self::summary::Summary;
use crate::android::{AndroidArgs, Job};
use crate::exec::{Environment, HostProgram, ProgramArgs};
use crate::outputs;

#[derive(clap::Args)]
#[command(mut_arg("words", |arg| arg.required(false).required_unless_present("android")))]
pub struct Args {
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    files: Exported<Files>,
    #[command(flatten)]
    selection: Exported<Selection>,
    #[command(flatten)]
    android: AndroidArgs,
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
        android,
    }: Args,
) -> Result<i32> {
    let Files { output, chrome } = files.flags;
    let mut flags = TraceFlags {
        trace: true,
        trace_output: output,
        trace_chrome: chrome,
    };
    start_files(&mut flags, ["--output", "--chrome"])?;
    if android.is_given() {
        return trace_app(&android, &flags, &selection);
    }
    let mut environment = Environment::intercepting(InterceptMode::Trace)?;
    environment.extend(&files.variables);
    let host = HostProgram::new(&program.words, &selection, environment)?;
    let status = host.run()?;
    sum_up(&host.shared, &flags)?;
    Ok(host.conclude(status, 1))
}

fn trace_app(
    android: &AndroidArgs,
    flags: &TraceFlags,
    selection: &Exported<Selection>,
) -> Result<i32> {
    const LOG: &str = "log";
    let mut files = vec![("CLSTEP_TRACE_OUTPUT", LOG)];
    files.extend(
        flags
            .trace_chrome
            .as_ref()
            .map(|_| ("CLSTEP_TRACE_CHROME", "chrome")),
    );
    let job = Job {
        mode: InterceptMode::Trace,
        selection,
        variables: &[],
        files: &files,
        destination: None,
    };
    android.run(job, |app| {
        let log = File::open(app.results.join(LOG)).context("the app has left no log")?;
        let output = flags
            .trace_output
            .as_deref()
            .map(os::Appender::open)
            .transpose()?;
        for line in BufReader::new(log).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            match &output {
                Some(output) => _ = output.append((line + "\n").as_bytes())?,
                None => eprintln!("{line}"),
            }
        }
        sum_up(&app.shared, flags)?;
        Ok(app.conclude(selection, false))
    })
}

/// Starts the log and the Chrome trace, whose flags have these names, and makes `flags` name their
/// drafts.
pub fn start_files(flags: &mut TraceFlags, [log, chrome]: [&'static str; 2]) -> Result<()> {
    outputs::start((log, "CLSTEP_TRACE_OUTPUT"), &mut flags.trace_output, b"")?;
    outputs::start(
        (chrome, "CLSTEP_TRACE_CHROME"),
        &mut flags.trace_chrome,
        b"",
    )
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
        Some(path) => _ = os::Appender::open(path)?.append(text.as_bytes())?,
        None => io::stderr().write_all(clstep_ir::encoding::printable(&text).as_bytes())?,
    }
    if let Some(path) = &flags.trace_chrome {
        let write = || chrome::write(shared.trace_entries()?, BufWriter::new(File::create(path)?));
        let written = write().inspect_err(|_| os::abandon_draft(path));
        let name = os::draft_target(path).unwrap_or(path.clone());
        written.with_context(|| outputs::cannot_write(&name))?;
    }
    Ok(())
}
