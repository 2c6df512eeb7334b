//! Where a snapshot goes: into a folder, or to a comparison with the emulator.

use std::ffi::CString;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use clstep_device::{Comparer, Device, DeviceSide, Emulated, NO_SOURCE, Verdict};
use clstep_host::settings::{from_environment, or_exit};
use clstep_host::{InterceptMode, NumberedLaunch, capture, process};
use clstep_launch::{Outcome, Saved};
use clstep_session::Origin;

use super::Taken;
use crate::abi::Text;
use crate::session::open_session;

static COMPARER: LazyLock<Comparer> =
    LazyLock::new(|| Comparer::new(or_exit(from_environment()), crate::probes::note));

/// A launch whose inputs have been handed over.
pub enum Begun {
    Saved(Saved),
    /// The emulator goes first, since a faulty kernel may take the process down on the device.
    Emulated(Result<Emulated>),
}

fn is_comparing() -> bool {
    InterceptMode::current() == Some(InterceptMode::Compare)
}

/// A build's options with those of `--build-options`, if there are any. Both sides get them.
pub fn extend_options(options: Text) -> Option<CString> {
    let flags = is_comparing().then(|| open_session(None).flags())?;
    let extra = Some(flags.build_options.join(" ")).filter(|extra| !extra.is_empty())?;
    CString::new([options.bytes().unwrap_or_default(), extra.as_bytes()].join(&b' ')).ok()
}

pub fn begin(taken: &Taken) -> Result<Begun> {
    let Taken {
        numbered,
        snapshot,
        device,
        program,
    } = taken;
    if is_comparing() {
        let session = open_session(None);
        let ours = with_origin(taken, |origin| {
            COMPARER.emulate_for(session, origin, snapshot, &**device)
        });
        let has_findings = ours.as_ref().is_ok_and(|ours| ours.has_findings);
        process()
            .shared
            .faults
            .fetch_add(has_findings.into(), Relaxed);
        return Ok(Begun::Emulated(ours));
    }
    let module = program
        .as_ref()
        .and_then(|program| program.module.as_deref());
    let profile = program
        .as_ref()
        .map_or(device.limits(), |program| &program.profile);
    let saved = capture::save_inputs(numbered.number, snapshot, module.map(|it| &**it), profile)?;
    Ok(Begun::Saved(saved))
}

pub fn end(taken: &Taken, begun: Begun, outcome: &Outcome) -> Result<()> {
    match begun {
        Begun::Saved(saved) => {
            capture::save_outputs(&saved, outcome)?;
            if taken.snapshot.source.is_none() {
                process().fail_once(format!(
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
    let (session, side) = (open_session(None), DeviceSide::Live(&*taken.device));
    let verdict = with_origin(taken, |origin| match &ours {
        Ok(ours) => COMPARER.judge(session, origin, &taken.snapshot, ours, theirs, side),
        Err(error) => COMPARER.skip(session, origin, side.name(), error),
    });
    let shared = &process().shared;
    match verdict {
        Verdict::Skipped => shared.failures.fetch_add(1, Relaxed),
        Verdict::Different => shared.faults.fetch_add(1, Relaxed),
        Verdict::Identical | Verdict::Close => 0,
    };
}

fn with_origin<T>(taken: &Taken, work: impl FnOnce(Origin) -> T) -> T {
    let launch = taken.numbered.number;
    work(Origin {
        launch,
        kernel: &taken.snapshot.kernel,
        debug_target: Some(&process().debug_target(launch)),
    })
}

/// Takes back a launch that the driver has refused.
pub fn withdraw(begun: Begun) {
    if let Begun::Saved(saved) = begun {
        capture::discard(saved);
    }
}

/// Says why a launch has not been saved or compared.
pub fn skip(kernel: &str, numbered: NumberedLaunch, reason: &anyhow::Error) {
    let number = numbered.number;
    if is_comparing() {
        let origin = Origin {
            launch: number,
            kernel,
            debug_target: None,
        };
        COMPARER.skip(open_session(None), origin, "the program's device", reason);
        process().shared.failures.fetch_add(1, Relaxed);
    } else {
        capture::report_unsaved(number, kernel, reason);
    }
}
