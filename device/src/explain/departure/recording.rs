//! Builds the kernel that records its values, and runs it on both sides.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clstep_compiler::opencl_c::rewrite::{self, Trace};
use clstep_launch::flags::Tolerance;
use clstep_launch::{Outcome, Source};
use clstep_runtime::{NdRange, Program};

use super::traces::{Divergence, Points};
use crate::device::{Device, DeviceProgram, Placement};
use crate::experiment::{Case, Mismatches};
use crate::explain::cause::Cause;
use crate::explain::freedoms::{self, Depth, Knowledge};

/// The records that a trace has room for, in all its work-items together.
const RECORDS: u64 = 1 << 20;

pub(super) struct Recording {
    source: Source,
    emulated: Arc<Program>,
    on_device: Box<dyn DeviceProgram>,
    placement: Placement,
    points: Points,
    /// False if macros or includes hide some statements.
    pub is_complete: bool,
}

/// What the two traces show.
pub(super) struct Observation {
    /// The statement at which they first differ, if they do.
    pub cause: Option<Cause>,
    /// Whether the device gives another result once the kernel records.
    pub changes_result: bool,
}

impl Recording {
    pub fn new(
        case: &Case,
        device: &dyn Device,
        source: Source,
        placement: Placement,
    ) -> Result<Recording> {
        let module = source.compile(case.target, &[])?.module;
        let main = module
            .sources
            .iter()
            .find(|(_, file)| file.name == source.name);
        let recorder = rewrite::record_values(&module, main.context("it has no text")?.0);
        let source = Source {
            text: recorder.text,
            options: rewrite::without_warnings(&source.options),
            ..source
        };
        let compiled = source
            .compile(case.target, &[])
            .map_err(|_| anyhow!("the kernel cannot be rewritten to record its values"))?;
        // This source may be the expanded one, which shares only its line numbers with the user's.
        let points = recorder.points.into_iter().map(|point| {
            let at = module.sources.position(point.statement);
            (point.kind, case.locate_line(at.file, at.line))
        });
        Ok(Recording {
            on_device: device.build(&source)?,
            emulated: Program::new(compiled.module)?,
            source,
            placement,
            points: Points(points.collect()),
            is_complete: recorder.is_complete,
        })
    }

    /// Looks for the first departure that can have led to a work-item's wrong result.
    pub fn follow(
        &self,
        case: &Case,
        wrong: &Mismatches,
        range: NdRange,
        work_item: [u64; 3],
    ) -> Result<Observation> {
        let (mut found, changes_result) = self.record(case, wrong, work_item, [1; 3])?;
        // After a barrier it may have read a value that another work-item of its group got wrong.
        if let Some(own) = found.first().map(|it| it.barriers).filter(|&own| own > 0)
            && let Some((group, _)) = range.locate(work_item)
        {
            let (in_group, _) = self.record(case, wrong, range.global_id(group, 0), range.local)?;
            found.extend(in_group.into_iter().filter(|it| it.barriers < own));
        }
        let first = found.into_iter().min_by_key(|it| it.barriers);
        Ok(Observation {
            cause: first.map(|it| it.cause),
            changes_result,
        })
    }

    /// Records a box of work-items on both sides. Gives where each of them diverges, and whether
    /// recording changes the device's result.
    fn record(
        &self,
        case: &Case,
        wrong: &Mismatches,
        first: [u64; 3],
        size: [u64; 3],
    ) -> Result<(Vec<Divergence>, bool)> {
        let items: u64 = size.iter().product();
        let capacity = RECORDS / items;
        let trace = Trace {
            first,
            size,
            capacity,
        };
        let mut snapshot = case.snapshot.clone();
        snapshot.add_buffer(trace.buffer());

        let Outcome { memories, printed } =
            self.on_device.run_with_prints(&snapshot, self.placement)?;
        let changes_result = match (wrong.numbers.first(), printed, &case.theirs.printed) {
            (Some((_, number)), ..) => case.bits_in(wrong, &memories)[0] != number.theirs,
            (None, Some(now), Some(before)) => now.len() != before.len(),
            _ => false,
        };
        let theirs = Outcome {
            memories,
            printed: None,
        };
        let recording = Case {
            snapshot: &snapshot,
            source: &self.source,
            program: self.emulated.clone(),
            theirs: &theirs,
            ..case.clone()
        };
        let plain = recording.run(&recording.trial())?;
        let reproduction =
            freedoms::reproduce(&recording, &plain, &mut Knowledge::default(), Depth::Full);
        let ours = reproduction.run.unwrap_or(plain);

        let [ours, theirs] = [&ours.memories, &theirs.memories]
            .map(|memories| trace.read(memories.last().expect("the trace was added")));
        let divergences = |exact| -> Vec<Divergence> {
            let tolerance = Tolerance {
                exact,
                ..case.tolerance
            };
            let of_item = |(item, (ours, theirs)): (u64, (&Vec<_>, &Vec<_>))| {
                let local = clstep_runtime::unflatten(item, size);
                let id = std::array::from_fn(|axis| first[axis] + local[axis]);
                self.points.divergence(ours, theirs, id, tolerance)
            };
            (0..)
                .zip(ours.iter().zip(&theirs))
                .filter_map(of_item)
                .collect()
        };
        // Differences in the last bits come second, since they may be freedoms that were not
        // reproduced.
        let mut found = divergences(false);
        if found.is_empty() {
            found = divergences(true);
        }
        ensure!(
            !found.is_empty() || items > 1 || (ours[0].len() as u64) < RECORDS,
            "the first {RECORDS} values of the work-item that writes it agree"
        );
        Ok((found, changes_result))
    }
}
