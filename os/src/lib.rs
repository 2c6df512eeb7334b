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
mod guard_slots;
mod guards;
mod interruptions;
mod libraries;
mod memory;
mod preloading;
mod process;
mod shells;
mod sockets;
mod stacks;
mod streams;
mod tcp_table;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use self::windows as system;

pub use appender::Appender;
pub use crashes::{hold_crashes, supervise};
pub use drafts::{Draft, abandon_draft, draft_target, is_same_file, is_stream, replace_file};
pub use floats::IeeeMode;
pub use folders::{
    CACHE_VARIABLE, TEMP_VARIABLE, is_in_shared_place, library_places, open_folder, plain_name,
    private_folder, private_folder_in, real_path, secure_folder,
};
pub use guards::{Guard, Lifted, Trap, is_mapped, is_writable, page_size};
pub use interruptions::{
    Handlers, Interruption, catch_ctrl_c, catch_interruptions, die_of_ctrl_c, ignore_ctrl_c,
    own_interruptions, take_ctrl_c,
};
pub use libraries::{
    CPU_DRIVER, CPU_DRIVER_AND_LOADER, Library, OPENCL_LOADER, OPENCL_VENDORS, VULKAN_CPU_DRIVER,
    VULKAN_LOADER, add_entrances, library_of, own_library, registered_drivers,
};
pub use memory::{OutOfMemory, Pages, Reservation};
pub use preloading::{
    PRELOADING, Preloading, is_privileged, loader_ignores_variables, program_command,
    spawn_preloaded, unreached_programs,
};
pub use process::{
    at_exit, code, exit_at_once, has_crashed, kill_with_descendants, monotonic_time, set_apart,
    terminate, thread_id, tie_to_us, wait,
};
pub use shells::{Shell, portable_path};
pub use sockets::{HAS_SOCKET_FILES, Listener, Stream};
pub use stacks::{CodeOwner, SourceLine, code_owner, python_traceback, source_line};
pub use streams::{
    TerminalModes, capture_stdout, fit_for_stdout, flush_streams, is_own_stderr, stderr_identity,
    takes_escape_codes, tee_stdout, terminal_input,
};
