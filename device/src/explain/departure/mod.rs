//! Finds the first statement at which the device departs from the emulator.
//!
//! Both run a rewritten kernel that records a work-item's values. The emulator takes whatever
//! freedoms reproduce the device, and the two traces are then read side by side.

mod recording;
mod traces;

use anyhow::{Context, Result, anyhow, ensure};
use clstep_launch::Source;
use clstep_runtime::{Location, NdRange};

use self::recording::{Observation, Recording};
use super::cause::{Cause, CauseKind};
use crate::experiment::{Case, Mismatches, Run, writers};

pub(super) struct Departure {
    pub cause: Cause,
    /// Whether it names a statement at which the traces differ. If not, it says what was tried.
    pub is_found: bool,
}

pub(super) fn find(case: &Case, ours: &Run, wrong: &Mismatches) -> Departure {
    let (work_item, last_step) = author(case, wrong).unzip();
    let not_found =
        |message: &str| Cause::new(CauseKind::Unexplained, last_step.clone().flatten(), message);
    let is_print = wrong.numbers.is_empty() && wrong.printed.is_some();
    let observation = match search(case, ours, wrong, work_item) {
        Ok(observation) => observation,
        Err(error) => {
            let what = match is_print {
                true => "the device's printf wrote other text",
                false => "no experiment reproduces the device",
            };
            return Departure {
                cause: not_found(&format!("{what}; {error:#}")),
                is_found: false,
            };
        }
    };
    let is_found = observation.cause.is_some();
    let mut cause = match observation.cause {
        Some(cause) => cause,
        None if is_print => not_found(
            "the work-item computes the same values on both sides, \
             but the device's printf wrote other text",
        ),
        None => not_found("the work-item that writes it records the same values on both sides"),
    };
    if observation.changes_result {
        cause.message += "; the rewriting that records the values itself changes the device's \
            result, which points to its optimiser (try -cl-opt-disable)";
    }
    let cause = cause.with("rewriting_changes_result", observation.changes_result);
    Departure { cause, is_found }
}

/// The work-item and the line that wrote the first wrong number, or else printed the first wrong
/// line.
fn author(case: &Case, wrong: &Mismatches) -> Option<([u64; 3], Option<Location>)> {
    if let Some(first) = wrong.numbers.get(..1) {
        let writer = writers(case, first).ok()?.pop()??;
        return Some((writer.work_item, Some(writer.location)));
    }
    let call = wrong.printed.as_ref()?.call.as_ref()?;
    Some((call.work_item, case.locate_line(&call.file, call.line)))
}

fn search(
    case: &Case,
    ours: &Run,
    wrong: &Mismatches,
    work_item: Option<[u64; 3]>,
) -> Result<Observation> {
    ensure!(
        !case.is_shader(),
        "a shader cannot be rewritten to find the statement"
    );
    let device = case
        .device
        .context("finding the statement needs the device")?;
    ensure!(
        case.source.spirv.is_none(),
        "finding the statement needs the kernel in OpenCL C"
    );
    ensure!(
        case.source.linked.is_empty(),
        "a program that is linked from parts cannot be rewritten"
    );
    let range = case.prepare(&case.program)?.launch.range;
    let work_item = work_item.unwrap_or_else(|| likely_author(wrong, &range));
    let record = |source: Source| Recording::new(case, device, source, ours.placement());
    let follow = |recording: Result<Recording>| recording?.follow(case, wrong, range, work_item);

    // The text as written is nearest to what the device compiled, but macros can hide statements.
    let as_written = record(case.source.clone());
    if as_written.as_ref().is_ok_and(|it| it.is_complete) {
        return follow(as_written);
    }
    let keeps_result = |it: &Result<Observation>| it.as_ref().is_ok_and(|it| !it.changes_result);
    let from_expanded = follow(expanded(case).and_then(record));
    if keeps_result(&from_expanded) {
        return from_expanded;
    }
    Some(follow(as_written))
        .filter(keeps_result)
        .unwrap_or(from_expanded)
}

/// For a number that the emulator never wrote: the work-item whose linear id is the element's
/// index.
fn likely_author(wrong: &Mismatches, range: &NdRange) -> [u64; 3] {
    let index = wrong.numbers.first().map_or(0, |(_, it)| it.index as u64);
    let items: u64 = range.global.iter().product();
    let id = clstep_runtime::unflatten(index % items, range.global);
    std::array::from_fn(|axis| range.offset[axis] + id[axis])
}

/// The source with its headers included and its macros expanded.
fn expanded(case: &Case) -> Result<Source> {
    let input = case.source.input(case.target)?;
    let text = clstep_compiler::opencl_c::preprocess(
        &input.name,
        &input.text,
        &input.options,
        &input.target,
        &input.includes,
    );
    Ok(Source {
        options: case.source.language_options(),
        ..Source::new(&input.name, text.map_err(|log| anyhow!("{log}"))?)
    })
}
