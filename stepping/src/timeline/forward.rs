//! Going forwards, one work-item at a time.

use std::ops::Bound::{Excluded, Unbounded};
use std::time::{Duration, Instant};

use clstep_ir::address::{self, Allocation};
use clstep_runtime::LaunchError;
use clstep_runtime::stepping::{FaultKey, Status};
use rustc_hash::FxHashMap;

use super::fast_forward::FastForward;
use super::group::RunningGroup;
use super::observer::{Prints, RunObserver};
use super::{
    ArmedBreakpoint, Goal, Halt, Hit, HitCause, Phase, StopConditions, Time, Timeline, UserEvent,
};
use crate::expression::Subject;

/// After a hit the next is often near, and stepping to it is cheaper than a fast-forward that must
/// be rolled back. So the launch is stepped for this long first.
const FAST_FORWARD_DELAY: Duration = Duration::from_millis(20);
/// An interrupted fast-forward is rolled back to the start of a group. That group is then stepped
/// for this long, so that the stop is in the loop that the user interrupted.
const STEPPING_AFTER_INTERRUPT: Duration = Duration::from_millis(300);

/// What happened while one work-item ran, or a barrier was released.
#[derive(Default)]
struct TimeSlice {
    /// The work-item that came to a stop point or to its end.
    arrived: Option<u32>,
    watch: Option<Hit>,
    finding: Option<(FaultKey, Hit)>,
}

impl Timeline {
    /// Runs until the goal is reached or something stops the launch. Whole groups are fast-forwarded
    /// where that is possible, and all else is stepped.
    pub fn advance(&mut self, mut goal: Goal, stops: &StopConditions) -> Result<Halt, LaunchError> {
        let start = self.now();
        self.arm(stops, true);
        let expects_hit =
            !stops.watched.is_empty() || self.armed.values().any(|&is_reachable| is_reachable);
        let mut delay = FAST_FORWARD_DELAY;
        let mut fast_forward_from = Instant::now();
        if expects_hit {
            fast_forward_from += delay;
        }
        let mut interrupted: Option<(u64, Instant)> = None;
        while self.group < self.group_limit() {
            let now = self.now();
            let Some(running) = &self.running else {
                self.between_groups
                    .take_if_due(self.group, self.print_count, &mut self.stepper)?;
                let outcome = if Instant::now() < fast_forward_from {
                    None
                } else {
                    self.fast_forward(goal, stops)?
                };
                match outcome {
                    Some(FastForward::Done) => {}
                    Some(FastForward::RolledBack) => {
                        delay *= 2;
                        fast_forward_from = Instant::now() + delay;
                    }
                    Some(FastForward::Interrupted) => {
                        interrupted = Some((self.group, Instant::now()))
                    }
                    None => self.start_group(stops)?,
                }
                continue;
            };
            if let Some((_, hit)) = self
                .findings
                .get(&now)
                .filter(|_| stops.at_findings && now > start)
            {
                return Ok(Halt::Hit(hit.clone()));
            }
            let stays_in_group =
                goal.until.group == now.group || goal.step.or(stops.only).is_some();
            if now >= goal.until || (running.is_over && stays_in_group) {
                return Ok(Halt::Reached);
            }
            if running.is_over {
                self.print_count += running.print_count;
                self.note_ended(self.group + 1, running.group.is_deadlocked());
                (self.running, goal.focus) = (None, None);
                self.note_progress(goal);
                continue;
            }
            let is_catching_up = |(group, since): (u64, Instant)| {
                group == self.group && since.elapsed() < STEPPING_AFTER_INTERRUPT
            };
            if goal.is_interruptible
                && self.interrupt.is_raised()
                && !interrupted.is_some_and(is_catching_up)
            {
                return Ok(Halt::Interrupted);
            }
            let slice = self.run_slice(goal, stops)?;
            if let Some(halt) = self.halt_after(slice, goal, stops)? {
                return Ok(halt);
            }
        }
        Ok(Halt::Ended)
    }

