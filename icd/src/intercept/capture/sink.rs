//! Where a snapshot goes: into a folder, or to a comparison with the emulator.

use std::ffi::CString;
use std::sync::Arc;

use anyhow::Result;
use clstep_device::{Device, NO_SOURCE};
use clstep_emulator::comparison::{self, Comparison};
use clstep_host::{InterceptMode, NumberedLaunch, capture, process};
use clstep_launch::{Outcome, Profile, Saved};

use super::SelectedLaunch;
use super::programs::DeviceBuild;
use crate::abi::Text;

/// A launch whose inputs the sink has, and whose outputs it awaits.
pub enum Pending {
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

/// Enters a program in `--coverage`. It is built only if a comparison has that flag.
pub fn cover(build: impl FnOnce() -> Option<Arc<DeviceBuild>>) {
    let session = is_comparing().then(clstep_emulator::session);
    let Some(session) = session.filter(|it| it.flags().coverage.is_some()) else {
        return;
    };
    super::catch_panic(|| {
        let build = build()?;
        match session.flags().like {
            Some(_) => {
                let compiled = build.source.compile(&session.profile().target(), &[]);
                session.cover(&compiled.ok()?.module)
            }
            None => session.cover(build.module()?),
        }
        Some(())
    });
}

pub fn begin(selected: &SelectedLaunch) -> Result<Pending> {
    let SelectedLaunch {
        numbered,
        snapshot,
        device,
        program,
        sub_group_size,
        ..
    } = selected;
    if is_comparing() {
        let comparison = Comparison::begin(numbered.number, snapshot, &**device);
        return Ok(Pending::Compared(comparison));
    }
    let profile = program
        .as_ref()
        .map_or(device.limits(), |program| &program.profile);
    let profile = Profile {
        sub_group_size: sub_group_size.unwrap_or(profile.sub_group_size),
        ..profile.clone()
    };
    let saved = capture::save_inputs(numbered.number, snapshot, selected.module(), &profile)?;
    Ok(Pending::Saved(saved))
}

pub fn end(selected: &SelectedLaunch, pending: Pending, outcome: &Outcome) -> Result<()> {
    match pending {
        Pending::Saved(saved) => {
            capture::save_outputs(&saved, outcome)?;
            if selected.snapshot.source.is_none() {
                process().fail_once(format!(
                    "`{}` was saved, but {NO_SOURCE}",
                    selected.snapshot.kernel
                ));
            }
            Ok(())
        }
        Pending::Compared(comparison) => {
            comparison.end(&selected.snapshot, &*selected.device, outcome);
            Ok(())
        }
    }
}

/// Takes back a launch that the driver has refused.
pub fn cancel(pending: Pending) {
    if let Pending::Saved(saved) = pending {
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
