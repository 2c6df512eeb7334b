//! Why the launch has stopped, and what the user is shown of it.

use std::sync::Arc;

use clstep_runtime::Finding;
use clstep_runtime::stepping::Status;

use super::Session;
use crate::timeline::{Halt, Hit, HitCause};
use crate::{Phase, PointId, Watchpoint};

#[derive(Clone, Debug)]
pub struct Stop {
    pub item: u32,
    pub reason: Reason,
}

#[derive(Clone, Debug)]
pub enum Reason {
    Step,
    Breakpoint,
    Watchpoint(Watchpoint),
    /// Its report is among the session's messages.
    Finding(Arc<Finding>),
    Interrupt,
    /// Going backwards has reached the start of the first launch, or of the work-item.
    StartOfHistory,
    /// The one work-item that was to run has finished.
    Finished,
    /// This is where the user has asked to go, or a step back has led into another launch.
    Selected,
}

impl Stop {
    pub fn new(item: u32, reason: Reason) -> Stop {
        Stop { item, reason }
    }
}

impl Session {
    /// The stop after going forwards; `None` at the launch's end. `only` is the work-item that was
    /// to run.
    pub(super) fn stop_for(&mut self, halt: Halt, only: Option<u32>) -> Option<Stop> {
        let stop = match halt {
            Halt::Ended => return None,
            Halt::Hit(hit) => self.stop_at(hit),
            Halt::Interrupted => self.stop_interrupted(),
            Halt::Reached => Stop::new(only.unwrap_or(0), Reason::Step),
        };
        if only == Some(stop.item) && self.position(stop.item).stack.is_empty() {
            self.say(format!(
                "Work-item {} has finished.",
                self.global_id(stop.item)
            ));
        }
        Some(stop)
    }

    pub(super) fn stop_interrupted(&self) -> Stop {
        Stop::new(self.timeline().current_item(), Reason::Interrupt)
    }

    /// The stop for a work-item that cannot run, since it has finished before.
    pub(super) fn stop_finished(&mut self, item: u32) -> Stop {
        let advice = "`cl item` goes to another, and `continue` runs the rest";
        self.say(format!(
            "Work-item {} has finished; {advice}.",
            self.global_id(item)
        ));
        Stop::new(item, Reason::Finished)
    }

    /// The stop for a hit that was met going forwards.
    pub(super) fn stop_at(&mut self, hit: Hit) -> Stop {
        let (item, stack) = (hit.item, hit.stack);
        let reason = match hit.cause {
            HitCause::Breakpoint(phase) => {
                self.show(item, stack, phase, false);
                Reason::Breakpoint
            }
            HitCause::Watchpoint(watchpoint) => {
                let has_arrived = self.timeline().status(item) != Status::Waiting;
                if !stack.is_empty() {
                    self.show(item, stack, Phase::Midway, has_arrived);
                }
                Reason::Watchpoint(watchpoint)
            }
            HitCause::Finding(finding) => {
                self.show_within_statement(item, stack);
                self.messages += &format!("\n{}", finding.render(None, false));
                Reason::Finding(finding)
            }
        };
        Stop::new(item, reason)
    }

    /// The stop for a hit that was met going backwards. A watched access is then about to be made.
    pub(super) fn stop_back_at(&mut self, hit: Hit) -> Stop {
        let HitCause::Watchpoint(watchpoint) = hit.cause else {
            return self.stop_at(hit);
        };
        self.show_within_statement(hit.item, hit.stack);
        Stop::new(hit.item, Reason::Watchpoint(watchpoint))
    }

    /// Shows the line of `stack`, if that is in the call in which the work-item has halted.
    fn show_within_statement(&mut self, item: u32, stack: Vec<PointId>) {
        let halted = self.timeline().stack(item);
        let is_same_call = stack.get(1..) == halted.get(1..);
        let stack = if is_same_call { stack } else { halted };
        self.show(item, stack, Phase::Started, false);
    }
}
