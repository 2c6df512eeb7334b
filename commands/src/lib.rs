//! The commands of clstep: one module for each, with its arguments and a `run` that gives the exit
//! status.
//!
//! - Kernel printf and requested results go to stdout, and all else to stderr.
//! - An error that reaches [`main`] means that the job could not be done, and gives status 2.

/// In place of the standard macro throughout this crate, so that no file, program or device can put
/// control characters in a message.
macro_rules! eprintln {
    ($($arguments:tt)*) => {
        std::eprintln!("{}", clstep_ir::encoding::printable(&format!($($arguments)*)))
    };
}

mod android;
mod build;
mod capture;
mod compare;
mod dap;
mod debug;
mod devices;
mod env;
mod exec;
mod init;
mod interrupt;
mod launch_args;
mod like;
mod loaded;
mod manual;
mod oclgrind;
mod outputs;
mod profile;
mod results;
mod run;
mod target;
mod trace;
mod why;

use std::ffi::OsString;
use std::io;

use clap::{Parser, Subcommand};

/// The exit status of a job that could not be done.
const FAILURE: i32 = 2;
/// Cranelift generates no 32-bit code.
const HAS_EMULATOR: bool = cfg!(target_pointer_width = "64");

/// Find out why a GPU kernel is wrong
#[derive(Parser)]
#[command(name = "clstep", bin_name = "clstep", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run one kernel on the emulator, with checks
    Run(run::Args),
    /// Follow a wrong value back to where it was made
    Why(why::Args),
    /// Step through a kernel in gdb or lldb
    Debug(debug::Args),
    /// Let an editor debug kernels, through the Debug Adapter Protocol on stdin and stdout
    Dap,
    /// Run on a real device and on the emulator, and say where and why they differ
    Compare(compare::Args),
    /// Say which lines a GPU would pay for: uncoalesced accesses, bank conflicts and divergence
    Profile(profile::Args),
    /// Run an unmodified host program, with the emulator as its only platform
    Exec(exec::Args),
    /// Print the variables that attach a shell, a notebook or an IDE to the emulator
    Env(env::Args),
    /// Log a program's OpenCL or Vulkan calls, on the real device
    Trace(trace::Args),
    /// Save a program's launches, to run, debug and compare elsewhere
    Capture(capture::Args),
    /// Compile only, and list the kernels with their parameters
    Build(build::Args),
    /// Write a launch file to start from, out of a kernel's signature
    Init(init::Args),
    /// List the real devices, and say why a driver gives none
    Devices(devices::Args),
    /// Print a shell's completion script
    Completions(manual::CompletionsArgs),
    /// Print the man page
    Man(manual::ManArgs),
}

/// Runs a command line, the program's name first, and gives its exit status.
pub fn main(args: Vec<OsString>) -> i32 {
    clstep_os::own_interruptions();
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return error.exit_code();
        }
    };
    let status = match cli.command {
        Command::Run(_)
        | Command::Why(_)
        | Command::Compare(_)
        | Command::Profile(_)
        | Command::Debug(_)
        | Command::Dap
        | Command::Exec(_)
        | Command::Env(_)
            if !HAS_EMULATOR =>
        {
            Err(anyhow::anyhow!(
                "the emulator needs a 64-bit processor. Save the launches here with `clstep capture`, \
             and open them on x86-64 or aarch64"
            ))
        }
        Command::Run(args) => run::run(args),
        Command::Why(args) => why::run(args),
        Command::Build(args) => build::run(args),
        Command::Init(args) => init::run(args),
        Command::Devices(args) => devices::run(args),
        Command::Completions(args) => manual::completions(args),
        Command::Man(args) => manual::man(args),
        Command::Compare(args) => compare::run(args),
        Command::Profile(args) => profile::run(args),
        Command::Debug(args) => debug::run(args),
        Command::Dap => dap::run(),
        Command::Exec(args) => exec::run(args),
        Command::Env(args) => env::run(args),
        Command::Trace(args) => trace::run(args),
        Command::Capture(args) => capture::run(args),
    };
    status.map(outputs::commit_with).unwrap_or_else(|error| {
        outputs::discard();
        show_error(&error);
        FAILURE
    })
}

fn show_error(error: &anyhow::Error) {
    let is_broken_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match error.downcast_ref::<clstep_launch::BuildLog>() {
        // Its colours are our own.
        Some(log) => std::eprintln!("{log}"),
        // A reader such as `head` has all that it wants.
        None if error.downcast_ref().is_some_and(is_broken_pipe) => {}
        None => format!("error: {error:#}")
            .lines()
            .for_each(|line| eprintln!("{}", shortened(line))),
    }
}

fn no_temporary_folder() -> String {
    format!(
        "cannot make a temporary folder; set {}",
        clstep_os::TEMP_VARIABLE
    )
}

/// The two ends of a line that quotes an endless input.
fn shortened(line: &str) -> String {
    const KEPT_AT_EACH_END: usize = 500;
    if line.len() <= 3 * KEPT_AT_EACH_END {
        return line.into();
    }
    let start = &line[..line.floor_char_boundary(KEPT_AT_EACH_END)];
    let end = &line[line.floor_char_boundary(line.len() - KEPT_AT_EACH_END)..];
    format!("{start} ... {end}")
}
