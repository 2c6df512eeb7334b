//! What the system can tell of the host program's stack.

use std::path::PathBuf;

use crate::system::stacks as system;

/// Whose code an address lies in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CodeOwner {
    /// clstep's library.
    Own,
    /// `malloc` and its kin, which cannot be entered twice.
    Allocator,
    /// The rest of the C library, and the dynamic linker.
    System,
    Program,
}

/// It allocates nothing, so a trap may call it.
pub fn code_owner(address: usize) -> CodeOwner {
    system::code_owner(address)
}

pub struct SourceLine {
    pub function: String,
    pub file: PathBuf,
    pub line: u32,
}

/// The line of an instruction, from debug information that only the system can read.
pub fn source_line(address: usize) -> Option<SourceLine> {
    system::source_line(address)
}

/// This thread's Python frames as `faulthandler` writes them, if the process runs a CPython that
/// can tell them without its lock.
pub fn python_traceback() -> Option<String> {
    system::python_traceback()
}
