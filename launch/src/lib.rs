//! Launches as files and flags describe them: launch files, values, data files and captures.
//!
//! - A [`Description`] is what the user wrote. With the kernel's types it becomes a [`Snapshot`]:
//!   plain bytes, which the emulator, a device and a capture all take.
//! - It runs nothing and prints nothing, and does not depend on the runtime.
//! - Stored files have a version, and every version stays readable.

mod bind;
mod block;
mod capture;
mod contents;
mod data;
mod description;
mod difference;
mod dispatch;
mod file;
pub mod flags;
mod generate;
mod inputs;
mod layout;
pub mod number;
mod profile;
mod signature;
mod sim;
mod snapshot;
mod source;
mod specialize;
mod spirv;
mod value;
mod words;

pub use bind::NamedValue;
pub use block::OpenArray;
pub use capture::{CaptureWriter, Saved, SizeLimitReached, is_capture, set_aside_captures};
pub use data::{check_file_name, check_saving, read_text, save};
pub use description::{Bound, Description};
pub use difference::{Difference, Mismatch, mismatches};
pub use dispatch::Dispatch;
pub use file::{LAUNCH_FILE, read_versioned, relative_options, toml_counts};
pub use generate::mix;
pub use layout::{Layout, Slot};
pub use profile::{DeviceType, Profile};
pub use signature::{Contents, Part, Signature};
pub use sim::Dump;
pub use snapshot::{Addressed, Arg, Memory, Outcome, Range, Snapshot};
pub use source::{BuildLog, Compiled, Source, use_color};
pub use spirv::Spirv;
pub use value::Value;
pub use words::{posix_words, shell_words};
