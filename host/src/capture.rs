//! Saves a program's launches under `clstep capture`, within one size limit for all its processes.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use clstep_ir::Module;
use clstep_launch::flags::parse_bytes;
use clstep_launch::{CaptureWriter, Outcome, Profile, Saved, SizeLimitReached, Snapshot};
use parking_lot::Mutex;

use crate::process;
use crate::settings::{from_environment, or_exit};

#[derive(clap::Args, Clone, Debug)]
pub struct CaptureFlags {
    /// The folder that gets a folder for each launch
    #[arg(long, value_name = "DIR", env = "CLSTEP_OUTPUT")]
    pub output: PathBuf,

    /// Stop saving when the captures take this many bytes
    #[arg(long, value_name = "BYTES", env = "CLSTEP_MAX_SIZE", value_parser = parse_bytes)]
    #[arg(default_value = "2G")]
    pub max_size: u64,
}

static FLAGS: LazyLock<CaptureFlags> = LazyLock::new(|| or_exit(from_environment()));
static WRITER: LazyLock<Mutex<CaptureWriter>> =
    LazyLock::new(|| Mutex::new(CaptureWriter::new(&FLAGS.output, FLAGS.max_size)));

/// Whether saving has stopped, at the size limit or after a failed write.
pub fn has_stopped() -> bool {
    process().shared.is_full.load(Relaxed)
}

/// Saves a launch before it runs. See [`CaptureWriter::save`].
pub fn save_inputs(
    number: u64,
    snapshot: &Snapshot,
    module: Option<&Module>,
    device: &Profile,
) -> Result<Saved> {
    let saved = write(|writer| writer.save(number, snapshot, module, device))?;
    process().shared.saved.fetch_add(1, Relaxed);
    Ok(saved)
}

pub fn save_outputs(saved: &Saved, outcome: &Outcome) -> Result<()> {
    write(|writer| writer.add_outcome(saved, outcome))
}

/// Removes the capture of a launch that the driver has refused.
pub fn discard(saved: Saved) {
    if fs::remove_dir_all(&saved.folder).is_ok() {
        process().shared.saved.fetch_sub(1, Relaxed);
    }
}

/// Says why a launch was not saved. To reach the size limit does not make the command fail.
pub fn report_unsaved(number: u64, kernel: &str, reason: &anyhow::Error) {
    if reason.is::<SizeLimitReached>() {
        eprintln!("clstep: saving stops at launch {number}: {SizeLimitReached}");
    } else {
        let message = format!("launch {number}, of `{kernel}`: {reason:#}");
        process().shared.fail(message);
    }
}

/// Uses the writer, with the room that all processes have left. After a failure nothing more is
/// saved: the limit is reached, or the disk is full.
fn write<T>(work: impl FnOnce(&mut CaptureWriter) -> Result<T>) -> Result<T> {
    let (mut writer, shared) = (WRITER.lock(), &process().shared);
    let used = shared.saved_bytes.load(Relaxed);
    let room = FLAGS.max_size.saturating_sub(used);
    writer.room = room;
    let result = work(&mut writer);
    shared.saved_bytes.fetch_add(room - writer.room, Relaxed);
    result.inspect_err(|_| shared.is_full.store(true, Relaxed))
}
