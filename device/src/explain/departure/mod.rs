//! The first statement at which the device leaves the emulator.
//!
//! Both run a rewritten kernel that records a work-item's values. The records are then read side by
//! side, after the emulator has taken whatever freedoms reproduce the device.

mod instrument;
mod recording;
mod tokens;

use anyhow::{Context, Result, anyhow, ensure};
use clstep_launch::Source;
use clstep_runtime::{Finding, Location};
use clstep_session::Prepared;

use self::recording::Rewritten;
use super::Cause;
use crate::Device;
use crate::compare::case::{Case, Wrong};
use crate::compare::writer::writers;
use crate::driver::Placement;

pub(super) fn find(case: &Case, wrong: &Wrong, findings: &[Finding]) -> Cause {
    let call = wrong
        .printed
        .as_ref()
        .and_then(|printed| printed.call.as_ref());
    let writer = writers(case, &wrong.numbers[..wrong.numbers.len().min(1)])
        .ok()
        .and_then(|mut found| found.pop()?);
    let (work_item, last_step) = match (writer, call.filter(|_| wrong.numbers.is_empty())) {
        (Some(writer), _) => (Some(writer.work_item), Some(writer.location)),
        (None, Some(call)) => (
            Some(call.work_item),
            original_line(case, &call.file, call.line),
        ),
        (None, None) => (None, None),
    };
    let departure = (case
        .device
        .context("finding the statement needs the device"))
    .and_then(|device| {
        search(
            case,
            device,
            wrong,
            work_item,
            Placement::for_findings(findings),
        )
    });
    let is_print = wrong.numbers.is_empty() && wrong.printed.is_some();
    let (found, changes_result) = match departure {
        Ok(departure) => departure,
        Err(error) => {
            let what = if is_print {
                "the device's printf wrote other text"
            } else {
                "no experiment reproduces the device"
            };
            return Cause::new("unexplained", last_step, format!("{what}; {error:#}"));
        }
    };
    let mut cause = found.unwrap_or_else(|| {
        let message = match is_print {
            true => "the work-item computes the same values on both sides, but the device's printf wrote other text",
            false => "the work-item that writes it records the same values on both sides",
        };
        Cause::new("unexplained", last_step, message)
    });
    if changes_result {
        cause.message += "; the rewriting that records the values itself changes the device's result, \
            which points to its optimiser (try -cl-opt-disable)";
    }
    cause.with("rewriting_changes_result", changes_result)
}

/// Whether a cause of [`find`] names a statement at which the records part.
pub(super) fn is_found(cause: &Cause) -> bool {
    cause.details.contains_key("pass")
}

/// The departure, if the records show one, and whether recording changes the device's result.
fn search(
    case: &Case,
    device: &Device,
    wrong: &Wrong,
    work_item: Option<[u64; 3]>,
    placement: Placement,
) -> Result<(Option<Cause>, bool)> {
    ensure!(
        case.source.linked.is_empty(),
        "a program that is linked from parts cannot be rewritten"
    );
    let range = Prepared::new(
        case.snapshot,
        &case.program,
        case.profile.max_work_group_size,
    )?
    .launch
    .range;
    // Where the emulator wrote nothing, the work-item of the element's number is the best guess.
    let guess = || {
        let index = wrong
            .numbers
            .first()
            .map_or(0, |(_, number)| number.index as u64);
        let items: u64 = range.global.iter().product();
        let id = clstep_runtime::unflatten(index % items, range.global);
        std::array::from_fn(|axis| range.offset[axis] + id[axis])
    };
    let work_item = work_item.unwrap_or_else(guess);

    // The text as it is keeps most of what the device saw; expanded, it shows every statement.
    let as_written = Rewritten::new(case, device, case.source.clone(), placement);
    let expanded = || Rewritten::new(case, device, expanded(case)?, placement);
    let follow = |rewritten: Result<Rewritten>| rewritten?.follow(case, wrong, range, work_item);
    if as_written
        .as_ref()
        .is_ok_and(|rewritten| rewritten.is_complete)
    {
        return follow(as_written);
    }
    match follow(expanded()) {
        found @ Ok((_, false)) => found,
        other => follow(as_written)
            .ok()
            .filter(|(_, changes_result)| !changes_result)
            .map_or(other, Ok),
    }
}

fn expanded(case: &Case) -> Result<Source> {
    let input = case.source.input(case.target)?;
    let text = clstep_compiler::opencl_c::preprocess(
        &input.name,
        &input.text,
        &input.options,
        &input.target,
        &input.includes,
    );
    let text = text.map_err(|log| anyhow!("{log}"))?;
    Ok(Source {
        options: case.source.language_options(),
        ..Source::new(&input.name, text)
    })
}

/// A line of the source as the user has it, macros and all.
fn original_line(case: &Case, file: &str, line: u32) -> Option<Location> {
    let sources = &case.module().sources;
    let mut starts = sources.iter().flat_map(|(id, file)| {
        file.line_starts()
            .iter()
            .map(move |&start| clstep_ir::Span {
                file: id,
                start,
                end: start,
            })
    });
    starts
        .find(|&span| (sources.position(span).file, sources.position(span).line) == (file, line))
        .map(|span| case.locate(span))
}
