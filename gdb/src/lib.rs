//! The stub that gdb and lldb talk to, and the DWARF that it serves.
//!
//! - Only this crate speaks the remote protocol.
//! - A debugger sees neither the host's process nor generated code, but a made-up x86-64 machine
//!   (`machine`) whose threads are the work-items of one group.
//! - Whatever a debugger sends, and whenever it goes away, the launch can go on to its end.
//! - A debugger that changes nothing changes no result, and replays print nothing twice.

mod expression;
mod interrupt;
mod invitation;
mod machine;
mod protocol;
mod session;
mod stub;
mod symbols;
mod time;
mod writers;

use clstep_runtime::Finding;

pub use invitation::{Invitation, Line, WorkItem};
pub use machine::executable;
pub use protocol::exit_packet;
pub use stub::Stub;

/// The files that set a debugger up, by the names under which they must lie in one folder.
pub const SCRIPTS: [(&str, &str); 3] = [
    (GDB_SCRIPT, include_str!("../scripts/clstep_gdb.py")),
    (LLDB_SCRIPT, include_str!("../scripts/clstep.lldb")),
    ("clstep_lldb.py", include_str!("../scripts/clstep_lldb.py")),
];
pub const GDB_SCRIPT: &str = "clstep_gdb.py";
pub const LLDB_SCRIPT: &str = "clstep.lldb";

/// The process in which launches run.
pub trait Host: Send + Sync {
    /// Shows prints now. Either part may be empty.
    fn print(&self, text: &[u8], json: &[u8]);
    /// Whether a finding is known, and should stop nothing.
    fn is_suppressed(&self, kernel: &str, finding: &Finding) -> bool;
    /// The user has killed the program between two launches.
    fn kill(&self) {}
}

/// Which debugger the DWARF is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    Gdb,
    Lldb,
}
