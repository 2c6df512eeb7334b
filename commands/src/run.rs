//! `clstep run`: one launch on the emulator.

use anyhow::Result;
use clstep_host::Selection;
use clstep_launch::flags::Tolerance;
use clstep_os::Interruption;
use clstep_runtime::End;
use clstep_session::EmulatorFlags;

use crate::interrupt;
use crate::launch_args::LaunchArgs;
use crate::loaded::Loaded;
use crate::oclgrind::OclgrindFlags;

#[derive(clap::Args)]
#[command(mut_arg("launch_path", |arg| arg.required(true)))]
pub struct Args {
    /// The kernel, where the source has several
    #[arg(
        long,
        value_name = "NAME",
        env = "CLSTEP_KERNEL",
        help_heading = "Launch"
    )]
    kernel: Option<String>,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    tolerance: Tolerance,
    #[command(flatten)]
    emulator: EmulatorFlags,
    #[command(flatten)]
    oclgrind: OclgrindFlags,
}

pub fn run(mut args: Args) -> Result<i32> {
    args.oclgrind.apply(&mut args.emulator)?;
    let selection = Selection {
        kernels: args.kernel.into_iter().collect(),
        ..Selection::default()
    };
    let mut loaded = args.launch.load(&selection, &args.emulator)?;
    loaded.results.tolerance = args.tolerance;
    run_loaded(loaded)
}

pub fn run_loaded(mut loaded: Loaded) -> Result<i32> {
    let prepared = loaded.prepare()?;

    let session = &loaded.session;
    let settings = session.settings_for(loaded.number);
    let outcome = interrupt::catching(|control| session.run(&prepared.launch, &settings, control))?;
    let has_findings = session.report(loaded.origin(), &outcome.findings) > 0;
    match outcome.end {
        End::Finished => loaded.finish(&prepared, has_findings),
        // The buffers of an unfinished launch are no result.
        End::TimedOut | End::GivenUp | End::Deadlocked => {
            session.finish().map(|()| session.flags().error_status())
        }
        End::Interrupted => {
            session.finish()?;
            crate::outputs::commit()?;
            Ok(Interruption::take().map_or(crate::FAILURE, Interruption::pass_on))
        }
    }
}
