//! OpenCL's C API inside a host program: the emulator's platform, and a layer and interposer that
//! watch a real one.
//!
//! - Only this crate exports OpenCL's symbols. All are generated from one list, in `abi`.
//! - The platform looks every handle up before it uses it, and no panic leaves it.
//! - It starts no thread, and does nothing until the first OpenCL call: it is loaded into every
//!   process of a program, whether that uses OpenCL or not.
//! - A process learns what to do from `CLSTEP_…` variables alone, and reports by itself. The command
//!   that started it, if any, reads the outcome from a [`Board`].

mod abi;
mod api;
mod binary;
mod board;
mod core;
mod host;
mod intercept;
mod journal;
mod probes;
mod route;
mod settings;
mod source_name;

pub use board::{BOARD_VARIABLE, Board, Counters};
pub use host::COMMAND_VARIABLE;
pub use intercept::trace::{Entry, Record, Route, TraceFlags};
pub use intercept::{CaptureFlags, WATCHER_VARIABLE, Watcher};
pub use route::{LOADER_VARIABLE, Loader};
