//! Stepping one work-item, in both directions.

use std::ops::Range;

use clstep_runtime::LaunchError;
use clstep_runtime::stepping::Status;

use super::resume::Resumed;
use super::{Position, Reason, Session, Stop};
use crate::timeline::{Goal, Halt, StopConditions};
use crate::{Phase, PointId, PointKind};

/// How far a step goes. Each takes one stop point at least.
#[derive(Clone, Debug)]
pub enum Step {
    /// To another line, which may be in a function that is called.
    Into,
    /// To another line of this call, or out of it.
    Over,
    /// To the caller.
    Out,
    /// To the first stop point outside a range, for a debugger that works out its own steps.
    /// Backwards, each point is met twice: as [`Phase::Started`], and then as [`Phase::Arrived`].
    Within(Range<PointId>),
}

impl Session {
    pub(super) fn step(&mut self, item: u32, step: Step, stops: StopConditions) -> Resumed {
        let from = self.position(item);
        loop {
            match self.step_once(item, &stops)? {
                Some(Stop {
                    reason: Reason::Step,
                    ..
                }) if !self.ends(&step, &from, &self.position(item)) => {}
                stop => return Ok(stop),
            }
        }
    }

    pub(super) fn step_back(
        &mut self,
        item: u32,
        step: Step,
        stops: StopConditions,
    ) -> Result<Stop, LaunchError> {
        let stops = StopConditions {
            watched: stops.watched,
            only: Some(item),
            ..StopConditions::default()
        };
        let from = self.position(item);
        let leaves_launch = self.is_at_first_statement(item) && !matches!(step, Step::Out);
        loop {
            let stop = self.step_back_once(item, &stops)?;
            if matches!(stop.reason, Reason::StartOfHistory) && leaves_launch {
                return self.cross(|it| it.step_into_past(item));
            }
            if !matches!(stop.reason, Reason::Step) {
                return Ok(stop);
            }
            let to = self.position(item);
            // A step by lines ends before a statement, and not where a call in it has returned.
            let can_end = matches!(step, Step::Within(_)) || self.is_before_statement(&to);
            if can_end && self.ends(&step, &from, &to) {
                return Ok(stop);
            }
            if self.interrupt.is_raised() {
                return Ok(Stop::new(item, Reason::Interrupt));
            }
        }
    }

    /// Whether a step that began at `from` is over at `to`.
    fn ends(&self, step: &Step, from: &Position, to: &Position) -> bool {
        let program = self.timeline().program();
        let Some(&point) = to.stack.first() else {
            return true;
        };
        let depth = |position: &Position| {
            let points = position.stack.iter();
            (points.flat_map(|&it| program.with_inlined_calls(it))).count()
        };
        let (has_returned, is_in_callee) = (depth(to) < depth(from), depth(to) > depth(from));
        let line = |&point: &PointId| program.locate(program.points()[point].span);
        let is_new_line = || Some(line(&point)) != from.stack.first().map(line);
        match step {
            Step::Within(points) => !points.contains(&point),
            _ if program.points()[point].kind == PointKind::Entry => false,
            // Back from its end, a work-item is in the kernel again, and not in a call.
            _ if from.stack.is_empty() => true,
            Step::Into => has_returned || is_in_callee || is_new_line(),
            Step::Over => has_returned || (!is_in_callee && is_new_line()),
            Step::Out => has_returned,
        }
    }

    /// Or not even there yet.
    pub(super) fn is_at_first_statement(&self, item: u32) -> bool {
        self.timeline().ticks_of(item) <= 1
    }

    fn is_before_statement(&self, position: &Position) -> bool {
        let points = self.timeline().program().points();
        let kind = position.stack.first().map(|&point| points[point].kind);
        position.phase == Phase::Arrived && !matches!(kind, Some(PointKind::Return(_)))
    }

    fn step_once(&mut self, item: u32, stops: &StopConditions) -> Resumed {
        let halt = if self.owes_arrival(item) {
            self.shown.remove(&item);
            let hit = self.timeline().breakpoint(item, stops);
            hit.map_or(Halt::Reached, Halt::Hit)
        } else if self.timeline().status(item) == Status::Finished {
            return Ok(Some(self.stop_finished(item)));
        } else {
            let goal = Goal {
                step: Some(item),
                focus: Some(item),
                ..Goal::END
            };
            self.timeline_mut().advance(goal, stops)?
        };
        Ok(self.stop_for(halt, Some(item)))
    }

    fn step_back_once(&mut self, item: u32, stops: &StopConditions) -> Result<Stop, LaunchError> {
        let is_at_statement = self.timeline().status(item) == Status::AtStatement;
        if is_at_statement && self.is_shown_within_statement(item) {
            self.shown.remove(&item);
            return Ok(Stop::new(item, Reason::Step));
        }
        if self.is_at_first_statement(item) {
            self.shown.remove(&item);
            return Ok(Stop::new(item, Reason::StartOfHistory));
        }
        self.shown.clear();
        if let Some(hit) = self.timeline_mut().step_back(item, stops)? {
            return Ok(self.stop_back_at(hit));
        }
        self.start_statement(item);
        Ok(Stop::new(item, Reason::Step))
    }
}
