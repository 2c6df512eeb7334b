//! Saves a program's launches under `clstep capture`, within one size limit for all its processes.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use clstep_ir::{Module, demangle};
use clstep_launch::flags::parse_bytes;
use clstep_launch::{CaptureWriter, Outcome, Profile, Saved, SizeLimitReached, Snapshot};

use crate::settings::{from_environment, or_exit};
use crate::{SharedState, StagingFlags, process};

#[derive(clap::Args, Clone, Debug)]
pub struct CaptureFlags {
    /// The folder that gets a folder for each launch
    #[arg(long, value_name = "DIR", env = "CLSTEP_OUTPUT")]
    pub output: PathBuf,

    /// Stop saving when the captures take this many bytes
    #[arg(long, value_name = "BYTES", env = "CLSTEP_MAX_SIZE", value_parser = parse_bytes)]
    #[arg(default_value = "2G")]
    pub max_size: u64,

    #[command(flatten)]
    pub staging: StagingFlags,
}

static FLAGS: LazyLock<CaptureFlags> = LazyLock::new(|| or_exit(from_environment()));
static WRITER: LazyLock<CaptureWriter> = LazyLock::new(|| {
    CaptureWriter::new(&FLAGS.output).within(FLAGS.max_size, &process().shared.saved_bytes)
});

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
    save_inputs_as(
        number,
        &demangle::kernel(&snapshot.kernel),
        snapshot,
        module,
        device,
    )
}

/// The same, for a launch that goes by another name than its kernel's.
pub fn save_inputs_as(
    number: u64,
    name: &str,
    snapshot: &Snapshot,
    module: Option<&Module>,
    device: &Profile,
) -> Result<Saved> {
    let saved = WRITER
        .save_as(number, name, snapshot, module, device)
        .inspect_err(stop)?;
    process().shared.saved.fetch_add(1, Relaxed);
    Ok(saved)
}

/// A capture whose outputs do not fit is removed, or it would look like a launch that never ended.
pub fn save_outputs(saved: &Saved, outcome: &Outcome) -> Result<()> {
    WRITER.add_outcome(saved, outcome).inspect_err(|error| {
        stop(error);
        if error.is::<SizeLimitReached>() {
            remove(saved);
        }
    })
}

/// Removes the capture of a launch that the driver has refused.
pub fn discard(saved: Saved) {
    remove(&saved);
}

fn remove(saved: &Saved) {
    if fs::remove_dir_all(&saved.folder).is_ok() {
        process().shared.saved.fetch_sub(1, Relaxed);
    }
}

/// Says why a launch was not saved. To reach the size limit does not make the command fail.
pub fn report_unsaved(number: u64, kernel: &str, reason: &anyhow::Error) {
    if reason.is::<SizeLimitReached>() {
        let line = format!("clstep: saving stops at launch {number}: {SizeLimitReached}");
        eprintln!("{line}");
        process().shared.keep_if_redirected(&line);
    } else {
        let kernel = demangle::kernel(kernel);
        let message = format!("launch {number}, of `{kernel}`: {reason:#}");
        process().shared.fail(message);
    }
}

/// Once the program has ended, tells of launches that were still to be saved, if nothing else has.
pub fn report_unfinished(shared: &SharedState) {
    let missing = (shared.selected.load(Relaxed)).saturating_sub(shared.saved.load(Relaxed));
    let is_explained = shared.is_full.load(Relaxed)
        || shared.is_stopped.load(Relaxed)
        || shared.unfinished.load(Relaxed) > 0
        || shared.failures.load(Relaxed) > 0;
    if missing > 0 && !is_explained {
        shared.fail(format!(
            "the program ended before {missing} of its launches could be saved"
        ));
    }
}

/// After a failure nothing more is saved: the limit is reached, or the disk is full.
fn stop(_: &anyhow::Error) {
    process().shared.is_full.store(true, Relaxed);
}
