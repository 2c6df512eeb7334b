//! Repeating a launch that has ended, on a timeline of its own.

use std::collections::BTreeMap;

use clstep_runtime::{Launch, LaunchError};

use super::fast_forward::FastForward;
use super::{Goal, Halt, StopConditions, Time, Timeline, UserEvent};

/// What the user did in a launch. With its inputs, that decides its whole course.
#[derive(Clone, Default)]
pub struct UserEvents(BTreeMap<Time, Vec<UserEvent>>);

impl UserEvents {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_edits(&self) -> bool {
        let mut events = self.0.values().flatten();
        events.any(|event| matches!(event, UserEvent::Edit { .. }))
    }
}

impl Timeline {
    pub fn user_events(&self) -> UserEvents {
        UserEvents(self.events.clone())
    }

    /// Makes a new timeline keep to the course that its launch took before.
    pub fn repeating(self, events: UserEvents) -> Timeline {
        Timeline {
            events: events.0,
            is_repeat: true,
            ..self
        }
    }

    /// Whether it repeats a launch, and the user has changed nothing in it.
    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }

    /// Goes back to before the first group, where a new timeline is.
    pub fn reset(&mut self) {
        self.restore(0);
    }

    /// Shows `look` the launch with the memory that it started from, and comes back.
    pub fn at_start<T>(&mut self, look: impl FnOnce(&Launch) -> T) -> Result<T, LaunchError> {
        let now = self.now();
        self.reset();
        let seen = look(self.launch());
        self.replay(now, Goal::END).map(|()| seen)
    }

    /// From the start, passes the groups in which nothing stops the launch. Says whether those are
    /// all. A search through many launches so takes one run of optimised code for each.
    pub fn pass_quiet_groups(&mut self, stops: &StopConditions) -> Result<bool, LaunchError> {
        self.arm(stops, true);
        while self.group < self.group_limit() {
            self.between_groups
                .take_if_due(self.group, self.print_count, &mut self.stepper)?;
            let Some(FastForward::Done) = self.fast_forward(Goal::END, stops)? else {
                return Ok(false);
            };
        }
        Ok(true)
    }

    /// Runs to the end, and notes each finding as one that has stopped the launch.
    pub fn meet_findings(&mut self) -> Result<(), LaunchError> {
        let stops = StopConditions {
            at_findings: true,
            ..StopConditions::default()
        };
        while let Halt::Hit(_) = self.advance(Goal::END, &stops)? {}
        Ok(())
    }
}
