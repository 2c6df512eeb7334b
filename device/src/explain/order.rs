//! A result that depends on the order in which work-items run.

use clstep_ir::Op;
use clstep_runtime::{Finding, Schedule};

use super::cause::{Cause, CauseKind};
use crate::experiment::{Case, Mismatches, Trial, is_most};

pub(super) fn find(
    case: &Case,
    trial: &Trial,
    wrong: &Mismatches,
    findings: &[Finding],
) -> Option<Cause> {
    let mut schedules = vec![
        Schedule::Lockstep(case.sub_group_size),
        Schedule::Reverse,
        Schedule::Forward,
    ];
    schedules.extend([32, 64, 16, 8, 4].map(Schedule::Lockstep));
    schedules.extend([1, 2].map(Schedule::Random));
    schedules.retain(|schedule| *schedule != trial.schedule);

    let atomic = case
        .insts()
        .into_iter()
        .find(|inst| matches!(inst.op, Op::Atomic(_)));
    let atomic = atomic.map(|inst| case.locate(inst.span));
    let race = findings
        .iter()
        .find(|finding| finding.kind == clstep_runtime::Kind::DataRace);
    let location = race.and_then(Finding::location).cloned().or(atomic.clone());

    let mut changes: Vec<bool> = Vec::new();
    for (at, &schedule) in schedules.iter().enumerate() {
        // With no race and no atomic, two orders that change nothing show that none will.
        let is_ruled_out = at >= 2 && location.is_none() && !changes.contains(&true);
        if is_ruled_out || schedules[..at].contains(&schedule) {
            continue;
        }
        let Ok(run) = case.run(&Trial {
            schedule,
            ..trial.clone()
        }) else {
            continue;
        };
        if case.wrong(&run).is_empty() {
            let message = format!(
                "the result depends on the order of work-items: \
                 --schedule {schedule} reproduces the device's"
            );
            return Some(
                Cause::new(CauseKind::Order, location, message)
                    .with("schedule", schedule.to_string()),
            );
        }
        let changed = case.changes(wrong, &run);
        changes.resize(changed.len(), false);
        changes
            .iter_mut()
            .zip(changed)
            .for_each(|(ever, now)| *ever |= now);
    }
    let subject = if atomic.is_some() && race.is_none() {
        "atomics make the result depend"
    } else {
        "the result depends"
    };
    let message =
        format!("{subject} on the order of work-items: other schedules change the same elements");
    is_most(&changes).then(|| Cause::new(CauseKind::Order, location, message))
}
