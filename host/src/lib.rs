//! What clstep's library needs inside a host program, whichever API the program uses: settings,
//! launch numbers and their selection, the trace, and saving captures.
//!
//! - It knows no API. Calls, objects and launches come to it as names, handles and snapshots.
//! - It needs neither the runtime nor the JIT, so a layer that only traces and captures is small.
//! - A process takes its settings from `CLSTEP_…` variables alone, and prints its own messages. An
//!   [`app`] has the same variables in a file. The command that started it, if any, reads the outcome from the [`SharedState`].

pub mod app;
pub mod capture;
mod kernel_pattern;
mod process;
mod recording;
mod selection;
pub mod settings;
mod shared;
mod staging;
pub mod trace;

pub use kernel_pattern::LaunchedKernel;
pub use process::{COMMAND_VARIABLE, HostProcess, NumberedLaunch, process};
pub use recording::RecordingFlags;
pub use selection::{LaunchPattern, Selection};
pub use settings::{Exported, InterceptMode};
pub use shared::{Counters, SHARED_STATE_VARIABLE, SharedState};
pub use staging::StagingFlags;
