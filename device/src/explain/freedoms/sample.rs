//! A few of a large launch's work-groups, so that the many runs of a search are quick.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use clstep_ir::{Binary, Block, BlockData, Builder, Compare, Module, Op, Query, Ty};
use clstep_launch::Outcome;
use clstep_runtime::Program;

use crate::experiment::{Case, Run, Trial, program_of, with_builder};

/// What a sample aims at: this many work-items, or fewer if they take longer than this.
const ITEMS: u64 = 4096;
const DURATION: Duration = Duration::from_millis(20);
/// A sample is not worth its preparation unless it leaves out nearly everything.
const MIN_STRIDE: u64 = 16;

pub(super) struct Sample {
    pub program: Arc<Program>,
    pub ours: Run,
    /// The device's result where the sample's groups write, and the sample's own elsewhere, so that
    /// the groups that are left out show no difference.
    pub theirs: Outcome,
}

impl Sample {
    pub fn of(case: &Case, whole: &Run) -> Option<Sample> {
        let items: u64 = case.snapshot.range.global.iter().product();
        let by_time = case.duration.div_duration_f64(DURATION) as u64;
        // An odd stride does not stay in one column of a grid.
        let stride =
            Some((items / ITEMS).max(by_time) | 1).filter(|&stride| stride >= MIN_STRIDE)?;
        let program = program_of(every_nth_group(case, stride)).ok()?;
        let ours = case
            .run(&Trial {
                program: program.clone(),
                time_factor: 5,
                ..case.trial()
            })
            .ok()?;

        // Where the sample differs from the whole launch, a group that is left out would have
        // written.
        let mut memories = case.theirs.memories.clone();
        let contents: BTreeMap<_, _> = case.contents(&ours.memories).into_iter().collect();
        case.differences(&ours.memories, &whole.memories, |parameter, number| {
            let found = &contents[&parameter];
            let (memory, element) = case.element_at(parameter, &found.layout, number.index);
            let slot = &found.layout.slots[number.slot];
            // The last element may be cut short.
            let bytes = memories[memory].iter_mut().skip(element + slot.offset);
            let own = &number.ours.to_le_bytes()[..slot.scalar.size() as usize];
            bytes.zip(own).for_each(|(byte, own)| *byte = *own);
        });
        drop(contents);
        Some(Sample {
            program,
            ours,
            theirs: Outcome {
                memories,
                printed: None,
            },
        })
    }
}

/// The module, with a kernel from which all other groups return at once.
fn every_nth_group(case: &Case, stride: u64) -> Module {
    let mut module = case.module().clone();
    let function = &mut module.functions[case.signature().kernel.function];
    with_builder(function, |builder| skip_other_groups(builder, stride));
    module
}

fn skip_other_groups(builder: &mut Builder, stride: u64) {
    let entry = std::mem::take(&mut builder.function.blocks[Block::ENTRY]);
    builder.function.blocks[Block::ENTRY].params = entry.params.clone();
    let body = builder.function.blocks.push(BlockData {
        params: Default::default(),
        ..entry
    });

    let zero = builder.constant(Ty::I64, 0);
    let group = (0..3).rev().fold(zero, |outer, axis| {
        let axis = builder.constant(Ty::I32, axis);
        let [count, id] = [Query::NumGroups, Query::GroupId]
            .map(|query| builder.value(Op::WorkItem(query), &[axis], Ty::I64));
        let before = builder.binary(Binary::Mul, outer, count);
        builder.binary(Binary::Add, before, id)
    });
    let stride = builder.constant(Ty::I64, stride);
    let rest = builder.binary(Binary::URem, group, stride);
    let (is_chosen, exit) = (
        builder.compare(Compare::Eq, rest, zero),
        builder.add_block(&[]),
    );
    builder.branch(is_chosen, body, exit);
    builder.switch_to(exit);
    builder.ret(&[]);
}
