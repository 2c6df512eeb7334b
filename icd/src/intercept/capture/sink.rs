//! Where a snapshot goes: into a folder, or to a comparison with the emulator.

use std::ffi::CString;

use anyhow::Result;
use clstep_device::{Device, NO_SOURCE};
use clstep_emulator::comparison::{self, Comparison};
use clstep_host::{InterceptMode, NumberedLaunch, capture, process};
use clstep_launch::{Outcome, Saved};

use super::Taken;
use crate::abi::Text;

/// A launch whose inputs have been handed over.
pub enum Begun {
    Saved(Saved),
    Compared(Comparison),
}

fn is_comparing() -> bool {
    InterceptMode::current() == Some(InterceptMode::Compare)
}

/// A build's options with those of `--build-options`, if there are any. Both sides get them.
pub fn extend_options(options: Text) -> Option<CString> {
    let flags = is_comparing().then(|| clstep_emulator::session().flags())?;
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
        let comparison = Comparison::begin(numbered.number, snapshot, &**device);
        return Ok(Begun::Compared(comparison));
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
        Begun::Compared(comparison) => {
            comparison.end(&taken.snapshot, &*taken.device, outcome);
            Ok(())
        }
    }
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
        comparison::report_skipped(number, kernel, reason);
    } else {
        capture::report_unsaved(number, kernel, reason);
    }
}
