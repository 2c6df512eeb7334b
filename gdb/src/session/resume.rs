//! Stepping and continuing, in both directions.

use std::ops::Range;

use clstep_runtime::LaunchError;
use clstep_runtime::stepping::Status;

use super::{ABOUT_TO_RUN, PARTLY_DONE, Reason, Session, Stop};
use crate::symbols::SLOT_SIZE;
use crate::time::{Goal, Halt, Hit, HitCause, Lookouts};
use crate::{Dialect, WorkItem, machine};

#[derive(Clone, Debug)]
pub enum Action {
    /// All work-items, or just one while the others do no more than it needs.
    Continue(Option<u32>),
    /// One step, and more while the program counter stays in the range.
    Step(u32, Range<u64>),
    ContinueBack(Option<u32>),
    StepBack(u32),
}

/// `None` when the launch has ended, or there was none.
type Outcome = Result<Option<Stop>, LaunchError>;

impl Session {
    pub fn resume(&mut self, action: Action) -> Outcome {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        if self.timeline.is_none() {
            return Ok(self.resume_host(action));
        }
        if !self.timeline().has_group() {
            // Only a `continue` of all threads comes from one launch to the next.
            return self.go_on(None);
        }
        let count = self.thread_count();
        let existing = |item: u32| if item < count { item } else { 0 };
        match action {
            Action::Continue(only) => match self.destination.take() {
                Some((group, item)) => self.travel(group, item).map(Some),
                None => self.go_on(only.map(existing).or_else(|| self.item_crossing_a_call())),
            },
            Action::Step(item, range) => self.step(existing(item), range),
            Action::ContinueBack(only) => self
                .go_back(only.map(existing).or_else(|| self.item_crossing_a_call()))
                .map(Some),
            Action::StepBack(item) => self.step_back(existing(item)).map(Some),
        }
    }

    fn resume_host(&mut self, action: Action) -> Option<Stop> {
        let reason = match action {
            Action::Continue(_) => return None,
            Action::Step(..) if self.host_address == machine::JIT_HOOK => {
                return Some(self.stop_in_host(machine::JIT_HOOK + ABOUT_TO_RUN, Reason::Step));
            }
            Action::Step(..) => {
                self.messages
                    .push("No kernel is running; `continue` lets the program go on.\n".into());
                Reason::Other("no kernel is running")
            }
            Action::ContinueBack(_) | Action::StepBack(_) => Reason::Start,
        };
        Some(Stop { item: 0, reason })
    }

    fn go_on(&mut self, only: Option<u32>) -> Outcome {
        let mut lookouts = self.lookouts(only);
        lookouts.ends |= only.is_some();
        let is_behind = |item: &u32| {
            *item < self.thread_count() && self.pose(*item).is_some_and(|it| it.is_behind)
        };
        for item in self
            .poses
            .keys()
            .copied()
            .filter(is_behind)
            .collect::<Vec<_>>()
        {
            self.poses.remove(&item);
            if let Some(hit) = self.timeline().breakpoint(item, &lookouts) {
                return Ok(Some(self.stop_at(hit)));
            }
        }
        if let Some(item) = only.filter(|&item| self.timeline().status(item) == Status::Finished) {
            return Ok(Some(self.stop_finished(item)));
        }
        // The user's own work-item should be the first to reach a breakpoint after a barrier.
        let group = self.timeline().now().group;
        let chosen = self
            .chosen
            .filter(|chosen| chosen.0 == group && !lookouts.breakpoints.is_empty());
        let focus = only.or(chosen.map(|(_, item)| item));
        let halt = self
            .timeline_mut()
            .advance(Goal { focus, ..Goal::END }, &lookouts)?;
        match self.stop_for(halt, only) {
            None => self.rewind_to_late_finding(),
            stop => Ok(stop),
        }
    }

    fn step(&mut self, item: u32, range: Range<u64>) -> Outcome {
        let lookouts = self.lookouts(Some(item));
        loop {
            let stop = self.step_once(item, &lookouts)?;
            let is_plain = matches!(
                stop,
                Some(Stop {
                    reason: Reason::Step,
                    ..
                })
            );
            if !is_plain || !range.contains(&self.frames(item)[0]) {
                return Ok(stop);
            }
        }
    }

    fn step_once(&mut self, item: u32, lookouts: &Lookouts) -> Outcome {
        let frames = self.frames(item);
        if frames[0].is_multiple_of(SLOT_SIZE) {
            self.set_pose(item, frames, ABOUT_TO_RUN, false);
            return Ok(Some(Stop {
                item,
                reason: Reason::Step,
            }));
        }
        let halt = if self.pose(item).is_some_and(|pose| pose.is_behind) {
            self.poses.remove(&item);
            self.timeline()
                .breakpoint(item, lookouts)
                .map_or(Halt::Reached, Halt::Hit)
        } else if self.timeline().status(item) == Status::Finished {
            return Ok(Some(self.stop_finished(item)));
        } else {
            let goal = Goal {
                step: Some(item),
                focus: Some(item),
                ..Goal::END
            };
            self.timeline_mut().advance(goal, lookouts)?
        };
        Ok(self.stop_for(halt, Some(item)))
    }

