//! Compares a program's launches on its device with the emulator, and counts the verdicts.

use std::io;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use clstep_device::{Comparer, Deadlocked, Device, DeviceSide, Emulated, Judgement, Verdict};
use clstep_host::process;
use clstep_host::settings::{from_environment, or_exit};
use clstep_ir::demangle;
use clstep_launch::{Outcome, Snapshot};
use clstep_session::Origin;

use crate::{journal, probes, session, summary};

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
        let title = demangle::kernel(&snapshot.kernel);
        let origin = origin(number, &title, Some(&target));
        let emulated = COMPARER.emulate_for(session(), origin, snapshot, device);
        probes::share_summaries(session());
        if emulated
            .as_ref()
            .is_err_and(|error| error.is::<Deadlocked>())
        {
            process().shared.faults.fetch_add(1, Relaxed);
        }
        for finding in emulated.iter().flat_map(|ours| &ours.findings) {
            process().shared.faults.fetch_add(1, Relaxed);
            summary::note_finding(number, origin.kernel, finding);
            check_journal(journal::append(origin, finding));
        }
        Comparison { number, emulated }
    }

    /// Whether the launch ran to its end on the emulator.
    pub fn has_result(&self) -> bool {
        self.emulated.is_ok()
    }

    /// Judges the device's outcome, and reports the verdict.
    pub fn end(self, snapshot: &Snapshot, device: &dyn Device, theirs: &Outcome) {
        let target = process().debug_target(self.number);
        let title = demangle::kernel(&snapshot.kernel);
        let origin = origin(self.number, &title, Some(&target));
        let side = DeviceSide::Live(device);
        let judgement = match &self.emulated {
            Ok(ours) => COMPARER.judge(session(), origin, snapshot, ours, theirs, side),
            Err(error) => COMPARER.skip(session(), origin, side.name(), error),
        };
        let is_deadlocked = self.emulated.is_err_and(|error| error.is::<Deadlocked>());
        count(origin, judgement, is_deadlocked);
    }
}

/// Says why a launch was not compared.
pub fn report_skipped(number: u64, kernel: &str, reason: &anyhow::Error) {
    let title = demangle::kernel(kernel);
    let origin = origin(number, &title, None);
    count(
        origin,
        COMPARER.skip(session(), origin, "the program's device", reason),
        false,
    );
}

fn origin<'a>(launch: u64, kernel: &'a str, debug_target: Option<&'a str>) -> Origin<'a> {
    Origin {
        launch,
        kernel,
        debug_target,
    }
}

/// A launch that is skipped for its deadlock is a fault of the program, and no failure of ours.
fn count(origin: Origin, judgement: Judgement, is_deadlocked: bool) {
    let (shared, verdict) = (&process().shared, judgement.verdict);
    let counter = match verdict {
        Verdict::Skipped if is_deadlocked => Some(&shared.faults),
        Verdict::Skipped => Some(&shared.failures),
        Verdict::Different => Some(&shared.faults),
        Verdict::Identical | Verdict::Close => None,
    };
    let why = counter.and(judgement.why.as_deref());
    summary::note_verdict(origin.launch, origin.kernel, verdict, why);
    if let Some(counter) = counter {
        counter.fetch_add(1, Relaxed);
        check_journal(journal::append_verdict(origin.kernel, &judgement));
    }
}

fn check_journal(appended: io::Result<bool>) {
    if let Err(error) = appended {
        process().fail_once(format!("cannot write the journal: {error}"));
    }
}
