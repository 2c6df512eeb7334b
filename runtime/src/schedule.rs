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
    /// Those that go on next, where the others still wait.
    freed: Vec<Batch>,
    /// For a random schedule, whose batches are single work-items.
    unshuffled: Vec<Batch>,
}

// SAFETY: the batches point into a `GroupState`, with which an order always stays.
unsafe impl Send for Order {}

impl Order {
    /// The group must have been started. Returns `false` if the launch was stopped meanwhile, or
    /// the group is deadlocked.
    pub fn run_group(&mut self, turn: &mut Turn, schedule: Schedule) -> bool {
        if std::mem::replace(&mut self.size, turn.group.size) != self.size {
            self.batches = (0..turn.group.batch_count())
                .map(|index| turn.group.batch(index))
                .collect();
            match schedule {
                Schedule::Reverse => self.batches.reverse(),
                Schedule::Random(_) => self.unshuffled = self.batches.clone(),
                _ => {}
            }
        }
        if let Schedule::Random(_) = schedule {
            let items = item_order(schedule, turn.group.index, self.unshuffled.len() as u32);
            self.batches.clear();
            (self.batches).extend(items.iter().map(|&item| self.unshuffled[item as usize]));
        }
        if let Schedule::Lockstep(width) = schedule {
            return run_in_lockstep(turn, width as usize);
        }
        let wide = turn.worker.compiled.unit.wide.as_ref();
        let (may_split, mut are_all_free) = (wide.is_some_and(|wide| wide.may_split), true);
        loop {
            if !turn.run(if are_all_free {
                &self.batches
            } else {
                &self.freed
            }) || may_split && !self.split_batches(turn)
                || turn.setup.failure.get().is_some()
            {
                return false;
            }
            let mut freed = match turn.release() {
                Freed::All => {
                    are_all_free = true;
                    continue;
                }
                Freed::Some(freed) => freed,
                Freed::None => return !turn.group.is_deadlocked,
            };
            are_all_free = false;
            self.freed.clear();
            freed.sort_unstable();
            if schedule == Schedule::Forward {
                (self.freed).extend(freed.iter().map(|&batch| self.batches[batch as usize]));
            } else {
                let is_freed = |batch: &&Batch| freed.binary_search(&batch.linear_id).is_ok();
                self.freed.extend(self.batches.iter().filter(is_freed));
            }
        }
    }

    /// Runs on the lanes that are parked while others of their batch wait for them, until each lane
    /// waits or has finished. Returns `false` if the launch was stopped.
    fn split_batches(&mut self, turn: &mut Turn) -> bool {
        let mut batch = 0;
        while let Some(&Batch { lanes, .. }) = self.batches.get(batch as usize) {
            if turn.waits_for_parked(batch, lanes) {
                // The frames may move, and the next group starts with whole batches.
                self.size = [0; 3];
                let Some(new) = turn.split(batch) else {
                    return false;
                };
                self.batches = (0..=new).map(|index| turn.group.batch(index)).collect();
                if !turn.run(&self.batches[new as usize..]) {
                    return false;
                }
            }
            batch += 1;
        }
        true
    }
}

fn run_in_lockstep(turn: &mut Turn, width: usize) -> bool {
    let items: Vec<u32> = (0..turn.group.item_count()).collect();
    let mut is_ready = vec![true; items.len()];
    loop {
        let mut warps = items.chunks(width);
        if !warps.all(|warp| run_warp(turn, warp, &mut is_ready))
            || turn.setup.failure.get().is_some()
        {
            return false;
        }
        match turn.release() {
            Freed::All => is_ready.fill(true),
            Freed::Some(freed) => freed.iter().for_each(|&it| is_ready[it as usize] = true),
            Freed::None => return !turn.group.is_deadlocked,
        }
    }
}

/// Steps a warp until it waits, yields or has finished.
fn run_warp(turn: &mut Turn, warp: &[u32], is_ready: &mut [bool]) -> bool {
    loop {
        let wave = (turn.worker).next_wave(turn.group, warp, |item| is_ready[item as usize]);
        if wave.is_empty() {
            return true;
        }
        for item in wave {
            turn.budget = 1;
            if !turn.run(&[turn.group.batch(item)]) {
                return false;
            }
            turn.worker.note_step(turn.group, item);
            let suspension = turn.worker.suspension(turn.group.frame(item));
            let events = &turn.worker.compiled.unit.tables.events;
            is_ready[item as usize] =
                suspension.is_some_and(|(_, it)| matches!(events[it], Event::Statement));
            if let Some((site, _)) = suspension
                && turn.stop.load(Ordering::Relaxed) != 0
            {
                turn.stopped_at(&site.clone(), item);
                return false;
            }
        }
    }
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

/// The numbers below `count`, in order of their hashes.
fn shuffled(seed: u64, count: u32) -> Vec<u32> {
    let ranks: Vec<u64> = (0..count)
        .map(|item| mix(mix(seed) ^ u64::from(item)))
        .collect();
    // Hashes are spread evenly, so counting their leading bits nearly sorts them.
    let bits = (4 * count).next_power_of_two().ilog2().max(1);
    let bucket = |rank: u64| (rank >> (u64::BITS - bits)) as usize;
    let mut ends = vec![0u16; 1 << bits];
    ranks.iter().for_each(|&rank| ends[bucket(rank)] += 1);
    let mut total = 0;
    for end in &mut ends {
        total += *end;
        *end = total;
    }
    let mut items = vec![0; count as usize];
    for (item, &rank) in (0..).zip(&ranks) {
        ends[bucket(rank)] -= 1;
        items[usize::from(ends[bucket(rank)])] = item;
    }
    for next in 1..items.len() {
        let mut at = next;
        while at > 0 && ranks[items[at - 1] as usize] > ranks[items[at] as usize] {
            items.swap(at - 1, at);
            at -= 1;
        }
    }
    items
}

/// The order in which [`Order::run_group`] takes a group's work-items.
pub(crate) fn item_order(schedule: Schedule, group: u64, count: u32) -> Vec<u32> {
    match schedule {
        Schedule::Reverse => (0..count).rev().collect(),
        Schedule::Random(seed) => shuffled(mix(seed) ^ group, count),
        _ => (0..count).collect(),
    }
}

/// The finaliser of SplitMix64. Ours, so that a seed means the same in every release.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_orders_work_items_by_their_hashes() {
        for count in [1, 2, 7, 256, crate::MAX_GROUP_SIZE as u32] {
            let mut expected: Vec<u32> = (0..count).collect();
            expected.sort_by_key(|&item| mix(mix(mix(5) ^ 3) ^ u64::from(item)));
            assert_eq!(item_order(Schedule::Random(5), 3, count), expected);
        }
    }
}
