//! Launches as files and flags describe them: launch files, values, data files and captures.
//!
//! - A [`Description`] is what the user wrote. With the kernel's types it becomes a [`Snapshot`]:
//!   plain bytes, which the emulator, a device and a capture all take.
//! - It runs nothing and prints nothing, and does not depend on the runtime.
//! - Stored files have a version, and every version stays readable.

mod bind;
mod capture;
mod contents;
mod data;
mod description;
mod difference;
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
mod value;

pub use bind::NamedValue;
pub use capture::{CaptureWriter, Saved, SizeLimitReached, is_capture, set_aside_captures};
pub use data::{check_file_name, check_saving, read_text, save};
pub use description::{Bound, Description};
pub use difference::{Difference, Mismatch, mismatches};
pub use file::{LAUNCH_FILE, read_versioned, relative_options, toml_counts};
pub use generate::mix;
pub use layout::{Layout, Slot};
pub use profile::{DeviceType, Profile};
pub use signature::{Contents, Signature};
pub use sim::Dump;
pub use snapshot::{Arg, Memory, Outcome, Range, Snapshot};
pub use source::{BuildLog, Compiled, Source, use_color};
pub use value::Value;

/// Words as one would type them into a shell, quoted only where they must be.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> String {
    let quoted = words.into_iter().map(|word| {
        let word = word.as_ref().to_string_lossy();
        let is_plain = |c: char| c.is_alphanumeric() || "=,:@/.+-_".contains(c);
        match !word.is_empty() && word.chars().all(is_plain) {
            true => word.into_owned(),
            false => shlex::Quoter::new()
                .allow_nul(true)
                .quote(&word)
                .unwrap_or_default()
                .into(),
        }
    });
    quoted.collect::<Vec<_>>().join(" ")
}
