//! Going backwards: to a checkpoint, and from there forwards again.

use clstep_ir::address;
use clstep_runtime::LaunchError;
use clstep_runtime::stepping::{Old, Status};

use super::checkpoints::Checkpoint;
use super::{Goal, Halt, Hit, StopConditions, Time, Timeline, UserEvent};

/// A search looks back this many ticks first, then further by this factor each time.
const FIRST_WINDOW: u64 = 1 << 12;
const WINDOW_GROWTH: u64 = 8;
/// After a long replay, a checkpoint is taken this many ticks before its end.
const NEAR: u64 = 512;

impl Timeline {
    /// Goes to any time, stopping for nothing. It can be interrupted only if that time is new.
    pub fn seek(&mut self, time: Time) -> Result<Halt, LaunchError> {
        if time <= self.history_end.max(self.checked_until) {
            return self.rewind(time, Goal::END).map(|()| Halt::Reached);
        }
        self.advance(
            Goal {
                until: time,
                ..Goal::END
            },
            &StopConditions::default(),
        )
    }

    /// Goes to where the last work-item has finished, but stays in its group.
    pub fn seek_end(&mut self) -> Result<Halt, LaunchError> {
        loop {
            // A deadlock ends the launch in an earlier group, which is known only then.
            match self.seek(Time::end_of(self.group_limit() - 1))? {
                Halt::Ended => {}
                halt => return Ok(halt),
            }
        }
    }

    /// From the end of a group, takes the work-item that finished last back to its closing brace,
    /// where its variables can still be seen. Returns that work-item.
    pub fn reopen(&mut self) -> Result<u32, LaunchError> {
        let item = self.running().last_to_run();
        if self.status(item) == Status::Finished {
            self.step_back(item, &StopConditions::default())?;
        }
        Ok(item)
    }

    /// Goes to a time at which the launch has been. `goal` is that of the run that needs this.
    pub(super) fn rewind(&mut self, time: Time, goal: Goal) -> Result<(), LaunchError> {
        if time.group < self.group {
            self.restore(time.group);
        } else if time < self.now() {
            self.running = Some(self.within_group.back_to(time.tick, &mut self.stepper));
            self.apply_events();
            // More steps back are likely, and should find a checkpoint close by.
            if time.tick - self.now().tick > 2 * NEAR {
                self.replay(
                    Time {
                        tick: time.tick - NEAR,
                        ..time
                    },
                    goal,
                )?;
                let running = self
                    .running
                    .as_ref()
                    .expect("the replay stays in the group");
                self.within_group.take(running);
            }
        }
        self.replay(time, goal)
    }

    pub(super) fn replay(&mut self, until: Time, goal: Goal) -> Result<(), LaunchError> {
        let goal = Goal {
            until,
            step: None,
            is_interruptible: false,
            ..goal
        };
        self.advance(goal, &StopConditions::default()).map(drop)
    }

    /// Goes back to a checkpoint between groups that is not after the start of `group`.
    pub(super) fn restore(&mut self, group: u64) {
        let now = self.now();
        let Checkpoint {
            group,
            print_count,
            snapshot,
        } = self.between_groups.back_to(group);
        self.print_count = *print_count;
        let start = Time::start_of(*group);
        // A snapshot holds only what the kernel may write, so the user's edits are undone one by one.
        for event in self
            .events
            .range(start..=now)
            .flat_map(|(_, events)| events)
            .rev()
        {
            if let UserEvent::Edit { address, old, .. } = event
                && self
                    .global_allocations
                    .contains(&address::split(*address).0)
            {
                self.stepper.undo(
                    *address,
                    Old {
                        bytes: old,
                        shadow: &[],
                    },
                );
            }
        }
        self.stepper.restore(snapshot);
        (self.group, self.running, self.checked_until) = (*group, None, start);
    }

    /// Goes back to just before a work-item left its previous stop point, or to a watched access
    /// that it has made since.
    pub fn step_back(
        &mut self,
        item: u32,
        stops: &StopConditions,
    ) -> Result<Option<Hit>, LaunchError> {
        let origin = self.now();
        loop {
            let arrival = self.running().progress[item as usize].since;
            self.seek(Time {
                tick: arrival.saturating_sub(1),
                ..origin
            })?;
            if matches!(self.status(item), Status::AtStatement | Status::NotStarted) {
                break;
            }
        }
        if stops.watched.is_empty() {
            return Ok(None);
        }
        let target = self.now();
        let hit = self.last_hit(target, origin, origin, stops)?;
        self.seek(hit.as_ref().map_or(target, |hit| hit.time))?;
        Ok(hit)
    }

    /// Goes back to the last hit before now. `Halt::Reached` says that there is none since the
    /// start of `first_group`, and leaves the launch anywhere in between.
    pub fn search_back(
        &mut self,
        first_group: u64,
        stops: &StopConditions,
    ) -> Result<Halt, LaunchError> {
        let origin = self.now();
        let (mut end, mut ticks, mut groups) = (origin, FIRST_WINDOW, 1);
        while end > Time::start_of(first_group) {
            let start = if end.tick > 0 {
                let tick = end.tick.saturating_sub(ticks);
                ticks = ticks.saturating_mul(WINDOW_GROWTH);
                Time { tick, ..end }
            } else {
                let group = end.group.saturating_sub(groups).max(first_group);
                groups = groups.saturating_mul(WINDOW_GROWTH);
                Time::start_of(group)
            };
            if let Some(hit) = self.last_hit(start, end, origin, stops)? {
                self.seek(hit.time)?;
                return Ok(Halt::Hit(hit));
            }
            if self.interrupt.is_raised() {
                return Ok(Halt::Interrupted);
            }
            end = start;
        }
        Ok(Halt::Reached)
    }

    /// Replays from `start` to `end`, for the last hit that comes before `origin`.
    fn last_hit(
        &mut self,
        start: Time,
        end: Time,
        origin: Time,
        stops: &StopConditions,
    ) -> Result<Option<Hit>, LaunchError> {
        self.seek(start)?;
        let goal = Goal {
            until: end,
            is_interruptible: false,
            ..Goal::END
        };
        let mut last = None;
        while let Halt::Hit(hit) = self.advance(goal, stops)? {
            if hit.time < origin {
                last = Some(hit);
            }
        }
        Ok(last)
    }
}
