//! The emulator as the flags set it up: it runs launches and reports on them.

mod prepared;

pub use clstep_launch::flags::EmulatorFlags;
pub use clstep_launch::{Origin, Session};
pub use prepared::Prepared;
