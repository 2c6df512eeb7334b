//! Going forwards, one work-item at a time.

use std::ops::Bound::{Excluded, Unbounded};
use std::time::{Duration, Instant};

use clstep_ir::address;
use clstep_runtime::LaunchError;
use clstep_runtime::stepping::{FaultKey, Status};
use rustc_hash::FxHashMap;

use super::group::Live;
use super::lookouts::{Prints, Witness};
use super::sprint::Sprint;
use super::{Breakpoint, Event, Goal, Halt, Hit, HitCause, Lookouts, Time, Timeline, frames};
use crate::expression::Subject;

/// After a hit the next is often near, and stepping to it is cheaper than a sprint that fails.
const STEPPING_BEFORE_SPRINTS: Duration = Duration::from_millis(20);
/// How long an interrupted group is stepped, to come back to the loop in which it was stuck.
const STEPPING_AFTER_INTERRUPT: Duration = Duration::from_millis(300);

/// What one turn did.
#[derive(Default)]
struct Turn {
    /// The work-item that came to a stop point or to its end.
    arrived: Option<u32>,
    watch: Option<Hit>,
    finding: Option<(FaultKey, Hit)>,
}

impl Timeline {
    pub fn advance(&mut self, mut goal: Goal, lookouts: &Lookouts) -> Result<Halt, LaunchError> {
        let start = self.now();
        self.aim(lookouts, true);
        let expects_hit =
            !lookouts.watches.is_empty() || self.armed.values().any(|&is_reachable| is_reachable);
        let mut patience = STEPPING_BEFORE_SPRINTS;
        let mut sprints_from = Instant::now()
            + if expects_hit {
                patience
            } else {
                Duration::ZERO
            };
        let mut stuck: Option<(u64, Instant)> = None;
        while self.group < self.group_count {
            let now = self.now();
            let Some(live) = &self.live else {
                self.between_groups
                    .offer(self.group, self.print_count, &self.stepper)?;
                let sprint = if Instant::now() < sprints_from {
                    None
                } else {
                    self.sprint(goal, lookouts)?
                };
                match sprint {
                    Some(Sprint::Done) => {}
                    Some(Sprint::Failed) => {
                        patience *= 2;
                        sprints_from = Instant::now() + patience;
                    }
                    Some(Sprint::Interrupted) => stuck = Some((self.group, Instant::now())),
                    None => self.start_group(lookouts)?,
                }
                continue;
            };
            if let Some((_, hit)) = self
                .findings
                .get(&now)
                .filter(|_| lookouts.findings && now > start)
            {
                return Ok(Halt::Hit(hit.clone()));
            }
            if now >= goal.until || (live.is_over && goal.step.or(lookouts.only).is_some()) {
                return Ok(Halt::Reached);
            }
            if live.is_over {
                self.print_count += live.print_count;
                (self.live, goal.focus) = (None, None);
                self.group += 1;
                self.note_progress(goal);
                continue;
            }
            let is_returning = |(group, since): (u64, Instant)| {
                group == self.group && since.elapsed() < STEPPING_AFTER_INTERRUPT
            };
            if goal.is_interruptible
                && self.interrupt.is_raised()
                && !stuck.is_some_and(is_returning)
            {
                return Ok(Halt::Interrupted);
            }
            let turn = self.take_turn(goal, lookouts)?;
            if let Some(halt) = self.judge(turn, goal, lookouts)? {
                return Ok(halt);
            }
        }
        Ok(Halt::Ended)
    }

    /// Tells the runtime what to look for.
    pub(super) fn aim(&mut self, lookouts: &Lookouts, is_stepping: bool) {
        let slots = lookouts
            .breakpoints
            .keys()
            .filter_map(|&at| self.symbols.code.slot(at));
        let mut armed = FxHashMap::default();
        for &place in slots.flat_map(|slot| &slot.places) {
            let is_reachable = self.armed.remove(&place);
            armed.insert(
                place,
                is_reachable.unwrap_or_else(|| self.stepper.arm(place, true)),
            );
        }
        for place in std::mem::replace(&mut self.armed, armed).into_keys() {
            self.stepper.arm(place, false);
        }

        let mut observed = FxHashMap::default();
        if is_stepping {
            let undone = self
                .lasting
                .iter()
                .filter(|&&lasting| self.stepper.may_write(lasting));
            observed.extend(undone.map(|&allocation| (allocation, (false, true))));
        }
        for watch in &lookouts.watches {
            let (reads, writes) = observed
                .entry(address::split(watch.addresses.start).0)
                .or_default();
            *reads |= watch.point.reads;
            *writes |= watch.point.writes;
        }
        for &allocation in self
            .observed
            .keys()
            .filter(|known| !observed.contains_key(known))
        {
            self.stepper.observe(allocation, false, false);
        }
        for (&allocation, &(reads, writes)) in &observed {
            if self.observed.get(&allocation) != Some(&(reads, writes)) {
                self.stepper.observe(allocation, reads, writes);
            }
        }
        self.observed = observed;
    }

    fn start_group(&mut self, lookouts: &Lookouts) -> Result<(), LaunchError> {
        self.aim(lookouts, true);
        let live = Live::start(&mut self.stepper, self.group)?;
        self.within_group.restart(&live);
        self.live = Some(live);
        self.apply_events();
        Ok(())
    }

