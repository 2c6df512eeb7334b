//! Running the whole launch unseen, to meet each work-item as it comes to a point.
//!
//! A group is stepped only until its work-items have come there. That is then undone, and the group
//! runs in optimised code, so that the next one finds memory as it would be.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use clstep_runtime::LaunchError;
use clstep_runtime::stepping::Status;

use super::observer::RunObserver;
use super::undo::UndoLog;
use super::{ArmedBreakpoint, Goal, Halt, StopConditions, Time, Timeline};
use crate::PointId;

/// A survey gives up after this long, since a group may never end.
pub const LONGEST_SURVEY: Duration = Duration::from_secs(30);
/// A work-item runs for this many ticks between two looks at the interrupt.
const SLICE: u64 = 1 << 20;

pub struct Survey<'a> {
    pub point: PointId,
    /// Each work-item is met when it has come to the point this often.
    pub visits: u64,
    /// Whether to meet the work-items of the group with this index.
    pub has_group: &'a dyn Fn(u64) -> bool,
    /// Is called with each work-item, whose group is then the timeline's present one.
    pub meet: &'a mut dyn FnMut(&Timeline, u32),
}

/// Why a survey has not met every work-item.
pub enum Cut {
    Interrupted,
    Deadlocked,
    Failed(LaunchError),
}

impl Timeline {
    /// Comes back to the present. If the survey was cut short, it gives the index of the group at
    /// which that happened, and why.
    pub fn survey(&mut self, mut survey: Survey) -> Result<Option<(u64, Cut)>, LaunchError> {
        let origin = self.now();
        let mut groups = 0..self.group_count;
        let Some(first) = groups.find(|&it| (survey.has_group)(self.stepper.nth_group(it))) else {
            return Ok(None);
        };
        self.restore(first.min(origin.group));
        let start = self.group;
        let kept = (self.history_end, self.deadlocked, self.fast_forward_groups);
        // It all counts as a replay, which prints nothing and finds nothing.
        (self.history_end, self.checked_until) = (Time::NEVER, Time::NEVER);
        let ((timer, cancelled), interrupt) = (channel::<()>(), self.interrupt.clone());
        interrupt.clear();
        let cut = std::thread::scope(|scope| {
            scope.spawn(move || {
                if cancelled.recv_timeout(LONGEST_SURVEY) == Err(RecvTimeoutError::Timeout) {
                    interrupt.raise();
                }
            });
            let _timer = timer;
            self.survey_groups(first, &mut survey).err()
        });
        let last = self.stepper.nth_group(self.group.min(self.group_count - 1));
        self.interrupt.clear();
        (self.history_end, self.deadlocked, self.fast_forward_groups) = kept;
        // Later checkpoints lack their findings.
        self.restore(start);
        self.replay(origin, Goal::END)?;
        Ok(cut.map(|cut| (last, cut)))
    }

    fn survey_groups(&mut self, first: u64, survey: &mut Survey) -> Result<(), Cut> {
        for group in first..self.group_count {
            if !(survey.has_group)(self.stepper.nth_group(group)) {
                continue;
            }
            let goal = Goal {
                until: Time::start_of(group),
                ..Goal::END
            };
            let halt = self.advance(goal, &StopConditions::default());
            match halt.map_err(Cut::Failed)? {
                Halt::Reached => {}
                Halt::Ended => return Err(Cut::Deadlocked),
                _ => return Err(Cut::Interrupted),
            }
            let mut log = UndoLog::default();
            let met = self.survey_group(survey, &mut log);
            log.undo(&mut self.stepper);
            self.running = None;
            met?;
        }
        Ok(())
    }

    /// Steps the group that has just started, and logs what it overwrites.
    fn survey_group(&mut self, survey: &mut Survey, log: &mut UndoLog) -> Result<(), Cut> {
        let mut stops = StopConditions::default();
        stops.add_breakpoint(&self.program, ArmedBreakpoint::unconditional(survey.point));
        self.stepper.count_findings(false);
        let order = self.stepper.item_order(self.group());
        let starts_there = self.is_at(order[0], survey.point);
        let mut visits = vec![u64::from(starts_there); order.len()];
        let mut awaited = order.clone();
        loop {
            self.arm(&stops, true);
            let mut waiting = Vec::new();
            for item in awaited {
                let visits = &mut visits[item as usize];
                while *visits < survey.visits && self.run_to(item, survey.point, log)? {
                    *visits += 1;
                }
                if *visits == survey.visits {
                    (survey.meet)(self, item);
                } else if self.stepper.status(self.group(), item) == Status::Waiting {
                    waiting.push(item);
                }
            }
            if waiting.is_empty() {
                return Ok(());
            }
            // Those that have been met must come to the barrier too.
            self.arm(&StopConditions::default(), true);
            for &item in &order {
                while self.run_to(item, survey.point, log)? {}
            }
            let mut observer = RunObserver {
                undo: Some((log, &self.global_allocations)),
                ..RunObserver::new(&*self.host, &self.kernel)
            };
            let running = self.running.as_mut().expect("the group has been started");
            if !self.stepper.release(&mut running.group, &mut observer) {
                return Ok(());
            }
            awaited = waiting;
        }
    }

    /// Runs a work-item until it halts at a point, or else says that it waits or has finished.
    fn run_to(&mut self, item: u32, point: PointId, log: &mut UndoLog) -> Result<bool, Cut> {
        while !self.interrupt.is_raised() {
            let mut observer = RunObserver {
                undo: Some((log, &self.global_allocations)),
                ..RunObserver::new(&*self.host, &self.kernel)
            };
            let running = self.running.as_mut().expect("the group has been started");
            let resumed = (self.stepper).resume(&mut running.group, item, SLICE, &mut observer);
            match resumed.map_err(Cut::Failed)? {
                (Status::Waiting | Status::Finished, _) => return Ok(false),
                (_, ticks) if ticks < SLICE || self.is_at(item, point) => return Ok(true),
                _ => {}
            }
        }
        Err(Cut::Interrupted)
    }

    fn is_at(&self, item: u32, point: PointId) -> bool {
        self.stack(item).first() == Some(&point)
    }
}
