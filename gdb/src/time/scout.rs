//! A look at what a group's work-items will hold when they come to a line.

use clstep_runtime::LaunchError;
use clstep_runtime::stepping::{Group, Status};

use super::lookouts::Witness;
use super::undo::UndoLog;
use super::{Breakpoint, Goal, Halt, Lookouts, Time, Timeline, frames};

/// Shared among the work-items, so that an endless loop ends the look.
const MOST_TICKS: u64 = 1 << 26;

/// Visits are counted by a replay, if that is no longer than this.
const MOST_REPLAYED_TICKS: u64 = 1 << 20;

impl Timeline {
    /// How often a work-item has come to a slot since the last barrier; 1 if that is not known.
    pub fn visits(&mut self, item: u32, slot: u64) -> Result<u64, LaunchError> {
        let (now, tick) = (self.now(), self.live().released_at);
        if now.tick - tick > MOST_REPLAYED_TICKS {
            return Ok(1);
        }
        let mut lookouts = Lookouts {
            only: Some(item),
            ..Lookouts::default()
        };
        let breakpoint = Breakpoint {
            address: slot,
            conditions: Vec::new(),
        };
        lookouts.breakpoints.insert(slot, vec![breakpoint]);
        let goal = Goal {
            until: now,
            is_interruptible: false,
            ..Goal::END
        };
        self.seek(Time { tick, ..now })?;
        let mut visits = 0;
        while let Halt::Hit(_) = self.advance(goal, &lookouts)? {
            visits += 1;
        }
        Ok(visits.max(1))
    }

    /// A copy of the group in which the work-items that have not moved since the last barrier
    /// have come to a slot so often, or else run as far as they can; and how many those are.
    pub fn scout(&mut self, slot: u64, visits: u64) -> Result<(Group, usize), LaunchError> {
        let mut group = self.group().clone();
        let is_behind =
            |item: &u32| matches!(self.status(*item), Status::NotStarted | Status::Released);
        let behind: Vec<u32> = (0..group.item_count()).filter(is_behind).collect();
        let mut lookouts = Lookouts::default();
        lookouts.breakpoints.insert(slot, Vec::new());
        self.aim(&lookouts, true);
        self.stepper.count_findings(false);

        let mut log = UndoLog::default();
        let undo = Some((&mut log, &self.lasting));
        let mut witness = Witness {
            undo,
            ..Witness::new(&*self.host, &self.kernel)
        };
        let outcome = behind.iter().try_for_each(|&item| {
            let is_there = frames(&self.symbols, &self.stepper.stack(&group, item))[0] == slot;
            let mut budget = MOST_TICKS / behind.len() as u64;
            for _ in u64::from(is_there)..visits {
                let (status, ticks) =
                    self.stepper
                        .resume(&mut group, item, budget, &mut witness)?;
                budget = budget.saturating_sub(ticks);
                if status != Status::AtStatement || budget == 0 {
                    break;
                }
            }
            Ok(())
        });
        log.undo(&mut self.stepper);
        outcome.map(|()| (group, behind.len()))
    }
}
