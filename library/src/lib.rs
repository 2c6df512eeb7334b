//! The one shared library that holds all of clstep.
//!
//! The `clstep` binary loads it to run a command. A host program loads it for the OpenCL entry
//! points, which the `icd` crate exports, and Vulkan's loader as a layer.

mod vulkan;

use std::ffi::c_int;
use std::io::{self, Write};
use std::{env, panic};

use clstep_icd as _;

/// Runs the command that the process's arguments name, and gives its exit status.
#[unsafe(no_mangle)]
pub extern "C" fn clstep_main() -> c_int {
    let status = panic::catch_unwind(|| clstep_commands::main(env::args_os().collect()));
    // Only a binary's own copy of the standard library flushes at exit. A closed pipe is no error.
    let _ = io::stdout().flush();
    status.unwrap_or(2)
}
