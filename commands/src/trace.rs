//! `clstep trace`

use clstep_launch::flags::{Exported, Selection};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Exported<Selection>,
}

pub fn run(_args: Args) -> anyhow::Result<i32> {
    todo!()
}
