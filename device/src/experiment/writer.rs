//! Finds the work-item and the line that wrote a number last.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use clstep_ir::address::{self, Allocation};
use clstep_launch::{Addressed, Arg, Mismatch};
use clstep_runtime::stepping::{Access, Observer, Old, Stepper};
use clstep_runtime::{Control, Location, NdRange};

use super::case::Case;

#[derive(Clone, Debug)]
pub(crate) struct Writer {
    pub work_item: [u64; 3],
    pub location: Location,
}

/// One answer for each number, which comes with its parameter.
pub(crate) fn writers(case: &Case, numbers: &[(usize, Mismatch)]) -> Result<Vec<Option<Writer>>> {
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    let bytes = numbers
        .iter()
        .map(|(parameter, mismatch)| byte_of(case, *parameter, mismatch));
    let bytes: Vec<(usize, usize)> = bytes.collect();
    let memories = Vec::from_iter(bytes.iter().map(|(memory, _)| *memory));
    let mut last: BTreeMap<_, _> = bytes.iter().map(|&byte| (byte, None)).collect();
    let range = observe_writes(case, &memories, |memory, written, access| {
        let covered = last.range_mut((memory, written.start)..(memory, written.end));
        covered.for_each(|(_, last)| *last = Some(access));
    })?;
    let writer = |access: Access| Writer {
        work_item: range.global_id(access.group, access.item),
        location: case.locate(access.span),
    };
    Ok(bytes.iter().map(|byte| last[byte].map(writer)).collect())
}

/// Runs the launch, and visits each write to one of these memories with the bytes that it covers.
pub(super) fn observe_writes(
    case: &Case,
    memories: &[usize],
    mut visit: impl FnMut(usize, Range<usize>, Access),
) -> Result<NdRange> {
    let (trial, args) = (case.trial(), &case.snapshot.args[..]);
    let launch = case.prepare(&trial.program)?.launch;
    let mut stepper = Stepper::new(&launch, &launch.program, &case.settings(&trial))?;
    for (parameter, arg) in (0..).zip(args) {
        if arg
            .window()
            .is_some_and(|(memory, _)| memories.contains(&memory))
        {
            stepper.observe(Allocation::Parameter(parameter), false, true);
        }
    }
    let by_address: HashMap<_, _> = case
        .snapshot
        .addressed
        .iter()
        .map(|it| (it.address, it))
        .collect();
    let shared = Vec::from_iter(launch.shared.all().iter().map(|it| by_address[&it.address]));
    let wanted: HashSet<_> = memories.iter().collect();
    for (index, _) in (0..)
        .zip(&shared)
        .filter(|(_, it)| wanted.contains(&it.memory))
    {
        stepper.observe(Allocation::Shared(index), false, true);
    }
    let mut watch = Watch {
        args,
        shared: &shared,
        visit: &mut visit,
    };
    stepper.run_groups(0..launch.range.group_count(), &mut watch, &Control::new())?;
    Ok(launch.range)
}

/// The memory that holds a number, and the first of its bytes that differs.
fn byte_of(case: &Case, parameter: usize, mismatch: &Mismatch) -> (usize, usize) {
    let contents = case.contents_of(parameter, &case.theirs.memories);
    let layout = contents.expect("only a buffer has mismatches").layout;
    let (memory, element) = case.element_at(parameter, &layout, mismatch.index);
    let within = (mismatch.ours ^ mismatch.theirs).trailing_zeros() / 8;
    (
        memory,
        element + layout.slots[mismatch.slot].offset + within as usize,
    )
}

struct Watch<'a> {
    args: &'a [Arg],
    /// In the launch's order.
    shared: &'a [&'a Addressed],
    visit: &'a mut dyn FnMut(usize, Range<usize>, Access),
}

impl Observer for Watch<'_> {
    fn access(&mut self, access: Access, _: Old) -> bool {
        let (allocation, offset) = address::split(access.address);
        let base = match allocation {
            Allocation::Parameter(index) => self.args[index as usize]
                .window()
                .map(|(memory, window)| (memory, window.start)),
            Allocation::Shared(index) => self
                .shared
                .get(index as usize)
                .map(|it| (it.memory, it.range.start as usize)),
            _ => None,
        };
        if let Some((memory, base)) = base
            && let Some(start) = base.checked_add_signed(offset as isize)
            && access.is_write
        {
            (self.visit)(memory, start..start + access.size as usize, access);
        }
        false
    }
}
