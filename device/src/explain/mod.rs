//! Finds the causes of a difference, by experiment.
//!
//! First the emulator takes the freedoms that the specification gives a device, as far as they
//! bring it nearer. If a difference remains, the other possible causes are tried in turn.

mod branches;
mod cause;
mod departure;
mod findings;
mod freedoms;
mod local_size;
mod order;

use clstep_launch::Mismatch;
use clstep_runtime::{Finding, Kind};

pub(crate) use self::cause::Cause;
use self::cause::CauseKind;
pub(crate) use self::freedoms::ModelCache;
use crate::experiment::{Case, Mismatches, Run, Trial};

#[derive(Default)]
pub(crate) struct Explanation {
    pub causes: Vec<Cause>,
    /// Whether anything but the tolerance and the specification's freedoms is at work.
    pub is_faulty: bool,
    /// The numbers that those two leave wrong, each with its parameter.
    pub wrong: Vec<(usize, Mismatch)>,
}

pub(crate) fn explain(case: &Case, ours: &Run, cache: &ModelCache) -> Explanation {
    let reproduction = freedoms::reproduce(case, ours, cache);
    let nearest = reproduction.run.as_ref().unwrap_or(ours);
    let mut allowed = reproduction.causes.clone();
    let mut wrong = case.wrong(nearest);

    let is_tolerated = case.wrong(ours).is_empty();
    if is_tolerated || wrong.is_empty() {
        // The verdict is settled, but the bits that still differ deserve a cause too.
        if reproduction.is_partial {
            let mut inexact = case.inexact(nearest);
            allowed.extend(freedoms::excuse(case, &reproduction, nearest, &mut inexact));
        }
        if allowed.is_empty() && case.tolerance.exact {
            allowed.push(departure::find(case, ours, &case.inexact(ours)).cause);
        }
        return Explanation {
            causes: allowed,
            is_faulty: !is_tolerated && !reproduction.is_within_bounds,
            wrong: Vec::new(),
        };
    }

    let mut faults = find_faults(case, &reproduction.trial(case), ours, &wrong);
    if faults.is_empty() {
        allowed.extend(freedoms::excuse(case, &reproduction, nearest, &mut wrong));
        if !wrong.is_empty() {
            faults.push(departure::find(case, ours, &wrong).cause);
        }
    }
    Explanation {
        is_faulty: !faults.is_empty() || !reproduction.is_within_bounds,
        causes: [faults, allowed].concat(),
        wrong: wrong.numbers,
    }
}

/// The causes that lie in the kernel or its launch. `trial` has the freedoms that were found.
fn find_faults(case: &Case, trial: &Trial, ours: &Run, wrong: &Mismatches) -> Vec<Cause> {
    if let Some(cause) = local_size::find(case, trial, wrong) {
        return vec![cause];
    }
    let mut faults = Vec::from_iter(order::find(case, trial, wrong, &ours.findings));
    faults.extend(findings::find(case, ours, wrong, !faults.is_empty()));
    if faults.is_empty() {
        return Vec::from_iter(branches::find(case, wrong));
    }
    // Most devices wrap and saturate as the emulator does. That such a value reaches the result
    // proves little, so a departure on another line comes first.
    let is_weak = |it: &Cause| {
        matches!(
            it.kind,
            CauseKind::Finding(Kind::Overflow | Kind::Conversion)
        )
    };
    if faults.iter().all(is_weak) {
        let departure = departure::find(case, ours, wrong);
        let line = |cause: &Cause| cause.location.clone().map(|at| (at.file, at.line));
        let is_elsewhere = faults.iter().all(|it| line(it) != line(&departure.cause));
        if departure.is_found && is_elsewhere {
            faults.insert(0, departure.cause);
        }
    }
    faults
}

/// The causes of a launch that gave no result on the device.
pub(crate) fn without_result(findings: &[Finding]) -> Vec<Cause> {
    if findings.is_empty() {
        let message = "the emulator finds no fault in this launch";
        return vec![Cause::new(CauseKind::Unexplained, None, message)];
    }
    let cause = |finding| Cause::of_finding(finding, "after that, a device may do anything");
    findings.iter().map(cause).collect()
}
