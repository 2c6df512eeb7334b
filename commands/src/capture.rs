//! `clstep capture`

use std::fs;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use clstep_host::capture::CaptureFlags;
use clstep_host::{Exported, InterceptMode, Selection, SharedState};
use clstep_launch::{CaptureWriter, is_capture};

use crate::android::{AndroidArgs, App, Job};
use crate::exec::{Environment, HostProgram, ProgramArgs};
use crate::outputs;

/// The folder of captures among an app's results.
const CAPTURES: &str = "captures";

#[derive(clap::Args)]
#[command(mut_arg("words", |arg| arg.required(false).required_unless_present("android")))]
pub struct Args {
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    capture: Exported<CaptureFlags>,
    #[command(flatten)]
    selection: Exported<Selection>,
    #[command(flatten)]
    android: AndroidArgs,
}

pub fn run(
    Args {
        program,
        capture,
        selection,
        android,
    }: Args,
) -> Result<i32> {
    let folder = capture.output.display();
    fs::create_dir_all(&capture.output).with_context(|| format!("cannot make '{folder}'"))?;
    outputs::claim_captures(&capture.output)?;
    if android.is_given() {
        let job = Job {
            mode: InterceptMode::Capture,
            selection: &selection,
            variables: &capture.variables,
            files: &[("CLSTEP_OUTPUT", CAPTURES)],
            destination: Some(&capture.output),
        };
        return android.run(job, |app| take_captures(app, &capture.output, &selection));
    }
    let mut environment = Environment::intercepting(InterceptMode::Capture)?;
    environment.extend(&capture.variables);
    let mut host = HostProgram::new(&program.words, &selection, environment)?;
    host.needs_launches = true;
    let status = host.run()?;
    clstep_host::capture::report_unfinished(&host.shared);
    let status = host.conclude(status, 1);
    if io::stderr().is_terminal() {
        say_count(&host.shared, &capture.output);
    }
    Ok(status)
}

fn take_captures(app: &App, folder: &Path, selection: &Selection) -> Result<i32> {
    let entries = app.results.join(CAPTURES).read_dir();
    let paths = entries.into_iter().flatten().map(|entry| Ok(entry?.path()));
    let mut captures = paths.collect::<Result<Vec<_>>>()?;
    captures.retain(|path| is_capture(path));
    if !captures.is_empty() {
        outputs::set_aside_captures()?;
    }
    let writer = CaptureWriter::new(folder);
    for capture in &captures {
        (writer.adopt(capture)).with_context(|| outputs::cannot_write(folder))?;
    }
    app.shared.saved.store(captures.len() as u64, Relaxed);
    // An app that we have stopped was most likely in the middle of something.
    if app.has_ended {
        clstep_host::capture::report_unfinished(&app.shared);
    }
    let status = app.conclude(selection, true);
    say_count(&app.shared, folder);
    Ok(status)
}

fn say_count(shared: &SharedState, folder: &Path) {
    let (saved, total) = (shared.saved.load(Relaxed), shared.launches.load(Relaxed));
    let folder = folder.display();
    eprintln!("clstep: saved {saved} of {total} launches in '{folder}'");
}
