//! The emulator as the flags set it up: it runs launches, and writes their prints and reports.
//!
//! A command and a host program use it alike. A snapshot becomes the runtime's launch as [`Prepared`].

mod flags;
mod prepared;
mod session;

pub use flags::{EmulatorFlags, LimitFlags, PROFILE_VARIABLE};
pub use prepared::Prepared;
pub use session::{Origin, Session};
