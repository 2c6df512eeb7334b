//! `clstep exec`, and what the other commands that run a host program share with it.

mod environment;
mod program;
mod results;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use clstep_compiler::Options;
use clstep_host::trace::TraceFlags;
use clstep_host::{Exported, Selection, SharedState};
use clstep_session::{EmulatorFlags, Session};

pub use self::environment::Environment;
pub use self::program::{HostProgram, unmet_selection};
pub use self::results::ProgramResults;
use crate::oclgrind::OclgrindFlags;
use crate::results::BufferArgs;
use crate::{like, outputs, trace};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    buffers: BufferArgs,
}

#[derive(clap::Args)]
pub struct ProgramArgs {
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    pub words: Vec<OsString>,
}

/// The flags of `exec` and `env`.
#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub selection: Exported<Selection>,
    #[command(flatten)]
    emulator: Exported<EmulatorFlags>,
    #[command(flatten)]
    trace: Exported<TraceFlags>,
    #[command(flatten)]
    oclgrind: OclgrindFlags,
}

impl Flags {
    /// Starts the files that the flags name, and gives the variables for all but the selection.
    pub fn prepare(&mut self) -> Result<Environment> {
        self.oclgrind.apply(&mut self.emulator.flags)?;
        let mut environment = Environment::emulating()?;
        prepare_emulator(&self.emulator, &mut environment)?;
        trace::start_files(&mut self.trace.flags, ["--trace-output", "--trace-chrome"])?;
        environment.extend(&self.trace.variables);
        Ok(environment)
    }
}

pub fn run(
    Args {
        program,
        mut flags,
        buffers,
    }: Args,
) -> Result<i32> {
    let mut environment = flags.prepare()?;
    let results = ProgramResults::plan(&buffers, &mut environment)?;
    let host = HostProgram::new(&program.words, &flags.selection, environment)?;
    let status = host.run()?;
    results.finish(&host.shared);
    if flags.trace.is_requested() {
        trace::sum_up(&host.shared, &flags.trace)?;
    }
    let status = conclude(&host, status, &flags.emulator);
    if status == 0 && io::stderr().is_terminal() && host.shared.faults.load(Relaxed) == 0 {
        let launches = host.shared.launches.load(Relaxed);
        eprintln!(
            "clstep: no findings in {launches} launch{}",
            if launches == 1 { "" } else { "es" }
        );
    }
    Ok(status)
}

/// Starts the emulator's files and adds its variables. What the flags get wrong is found here,
/// rather than in the middle of the program. The session adds to the same files as the program's.
pub fn prepare_emulator(
    flags: &Exported<EmulatorFlags>,
    environment: &mut Environment,
) -> Result<Session> {
    Options::parse(&flags.build_options.join(" ")).context("--build-options")?;
    environment.extend(&flags.variables);
    environment.debug_flags = flags.words_that_change_a_run();
    environment.extend(&like::variables(flags)?);
    Session::open(&outputs::start_emulator(flags)?, None)
}

/// Our status, once a program that had the emulator's flags has ended.
pub fn conclude(host: &HostProgram, status: ExitStatus, flags: &EmulatorFlags) -> i32 {
    if let Some(Err(error)) = host.shared.folder().map(clstep_session::release_held) {
        host.shared.fail(error);
    }
    if host.shared.is_reached.load(Relaxed)
        && let Err(error) = conclude_probes(&host.shared, flags)
    {
        host.shared.fail(error);
    }
    host.conclude(status, flags.error_status())
}

fn conclude_probes(shared: &SharedState, flags: &EmulatorFlags) -> Result<()> {
    let summaries = clstep_emulator::probe_summaries(shared).context("cannot sum up the probes")?;
    let summary = clstep_session::sum_up_probes(flags, &summaries);
    let written = io::stdout().write_all(summary.unwrap_or_default().as_bytes());
    for probe in &flags.probes {
        if let Some(reason) = clstep_emulator::probe_failure(shared, probe) {
            eprintln!("error: --probe {probe}: {reason}");
            shared.failures.fetch_add(1, Relaxed);
        }
    }
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}
