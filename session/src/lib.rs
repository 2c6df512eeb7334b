//! The emulator as the flags set it up: it runs launches, and writes their prints and reports.
//!
//! Commands and host programs both use it. [`Prepared`] turns a snapshot into the runtime's launch.

mod flags;
mod prepared;
mod probes;
mod session;

pub use flags::{COSTS_VARIABLE, EmulatorFlags, LimitFlags, PROFILE_VARIABLE};
pub use prepared::Prepared;
pub use probes::sum_up_probes;
pub use session::{Origin, SUPPRESSIONS_HEADER, Session, generated_name, release_held};
