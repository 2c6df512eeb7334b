//! Runs one work-group to its end, with its work-items in the order of the schedule.

use std::sync::atomic::Ordering;

use clstep_jit::Batch;
use clstep_passes::Event;

use crate::Schedule;
use crate::worker::{Freed, Turn};

/// The batches of the last group, to be used again while groups have the same size.
#[derive(Default)]
pub(crate) struct Order {
    size: [u64; 3],
    batches: Vec<Batch>,
}

// SAFETY: the batches point into a `GroupState`, with which an order always stays.
unsafe impl Send for Order {}

impl Order {
    /// The group must have been started. Returns `false` if the launch was stopped meanwhile.
    pub fn run_group(&mut self, turn: &mut Turn, schedule: Schedule) -> bool {
        if std::mem::replace(&mut self.size, turn.group.size) != self.size
            || matches!(schedule, Schedule::Random(_))
        {
            self.batches = (0..turn.group.batch_count())
                .map(|index| turn.group.batch(index))
                .collect();
            match schedule {
                Schedule::Reverse => self.batches.reverse(),
                Schedule::Random(seed) => shuffle(&mut self.batches, mix(seed) ^ turn.group.index),
                _ => {}
            }
        }
        let mut some: Option<Vec<Batch>> = None;
        loop {
            let batches = some.as_ref().unwrap_or(&self.batches);
            let is_complete = match schedule {
                Schedule::Lockstep(width) => batches
                    .chunks(width as usize)
                    .all(|warp| run_in_lockstep(turn, warp)),
                _ => turn.run(batches),
            };
            if !is_complete || turn.setup.failure.get().is_some() {
                return false;
            }
            some = match turn.release() {
                Freed::All => None,
                Freed::Some(freed) => Some(
                    freed
                        .into_iter()
                        .map(|index| turn.group.batch(index))
                        .collect(),
                ),
                Freed::None => return true,
            };
        }
    }
}

/// Always steps those that are furthest behind in the code, so that a warp comes together again
/// after a branch.
fn run_in_lockstep(turn: &mut Turn, warp: &[Batch]) -> bool {
    let place = |turn: &Turn, batch: &Batch| -> Vec<usize> {
        turn.worker
            .suspended_at(turn.group.frame(batch.linear_id))
            .map(|site| std::ptr::from_ref(site).addr())
            .collect()
    };
    let mut running: Vec<_> = warp
        .iter()
        .map(|batch| (place(turn, batch), *batch))
        .collect();
    while let Some(last) = running.iter().map(|(place, _)| place).min().cloned() {
        let mut is_stopped = false;
        running.retain_mut(|(at, batch)| {
            if *at != last || is_stopped {
                return true;
            }
            turn.budget = 1;
            is_stopped = !turn.run(&[*batch]);
            *at = place(turn, batch);
            let Some((site, event)) = turn.worker.suspension(turn.group.frame(batch.linear_id))
            else {
                return false;
            };
            let goes_on = matches!(
                turn.worker.compiled.unit.tables.events[event],
                Event::Statement
            );
            if turn.stop.load(Ordering::Relaxed) != 0 {
                turn.stopped_at(&site.clone(), batch.linear_id);
                is_stopped = true;
            }
            goes_on
        });
        if is_stopped {
            return false;
        }
    }
    true
}

/// The group that runs as the `ordinal`th of `count`.
pub(crate) fn nth_group(schedule: Schedule, ordinal: u64, count: u64) -> u64 {
    // A prime above any count of groups is coprime to it, and so steps through them all.
    const STEP: u128 = (1 << 61) - 1;
    match schedule {
        Schedule::Reverse => count - 1 - ordinal,
        Schedule::Random(seed) => {
            ((u128::from(ordinal) * STEP + u128::from(mix(seed))) % u128::from(count)) as u64
        }
        _ => ordinal,
    }
}

fn shuffle(batches: &mut [Batch], seed: u64) {
    batches.sort_by_key(|batch| shuffled_rank(seed, batch.linear_id));
}

fn shuffled_rank(seed: u64, item: u32) -> u64 {
    mix(mix(seed) ^ u64::from(item))
}

/// The order in which [`Order::run_group`] takes a group's work-items.
pub(crate) fn item_order(schedule: Schedule, group: u64, count: u32) -> Vec<u32> {
    let mut items: Vec<u32> = (0..count).collect();
    match schedule {
        Schedule::Reverse => items.reverse(),
        Schedule::Random(seed) => items.sort_by_key(|&item| shuffled_rank(mix(seed) ^ group, item)),
        _ => {}
    }
    items
}

/// The finaliser of SplitMix64. Ours, so that a seed means the same in every release.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}
