//! The emulator inside a host program, whichever API the program uses.
//!
//! It is the part of a layer's needs that `clstep_host` leaves out because it takes the JIT: the
//! process's session, running launches under the selection and the debugger, reporting their
//! findings, and comparing them with a device. It also holds the memory of buffers, and checks how
//! the host and its commands use it.

mod command;
pub mod comparison;
mod debugged;
mod emulator;
pub mod host_race;
mod interrupt;
mod journal;
mod probes;
pub mod recording;
mod region;
pub mod results;
mod session;
pub mod shared;
mod site;
mod storage;
pub mod summary;

pub use command::{Call, Command, Enqueued};
pub use debugged::accept;
pub use emulator::{Emulator, Unfinished, emulator};
pub use probes::{probe_failure, probe_summaries};
pub use region::Region;
pub use session::session;
pub use storage::{Mapping, Place, Storage};
