//! The states from which the past is replayed, in bounded memory.
//!
//! Between groups, a checkpoint copies all writable memory. Within the present group, it copies
//! the group and logs what is overwritten in global memory. Both kinds are thinned so that they
//! lie densely near the present, which keeps a step back equally quick all through a launch.

use std::time::{Duration, Instant};

use clstep_runtime::LaunchError;
use clstep_runtime::stepping::{Snapshot, Stepper};

use super::group::RunningGroup;
use super::undo::UndoLog;

/// The memory for each kind of checkpoint. At least `FEWEST` are kept, however large they are.
const MEMORY: usize = 64 << 20;
const FEWEST: usize = 3;
const MOST: usize = 32;
const FEWEST_TICKS_APART: u64 = 1 << 15;
const LEAST_TIME_APART: Duration = Duration::from_millis(100);
/// Copying memory takes at most one part in this many of the time.
const COPYING_SHARE: u32 = 8;

/// The checkpoint to drop, if there are too many. It is never the first or the last.
fn least_useful(times: &[u64], size: usize) -> Option<usize> {
    let present = *times.last()?;
    let loss = |index: usize| {
        let (before, after) = (times[index - 1], times[index + 1]);
        (after - before) as f64 / (present - times[index]) as f64
    };
    let is_full = times.len() > (MEMORY / size.max(1)).clamp(FEWEST, MOST);
    (1..times.len() - 1)
        .filter(|_| is_full)
        .min_by(|&a, &b| loss(a).total_cmp(&loss(b)))
}

pub struct Checkpoint {
    /// The group that it precedes.
    pub group: u64,
    pub print_count: u64,
    pub snapshot: Snapshot,
}

pub struct BetweenGroups {
    snapshots: Vec<Checkpoint>,
    interval: Duration,
    last_taken: Instant,
}

impl BetweenGroups {
    pub fn new(stepper: &mut Stepper) -> Result<BetweenGroups, LaunchError> {
        let (interval, last_taken) = (Duration::ZERO, Instant::now());
        let mut checkpoints = BetweenGroups {
            snapshots: Vec::new(),
            interval,
            last_taken,
        };
        checkpoints.take_if_due(0, 0, stepper)?;
        Ok(checkpoints)
    }

    /// Takes a checkpoint if one is due.
    pub fn take_if_due(
        &mut self,
        group: u64,
        print_count: u64,
        stepper: &mut Stepper,
    ) -> Result<(), LaunchError> {
        let is_known = self
            .snapshots
            .last()
            .is_some_and(|last| last.group == group);
        if is_known || self.last_taken.elapsed() < self.interval {
            return Ok(());
        }
        let started = Instant::now();
        let snapshot = stepper.snapshot()?;
        self.interval = LEAST_TIME_APART.max(started.elapsed() * COPYING_SHARE);
        let size = snapshot.byte_size();
        self.snapshots.push(Checkpoint {
            group,
            print_count,
            snapshot,
        });
        let groups: Vec<u64> = self
            .snapshots
            .iter()
            .map(|checkpoint| checkpoint.group)
            .collect();
        if let Some(index) = least_useful(&groups, size) {
            self.snapshots.remove(index);
        }
        self.last_taken = Instant::now();
        Ok(())
    }

    /// Forgets the checkpoints after a group's start, and gives the last that remains.
    pub fn back_to(&mut self, group: u64) -> &Checkpoint {
        self.snapshots
            .retain(|checkpoint| checkpoint.group <= group);
        self.last_taken = Instant::now();
        self.snapshots.last().expect("the launch's start is kept")
    }
}

#[derive(Default)]
pub struct WithinGroup {
    /// Each with what was overwritten between it and the next.
    checkpoints: Vec<(RunningGroup, UndoLog)>,
    due: u64,
}

impl WithinGroup {
    pub fn restart(&mut self, running: &RunningGroup) {
        self.checkpoints.clear();
        self.due = 0;
        self.take_if_due(running);
    }

    /// The tick of the next checkpoint.
    pub fn due(&self) -> u64 {
        self.due
    }

    pub fn log(&mut self) -> &mut UndoLog {
        &mut self
            .checkpoints
            .last_mut()
            .expect("a group starts with a checkpoint")
            .1
    }

    pub fn take_if_due(&mut self, running: &RunningGroup) {
        if running.tick >= self.due {
            self.take(running);
        }
    }

    pub fn take(&mut self, running: &RunningGroup) {
        if self
            .checkpoints
            .last()
            .is_some_and(|(last, _)| last.tick == running.tick)
        {
            return;
        }
        self.add(running);
        let ticks: Vec<u64> = self
            .checkpoints
            .iter()
            .map(|(running, _)| running.tick)
            .collect();
        let logged: usize = self
            .checkpoints
            .iter()
            .map(|(_, log)| log.byte_size())
            .sum();
        if let Some(index) = least_useful(&ticks, running.group.byte_size() + logged / ticks.len())
        {
            let (_, later) = self.checkpoints.remove(index);
            self.checkpoints[index - 1].1.extend(&later);
        }
    }

    /// Takes global memory back to the last checkpoint that is not after a tick.
    pub fn back_to(&mut self, tick: u64, stepper: &mut Stepper) -> RunningGroup {
        loop {
            let (running, log) = self.checkpoints.pop().expect("the group's start is kept");
            log.undo(stepper);
            if running.tick <= tick {
                self.add(&running);
                return running;
            }
        }
    }

    fn add(&mut self, running: &RunningGroup) {
        self.due = running.tick + FEWEST_TICKS_APART.max(running.group.byte_size() as u64 / 4);
        self.checkpoints.push((running.clone(), UndoLog::default()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_start_and_stays_dense_near_the_present() {
        let mut times = Vec::new();
        for time in 0..100_000 {
            times.push(time);
            if let Some(index) = least_useful(&times, 1) {
                times.remove(index);
            }
        }
        assert_eq!((times.len(), times[0]), (MOST, 0));
        for pair in times.windows(2) {
            let (gap, age) = (pair[1] - pair[0], 100_000 - pair[1]);
            assert!(gap <= 2 * age, "{times:?}");
        }
    }
}
