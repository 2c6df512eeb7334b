//! Where each work-item is shown.
//!
//! The runtime halts a work-item only at the start of a statement or at a barrier. Some stops are
//! better shown elsewhere: a watchpoint on the line of its access, though the work-item has run on
//! to the next statement, and a finding on its own line of a long statement.

use clstep_runtime::stepping::Status;

use super::Session;
use crate::{Phase, PointId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// The work-item's stop point, and then those to which its calls return. It is empty once the
    /// work-item has finished.
    pub stack: Vec<PointId>,
    pub phase: Phase,
}

/// A position that is shown in place of the true one, until the work-item moves.
pub struct Shown {
    group: u64,
    ticks: u64,
    position: Position,
    /// The work-item has already arrived at its next statement, and that is yet to be reported.
    pub owes_arrival: bool,
}

impl Session {
    pub fn position(&self, item: u32) -> Position {
        if let Some(shown) = self.shown(item) {
            return shown.position.clone();
        }
        let phase = match self.timeline().status(item) {
            Status::Waiting | Status::Released => Phase::Midway,
            _ => Phase::Arrived,
        };
        let stack = self.timeline().stack(item);
        Position { stack, phase }
    }

    /// Takes a work-item that has just arrived to [`Phase::Started`], which runs nothing. It lets a
    /// debugger that thinks in instructions step off its own breakpoint.
    pub fn start_statement(&mut self, item: u32) {
        self.show(item, self.position(item).stack, Phase::Started, false);
    }

    /// Its counterpart backwards, for a work-item at its first statement, from where a real step would
    /// leave the launch. It is shown at the kernel's entry. Says whether this applies.
    pub fn back_to_entry(&mut self, item: u32) -> bool {
        let Position { stack, phase } = self.position(item);
        let is_first = self.is_at_first_statement(item) && phase == Phase::Arrived;
        let (&[point], true) = (&stack[..], is_first) else {
            return false;
        };
        let entry = self.timeline().program().points().entry_of(point);
        self.show(item, vec![entry], Phase::Started, true);
        true
    }

    /// A thread's name: the work-item's global id, and what it is doing.
    pub fn item_name(&self, item: u32) -> String {
        let timeline = self.timeline();
        let barrier = || timeline.program().name_line(timeline.stack(item)[0]);
        let state = match timeline.status(item) {
            Status::NotStarted => "not started".into(),
            Status::AtStatement | Status::Paused => "running".into(),
            Status::Finished => "finished".into(),
            Status::Waiting => format!("at barrier {}", barrier()),
            Status::Released => format!("leaving barrier {}", barrier()),
        };
        format!("work-item {} {state}", self.global_id(item))
    }

    pub(super) fn shown(&self, item: u32) -> Option<&Shown> {
        let (timeline, shown) = (self.timeline(), self.shown.get(&item)?);
        let has_not_moved =
            shown.group == timeline.now().group && shown.ticks == timeline.ticks_of(item);
        has_not_moved.then_some(shown)
    }

    pub(super) fn owes_arrival(&self, item: u32) -> bool {
        self.shown(item).is_some_and(|shown| shown.owes_arrival)
    }

    /// Whether a work-item is shown further into the statement at which it has halted.
    pub(super) fn is_shown_within_statement(&self, item: u32) -> bool {
        self.shown(item).is_some_and(|shown| {
            let Position { stack, phase } = &shown.position;
            let is_further = *phase != Phase::Arrived || *stack != self.timeline().stack(item);
            is_further && !shown.owes_arrival
        })
    }

    pub(super) fn show(
        &mut self,
        item: u32,
        stack: Vec<PointId>,
        phase: Phase,
        owes_arrival: bool,
    ) {
        let shown = Shown {
            group: self.timeline().now().group,
            ticks: self.timeline().ticks_of(item),
            position: Position { stack, phase },
            owes_arrival,
        };
        self.shown.insert(item, shown);
    }
}
