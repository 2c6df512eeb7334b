//! `clstep profile`: what a launch, or all of a program's, would cost a GPU.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clstep_host::Exported;
use clstep_os as os;
use clstep_profile::{Costs, Tally};
use clstep_runtime::{Checks, Schedule};
use clstep_session::COSTS_VARIABLE;

use crate::exec::{self, Environment};
use crate::target::Target;
use crate::{outputs, run};

#[derive(clap::Args)]
#[command(override_usage = Target::usage("profile [OPTIONS]"))]
pub struct Args {
    /// Also write the source to this page, shaded by cost
    #[arg(long, value_name = "FILE", env = "CLSTEP_HTML")]
    html: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
}

pub fn run(mut args: Args) -> Result<i32> {
    ensure!(
        args.target
            .emulator
            .schedule
            .is_none_or(|it| it == Schedule::Forward),
        "a profile takes each warp's work-items together: leave out --schedule"
    );
    let folder = tempfile::tempdir().with_context(crate::no_temporary_folder)?;
    let tally = Tally::<Costs>::new(&folder.path().join("costs"))?;
    let Exported { flags, variables } = &mut args.target.emulator;
    flags.costs = Some(tally.path().into());
    variables.push((COSTS_VARIABLE.into(), tally.path().into()));
    if flags.checks.is_none() {
        flags.checks = Some(Checks::BOUNDS);
        variables.push(("CLSTEP_CHECKS".into(), "bounds".into()));
    }
    outputs::start(("--html", "CLSTEP_HTML"), &mut args.html, b"")?;
    let (status, report) = if !args.target.is_program() {
        let loaded = args.target.load()?;
        let report = loaded.session.flags().report.clone();
        (run::run_loaded(loaded)?, report)
    } else {
        args.target.launch.refuse_for_program()?;
        let mut environment = Environment::emulating()?;
        let session = exec::prepare_emulator(&args.target.emulator, &mut environment)?;
        let host = args.target.host(environment)?;
        let status = exec::conclude(&host, host.run()?, &args.target.emulator);
        (status, session.flags().report.clone())
    };
    let costs = tally.condense().context("cannot add up the costs")?;
    if costs.is_empty() {
        ensure!(
            status != 0,
            "no kernel was launched, so there is nothing to profile"
        );
        return Ok(status);
    }
    if let Some(report) = report {
        let line = |cost| serde_json::to_string(cost).map(|json| json + "\n");
        append(
            &report,
            &costs
                .lines()
                .iter()
                .map(line)
                .collect::<Result<String, _>>()?,
        )?;
    }
    if let Some(page) = &args.html {
        append(
            page,
            &costs.to_html(|path| clstep_launch::read_text(path.as_ref()).ok()),
        )?;
    }
    io::stdout().write_all(&os::fit_for_stdout(costs.to_text().as_bytes()))?;
    Ok(status)
}

fn append(path: &Path, text: &str) -> Result<()> {
    os::Appender::open(path)?.append(text.as_bytes())?;
    Ok(())
}
