//! Running a copy of the group ahead, to see what its work-items will hold when they reach a line.

use clstep_runtime::LaunchError;
use clstep_runtime::stepping::{Group, Status};

use super::observer::RunObserver;
use super::undo::UndoLog;
use super::{ArmedBreakpoint, Goal, Halt, StopConditions, Time, Timeline};
use crate::PointId;

/// The ticks that all work-items together may run ahead, in case one loops for ever.
const MOST_TICKS: u64 = 1 << 26;

/// Visits are counted by a replay, if that is no longer than this.
const MOST_REPLAYED_TICKS: u64 = 1 << 20;

impl Timeline {
    /// How often a work-item has come to a point since the last barrier; 1 if that is not known.
    pub fn visits(&mut self, item: u32, point: PointId) -> Result<u64, LaunchError> {
        let tick = self.running().released_at;
        if self.now().tick - tick > MOST_REPLAYED_TICKS {
            return Ok(1);
        }
        Ok(self.visits_since(tick, item, point)?.max(1))
    }

    /// The same since its start. It counts the return from a call that the work-item is in.
    pub fn all_visits(&mut self, item: u32, point: PointId) -> Result<u64, LaunchError> {
        let is_in_call = self.stack(item).iter().skip(1).any(|&it| it == point);
        Ok((self.visits_since(0, item, point)? + u64::from(is_in_call)).max(1))
    }

    fn visits_since(&mut self, tick: u64, item: u32, point: PointId) -> Result<u64, LaunchError> {
        let now = self.now();
        let mut stops = StopConditions {
            only: Some(item),
            ..StopConditions::default()
        };
        stops.add_breakpoint(&self.program, ArmedBreakpoint::unconditional(point));
        let goal = Goal {
            until: now,
            is_interruptible: false,
            ..Goal::END
        };
        self.seek(Time { tick, ..now })?;
        let mut visits = 0;
        while let Halt::Hit(_) = self.advance(goal, &stops)? {
            visits += 1;
        }
        Ok(visits)
    }

    /// Copies the group. In the copy, each work-item that has not moved since the last barrier runs
    /// until it has reached `point` `visits` times, or as far as it can. Returns the copy, and how
    /// many work-items ran. Global memory is left as it was.
    pub fn look_ahead(
        &mut self,
        point: PointId,
        visits: u64,
    ) -> Result<(Group, usize), LaunchError> {
        let mut group = self.group().clone();
        let is_behind =
            |item: &u32| matches!(self.status(*item), Status::NotStarted | Status::Released);
        let behind: Vec<u32> = (0..group.item_count()).filter(is_behind).collect();
        let mut stops = StopConditions::default();
        stops.add_breakpoint(&self.program, ArmedBreakpoint::unconditional(point));
        self.arm(&stops, true);
        self.stepper.count_findings(false);

        let mut log = UndoLog::default();
        let undo = Some((&mut log, &self.global_allocations));
        let mut observer = RunObserver {
            undo,
            ..RunObserver::new(&*self.host, &self.kernel)
        };
        let outcome = behind.iter().try_for_each(|&item| {
            let places = self.stepper.stack(&group, item);
            let is_there = self.program.points().stack(&places).first() == Some(&point);
            let mut budget = MOST_TICKS / behind.len() as u64;
            for _ in u64::from(is_there)..visits {
                let (status, ticks) =
                    self.stepper
                        .resume(&mut group, item, budget, &mut observer)?;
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
