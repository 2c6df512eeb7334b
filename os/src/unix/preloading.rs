//! `LD_PRELOAD`, which leaves all the work to the dynamic linker.

use std::ffi::OsStr;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command};

use crate::Preloading;

pub const PRELOADING: Preloading = Preloading {
    library: "libclstep.so",
    variable: "LD_PRELOAD",
    search_variable: "LD_LIBRARY_PATH",
    separator: ":",
    is_by_injection: false,
    obstacles: "clears its environment, is linked statically, or opens a vendor's library by its path",
};

pub fn command(program: &OsStr) -> Command {
    Command::new(program)
}

pub fn spawn(command: &mut Command, _: &Path) -> io::Result<Child> {
    command.spawn()
}

pub fn unreached_programs(_: &Path) -> Vec<String> {
    Vec::new()
}

/// The dynamic linker ignores `LD_PRELOAD` in a setuid or setgid program.
pub fn is_privileged(program: &Path) -> bool {
    program
        .metadata()
        .is_ok_and(|file| file.mode() & 0o6000 != 0)
}

pub fn loader_ignores_variables() -> bool {
    false
}
