//! Fast-forwarding: running whole groups in optimised code, as long as nothing in them stops the launch.
//!
//! Optimised code cannot stop within a group. If it meets a breakpoint, a watchpoint or a finding,
//! the launch is rolled back to the start of that group, which is then stepped.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use clstep_runtime::{Control, End, LaunchError, Records};

use super::observer::{Prints, RunObserver};
use super::{Goal, StopConditions, Time, Timeline, traps};

/// Fast-forwards grow to about this length, so that checkpoints and prints come often enough.
const LENGTH: Duration = Duration::from_millis(10);
const MOST_HELD_BYTES: usize = 16 << 20;
const LONGEST_HOLD: Duration = Duration::from_millis(250);

/// The prints of a fast-forward that may yet be rolled back. The run is interrupted if they take too
/// much memory, or have waited too long in a group that may never end.
pub struct HeldPrints {
    control: Arc<Control>,
    prints: Vec<(Vec<u8>, Records)>,
    size: usize,
    /// Dropping it cancels the timer.
    timer: Option<Sender<()>>,
}

impl HeldPrints {
    pub fn add(&mut self, text: &[u8], records: &Records) {
        self.prints.push((text.into(), records.clone()));
        self.size += text.len() + records.byte_size() + size_of::<(Vec<u8>, Records)>();
        if self.size > MOST_HELD_BYTES {
            self.control.interrupt();
        }
        self.timer.get_or_insert_with(|| {
            let ((timer, cancelled), control) = (channel(), self.control.clone());
            std::thread::spawn(move || {
                if cancelled.recv_timeout(LONGEST_HOLD) == Err(RecvTimeoutError::Timeout) {
                    control.interrupt();
                }
            });
            timer
        });
    }
}

pub enum FastForward {
    Done,
    /// The present group has something that needs stepping.
    RolledBack,
    /// The user interrupted the present group, which has been rolled back to its start.
    Interrupted,
}

impl Timeline {
    /// Says whether all breakpoints could be compiled into the optimised code.
    fn set_traps(&mut self, stops: &StopConditions) -> Result<bool, LaunchError> {
        let mut traps = Vec::new();
        for (&point, breakpoints) in &stops.breakpoints {
            let conditions = breakpoints.iter().map(|it| it.condition.clone());
            // `None` if one of them has no condition, which makes the others needless.
            let conditions: Option<Vec<_>> = conditions.collect();
            let places = &self.program.points()[point].places;
            for &place in places.iter().filter(|place| self.armed[place]) {
                let Some(conditions) = &conditions else {
                    traps.push((place, None));
                    continue;
                };
                for condition in conditions {
                    if !traps::can_inline(condition, self.program.module()) {
                        return Ok(false);
                    }
                    traps.push((place, Some(condition.clone())));
                }
            }
        }
        if traps.is_empty() {
            self.stepper.set_traps(None);
            return Ok(true);
        }
        traps.sort_by_key(|(place, _)| *place);
        let mut last = self.program.trapped.lock();
        let program = match last
            .take()
            .filter(|(known, _)| traps::are_same(known, &traps))
        {
            Some((_, program)) => program,
            None => traps::compile(&self.program.instrumented, &traps)?,
        };
        self.stepper
            .set_traps(Some(&last.insert((traps, program)).1));
        Ok(true)
    }

    /// Runs some groups, from between two. `None` if the next group must be stepped in any case.
    pub(super) fn fast_forward(
        &mut self,
        goal: Goal,
        stops: &StopConditions,
    ) -> Result<Option<FastForward>, LaunchError> {
        let now = self.now();
        let end = self.next_boundary(goal).group.min(self.group_count);
        let end = end.min(now.group.saturating_add(self.fast_forward_groups));
        let has_history = self.events.contains_key(&now) || self.findings.contains_key(&now);
        let is_interrupted = goal.is_interruptible && self.interrupt.is_raised();
        let must_step = has_history || stops.at_end || self.lockstep.is_some();
        if end == now.group
            || now >= goal.until
            || must_step
            || is_interrupted
            || !self.set_traps(stops)?
        {
            return Ok(None);
        }

        self.arm(stops, false);
        self.stepper
            .narrow(stops.watched.iter().map(|it| it.addresses.clone()));
        let control = if goal.is_interruptible {
            self.interrupt.new_control()
        } else {
            Arc::default()
        };
        let mut held = HeldPrints {
            control: control.clone(),
            prints: Vec::new(),
            size: 0,
            timer: None,
        };
        let may_roll_back = goal.is_interruptible || stops.at_findings || !stops.watched.is_empty();
        let is_unchecked = now >= self.checked_until;
        let mut observer = RunObserver {
            prints: match now >= self.history_end && !goal.is_speculative {
                true if may_roll_back => Prints::Held(&mut held),
                true => Prints::Shown(&mut self.printer),
                false => Prints::Dropped,
            },
            watched: &stops.watched,
            known_causes: (stops.at_findings && is_unchecked).then_some(&mut self.known_causes),
            ..RunObserver::new(&*self.host, &self.kernel)
        };
        self.stepper.count_findings(is_unchecked);
        self.stepper.check_races(now >= self.history_end);
        let started = Instant::now();
        let (ending, unfinished) =
            self.stepper
                .run_groups(now.group..end, &mut observer, &control)?;
        let is_hit = observer.hit_watchpoint.is_some() || observer.found.is_some();

        let is_deadlocked = ending == End::Deadlocked;
        if (unfinished == end || is_deadlocked) && !is_hit {
            self.print_count += observer.print_count;
            self.printer.show(
                held.prints
                    .iter()
                    .map(|(text, records)| (&text[..], records)),
            );
            self.note_ended(unfinished, is_deadlocked);
            self.note_progress(goal);
            let is_short = started.elapsed() < LENGTH;
            self.fast_forward_groups = if is_short {
                self.fast_forward_groups.saturating_mul(2)
            } else {
                self.fast_forward_groups.div_ceil(2)
            };
            return Ok(Some(FastForward::Done));
        }
        let is_interrupted = goal.is_interruptible && self.interrupt.is_raised();
        let stopping_group = if ending == End::Interrupted {
            unfinished
        } else {
            unfinished.saturating_sub(1).max(now.group)
        };
        self.restore(now.group);
        self.replay(Time::start_of(stopping_group), goal)?;
        self.arm(stops, true);
        Ok(Some(if is_interrupted {
            FastForward::Interrupted
        } else {
            FastForward::RolledBack
        }))
    }
}
