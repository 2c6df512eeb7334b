//! Finds the causes of a difference, by experiment.
//!
//! First the emulator takes the freedoms that the specification gives a device, as far as they
//! bring it nearer. If a difference remains, the other possible causes are tried in turn.
//!
//! That search is slow, and a program may launch a kernel thousands of times. So a verdict is
//! first sought with what earlier launches have shown, and a cause only once for each symptom.

mod branches;
mod cause;
mod departure;
mod findings;
mod freedoms;
mod history;
mod local_size;
mod order;
mod sub_groups;

use clstep_launch::Mismatch;
use clstep_runtime::{Finding, Kind};

pub(crate) use self::cause::Cause;
use self::cause::CauseKind;
use self::freedoms::{Depth, Excuse};
pub(crate) use self::history::Histories;
use self::history::{Explained, History, Symptom};
use crate::experiment::{Case, Mismatches, Run, Trial};

#[derive(Default)]
pub(crate) struct Explanation {
    pub causes: Vec<Cause>,
    /// The earlier launch in which the causes were found, if it was not this one.
    pub found_in: Option<u64>,
    /// Whether anything but the tolerance and the specification's freedoms is at work.
    pub is_faulty: bool,
    /// The numbers that those two leave wrong, each with its parameter, in order.
    pub wrong: Vec<(usize, Mismatch)>,
    /// The experiments that came to nothing, where a difference is left unexplained.
    pub tried: Vec<String>,
}

/// Explains a launch whose results are not identical. If it is close, it gets causes only if they
/// will be read.
pub(crate) fn explain(
    case: &Case,
    ours: &Run,
    history: &mut History,
    launch: u64,
    are_causes_read: bool,
) -> Explanation {
    let explanation = match recall(case, ours, history, are_causes_read) {
        Ok(explanation) => explanation,
        Err(symptom) => {
            let found = search(case, ours, history);
            let symptom = match symptom {
                Some(it) if it.is_suspect() || found.is_faulty && it != Symptom::none() => Some(it),
                _ => (!found.is_faulty).then(Symptom::none),
            };
            let explained = Explained {
                launch,
                causes: found.causes.clone(),
                is_faulty: found.is_faulty,
            };
            history.explained.extend(symptom.map(|it| (it, explained)));
            found
        }
    };
    history.freedoms.end_launch();
    explanation
}

/// Settles a launch without a full search, or else gives the symptom that needs one.
fn recall(
    case: &Case,
    ours: &Run,
    history: &mut History,
    are_causes_read: bool,
) -> Result<Explanation, Option<Symptom>> {
    let History {
        freedoms,
        explained,
    } = history;
    let settle = |symptom: &Symptom, wrong: Mismatches| match explained.get(symptom) {
        Some(earlier) => Some(Explanation {
            causes: earlier.causes.clone(),
            found_in: Some(earlier.launch),
            is_faulty: earlier.is_faulty,
            wrong: wrong.numbers,
            tried: Vec::new(),
        }),
        None => (*symptom == Symptom::none() && !are_causes_read).then(Explanation::default),
    };
    let wrong = case.wrong(ours);
    if wrong.is_empty() {
        return settle(&Symptom::none(), wrong).ok_or(None);
    }
    let mut last = None;
    for depth in [Depth::Known, Depth::Rules] {
        if depth == Depth::Known && freedoms.is_blank() {
            continue;
        }
        let reproduction = freedoms::reproduce(case, ours, freedoms, depth);
        let nearest = reproduction.run.as_ref().unwrap_or(ours);
        let mut wrong = case.wrong(nearest);
        let is_excused = !wrong.numbers.is_empty()
            && Excuse::new(case, &reproduction, nearest, &wrong).apply(&mut wrong);
        let symptom = Symptom::of(
            case,
            ours,
            &wrong,
            is_excused,
            reproduction.is_within_bounds,
        );
        if !reproduction.is_within_bounds {
            wrong = case.wrong(ours);
        }
        if let Some(explanation) = settle(&symptom, wrong) {
            return Ok(explanation);
        }
        if last.insert(symptom) == &Symptom::none() {
            break;
        }
    }
    Err(last)
}

/// Explains a launch that stands alone, or one of a kind that has not been seen.
pub(crate) fn search(case: &Case, ours: &Run, history: &mut History) -> Explanation {
    let reproduction = freedoms::reproduce(case, ours, &mut history.freedoms, Depth::Full);
    let nearest = reproduction.run.as_ref().unwrap_or(ours);
    let mut allowed = reproduction.causes.clone();
    let (at_first, mut wrong) = (case.wrong(ours), case.wrong(nearest));
    let is_beyond_bounds = !at_first.is_empty() && !reproduction.is_within_bounds;
    let (mut faults, mut tried) = (Vec::new(), Vec::new());

    let is_settled = at_first.is_empty() || wrong.is_empty() || is_beyond_bounds;
    if is_settled {
        wrong.numbers.clear();
        // The bits that still differ deserve a cause too.
        if reproduction.is_partial && reproduction.is_within_bounds {
            allowed
                .extend(Excuse::new(case, &reproduction, nearest, &case.inexact(nearest)).causes());
        }
        if allowed.is_empty() && case.tolerance.exact {
            allowed.push(departure::find(case, ours, &case.inexact(ours)).cause);
        }
    }
    let new_excuse = || Excuse::new(case, &reproduction, nearest, &wrong);
    // A shader is seldom reproduced bit for bit, and a finding is not to blame for what rounding
    // explains.
    let excuse = (!is_settled && case.is_shader() && !case.is_serial).then(new_excuse);
    if !is_settled && !excuse.as_ref().is_some_and(Excuse::is_whole) {
        faults = find_faults(case, &reproduction.trial(case), ours, &wrong);
    }
    if !is_settled && faults.is_empty() {
        let excuse = excuse.unwrap_or_else(new_excuse);
        excuse.apply(&mut wrong);
        allowed.extend(excuse.causes());
        if !wrong.is_empty() {
            faults.push(departure::find(case, ours, &wrong).cause);
            faults.extend(excuse.doubts());
            tried = reproduction.tried();
            tried.extend(excuse.tried());
            tried.push("other orders of work-items".into());
        }
    }
    Explanation {
        is_faulty: !faults.is_empty() || is_beyond_bounds,
        causes: [faults, allowed].concat(),
        found_in: None,
        wrong: if is_beyond_bounds {
            at_first.numbers
        } else {
            wrong.numbers
        },
        tried,
    }
}

/// The causes that lie in the kernel or its launch. `trial` has the freedoms that were found.
fn find_faults(case: &Case, trial: &Trial, ours: &Run, wrong: &Mismatches) -> Vec<Cause> {
    if let Some(cause) =
        local_size::find(case, trial, wrong).or_else(|| sub_groups::find(case, trial, wrong))
    {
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
