//! `clstep compare`: a launch, or each of a program's, on a real device and on the emulator.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clstep_device::{Comparer, Deadlocked, DeviceSide, NO_SOURCE, Verdict};
use clstep_emulator::summary::Summary;
use clstep_host::{Exported, InterceptMode, SharedState};
use clstep_launch::flags::CompareFlags;
use clstep_launch::{Description, Profile, Signature};
use clstep_os::{Interruption, supervise};
use clstep_session::{Origin, Session};

use crate::loaded::Loaded;
use crate::target::Target;
use crate::{FAILURE, exec, interrupt, outputs};

#[derive(clap::Args)]
#[command(override_usage = Target::usage("compare [OPTIONS]"))]
pub struct Args {
    /// Compare with the outputs that a capture has saved, instead of a device
    #[arg(
        long,
        env = "CLSTEP_RECORDED",
        conflicts_with = "program",
        help_heading = "Comparison"
    )]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    recorded: bool,
    #[command(flatten)]
    compare: Exported<CompareFlags>,
    #[command(flatten)]
    target: Target,
}

pub fn run(args: Args) -> Result<i32> {
    if args.target.is_program() {
        return compare_program(args);
    }
    let description = args.target.describe()?;
    ensure!(
        !args.recorded || args.compare.device.is_none(),
        "--recorded compares with the device that the capture was made on: leave out --device"
    );
    let device = (!args.recorded)
        .then(|| clstep_device::find(args.compare.device.as_deref(), description.source.as_ref()))
        .transpose()?;
    let (profile, side) = match &device {
        Some(device) => (
            device.profile(description.source.as_ref())?,
            DeviceSide::Live(&**device),
        ),
        None => {
            let profile = description
                .device
                .as_ref()
                .context("--recorded needs a capture")?;
            (profile.clone(), DeviceSide::Recorded(profile))
        }
    };
    let like = args
        .target
        .emulator
        .like
        .as_ref()
        .map(|like| crate::like::profile(like, description.source.as_ref()));
    let like: Profile = like.transpose()?.unwrap_or(profile);
    let session = Session::open(&outputs::start_emulator(&args.target.emulator)?, Some(like))?;
    let comparer = Comparer::standalone(outputs::start_comparison(&args.compare)?);

    if description.source.is_none() {
        let kernel = description.kernel.as_deref().unwrap_or_default();
        let origin = Origin {
            launch: description.number.unwrap_or(1),
            kernel,
            debug_target: None,
        };
        comparer.skip(&session, origin, side.name(), &anyhow::anyhow!(NO_SOURCE));
        return session.finish().map(|()| FAILURE);
    }
    let mut loaded = args.target.launch.build(&description, session)?;
    loaded.results.tolerance = args.compare.tolerance;
    if let Some(device) = &device {
        loaded.fix_local_size()?;
        // The debugger must see the text that was compared.
        if args.target.emulator.like.is_none() && loaded.tests_macros() {
            loaded.add_debug_words(["--like", &device.limits().name]);
        }
    }
    let status = compare_launch(&comparer, &description, &loaded, side)?;
    loaded.session.finish().map(|()| status)
}

fn compare_launch(
    comparer: &Comparer,
    description: &Description,
    loaded: &Loaded,
    side: DeviceSide,
) -> Result<i32> {
    let Loaded {
        session,
        snapshot,
        program,
        results,
        ..
    } = loaded;
    let (origin, error_status) = (loaded.origin(), session.flags().error_status());
    let skip = |error: anyhow::Error| {
        comparer.skip(session, origin, side.name(), &error);
        Ok(if error.is::<Deadlocked>() {
            error_status
        } else {
            FAILURE
        })
    };
    let recorded = matches!(side, DeviceSide::Recorded(_)).then(|| {
        description.recorded(
            Signature::find(program.module(), Some(&snapshot.kernel))?,
            snapshot,
        )
    });
    let recorded = recorded.transpose()?;
    let ours = match interrupt::catching(|control| {
        comparer.emulate(session, origin, snapshot, side, control)
    }) {
        _ if let Some(interruption) = Interruption::take() => {
            return outputs::commit().map(|()| interruption.pass_on());
        }
        Ok(ours) => ours,
        Err(error) => return skip(error),
    };
    let has_findings = !ours.findings.is_empty();
    results.draw_memories(loaded, ours.memories())?;
    let is_as_expected = results.deliver(loaded, |memory| ours.memories()[memory].clone())?;

    let theirs = match side {
        DeviceSide::Recorded(_) => recorded.context("a capture has outputs"),
        DeviceSide::Live(device) => ours.job(device, snapshot).and_then(|job| {
            // A faulty kernel may never end there.
            let timeout = session
                .settings()
                .timeout
                .or(has_findings.then(|| ours.ample_time()));
            supervise(job, timeout, |reason| {
                comparer.report_no_result(session, origin, &ours, reason);
                outputs::commit_with(error_status)
            })?
        }),
    };
    // The search for a cause runs rewritten kernels on the device, which may crash there too.
    let verdict = theirs.and_then(|theirs| {
        let judge = || {
            comparer
                .judge(session, origin, snapshot, &ours, &theirs, side)
                .verdict
        };
        Ok(supervise(judge, None, |reason| {
            let reason = format!("the results differ, and in the search for the cause {reason}");
            comparer.report_no_result(session, origin, &ours, reason);
            outputs::commit_with(error_status)
        })?)
    });
    match verdict {
        Err(error) => skip(error),
        Ok(Verdict::Skipped) => Ok(FAILURE),
        Ok(Verdict::Identical | Verdict::Close) if is_as_expected && !has_findings => Ok(0),
        Ok(_) => Ok(error_status),
    }
}

fn compare_program(args: Args) -> Result<i32> {
    args.target.launch.refuse_for_program()?;
    let mut environment = exec::Environment::intercepting(InterceptMode::Compare)?;
    exec::prepare_emulator(&args.target.emulator, &mut environment)?;
    environment.extend(&args.compare.variables);
    outputs::start_comparison(&args.compare)?;
    let host = args.target.host(environment)?;
    let status = std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        if io::stderr().is_terminal() {
            let shared = &host.shared;
            scope.spawn(move || show_progress(shared, &ended));
        }
        host.run()
    })?;
    let summary = Summary::read(&host.shared);
    if !summary.is_empty() {
        eprint!("clstep: {summary}");
    }
    Ok(exec::conclude(&host, status, &args.target.emulator))
}

/// Prints whole lines, ever more seldom. A bar that is redrawn would erase the program's output.
fn show_progress(shared: &SharedState, ended: &Receiver<()>) {
    const LONGEST_PAUSE: Duration = Duration::from_secs(30);
    let mut pause = Duration::from_secs(2);
    while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        eprintln!("clstep: so far, {}", Summary::read(shared).headline());
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
}
