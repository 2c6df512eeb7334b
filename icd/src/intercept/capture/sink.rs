//! Where a snapshot goes: into a folder, or to a comparison with the emulator.

use std::ffi::CString;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use clstep_device::{Comparer, Emulated, NO_SOURCE, Verdict, Witness};
use clstep_launch::flags::parse_bytes;
use clstep_launch::{CaptureWriter, Origin, Outcome, Saved, SizeLimitReached};
use parking_lot::Mutex;

use super::Taken;
use crate::abi::Text;
use crate::host::{Ticket, host};
use crate::intercept::Watcher;
use crate::settings;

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

static FLAGS: LazyLock<CaptureFlags> = LazyLock::new(|| settings::or_exit(settings::flags()));
static WRITER: LazyLock<Mutex<CaptureWriter>> =
    LazyLock::new(|| Mutex::new(CaptureWriter::new(&FLAGS.output, FLAGS.max_size)));
static COMPARER: LazyLock<Comparer> =
    LazyLock::new(|| Comparer::new(settings::or_exit(settings::flags()), crate::probes::note));

/// A launch whose inputs have been handed over.
pub enum Begun {
    Saved(Saved),
    /// The emulator goes first, since a faulty kernel may take the process down on the device.
    Emulated(Result<Emulated>),
}

fn is_comparing() -> bool {
    Watcher::chosen() == Some(Watcher::Compare)
}

/// A build's options with those of `--build-options`, if there are any. Both sides get them.
pub fn extend_options(options: Text) -> Option<CString> {
    let flags = is_comparing().then(|| settings::open_session(None).flags())?;
    let extra = Some(flags.build_options.join(" ")).filter(|extra| !extra.is_empty())?;
    CString::new([options.bytes().unwrap_or_default(), extra.as_bytes()].join(&b' ')).ok()
}

/// Whether snapshots are still wanted.
pub fn is_open() -> bool {
    !host().board.is_full.load(Relaxed)
}

pub fn begin(taken: &Taken) -> Result<Begun> {
    let Taken {
        ticket,
        snapshot,
        device,
        program,
    } = taken;
    if is_comparing() {
        let session = settings::open_session(None);
        let ours = with_origin(taken, |origin| {
            COMPARER.emulate_for(session, origin, snapshot, device)
        });
        let has_findings = ours.as_ref().is_ok_and(|ours| ours.has_findings);
        host().board.faults.fetch_add(has_findings.into(), Relaxed);
        return Ok(Begun::Emulated(ours));
    }
    let module = program
        .as_ref()
        .and_then(|program| program.module.as_deref());
    let profile = program
        .as_ref()
        .map_or(device.limits(), |program| &program.profile);
    let saved =
        write(|writer| writer.save(ticket.number, snapshot, module.map(|it| &**it), profile))?;
    host().board.saved.fetch_add(1, Relaxed);
    Ok(Begun::Saved(saved))
}

pub fn end(taken: &Taken, begun: Begun, outcome: &Outcome) -> Result<()> {
    match begun {
        Begun::Saved(saved) => {
            write(|writer| writer.add_outcome(&saved, outcome))?;
            if taken.snapshot.source.is_none() {
                host().fail_once(format!(
                    "`{}` was saved, but {NO_SOURCE}",
                    taken.snapshot.kernel
                ));
            }
            Ok(())
        }
        Begun::Emulated(ours) => {
            compare(taken, ours, outcome);
            Ok(())
        }
    }
}

fn compare(taken: &Taken, ours: Result<Emulated>, theirs: &Outcome) {
    let (session, witness) = (settings::open_session(None), Witness::Live(&taken.device));
    let verdict = with_origin(taken, |origin| match &ours {
        Ok(ours) => COMPARER.judge(session, origin, &taken.snapshot, ours, theirs, witness),
        Err(error) => COMPARER.skip(session, origin, witness.name(), error),
    });
    let board = &host().board;
    match verdict {
        Verdict::Skipped => board.failures.fetch_add(1, Relaxed),
        Verdict::Different => board.faults.fetch_add(1, Relaxed),
        Verdict::Identical | Verdict::Close => 0,
    };
}

fn with_origin<T>(taken: &Taken, work: impl FnOnce(Origin) -> T) -> T {
    let launch = taken.ticket.number;
    work(Origin {
        launch,
        kernel: &taken.snapshot.kernel,
        debug_target: Some(&host().debug_target(launch)),
    })
}

/// Takes back a launch that the driver has refused.
pub fn withdraw(begun: Begun) {
    if let Begun::Saved(saved) = begun
        && fs::remove_dir_all(&saved.folder).is_ok()
    {
        host().board.saved.fetch_sub(1, Relaxed);
    }
}

/// Says why a launch has not been saved or compared.
pub fn skip(kernel: &str, ticket: Ticket, reason: &anyhow::Error) {
    let number = ticket.number;
    if reason.is::<SizeLimitReached>() {
        eprintln!("clstep: saving stops at launch {number}: {SizeLimitReached}");
    } else if is_comparing() {
        let origin = Origin {
            launch: number,
            kernel,
            debug_target: None,
        };
        COMPARER.skip(
            settings::open_session(None),
            origin,
            "the program's device",
            reason,
        );
        host().board.failures.fetch_add(1, Relaxed);
    } else {
        host()
            .board
            .fail(format_args!("launch {number}, of `{kernel}`: {reason:#}"));
    }
}

/// Uses the writer, with the room that all processes have left. After a failure nothing more is
/// saved: the limit is reached, or the disk is full.
fn write<T>(work: impl FnOnce(&mut CaptureWriter) -> Result<T>) -> Result<T> {
    let (mut writer, board) = (WRITER.lock(), &host().board);
    let room = FLAGS.max_size.saturating_sub(board.stored.load(Relaxed));
    writer.room = room;
    let result = work(&mut writer);
    board.stored.fetch_add(room - writer.room, Relaxed);
    result.inspect_err(|_| board.is_full.store(true, Relaxed))
}