    /// Runs one work-item for as long as nothing can need attention, or releases a barrier.
    fn take_turn(&mut self, goal: Goal, lookouts: &Lookouts) -> Result<Turn, LaunchError> {
        let now = self.now();
        let checkpoint = Time {
            tick: self.within_group.due(),
            ..now
        };
        let budget = self.next_landmark(goal).min(checkpoint).tick - now.tick;
        let (is_new, is_unchecked) = (now >= self.frontier, now >= self.checked);
        let live = self.live.as_mut().expect("the group has been started");
        if is_new && live.focus != goal.focus {
            live.focus = goal.focus;
            self.events
                .entry(now)
                .or_default()
                .push(Event::Focus(goal.focus));
        }
        let item = live.pick(&self.stepper, self.lockstep);
        self.stepper.count_findings(is_unchecked);
        let mut witness = Witness {
            prints: if is_new && !goal.is_trial {
                Prints::Shown(&mut self.printer)
            } else {
                Prints::Dropped
            },
            watches: if item.is_some_and(|item| lookouts.concern(item)) {
                &lookouts.watches
            } else {
                &[]
            },
            known: (lookouts.findings && is_unchecked).then_some(&mut self.known_causes),
            undo: Some((self.within_group.log(), &self.lasting)),
            ..Witness::new(&*self.host, &self.kernel)
        };

        let mut turn = Turn::default();
        if let Some(item) = item {
            let is_single = goal.step == Some(item) || self.lockstep.is_some();
            let mut budget = if is_single { 1 } else { budget };
            loop {
                let (status, arrived) =
                    self.stepper
                        .resume(&mut live.group, item, budget, &mut witness)?;
                let time = Time {
                    tick: live.tick + arrived,
                    ..now
                };
                turn.note(&witness, |cause| {
                    let frames = frames(&self.symbols, &self.stepper.stack(&live.group, item));
                    Hit {
                        time,
                        item,
                        frames,
                        cause,
                    }
                });
                let is_blocked = matches!(status, Status::Waiting | Status::Finished);
                live.count(item, arrived + u64::from(is_blocked));
                if status != Status::Paused {
                    turn.arrived = (status != Status::Waiting).then_some(item);
                    break;
                }
                budget = 1;
            }
        } else {
            live.release(&mut self.stepper, &mut witness);
            let blamed = witness
                .found
                .as_ref()
                .and_then(|(_, finding)| finding.work_item);
            let blamed = blamed.and_then(|id| self.stepper.launch().range.locate(id));
            let blamed = blamed.filter(|(group, _)| *group == live.group.index());
            let item = blamed.map_or(0, |(_, item)| item);
            turn.note(&witness, |cause| Hit {
                time: now,
                item,
                frames: Vec::new(),
                cause,
            });
        }
        live.print_count += witness.print_count;
        self.within_group.offer(live);
        self.note_progress(goal);
        self.apply_events();
        Ok(turn)
    }

    fn judge(
        &mut self,
        turn: Turn,
        goal: Goal,
        lookouts: &Lookouts,
    ) -> Result<Option<Halt>, LaunchError> {
        if let Some((cause, hit)) = turn.finding {
            // The faulting statement is shown before it has changed anything.
            self.rewind(hit.time, goal)?;
            self.known_causes.insert(cause);
            self.findings.insert(hit.time, (cause, hit.clone()));
            return Ok(Some(Halt::Hit(hit)));
        }
        let hit = turn
            .watch
            .or_else(|| self.breakpoint(turn.arrived?, lookouts));
        let has_stepped = turn.arrived.is_some() && turn.arrived == goal.step;
        Ok(hit.map(Halt::Hit).or(has_stepped.then_some(Halt::Reached)))
    }

    /// The breakpoint that stops a work-item where it rests, if any does.
    pub fn breakpoint(&self, item: u32, lookouts: &Lookouts) -> Option<Hit> {
        let stops = match self.status(item) {
            Status::Finished => lookouts.ends,
            Status::AtStatement => !lookouts.breakpoints.is_empty(),
            _ => false,
        };
        let mut frames = (stops && lookouts.concern(item)).then(|| self.frames(item))?;
        if frames.len() > 1 {
            let subject = Subject {
                timeline: self,
                private: self.group(),
                item,
            };
            let holds = |Breakpoint { conditions, .. }: &&Breakpoint| {
                conditions.is_empty() || conditions.iter().any(|it| it.may_hold(&subject))
            };
            frames[0] = lookouts
                .breakpoints
                .get(&frames[0])?
                .iter()
                .find(holds)?
                .address;
        }
        Some(Hit {
            time: self.now(),
            item,
            frames,
            cause: HitCause::Breakpoint,
        })
    }

    /// The first time after now at which something must be done, or is done differently.
    pub(super) fn next_landmark(&self, goal: Goal) -> Time {
        let now = self.now();
        let later = (Excluded(now), Unbounded);
        let event = self.events.range(later).next().map(|(time, _)| *time);
        let finding = self.findings.range(later).next().map(|(time, _)| *time);
        let landmarks = [goal.until, self.frontier, self.checked]
            .into_iter()
            .chain(event)
            .chain(finding);
        landmarks
            .filter(|&time| time > now)
            .min()
            .unwrap_or(Time::NEVER)
    }

    pub(super) fn note_progress(&mut self, goal: Goal) {
        self.checked = self.checked.max(self.now());
        if !goal.is_trial {
            self.frontier = self.frontier.max(self.now());
        }
    }
}

impl Turn {
    /// Keeps what the witness has met since it was last asked.
    fn note(&mut self, witness: &Witness, hit: impl Fn(HitCause) -> Hit) {
        if let (None, Some(watchpoint)) = (&self.watch, witness.watched) {
            self.watch = Some(hit(HitCause::Watch(watchpoint)));
        }
        if let (None, Some((cause, finding))) = (&self.finding, &witness.found) {
            self.finding = Some((*cause, hit(HitCause::Finding(finding.clone()))));
        }
    }
}
