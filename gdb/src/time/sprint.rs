//! Running whole groups in optimised code, on the bet that nothing in them stops the launch.
//! A lost bet is taken back, and the group that lost it is then stepped.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use clstep_runtime::{Control, End, LaunchError};

use super::lookouts::{Prints, Witness};
use super::{Breakpoint, Goal, Lookouts, Time, Timeline, traps};

/// Sprints grow to about this length, so that checkpoints and prints come often enough.
const LENGTH: Duration = Duration::from_millis(10);
const MOST_HELD_BYTES: usize = 16 << 20;
const LONGEST_HOLD: Duration = Duration::from_millis(250);

/// The prints of a sprint that may yet be taken back. It gives up the sprint rather than hold too
/// many, or hold them for long in a group that may never end.
pub struct Held {
    control: Arc<Control>,
    prints: Vec<(Vec<u8>, Vec<u8>)>,
    size: usize,
    /// Dropping it calls the timer off.
    timer: Option<Sender<()>>,
}

impl Held {
    pub fn add(&mut self, text: &[u8], json: &[u8]) {
        self.prints.push((text.into(), json.into()));
        self.size += text.len() + json.len() + size_of::<[Vec<u8>; 2]>();
        if self.size > MOST_HELD_BYTES {
            self.control.interrupt();
        }
        self.timer.get_or_insert_with(|| {
            let ((timer, called_off), control) = (channel(), self.control.clone());
            std::thread::spawn(move || {
                if called_off.recv_timeout(LONGEST_HOLD) == Err(RecvTimeoutError::Timeout) {
                    control.interrupt();
                }
            });
            timer
        });
    }
}

pub enum Sprint {
    Done,
    /// The present group has something that needs stepping.
    Failed,
    /// The present group was running.
    Interrupted,
}

impl Timeline {
    /// Says whether all breakpoints could be compiled into the code that sprints run.
    fn set_traps(&mut self, lookouts: &Lookouts) -> Result<bool, LaunchError> {
        let mut traps = Vec::new();
        for (&address, breakpoints) in &lookouts.breakpoints {
            let places = self
                .symbols
                .code
                .slot(address)
                .into_iter()
                .flat_map(|slot| &slot.places);
            for &place in places.filter(|place| self.armed[place]) {
                for Breakpoint { conditions, .. } in breakpoints {
                    if !conditions
                        .iter()
                        .all(|it| traps::can_inline(it, self.symbols.module()))
                    {
                        return Ok(false);
                    }
                    traps.extend(conditions.is_empty().then_some((place, None)));
                    traps.extend(conditions.iter().map(|it| (place, Some(it.clone()))));
                }
            }
        }
        if traps.is_empty() {
            self.stepper.set_traps(None);
            return Ok(true);
        }
        traps.sort_by_key(|(place, _)| *place);
        let mut last = self.symbols.trapped.lock();
        let program = match last
            .take()
            .filter(|(known, _)| traps::are_same(known, &traps))
        {
            Some((_, program)) => program,
            None => traps::compile(&self.symbols.stepped, &traps)?,
        };
        self.stepper
            .set_traps(Some(&last.insert((traps, program)).1));
        Ok(true)
    }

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
        let must_step = has_history || lookouts.ends || self.lockstep.is_some();
        if end == now.group
            || now >= goal.until
            || must_step
            || is_interrupted
            || !self.set_traps(lookouts)?
        {
            return Ok(None);
        }

        self.aim(lookouts, false);
        let control = if goal.is_interruptible {
            self.interrupt.new_control()
        } else {
            Arc::default()
        };
        let mut held = Held {
            control: control.clone(),
            prints: Vec::new(),
            size: 0,
            timer: None,
        };
        let can_fail = goal.is_interruptible || lookouts.findings || !lookouts.watches.is_empty();
        let is_unchecked = now >= self.checked;
        let mut witness = Witness {
            prints: match now >= self.frontier && !goal.is_trial {
                true if can_fail => Prints::Held(&mut held),
                true => Prints::Shown(&mut self.printer),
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
            self.print_count += witness.print_count;
            self.printer.show(
                held.prints
                    .iter()
                    .map(|(text, json)| (&text[..], &json[..])),
            );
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
        let is_interrupted = goal.is_interruptible && self.interrupt.is_raised();
        let culprit = if how == End::Interrupted {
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
