//! The stub that gdb and lldb talk to, the DWARF that it serves, and those debuggers' scripts.
//!
//! - Only this crate speaks the remote protocol. It translates packets into calls of a
//!   [`clstep_stepping::Session`], which does all the running and evaluating.
//! - A debugger sees neither the host's process nor generated code, but a virtual x86-64 machine
//!   (`machine`) whose threads are the work-items of one group.
//! - Whatever a debugger sends, and whenever it goes away, the launch can go on to its end.

mod invitation;
mod machine;
mod protocol;
mod stub;
mod symbols;

pub use invitation::Invitation;
pub use machine::layout::executable;
pub use protocol::{CANCEL, CTRL_C, exit_packet};
pub use stub::Stub;

/// The files that set a debugger up, by the names under which they must lie in one folder.
pub const SCRIPTS: [(&str, &str); 4] = [
    (GDB_SCRIPT, include_str!("../scripts/clstep_gdb.py")),
    (
        "clstep_tunnel.py",
        include_str!("../scripts/clstep_tunnel.py"),
    ),
    ("clstep.lldb", include_str!("../scripts/clstep.lldb")),
    ("clstep_lldb.py", include_str!("../scripts/clstep_lldb.py")),
];
pub const GDB_SCRIPT: &str = "clstep_gdb.py";

/// Which debugger is connected. The two need slightly different DWARF and stop replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    Gdb,
    Lldb,
}
