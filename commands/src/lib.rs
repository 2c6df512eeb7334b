//! The commands of clstep: one module for each, with its arguments and a `run` that gives the exit
//! status.
//!
//! - Kernel printf and requested results go to stdout, and all else to stderr.
//! - An error that reaches [`main`] means that the job could not be done, and gives status 2.

mod capture;
mod debug;
mod env;
mod exec;
mod launch_args;
mod trace;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

/// The exit status of a job that could not be done.
const FAILURE: i32 = 2;

/// Find out why an OpenCL kernel is wrong
#[derive(Parser)]
#[command(name = "clstep", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Step through a kernel in gdb or lldb
    Debug(debug::Args),
    /// Run an unmodified host program, with the emulator as its only platform
    Exec(exec::Args),
    /// Print the variables that attach a shell, a notebook or an IDE to the emulator
    Env(env::Args),
    /// Log a program's OpenCL calls, on the real device
    Trace(trace::Args),
    /// Save a program's launches, to run, debug and compare elsewhere
    Capture(capture::Args),
}

/// Runs a command line, the program's name first, and gives its exit status.
pub fn main(args: Vec<OsString>) -> i32 {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return error.exit_code();
        }
    };
    let status = match cli.command {
        Command::Debug(args) => debug::run(args),
        Command::Exec(args) => exec::run(args),
        Command::Env(args) => env::run(args),
        Command::Trace(args) => trace::run(args),
        Command::Capture(args) => capture::run(args),
    };
    status.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        FAILURE
    })
}
