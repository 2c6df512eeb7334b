//! Every call of the operating system, and the state of the processor. A port starts and mostly ends here.
//!
//! Invariant: no other crate uses `libc` or `std::os`, tests apart.

mod crashes;
mod floats;
mod folders;
mod libraries;
mod memory;
mod process;
mod signals;
mod sockets;
mod streams;

pub use crashes::supervise;
pub use floats::IeeeMode;
pub use folders::{
    is_in_shared_place, library_places, private_folder, private_permissions, secure_folder, symlink,
};
pub use libraries::{Library, OPENCL_LOADER, OPENCL_VENDORS, library_of, own_library};
pub use memory::{OutOfMemory, Pages};
pub use process::{
    at_exit, code, exit_at_once, has_crashed, is_privileged, monotonic_time, terminate, thread_id,
    tie_to_us, wait,
};
pub use signals::{
    Handlers, Interruption, catch_ctrl_c, catch_interruptions, die_of_ctrl_c, ignore_ctrl_c,
    take_ctrl_c,
};
pub use sockets::{Socket, Stream, listen_at};
pub use streams::{TerminalModes, capture_stdout, flush_streams, stderr_identity, terminal_input};
