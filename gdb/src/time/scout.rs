//! A look at what a group's work-items will hold when they come to a line.

use clstep_runtime::LaunchError;
use clstep_runtime::stepping::{Group, Status};

use super::lookouts::Witness;
use super::undo::UndoLog;
use super::{Lookouts, Timeline, frames};

/// Shared among the work-items, so that an endless loop ends the look.
const MOST_TICKS: u64 = 1 << 26;

impl Timeline {
    /// A copy of the group in which the work-items that have not moved since the last barrier
    /// have run up to a slot, or else as far as they can; and how many those are.
    pub fn scout(&mut self, slot: u64) -> Result<(Group, usize), LaunchError> {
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
            if frames(&self.symbols, &self.stepper.stack(&group, item))[0] == slot {
                return Ok(());
            }
            let budget = MOST_TICKS / behind.len() as u64;
            self.stepper
                .resume(&mut group, item, budget, &mut witness)
                .map(drop)
        });
        log.undo(&mut self.stepper);
        outcome.map(|()| (group, behind.len()))
    }
}
