//! The emulator inside a host program, whichever API the program uses.
//!
//! It is the part of a layer's needs that `clstep_host` leaves out because it takes the JIT: the
//! process's session, running launches under the selection and the debugger, reporting their
//! findings, and comparing them with a device.

pub mod comparison;
mod debugged;
mod emulator;
mod interrupt;
mod journal;
mod probes;
mod session;

pub use emulator::{Emulator, Unfinished, emulator};
pub use probes::probe_failure;
pub use session::session;
