//! Running whole groups in optimised code, on the bet that nothing in them stops the launch.
//! A lost bet is taken back, and the group that lost it is then stepped.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clstep_runtime::{End, LaunchError};

use super::lookouts::{Prints, Witness};
use super::{Goal, Lookouts, Time, Timeline};

/// Sprints grow to about this length, so that checkpoints and prints come often enough.
const LENGTH: Duration = Duration::from_millis(10);
const MOST_HELD_BYTES: usize = 16 << 20;

pub enum Sprint {
    Done,
    /// The present group has something that needs stepping.
    Failed,
    /// The present group was running.
    Interrupted,
}

impl Timeline {
    /// Starts between groups. `None` if the next group must be stepped in any case.
    pub(super) fn sprint(
        &mut self,
        goal: Goal,
        lookouts: &Lookouts,
    ) -> Result<Option<Sprint>, LaunchError> {
        let now = self.now();
        let end = self.next_landmark(goal).group.min(self.group_count);
        let end = end.min(now.group.saturating_add(self.stride));
        let has_history = self.events.contains_key(&now) || self.findings.contains_key(&now);
        let is_interrupted = goal.is_interruptible && self.interrupt.is_raised();
        if end == now.group || now >= goal.until || has_history || is_interrupted {
            return Ok(None);
        }

        self.aim(lookouts, false);
        let control = if goal.is_interruptible {
            self.interrupt.new_control()
        } else {
            Arc::default()
        };
        let (mut text, mut json) = (Vec::new(), Vec::new());
        let mut hold = |more_text: &[u8], more_json: &[u8]| {
            text.extend(more_text);
            json.extend(more_json);
            if text.len() + json.len() > MOST_HELD_BYTES {
                control.interrupt();
            }
        };
        let can_fail = goal.is_interruptible || lookouts.findings || !lookouts.watches.is_empty();
        let is_unchecked = now >= self.checked;
        let mut witness = Witness {
            prints: match now >= self.frontier && !goal.is_trial {
                true if can_fail => Prints::Held(&mut hold),
                true => Prints::Shown,
                false => Prints::Dropped,
            },
            watches: &lookouts.watches,
            known: (lookouts.findings && is_unchecked).then_some(&mut self.known_causes),
            ..Witness::new(&*self.host, &self.kernel)
        };
        self.stepper.count_findings(is_unchecked);
        let started = Instant::now();
        let (how, unfinished) = self
            .stepper
            .run_groups(now.group..end, &mut witness, &control)?;
        let is_hit = witness.watched.is_some() || witness.found.is_some();

        if unfinished == end && !is_hit {
            self.host.print(&text, &json);
            self.group = end;
            self.note_progress(goal);
            let is_short = started.elapsed() < LENGTH;
            self.stride = if is_short {
                self.stride.saturating_mul(2)
            } else {
                self.stride.div_ceil(2)
            };
            return Ok(Some(Sprint::Done));
        }
        let is_interrupted = how == End::Interrupted && !is_hit;
        let culprit = if is_interrupted {
            unfinished
        } else {
            unfinished.saturating_sub(1).max(now.group)
        };
        self.restore(now.group);
        self.replay(Time::start_of(culprit), goal)?;
        self.aim(lookouts, true);
        Ok(Some(if is_interrupted {
            Sprint::Interrupted
        } else {
            Sprint::Failed
        }))
    }
}
