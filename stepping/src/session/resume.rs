//! Resuming the launch, and continuing in both directions.

use clstep_runtime::LaunchError;
use clstep_runtime::stepping::Status;

use super::{Breakpoint, Destination, Reason, Session, Step, Stop};
use crate::timeline::{Goal, Halt, HitCause, StopConditions};

/// While one work-item runs, the others do no more than it needs to pass a barrier. They pass
/// breakpoints and watchpoints silently, but a finding of theirs still stops the launch.
#[derive(Clone, Debug)]
pub enum Action {
    /// Runs all work-items, or just one.
    Continue(Option<u32>),
    ContinueBack(Option<u32>),
    Step(u32, Step),
    StepBack(u32, Step),
    /// Goes anywhere in the program, forwards or backwards, and stops for nothing on the way.
    GoTo(Destination),
}

/// `None` when the launch has ended.
pub type Resumed = Result<Option<Stop>, LaunchError>;

impl Session {
    /// Runs to the next stop, which may be in another launch. `None` means that the host program is
    /// to go on: its launch has ended, or it has none.
    pub fn resume(&mut self, action: Action, breakpoints: &[Breakpoint]) -> Resumed {
        let from = self.launch_number();
        let resumed = match self.failure.take() {
            Some(failure) => Err(failure),
            None => self.act(action, breakpoints),
        };
        let stop = match resumed {
            Err(error) if self.is_in_past() => Some(self.give_up_replay(error)?),
            resumed => resumed?,
        };
        if let Some(stop) = &stop {
            self.last_stopped = stop.item;
            if self.launch_number() != from {
                self.warn_of_replay();
            }
        }
        self.keep_watched_value(stop.as_ref());
        Ok(stop)
    }

    fn act(&mut self, action: Action, breakpoints: &[Breakpoint]) -> Resumed {
        let has_group = self.timeline.as_ref().map(|it| it.has_group());
        let stops = |only| self.stop_conditions(breakpoints, only);
        let stop = match (action, has_group) {
            (Action::GoTo(destination), _) => return self.go_to(destination),
            (Action::ContinueBack(_), None) => {
                self.catch_up();
                Some(self.cross(|it| it.continue_into_past(breakpoints))?)
            }
            (Action::StepBack(..), None) => {
                self.catch_up();
                Some(self.cross(|it| it.step_into_past(0))?)
            }
            (_, None) => None,
            // A launch that has not started has no work-item to step, and no past.
            (_, Some(false)) => self.start_launch(breakpoints)?,
            (Action::Continue(only), _) => self.run_forwards(stops(only))?,
            (Action::ContinueBack(only), _) => Some(self.run_backwards(stops(only), breakpoints)?),
            (Action::Step(item, step), _) => self.step(item, step, stops(Some(item)))?,
            (Action::StepBack(item, step), _) => {
                Some(self.step_back(item, step, stops(Some(item)))?)
            }
        };
        match stop {
            None if self.is_in_past() => self.continue_to_present(breakpoints),
            stop => Ok(stop),
        }
    }

    /// Goes back to earlier launches, whose failure is none of the program's own launch.
    pub(super) fn cross(
        &mut self,
        go: impl FnOnce(&mut Session) -> Result<Stop, LaunchError>,
    ) -> Result<Stop, LaunchError> {
        go(self).or_else(|error| self.give_up_replay(error))
    }

    /// Stops at the start of a launch: after an interrupt the present one, and else the live one.
    fn give_up_replay(&mut self, error: LaunchError) -> Result<Stop, LaunchError> {
        if !self.interrupt.is_raised() {
            self.say(format!("The replay cannot go on: {error}."));
            self.leave_past();
        }
        match self.timeline {
            Some(_) => self.restart(0, None),
            None => Ok(Stop::new(0, Reason::Finished)),
        }
    }

    pub(super) fn run_forwards(&mut self, mut stops: StopConditions) -> Resumed {
        let has_breakpoint_at_end = stops.at_end;
        stops.at_end |= stops.only.is_some();
        let mut stop = self.run_to_next_stop(&stops)?;
        if let Some(stop) = &mut stop
            && matches!(stop.reason, Reason::Breakpoint)
            && !has_breakpoint_at_end
            && self.position(stop.item).stack.is_empty()
        {
            stop.reason = Reason::Finished;
        }
        Ok(stop)
    }

    fn run_to_next_stop(&mut self, stops: &StopConditions) -> Resumed {
        // After a watchpoint, its work-item may already be at a breakpoint.
        let mut arrived: Vec<u32> = self.shown.keys().copied().collect();
        arrived.retain(|&item| self.owes_arrival(item));
        for item in arrived {
            self.shown.remove(&item);
            if let Some(hit) = self.timeline().breakpoint(item, stops) {
                return Ok(Some(self.stop_at(hit)));
            }
        }
        let only = stops.only;
        if let Some(item) = only.filter(|&item| self.timeline().status(item) == Status::Finished) {
            return Ok(Some(self.stop_finished(item)));
        }
        // The user's own work-item should be the first to reach a breakpoint after a barrier.
        let present = self.timeline().now().group;
        let chosen = self.focus.filter(|&(group, _)| group == present);
        let chosen = chosen.filter(|_| !stops.breakpoints.is_empty());
        let focus = only.or(chosen.map(|(_, item)| item));
        let halt = self
            .timeline_mut()
            .advance(Goal { focus, ..Goal::END }, stops)?;
        match self.stop_for(halt, only) {
            None => self.rewind_to_late_finding(),
            stop => Ok(stop),
        }
    }

    fn run_backwards(
        &mut self,
        mut stops: StopConditions,
        breakpoints: &[Breakpoint],
    ) -> Result<Stop, LaunchError> {
        stops.at_end = false;
        let item = stops.only.unwrap_or(self.last_stopped);
        let item = item.min(self.item_count() - 1);
        // A breakpoint at the start of the present statement comes first.
        if self.is_shown_within_statement(item)
            && let Some(hit) = self.timeline().breakpoint(item, &stops)
            && let HitCause::Breakpoint(phase) = hit.cause
            && let position = self.position(item)
            && (hit.stack.first(), phase) < (position.stack.first(), position.phase)
        {
            return Ok(self.stop_at(hit));
        }
        self.shown.clear();
        let first_group = stops.only.map_or(0, |_| self.timeline().now().group);
        Ok(
            match self.timeline_mut().search_back(first_group, &stops)? {
                Halt::Hit(hit) => self.stop_back_at(hit),
                Halt::Interrupted => self.stop_interrupted(),
                _ if stops.only.is_none() => self.cross(|it| it.continue_into_past(breakpoints))?,
                Halt::Reached | Halt::Ended => {
                    let item = self.restart(first_group, stops.only)?.item;
                    Stop::new(item, Reason::StartOfHistory)
                }
            },
        )
    }
}
