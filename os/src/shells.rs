//! How users write commands and paths.

use std::path::{MAIN_SEPARATOR, Path};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shell {
    Posix,
    /// PowerShell or cmd.
    Windows,
}

impl Shell {
    /// The kind that this system's users type into.
    pub const NATIVE: Shell = match cfg!(windows) {
        true => Shell::Windows,
        false => Shell::Posix,
    };
}

/// A path with slashes between its parts, which every system takes.
pub fn portable_path(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().replace(MAIN_SEPARATOR, "/")
}