    /// Tells the runtime where to halt and which accesses to report. While stepping, these include
    /// all writes to global memory, for the undo log.
    pub(super) fn arm(&mut self, stops: &StopConditions, is_stepping: bool) {
        let points = stops.breakpoints.keys();
        let mut armed = FxHashMap::default();
        for &place in points.flat_map(|&point| &self.program.points()[point].places) {
            let is_reachable = self.armed.remove(&place);
            armed.insert(
                place,
                is_reachable.unwrap_or_else(|| self.stepper.arm(place, true)),
            );
        }
        for place in std::mem::replace(&mut self.armed, armed).into_keys() {
            self.stepper.arm(place, false);
        }

        let logs_shared = is_stepping && self.launch().shared.is_reachable();
        let is_shared = |allocation: &Allocation| matches!(allocation, Allocation::Shared(_));
        if std::mem::replace(&mut self.logs_shared, logs_shared) != logs_shared {
            self.stepper.observe_shared(false, logs_shared);
            self.observed.retain(|it, _| !is_shared(it));
        }
        let mut observed = FxHashMap::default();
        if is_stepping {
            let logged = self
                .global_allocations
                .0
                .iter()
                .filter(|&&allocation| self.stepper.may_write(allocation));
            observed.extend(logged.map(|&allocation| (allocation, (false, true))));
        }
        for watch in &stops.watched {
            let allocation = address::split(watch.addresses.start).0;
            let (reads, writes) = observed
                .entry(allocation)
                .or_insert((false, logs_shared && is_shared(&allocation)));
            *reads |= watch.point.reads;
            *writes |= watch.point.writes;
        }
        for &allocation in self
            .observed
            .keys()
            .filter(|known| !observed.contains_key(known))
        {
            self.stepper
                .observe(allocation, false, logs_shared && is_shared(&allocation));
        }
        for (&allocation, &(reads, writes)) in &observed {
            if self.observed.get(&allocation) != Some(&(reads, writes)) {
                self.stepper.observe(allocation, reads, writes);
            }
        }
        self.observed = observed;
    }

    fn start_group(&mut self, stops: &StopConditions) -> Result<(), LaunchError> {
        self.arm(stops, true);
        let running = RunningGroup::start(&mut self.stepper, self.group)?;
        self.within_group.restart(&running);
        self.running = Some(running);
        self.apply_events();
        Ok(())
    }

    /// Runs one work-item for as long as nothing can need attention, or releases a barrier.
    fn run_slice(&mut self, goal: Goal, stops: &StopConditions) -> Result<TimeSlice, LaunchError> {
        let now = self.now();
        let checkpoint = Time {
            tick: self.within_group.due(),
            ..now
        };
        let budget = self.next_boundary(goal).min(checkpoint).tick - now.tick;
        let (is_new, is_unchecked) = (now >= self.history_end, now >= self.checked_until);
        let running = self.running.as_mut().expect("the group has been started");
        if is_new && !self.is_repeat && running.focus != goal.focus {
            running.focus = goal.focus;
            self.events
                .entry(now)
                .or_default()
                .push(UserEvent::Focus(goal.focus));
        }
        let item = running.pick(&self.stepper, self.lockstep);
        self.stepper.count_findings(is_unchecked);
        let mut observer = RunObserver {
            prints: if is_new && !goal.is_speculative {
                Prints::Shown(&mut self.printer)
            } else {
                Prints::Dropped
            },
            watched: if item.is_some_and(|item| stops.apply_to(item)) {
                &stops.watched
            } else {
                &[]
            },
            known_causes: (stops.at_findings && is_unchecked).then_some(&mut self.known_causes),
            undo: Some((self.within_group.log(), &self.global_allocations)),
            ..RunObserver::new(&*self.host, &self.kernel)
        };

        let mut slice = TimeSlice::default();
        if let Some(item) = item {
            let is_single = goal.step == Some(item) || self.lockstep.is_some();
            let mut budget = if is_single { 1 } else { budget };
            loop {
                let (status, arrived) =
                    self.stepper
                        .resume(&mut running.group, item, budget, &mut observer)?;
                let time = Time {
                    tick: running.tick + arrived,
                    ..now
                };
                slice.note(&observer, |cause| {
                    let places = self.stepper.stack(&running.group, item);
                    Hit {
                        time,
                        item,
                        stack: self.program.points().stack(&places),
                        cause,
                    }
                });
                let is_blocked = matches!(status, Status::Waiting | Status::Finished);
                running.count(item, arrived + u64::from(is_blocked));
                if status != Status::Paused {
                    slice.arrived = (status != Status::Waiting).then_some(item);
                    break;
                }
                budget = 1;
            }
        } else {
            running.release(&mut self.stepper, &mut observer);
            let blamed = observer
                .found
                .as_ref()
                .and_then(|(_, finding)| finding.work_item);
            let blamed = blamed.and_then(|id| self.stepper.launch().range.locate(id));
            let blamed = blamed.filter(|(group, _)| *group == running.group.index());
            let item = blamed.map_or(0, |(_, item)| item);
            slice.note(&observer, |cause| Hit {
                time: now,
                item,
                stack: Vec::new(),
                cause,
            });
        }
        running.print_count += observer.print_count;
        self.within_group.take_if_due(running);
        self.note_progress(goal);
        self.apply_events();
        Ok(slice)
    }

