//! Starting a program so that it, and each program that it starts, loads clstep's library first.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{Child, Command};

use crate::system::preloading as system;

/// How a system preloads.
pub struct Preloading {
    /// The file name of clstep's library.
    pub library: &'static str,
    /// Lists the libraries that a program is to load first.
    pub variable: &'static str,
    /// Lists the folders in which a program looks for libraries.
    pub search_variable: &'static str,
    /// Stands between the entries of such lists.
    pub separator: &'static str,
    /// Whether clstep does the work, and not the system. Then it takes [`spawn_preloaded`], and a
    /// program also gets our functions when it looks them up in a library that it has opened.
    pub is_by_injection: bool,
    /// What a program may do that keeps the library out, as the end of a sentence.
    pub obstacles: &'static str,
}

pub const PRELOADING: Preloading = system::PRELOADING;

/// A command for the program that a shell would run by this name.
pub fn program_command(name: &OsStr) -> Command {
    system::command(name)
}

/// Starts a program whose environment has [`Preloading::variable`]. It fails for one that is known
/// to be out of reach. `notes` is a private folder, for [`unreached_programs`].
pub fn spawn_preloaded(command: &mut Command, notes: &Path) -> io::Result<Child> {
    system::spawn(command, notes)
}

/// A sentence about each OpenCL program that it has started in turn, and that is known to have run
/// without the library.
pub fn unreached_programs(notes: &Path) -> Vec<String> {
    system::unreached_programs(notes)
}

/// Whether a file runs with more rights than its user has, and so ignores clstep's variables.
pub fn is_privileged(program: &Path) -> bool {
    system::is_privileged(program)
}

/// Whether OpenCL's loader would ignore its variables in a program that this process starts.
pub fn loader_ignores_variables() -> bool {
    system::loader_ignores_variables()
}
