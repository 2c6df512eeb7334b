//! Compares a program's launches on its device with the emulator, and counts the verdicts.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use clstep_device::{Comparer, Deadlocked, Device, DeviceSide, Emulated, Verdict};
use clstep_host::process;
use clstep_host::settings::{from_environment, or_exit};
use clstep_launch::{Outcome, Snapshot};
use clstep_session::Origin;

use crate::{probes, session};

static COMPARER: LazyLock<Comparer> =
    LazyLock::new(|| Comparer::new(or_exit(from_environment()), probes::note));

/// The emulator's side of a launch, while the device's results are awaited.
pub struct Comparison {
    number: u64,
    emulated: Result<Emulated>,
}

impl Comparison {
    /// Runs the launch on the emulator and reports its findings. This should come before the device
    /// runs it, since a faulty kernel may crash the process there.
    pub fn begin(number: u64, snapshot: &Snapshot, device: &dyn Device) -> Comparison {
        let target = process().debug_target(number);
        let origin = origin(number, &snapshot.kernel, Some(&target));
        let emulated = COMPARER.emulate_for(session(), origin, snapshot, device);
        if (emulated.as_ref())
            .map_or_else(|error| error.is::<Deadlocked>(), |ours| ours.has_findings)
        {
            process().shared.faults.fetch_add(1, Relaxed);
        }
        Comparison { number, emulated }
    }

    /// Judges the device's outcome, and reports the verdict.
    pub fn end(self, snapshot: &Snapshot, device: &dyn Device, theirs: &Outcome) {
        let target = process().debug_target(self.number);
        let origin = origin(self.number, &snapshot.kernel, Some(&target));
        let side = DeviceSide::Live(device);
        let verdict = match &self.emulated {
            Ok(ours) => COMPARER.judge(session(), origin, snapshot, ours, theirs, side),
            Err(error) => COMPARER.skip(session(), origin, side.name(), error),
        };
        // A deadlock has been counted as a fault.
        if !self.emulated.is_err_and(|error| error.is::<Deadlocked>()) {
            count(verdict);
        }
    }
}

/// Says why a launch was not compared.
pub fn report_skipped(number: u64, kernel: &str, reason: &anyhow::Error) {
    let origin = origin(number, kernel, None);
    count(COMPARER.skip(session(), origin, "the program's device", reason));
}

fn origin<'a>(launch: u64, kernel: &'a str, debug_target: Option<&'a str>) -> Origin<'a> {
    Origin {
        launch,
        kernel,
        debug_target,
    }
}

fn count(verdict: Verdict) {
    let shared = &process().shared;
    match verdict {
        Verdict::Skipped => shared.failures.fetch_add(1, Relaxed),
        Verdict::Different => shared.faults.fetch_add(1, Relaxed),
        Verdict::Identical | Verdict::Close => return,
    };
}
