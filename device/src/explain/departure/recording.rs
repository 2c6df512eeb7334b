//! Runs the recording kernel on both sides, and reads the records side by side.

use anyhow::{Context, Result, anyhow, ensure};
use clstep_builtins::text;
use clstep_launch::flags::Tolerance;
use clstep_launch::{Mismatch, Outcome, Source};
use clstep_runtime::{Location, NdRange, Program};

use super::instrument::{HEADER_WORDS, Instrumented, Point, PointKind, instrument};
use super::original_line;
use crate::Device;
use crate::compare::case::{Case, Wrong};
use crate::driver::{Built, Placement};
use crate::explain::{Cause, Memo, freedoms};

/// The records that a trace has room for, in all its work-items together.
const RECORDS: u64 = 1 << 20;

/// A recording kernel, built for both sides.
pub(super) struct Rewritten<'a> {
    device: &'a Device,
    placement: Placement,
    built: Built,
    source: Source,
    program: std::sync::Arc<Program>,
    points: Vec<(Point, Option<Location>)>,
    pub is_complete: bool,
}

/// Where one work-item's records part.
struct Parting {
    /// How many barriers it had passed.
    barriers: usize,
    cause: Cause,
}

impl<'a> Rewritten<'a> {
    pub fn new(
        case: &Case,
        device: &'a Device,
        source: Source,
        placement: Placement,
    ) -> Result<Self> {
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
        let (built, program) = (
            device.build(&source)?,
            Program::new(compiled.module.clone())?,
        );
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

    pub fn follow(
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
                        let local = clstep_runtime::unflatten(item, size);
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