    fn go_back(&mut self, only: Option<u32>) -> Result<Stop, LaunchError> {
        let mut lookouts = self.lookouts(only);
        lookouts.ends = false;
        let item = only.unwrap_or(self.stop.item).min(self.thread_count() - 1);
        if self.pose(item).is_some_and(|pose| !pose.is_behind)
            && let Some(hit) = self.timeline().breakpoint(item, &lookouts)
            && hit.frames[0] < self.frames(item)[0]
        {
            return Ok(self.stop_at(hit));
        }
        self.poses.clear();
        let first_group = if only.is_some() {
            self.timeline().now().group
        } else {
            0
        };
        Ok(
            match self.timeline_mut().search_back(first_group, &lookouts)? {
                Halt::Hit(hit) => self.stop_back_at(hit),
                Halt::Interrupted => self.stop_interrupted(),
                Halt::Reached | Halt::Ended => Stop {
                    reason: Reason::Start,
                    ..self.restart(first_group, only)?
                },
            },
        )
    }

    fn step_back(&mut self, item: u32) -> Result<Stop, LaunchError> {
        let is_at_stop_point = self.timeline().status(item) == Status::AtStatement;
        let is_past_it = self.pose(item).is_some_and(|pose| !pose.is_behind)
            && self.frames(item) != self.timeline().frames(item);
        if is_at_stop_point && is_past_it {
            self.poses.remove(&item);
            return Ok(Stop {
                item,
                reason: Reason::Step,
            });
        }
        if self.timeline().ticks_of(item) <= 1 {
            return Ok(Stop {
                item,
                reason: Reason::Start,
            });
        }
        let watches = self.lookouts(Some(item)).watches;
        self.poses.clear();
        let lookouts = Lookouts {
            watches,
            only: Some(item),
            ..Lookouts::default()
        };
        if let Some(hit) = self.timeline_mut().step_back(item, &lookouts)? {
            return Ok(self.stop_back_at(hit));
        }
        self.set_pose(item, self.frames(item), ABOUT_TO_RUN, false);
        Ok(Stop {
            item,
            reason: Reason::Step,
        })
    }

    /// `item` is the one that was being stepped.
    pub(super) fn stop_for(&mut self, halt: Halt, item: Option<u32>) -> Option<Stop> {
        let mut stop = match halt {
            Halt::Ended => return None,
            Halt::Hit(hit) => self.stop_at(hit),
            Halt::Interrupted => self.stop_interrupted(),
            Halt::Reached => Stop {
                item: item.unwrap_or(0),
                reason: Reason::Step,
            },
        };
        // lldb takes no notice of a thread that it has not resumed.
        if let Some(item) = item.filter(|&item| item != stop.item && self.dialect == Dialect::Lldb)
        {
            if matches!(stop.reason, Reason::Finding(_)) {
                let id = WorkItem(self.timeline().global_id(stop.item));
                self.messages
                    .push(format!("`cl item {id}` goes to that work-item.\n"));
            }
            stop.item = item;
        }
        if item == Some(stop.item) && self.frames(stop.item)[0] == machine::FINISHED {
            let id = WorkItem(self.timeline().global_id(stop.item));
            self.messages
                .push(format!("Work-item {id} has finished.\n"));
        }
        Some(stop)
    }

    pub(super) fn stop_interrupted(&self) -> Stop {
        Stop {
            item: self.timeline().current_item(),
            reason: Reason::Interrupt,
        }
    }

    fn stop_finished(&mut self, item: u32) -> Stop {
        let id = WorkItem(self.timeline().global_id(item));
        let advice = "`cl item` goes to another, and `continue` runs the rest";
        self.messages
            .push(format!("Work-item {id} has finished; {advice}.\n"));
        Stop {
            item,
            reason: Reason::Other("finished"),
        }
    }

    /// The stop for a hit that lay ahead.
    pub(super) fn stop_at(
        &mut self,
        Hit {
            item,
            frames,
            cause,
            ..
        }: Hit,
    ) -> Stop {
        let reason = match cause {
            HitCause::Breakpoint => {
                let address = frames[0];
                self.set_pose(item, frames, address % SLOT_SIZE, false);
                let is_set = self.breakpoints.addresses.contains(&address);
                if is_set {
                    Reason::Breakpoint
                } else {
                    Reason::Other("finished")
                }
            }
            HitCause::Watch(watchpoint) => {
                let has_arrived = self.timeline().status(item) != Status::Waiting;
                if frames.len() > 1 {
                    self.set_pose(item, frames, PARTLY_DONE, has_arrived);
                }
                Reason::Watchpoint(watchpoint)
            }
            HitCause::Finding(finding) => {
                self.pose_within_statement(item, frames);
                self.messages
                    .push(format!("\n{}", finding.render(None, false)));
                Reason::Finding(finding)
            }
        };
        Stop { item, reason }
    }

    /// The stop for a hit that lay behind. A watched access is then about to be made.
    fn stop_back_at(&mut self, hit: Hit) -> Stop {
        let HitCause::Watch(watchpoint) = hit.cause else {
            return self.stop_at(hit);
        };
        self.pose_within_statement(hit.item, hit.frames);
        Stop {
            item: hit.item,
            reason: Reason::Watchpoint(watchpoint),
        }
    }

    /// Shows the line of `frames`, if it is in the call in which the work-item rests.
    fn pose_within_statement(&mut self, item: u32, frames: Vec<u64>) {
        let resting = self.timeline().frames(item);
        let is_same_call = frames.get(1..) == resting.get(1..);
        self.set_pose(
            item,
            if is_same_call { frames } else { resting },
            ABOUT_TO_RUN,
            false,
        );
    }
}
