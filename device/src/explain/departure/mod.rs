//! The first statement at which the device leaves the emulator.
//!
//! Both run a rewritten kernel that records a work-item's values. The records are then read side by
//! side, after the emulator has taken whatever freedoms reproduce the device.

mod instrument;

use anyhow::{Context, Result, anyhow, ensure};
use clstep_builtins::text;
use clstep_launch::flags::Tolerance;
use clstep_launch::{Mismatch, Outcome, Source};
use clstep_runtime::{Finding, Location, NdRange, Program};

use self::instrument::{HEADER_WORDS, Instrumented, Point, PointKind, instrument};
use super::{Cause, Memo, freedoms};
use crate::Device;
use crate::compare::case::{Case, Wrong};
use crate::compare::writer::writers;
use crate::driver::{Built, Placement};

/// The records that a trace has room for, in all its work-items together.
const RECORDS: u64 = 1 << 20;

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
    let range = case
        .snapshot
        .prepare(&case.program, case.profile.max_work_group_size)?
        .launch
        .range;
    // Where the emulator wrote nothing, the work-item of the element's number is the best guess.
    let guess = || {
        let index = wrong
            .numbers
            .first()
            .map_or(0, |(_, number)| number.index as u64);
        let [width, height, depth] = range.global;
        let id = [
            index % width,
            index / width % height,
            index / width / height % depth,
        ];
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
    let text = clstep_frontend::preprocess(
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

/// A recording kernel, built for both sides.
struct Rewritten<'a> {
    device: &'a Device,
    placement: Placement,
    built: Built,
    source: Source,
    program: std::sync::Arc<Program>,
    points: Vec<(Point, Option<Location>)>,
    is_complete: bool,
}

/// Where one work-item's records part.
struct Parting {
    /// How many barriers it had passed.
    barriers: usize,
    cause: Cause,
}

impl<'a> Rewritten<'a> {
    fn new(case: &Case, device: &'a Device, source: Source, placement: Placement) -> Result<Self> {
        let module = source.compile(case.target, &[])?.module;
        let main = module
            .sources
            .iter()
            .find(|(_, file)| file.name == source.name);
        let Instrumented {
            text,
            points,
            is_complete,
        } = instrument(&module, main.context("it has no text")?.0);
        let source = Source {
            text,
            options: format!("{} -w", source.options.replace("-Werror", "")),
            ..source
        };
        let compiled = source
            .compile(case.target, &[])
            .map_err(|_| anyhow!("the kernel cannot be rewritten to record its values"))?;
        let located = points.into_iter().map(|point| {
            let at = module.sources.position(point.statement);
            (point, original_line(case, at.file, at.line))
        });
        let (built, program) = (device.build(&source)?, compiled.program()?);
        Ok(Rewritten {
            device,
            placement,
            built,
            source,
            program,
            points: located.collect(),
            is_complete,
        })
    }

    fn follow(
        &self,
        case: &Case,
        wrong: &Wrong,
        range: NdRange,
        work_item: [u64; 3],
    ) -> Result<(Option<Cause>, bool)> {
        let (mut partings, changes_result) = self.record(case, wrong, work_item, [1; 3])?;
        // What it read after a barrier, a neighbour may have got wrong before.
        if let Some(own) = partings
            .first()
            .map(|parting| parting.barriers)
            .filter(|&barriers| barriers > 0)
            && let Some((group, _)) = range.locate(work_item)
        {
            let (neighbours, _) =
                self.record(case, wrong, range.global_id(group, 0), range.local)?;
            partings.extend(
                neighbours
                    .into_iter()
                    .filter(|parting| parting.barriers < own),
            );
        }
        Ok((
            partings
                .into_iter()
                .min_by_key(|parting| parting.barriers)
                .map(|parting| parting.cause),
            changes_result,
        ))
    }

    /// Records a box of work-items on both sides.
    fn record(
        &self,
        case: &Case,
        wrong: &Wrong,
        first: [u64; 3],
        size: [u64; 3],
    ) -> Result<(Vec<Parting>, bool)> {
        let items: u64 = size.iter().product();
        let stride = 1 + 2 * (RECORDS / items) as usize;
        let header = first.into_iter().chain(size).chain([RECORDS / items]);
        let mut trace: Vec<u8> = header.flat_map(u64::to_le_bytes).collect();
        trace.resize(8 * (HEADER_WORDS + stride * items as usize), 0);
        let mut snapshot = case.snapshot.clone();
        snapshot.add_buffer(trace);

        let Outcome { memories, printed } =
            self.device
                .outcome(&self.built, &snapshot, self.placement)?;
        let theirs = Outcome {
            memories,
            printed: None,
        };
        let (source, program) = (&self.source, self.program.clone());
        let recording = Case {
            snapshot: &snapshot,
            source,
            program,
            theirs: &theirs,
            ..case.clone()
        };
        let plain = recording.run(&recording.trial())?;
        let changes_result = match wrong.numbers.first() {
            Some((_, number)) => case.bits_in(wrong, &theirs.memories)[0] != number.theirs,
            None => printed
                .zip(case.theirs.printed.as_ref())
                .is_some_and(|(now, before)| now.len() != before.len()),
        };
        let ours = freedoms::reproduce(&recording, &plain, &Memo::default())
            .run
            .unwrap_or(plain);

        let [ours, theirs] = [&ours.memories, &theirs.memories].map(|memories| {
            let words = memories.last().expect("the trace was added").as_chunks().0[HEADER_WORDS..]
                .chunks(stride);
            words.map(records).collect::<Vec<_>>()
        });
        // The last bits come second, since the freedoms may not be reproduced in full.
        let tolerances = [
            Tolerance {
                exact: false,
                ..case.tolerance
            },
            Tolerance {
                exact: true,
                ..case.tolerance
            },
        ];
        let partings = tolerances.into_iter().map(|tolerance| {
            let partings =
                (0..items)
                    .zip(ours.iter().zip(&theirs))
                    .filter_map(|(item, (ours, theirs))| {
                        let local = [
                            item % size[0],
                            item / size[0] % size[1],
                            item / size[0] / size[1],
                        ];
                        self.parting(
                            ours,
                            theirs,
                            std::array::from_fn(|axis| first[axis] + local[axis]),
                            tolerance,
                        )
                    });
            partings.collect::<Vec<_>>()
        });
        let partings = partings
            .into_iter()
            .find(|partings| !partings.is_empty())
            .unwrap_or_default();
        ensure!(
            !partings.is_empty() || items > 1 || (ours[0].len() as u64) < RECORDS,
            "the first {RECORDS} values of the work-item that writes it agree"
        );
        Ok((partings, changes_result))
    }

    fn parting(
        &self,
        ours: &[Record],
        theirs: &[Record],
        work_item: [u64; 3],
        tolerance: Tolerance,
    ) -> Option<Parting> {
        let kind = |record: &Record| &self.points[record.point].0.kind;
        let agree = |a: &Record, b: &Record| match *kind(a) {
            _ if a.point != b.point => false,
            PointKind::Value(_, scalar) => {
                let mismatch = Mismatch {
                    index: 0,
                    slot: 0,
                    scalar,
                    ours: a.bits,
                    theirs: b.bits,
                };
                a.bits == b.bits || mismatch.ulp() == Some(0) || tolerance.accepts(&mismatch)
            }
            _ => true,
        };
        let at = ours
            .iter()
            .zip(theirs)
            .take_while(|(a, b)| agree(a, b))
            .count();
        let same_point = ours
            .get(at)
            .zip(theirs.get(at))
            .filter(|(a, b)| a.point == b.point);
        let (culprit, what) = match same_point.map(|(a, b)| (kind(a), a, b)) {
            Some((PointKind::Value(expression, scalar), a, b)) => {
                let [ours, theirs] = [a.bits, b.bits].map(|bits| text::scalar(*scalar, bits));
                let expression = expression.replace("clstep_result", "the result");
                (
                    at,
                    format!(
                        "{expression} becomes {ours} on the emulator and {theirs} on the device"
                    ),
                )
            }
            _ if ours.len() == at && theirs.len() == at => return None,
            _ => {
                let decision = ours[..at]
                    .iter()
                    .rposition(|record| matches!(kind(record), PointKind::Decision));
                (
                    decision.unwrap_or(at),
                    "the two sides go different ways".into(),
                )
            }
        };
        let point = ours.get(culprit)?.point;
        let time = ours[..=culprit]
            .iter()
            .filter(|record| record.point == point)
            .count();
        let when = if time > 1 {
            format!(", in its pass {time}")
        } else {
            String::new()
        };
        let [x, y, z] = work_item;
        let message = format!(
            "the device first leaves the emulator at this statement{when}: in work-item [{x},{y},{z}], {what}"
        );
        let cause = Cause::new("unexplained", self.points[point].1.clone(), message)
            .with("work_item", work_item)
            .with("pass", time);
        let barriers = ours[..at]
            .iter()
            .filter(|record| matches!(kind(record), PointKind::Barrier))
            .count();
        Some(Parting { barriers, cause })
    }
}

struct Record {
    point: usize,
    bits: u64,
}

fn records(part: &[[u8; 8]]) -> Vec<Record> {
    let pairs = part[1..]
        .as_chunks()
        .0
        .iter()
        .take(u64::from_le_bytes(part[0]) as usize);
    pairs
        .map(|&[point, bits]| Record {
            point: u64::from_le_bytes(point) as usize,
            bits: u64::from_le_bytes(bits),
        })
        .collect()
}
