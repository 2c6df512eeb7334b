//! Going backwards: to a checkpoint, and from there forwards again.

use clstep_ir::address;
use clstep_runtime::LaunchError;
use clstep_runtime::stepping::{Old, Status};

use super::checkpoints::Checkpoint;
use super::{Event, Goal, Halt, Hit, Lookouts, Time, Timeline};

/// A search looks back this many ticks first, then further by this factor each time.
const FIRST_WINDOW: u64 = 1 << 12;
const WINDOW_GROWTH: u64 = 8;
const NEAR: u64 = 512;

impl Timeline {
    /// Goes to any time, stopping for nothing. Only a way into the future can be interrupted.
    pub fn seek(&mut self, time: Time) -> Result<Halt, LaunchError> {
        if time <= self.frontier.max(self.checked) {
            return self.rewind(time, Goal::END).map(|()| Halt::Reached);
        }
        self.advance(
            Goal {
                until: time,
                ..Goal::END
            },
            &Lookouts::default(),
        )
    }

    /// Goes to a time at which the launch has been, on behalf of a goal.
    pub(super) fn rewind(&mut self, time: Time, goal: Goal) -> Result<(), LaunchError> {
        if time.group < self.group {
            self.restore(time.group);
        } else if time < self.now() {
            self.live = Some(self.within_group.back_to(time.tick, &mut self.stepper));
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
                let live = self.live.as_ref().expect("the replay stays in the group");
                self.within_group.take(live);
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
        self.advance(goal, &Lookouts::default()).map(drop)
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
        // A snapshot lacks the memory that only the user writes.
        for event in self
            .events
            .range(start..=now)
            .flat_map(|(_, events)| events)
            .rev()
        {
            if let Event::Edit { address, old, .. } = event
                && self.lasting.contains(&address::split(*address).0)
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
        (self.group, self.live, self.checked) = (*group, None, start);
    }

    /// Goes back to just before a work-item left its previous stop point, or to a watched access
    /// that it has made since.
    pub fn step_back(
        &mut self,
        item: u32,
        lookouts: &Lookouts,
    ) -> Result<Option<Hit>, LaunchError> {
        let origin = self.now();
        loop {
            let arrival = self.live().progress[item as usize].since;
            self.seek(Time {
                tick: arrival.saturating_sub(1),
                ..origin
            })?;
            if matches!(self.status(item), Status::AtStatement | Status::NotStarted) {
                break;
            }
        }
        if lookouts.watches.is_empty() {
            return Ok(None);
        }
        let target = self.now();
        let hit = self.last_hit(target, origin, origin, lookouts)?;
        self.seek(hit.as_ref().map_or(target, |hit| hit.time))?;
        Ok(hit)
    }

    /// Goes back to the last hit before now. `Halt::Reached` says that there is none since the
    /// start of `first_group`, and leaves the launch anywhere in between.
    pub fn search_back(
        &mut self,
        first_group: u64,
        lookouts: &Lookouts,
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
            if let Some(hit) = self.last_hit(start, end, origin, lookouts)? {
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
        lookouts: &Lookouts,
    ) -> Result<Option<Hit>, LaunchError> {
        self.seek(start)?;
        let goal = Goal {
            until: end,
            is_interruptible: false,
            ..Goal::END
        };
        let mut last = None;
        while let Halt::Hit(hit) = self.advance(goal, lookouts)? {
            if hit.time < origin {
                last = Some(hit);
            }
        }
        Ok(last)
    }
}