    /// Whether what happened in a time slice halts the launch.
    fn halt_after(
        &mut self,
        slice: TimeSlice,
        goal: Goal,
        stops: &StopConditions,
    ) -> Result<Option<Halt>, LaunchError> {
        if let Some((cause, hit)) = slice.finding {
            // The faulting statement is shown before it has changed anything.
            self.rewind(hit.time, goal)?;
            self.known_causes.insert(cause);
            self.findings.insert(hit.time, (cause, hit.clone()));
            return Ok(Some(Halt::Hit(hit)));
        }
        let hit = slice
            .watch
            .or_else(|| self.breakpoint(slice.arrived?, stops));
        let has_stepped = slice.arrived.is_some() && slice.arrived == goal.step;
        Ok(hit.map(Halt::Hit).or(has_stepped.then_some(Halt::Reached)))
    }

    /// The breakpoint that stops a work-item where it is now, if any does.
    pub fn breakpoint(&self, item: u32, stops: &StopConditions) -> Option<Hit> {
        let can_stop = match self.status(item) {
            Status::Finished => stops.at_end,
            Status::AtStatement => !stops.breakpoints.is_empty(),
            _ => false,
        };
        let mut stack = (can_stop && stops.apply_to(item)).then(|| self.stack(item))?;
        let mut phase = Phase::Arrived;
        if let Some(innermost) = stack.first_mut() {
            let subject = Subject {
                timeline: self,
                private: self.group(),
                item,
            };
            let holds = |ArmedBreakpoint { condition, .. }: &&ArmedBreakpoint| {
                condition.as_ref().is_none_or(|it| it.may_hold(&subject))
            };
            let breakpoint = stops.breakpoints.get(innermost)?.iter().find(holds)?;
            (*innermost, phase) = (breakpoint.point, breakpoint.phase);
        }
        Some(Hit {
            time: self.now(),
            item,
            stack,
            cause: HitCause::Breakpoint(phase),
        })
    }

    /// The next time that no run may pass unchecked: the goal, a user's event, a known finding, or
    /// the end of what has been printed or checked.
    pub(super) fn next_boundary(&self, goal: Goal) -> Time {
        let now = self.now();
        let later = (Excluded(now), Unbounded);
        let event = self.events.range(later).next().map(|(time, _)| *time);
        let finding = self.findings.range(later).next().map(|(time, _)| *time);
        let boundaries = [goal.until, self.history_end, self.checked_until]
            .into_iter()
            .chain(event)
            .chain(finding);
        boundaries
            .filter(|&time| time > now)
            .min()
            .unwrap_or(Time::NEVER)
    }

    pub(super) fn note_progress(&mut self, goal: Goal) {
        self.checked_until = self.checked_until.max(self.now());
        if !goal.is_speculative {
            self.history_end = self.history_end.max(self.now());
        }
    }
}

impl TimeSlice {
    /// Records the first watchpoint and the first finding that the observer has met.
    fn note(&mut self, observer: &RunObserver, hit: impl Fn(HitCause) -> Hit) {
        if let (None, Some(watchpoint)) = (&self.watch, observer.hit_watchpoint) {
            self.watch = Some(hit(HitCause::Watchpoint(watchpoint)));
        }
        if let (None, Some((cause, finding))) = (&self.finding, &observer.found) {
            self.finding = Some((*cause, hit(HitCause::Finding(finding.clone()))));
        }
    }
}
