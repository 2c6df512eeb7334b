//! The flags of the commands that take either a launch or a host program.

use std::ffi::OsString;

use anyhow::Result;
use clstep_host::{Exported, Selection};
use clstep_launch::Description;
use clstep_session::EmulatorFlags;

use crate::exec::{Environment, HostProgram};
use crate::launch_args::LaunchArgs;
use crate::loaded::Loaded;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("either").args(["launch_path", "program"]).required(true)))]
pub struct Target {
    #[command(flatten)]
    pub launch: LaunchArgs,
    #[command(flatten)]
    selection: Exported<Selection>,
    #[command(flatten)]
    pub emulator: Exported<EmulatorFlags>,
    /// A host program and its arguments, in place of a launch
    #[arg(last = true, value_name = "PROGRAM", help_heading = None::<&str>)]
    program: Vec<OsString>,
}

impl Target {
    /// Both forms of a command that starts with these words.
    pub fn usage(words: &str) -> String {
        format!("clstep {words} LAUNCH\n       clstep {words} -- PROGRAM...")
    }

    pub fn is_program(&self) -> bool {
        !self.program.is_empty()
    }

    pub fn describe(&self) -> Result<Description> {
        self.launch.describe(&self.selection, &self.emulator)
    }

    pub fn load(&self) -> Result<Loaded> {
        self.launch.load(&self.selection, &self.emulator)
    }

    /// The program, which has not done the command's job unless it makes a launch.
    pub fn host(&self, environment: Environment) -> Result<HostProgram> {
        let mut host = HostProgram::new(&self.program, &self.selection, environment)?;
        host.needs_launches = true;
        Ok(host)
    }
}
