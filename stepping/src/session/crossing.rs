//! Running from one launch into another, in both directions.
//!
//! The record says which launches can stop at all: those that reach a breakpoint or watched memory,
//! and the selected ones that had findings. No other is replayed for its own sake.

use clstep_history::Moment;
use clstep_runtime::LaunchError;
use rustc_hash::FxHashMap;

use super::resume::Resumed;
use super::{Breakpoint, Reason, Session, Stop};
use crate::timeline::{Halt, StopConditions};

/// The breakpoints of one search, and whether each kernel reaches any.
struct Search<'a> {
    breakpoints: &'a [Breakpoint],
    kernels: FxHashMap<(u64, usize), bool>,
}

impl Search<'_> {
    fn new(breakpoints: &[Breakpoint]) -> Search<'_> {
        let kernels = FxHashMap::default();
        Search {
            breakpoints,
            kernels,
        }
    }
}

impl Session {
    /// Runs a launch that has not started, and stops first for what the host has done before it.
    pub(super) fn start_launch(&mut self, breakpoints: &[Breakpoint]) -> Resumed {
        if let Some(destination) = self.awaited.take() {
            return self.go_to(destination);
        }
        if let Some(write) = self
            .moment()
            .and_then(|start| self.host_write_before(start))
        {
            self.say(format!(
                "Before this launch, {} wrote the watched memory.",
                write.1
            ));
            let item = self.restart(0, None)?.item;
            return Ok(Some(Stop::new(item, Reason::Watchpoint(write.0))));
        }
        let mut stops = self.stop_conditions(breakpoints, None);
        if self.is_in_past() {
            stops.at_findings &= self.stops_at_findings();
            if self.timeline_mut().pass_quiet_groups(&stops)? && !stops.at_findings {
                return Ok(None);
            }
        }
        self.run_forwards(stops)
    }

    /// Goes on from the end of an earlier launch, through those after it and the live one.
    pub(super) fn continue_to_present(&mut self, breakpoints: &[Breakpoint]) -> Resumed {
        let (mut search, mut last) = (Search::new(breakpoints), self.moment());
        while let Some((history, earlier)) = self.past().zip(last)
            && let Some(start) = history.launch_from(earlier.next())
            && !self.is_live(history.launch(start).number)
        {
            last = Some(start);
            if self.host_write_before(start).is_some() || self.may_stop(start, &mut search)? {
                self.enter_past(start)?;
                if let Some(stop) = self.start_launch(breakpoints)? {
                    return Ok(Some(stop));
                }
            }
        }
        self.leave_past();
        let Some(live) = &mut self.timeline else {
            return Ok(None);
        };
        live.reset();
        self.start_launch(breakpoints)
    }

    /// Goes on backwards from the start of the present launch, or from the host program.
    pub(super) fn continue_into_past(
        &mut self,
        breakpoints: &[Breakpoint],
    ) -> Result<Stop, LaunchError> {
        let (mut search, mut first) = (Search::new(breakpoints), self.moment());
        while let Some((history, later)) = self.past().zip(first)
            && let Some(start) = history.launch_before(later)
        {
            first = Some(start);
            if let Some(stop) = self.undo_host_write(start, later)? {
                return Ok(stop);
            }
            if self.may_stop(start, &mut search)? {
                self.enter_past(start)?;
                let stops = self.stop_conditions(breakpoints, None);
                if let Some(stop) = self.find_last_stop(stops)? {
                    return Ok(stop);
                }
            }
        }
        if let Some(first) = first.filter(|&first| Some(first) != self.moment()) {
            self.enter_past(first)?;
        }
        if let Some((_, call)) = first.and_then(|first| self.host_write_before(first)) {
            self.say(format!(
                "Before this launch, {call} wrote the watched memory."
            ));
        }
        if self.timeline.is_none() {
            return Ok(self.stop_at_start_of_history(0));
        }
        let item = self.restart(0, None)?.item;
        Ok(self.stop_at_start_of_history(item))
    }

    /// Takes a step back from a work-item's first statement, to the end of the launch before.
    pub(super) fn step_into_past(&mut self, item: u32) -> Result<Stop, LaunchError> {
        let later = self.past().zip(self.moment());
        let found = later.and_then(|(history, later)| Some((history.launch_before(later)?, later)));
        let Some((start, later)) = found else {
            return Ok(self.stop_at_start_of_history(item));
        };
        if let Some(stop) = self.undo_host_write(start, later)? {
            return Ok(stop);
        }
        self.enter_past(start)?;
        self.go_to_end()
    }

    fn stop_at_start_of_history(&mut self, item: u32) -> Stop {
        if self.past().is_some_and(|history| history.is_truncated()) {
            self.say("Within --max-history, the record of the program goes back no further.");
        }
        Stop::new(item, Reason::StartOfHistory)
    }

    /// Stops at the end of a launch, if the host writes watched memory between it and a later time.
    fn undo_host_write(&mut self, start: Moment, later: Moment) -> Resumed {
        let Some((watchpoint, call)) = self.host_write_before(later) else {
            return Ok(None);
        };
        self.enter_past(start)?;
        self.say(format!(
            "After this launch, {call} writes the watched memory."
        ));
        let item = self.go_to_end()?.item;
        Ok(Some(Stop::new(item, Reason::Watchpoint(watchpoint))))
    }

    /// Goes to the last hit in a launch that has not started.
    fn find_last_stop(&mut self, mut stops: StopConditions) -> Resumed {
        stops.at_end = false;
        stops.at_findings &= self.stops_at_findings();
        let timeline = self.timeline_mut();
        if timeline.pass_quiet_groups(&stops)? {
            return Ok(None);
        }
        if stops.at_findings {
            timeline.meet_findings()?;
        }
        let halt = match timeline.seek_end()? {
            Halt::Reached => timeline.search_back(0, &stops)?,
            halt => halt,
        };
        Ok(match halt {
            Halt::Hit(hit) => Some(self.stop_back_at(hit)),
            Halt::Interrupted => Some(self.stop_interrupted()),
            Halt::Reached | Halt::Ended => None,
        })
    }

    /// Whether findings stop a run that passes through the present launch.
    fn stops_at_findings(&self) -> bool {
        let recorded = self.past().zip(self.moment());
        let recorded = recorded.map(|(history, start)| history.launch(start));
        recorded.is_some_and(|launch| launch.is_selected && launch.has_findings)
    }

    fn may_stop(&mut self, start: Moment, search: &mut Search) -> Result<bool, LaunchError> {
        let history = &mut self.record.as_mut().expect("it has a moment").history;
        let launch = history.launch(start);
        if launch.is_selected && launch.has_findings || self.watchpoints.may_stop(launch) {
            return Ok(true);
        }
        let kernel = launch.kernel_id();
        if let Some(&is_reached) = search.kernels.get(&kernel) {
            return Ok(is_reached);
        }
        let program = self.programs.of(&history.program(start)?.0)?;
        let points = search.breakpoints.iter().flat_map(|it| it.points(&program));
        let points: Vec<_> = points.map(|(point, _)| point).collect();
        Ok(*search
            .kernels
            .entry(kernel)
            .or_insert(program.reaches(kernel.1, &points)))
    }
}
