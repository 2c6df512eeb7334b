//! `clstep debug`

use clstep_launch::flags::{EmulatorFlags, Exported, Selection};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    launch: crate::launch_args::LaunchArgs,
    #[command(flatten)]
    selection: Exported<Selection>,
    #[command(flatten)]
    emulator: Exported<EmulatorFlags>,
}

pub fn run(_args: Args) -> anyhow::Result<i32> {
    todo!()
}
