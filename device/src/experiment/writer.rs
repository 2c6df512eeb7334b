//! Finds the work-item and the line that wrote a number last.

use anyhow::Result;
use clstep_ir::address::{self, Allocation};
use clstep_launch::{Arg, Mismatch};
use clstep_runtime::stepping::{Access, Observer, Old, Stepper};
use clstep_runtime::{Control, Location};

use super::case::Case;

#[derive(Clone, Debug)]
pub(crate) struct Writer {
    pub work_item: [u64; 3],
    pub location: Location,
}

/// One answer for each number, which comes with its parameter.
pub(crate) fn writers(case: &Case, numbers: &[(usize, Mismatch)]) -> Result<Vec<Option<Writer>>> {
    let (trial, args) = (case.trial(), &case.snapshot.args);
    let launch = case.prepare(&trial.program)?.launch;
    let bytes = numbers
        .iter()
        .map(|(parameter, mismatch)| byte_of(case, *parameter, mismatch));
    let mut watch = Watch {
        args,
        bytes: bytes.collect(),
        last: vec![None; numbers.len()],
    };

    let mut stepper = Stepper::new(&launch, &launch.program, &case.settings(&trial))?;
    for (parameter, arg) in (0..).zip(args) {
        let is_watched = |(memory, _)| watch.bytes.iter().any(|&(watched, _)| watched == memory);
        if arg.window().is_some_and(is_watched) {
            stepper.observe(Allocation::Parameter(parameter), false, true);
        }
    }
    stepper.run_groups(0..launch.range.group_count(), &mut watch, &Control::new())?;
    let writer = |access: Access| Writer {
        work_item: launch.range.global_id(access.group, access.item),
        location: case.locate(access.span),
    };
    Ok(watch
        .last
        .into_iter()
        .map(|access| access.map(writer))
        .collect())
}

/// The memory that holds a number, and the first of its bytes that differs.
fn byte_of(case: &Case, parameter: usize, mismatch: &Mismatch) -> (usize, u64) {
    let contents = case.signature().contents(
        parameter,
        &case.snapshot.args[parameter],
        &case.theirs.memories,
    );
    let layout = contents.expect("only a buffer has mismatches").layout;
    let (memory, element) = case.element_at(parameter, &layout, mismatch.index);
    let within = (mismatch.ours ^ mismatch.theirs).trailing_zeros() / 8;
    (
        memory,
        (element + layout.slots[mismatch.slot].offset) as u64 + u64::from(within),
    )
}

struct Watch<'a> {
    args: &'a [Arg],
    bytes: Vec<(usize, u64)>,
    last: Vec<Option<Access>>,
}

impl Observer for Watch<'_> {
    fn access(&mut self, access: Access, _: Old) -> bool {
        if let (Allocation::Parameter(parameter), offset) = address::split(access.address)
            && let Some((memory, window)) = self.args[parameter as usize].window()
        {
            let start = (window.start as u64).wrapping_add_signed(offset);
            for (&(watched, byte), last) in self.bytes.iter().zip(&mut self.last) {
                if access.is_write && watched == memory && byte.wrapping_sub(start) < access.size {
                    *last = Some(access);
                }
            }
        }
        false
    }
}
