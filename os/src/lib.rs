//! Every call of the operating system, and the state of the processor.
//!
//! The modules at the top are the interface. They say what each call must do, and name no type,
//! signal or path of any one system. A folder for each system does the work, in modules of the same
//! names: a port adds such a folder, and chooses it as `system` below.
//!
//! Invariant: no other crate uses `libc` or `std::os`, apart from tests of how clstep behaves on Unix.

mod appender;
mod crashes;
mod drafts;
mod floats;
mod folders;
mod guards;
mod interruptions;
mod libraries;
mod memory;
mod process;
mod sockets;
mod stacks;
mod streams;
#[cfg(unix)]
mod unix;

#[cfg(unix)]
use self::unix as system;

pub use appender::Appender;
pub use crashes::supervise;
pub use drafts::{Draft, abandon_draft, draft_target, is_same_file, is_stream, replace_file};
pub use floats::IeeeMode;
pub use folders::{
    is_in_shared_place, library_places, private_folder, private_folder_in, secure_folder, symlink,
};
pub use guards::{Guard, Lifted, Trap, is_mapped, page_size};
pub use interruptions::{
    Handlers, Interruption, catch_ctrl_c, catch_interruptions, die_of_ctrl_c, ignore_ctrl_c,
    take_ctrl_c,
};
pub use libraries::{Library, OPENCL_LOADER, OPENCL_VENDORS, library_of, own_library};
pub use memory::{OutOfMemory, Pages};
pub use process::{
    at_exit, code, exit_at_once, has_crashed, is_privileged, monotonic_time, terminate, thread_id,
    tie_to_us, wait,
};
pub use sockets::{Listener, Stream};
pub use stacks::{CodeOwner, code_owner, python_traceback};
pub use streams::{
    TerminalModes, capture_stdout, flush_streams, stderr_identity, tee_stdout, terminal_input,
};
