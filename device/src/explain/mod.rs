//! Finds the causes of a difference, by experiment.
//!
//! First the emulator takes the freedoms that the standard gives a device, as far as they bring it
//! nearer. What is still wrong then is put to each other suspect in turn.

mod departure;
mod findings;
mod freedoms;
mod local_size;
mod order;
mod text;

use std::sync::Arc;

use anyhow::{Result, anyhow};
use clstep_ir::{Module, Verified};
use clstep_launch::Mismatch;
use clstep_runtime::{Finding, Kind, Location, Program};
use serde_json::{Map, Value, json};

pub(crate) use self::freedoms::Memo;
use crate::compare::case::{Case, Run};

#[derive(Clone, Debug)]
pub(crate) struct Cause {
    pub kind: &'static str,
    pub location: Option<Location>,
    pub message: String,
    /// Further fields of its JSON.
    details: Map<String, Value>,
}

impl Cause {
    fn new(kind: &'static str, location: Option<Location>, message: impl Into<String>) -> Cause {
        Cause {
            kind,
            location,
            message: message.into(),
            details: Map::new(),
        }
    }

    fn with(mut self, key: &str, value: impl serde::Serialize) -> Cause {
        self.details.insert(key.into(), json!(value));
        self
    }

    fn of_finding(finding: &Finding, relation: &str) -> Cause {
        let message = format!("{}; {relation}", finding.message);
        Cause::new(finding.kind.name(), finding.location().cloned(), message)
            .with("work_item", finding.work_item)
    }

    pub fn to_json(&self) -> Value {
        let at = self.location.as_ref();
        let mut object = json!({
            "kind": self.kind,
            "line": at.map(|at| at.line),
            "file": at.map(|at| &at.file),
            "message": self.message,
        });
        self.details
            .iter()
            .for_each(|(key, value)| object[key] = value.clone());
        object
    }
}

#[derive(Default)]
pub(crate) struct Explanation {
    pub causes: Vec<Cause>,
    /// Whether anything but the tolerance and the standard's freedoms is at work.
    pub is_faulty: bool,
    /// The numbers that those two leave wrong, each with its parameter.
    pub wrong: Vec<(usize, Mismatch)>,
}

pub(crate) fn explain(case: &Case, ours: &Run, memo: &Memo) -> Explanation {
    let is_tolerated = case.wrong(ours).is_empty();
    let reproduction = freedoms::reproduce(case, ours, memo);
    let mut wrong = case.wrong(reproduction.run.as_ref().unwrap_or(ours));
    let mut causes = reproduction.causes.clone();
    if is_tolerated || wrong.is_empty() {
        let is_faulty = !is_tolerated && !reproduction.is_within_bounds;
        if reproduction.is_partial {
            wrong = case.inexact(reproduction.run.as_ref().unwrap_or(ours));
            causes.extend(freedoms::bound(case, &reproduction, &mut wrong));
        }
        if causes.is_empty() && case.tolerance.exact {
            causes.push(departure::find(case, &case.inexact(ours), &ours.findings));
        }
        return Explanation {
            causes,
            is_faulty,
            wrong: Vec::new(),
        };
    }

    // The other suspects are tried on top of the freedoms that were found.
    let trial = reproduction.trial(case);
    let mut suspects = Vec::from_iter(local_size::find(case, &trial, &wrong));
    if suspects.is_empty() {
        suspects.extend(order::find(case, &trial, &wrong, &ours.findings));
        suspects.extend(findings::find(case, ours, &wrong, !suspects.is_empty()));
    }
    // Most devices wrap and saturate as the emulator does, so reaching a result proves little.
    let is_slight = |cause: &Cause| {
        [Kind::Overflow, Kind::Conversion]
            .map(Kind::name)
            .contains(&cause.kind)
    };
    if !suspects.is_empty() && suspects.iter().all(is_slight) {
        let departure = departure::find(case, &wrong, &ours.findings);
        let line = |cause: &Cause| cause.location.clone().map(|at| (at.file, at.line));
        if departure::is_found(&departure) && suspects.iter().all(|it| line(it) != line(&departure))
        {
            suspects.insert(0, departure);
        }
    }
    if suspects.is_empty() {
        suspects.extend(text::find(case, &wrong));
    }
    if suspects.is_empty() {
        causes.extend(freedoms::bound(case, &reproduction, &mut wrong));
        suspects.extend((!wrong.is_empty()).then(|| departure::find(case, &wrong, &ours.findings)));
    }
    let is_faulty = !suspects.is_empty() || !reproduction.is_within_bounds;
    suspects.append(&mut causes);
    Explanation {
        causes: suspects,
        is_faulty,
        wrong: wrong.numbers,
    }
}

/// The causes of a launch that gave no result on the device.
pub(crate) fn without_result(findings: &[Finding]) -> Vec<Cause> {
    let causes = findings
        .iter()
        .map(|finding| Cause::of_finding(finding, "after that, a device may do anything"));
    let unexplained = || {
        Cause::new(
            "unexplained",
            None,
            "the emulator finds no fault in this launch",
        )
    };
    causes
        .chain(findings.is_empty().then(unexplained))
        .collect()
}

pub(crate) fn program_of(module: Module) -> Result<Arc<Program>> {
    let verified = Verified::new(module).map_err(|error| anyhow!("internal error: {error}"))?;
    Ok(Program::new(verified)?)
}

/// Whether an experiment changed so much of what is wrong that the rest may be coincidence.
fn is_most(changes: &[bool]) -> bool {
    2 * changes.iter().filter(|&&is_changed| is_changed).count() > changes.len()
}
