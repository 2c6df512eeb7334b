//! A launch on the command line.

use std::path::PathBuf;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Launch")]
pub struct LaunchArgs {
    /// A launch file or its folder, an Oclgrind .sim file, or a .cl file
    #[arg(id = "launch_path", value_name = "LAUNCH", help_heading = "Arguments")]
    pub path: Option<PathBuf>,
}
