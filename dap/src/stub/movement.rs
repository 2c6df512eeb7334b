//! Resuming the launch until there is a stop that the editor should hear of.

use std::path::PathBuf;

use clstep_runtime::LaunchError;
use clstep_stepping::{Action, Destination, PointKind, Reason, Step, Stop, Target, Timestamp};

use super::Debugger;
use super::connection::Activity;

/// What the editor has asked for.
pub struct Movement {
    action: Action,
    /// For a step forwards, where it began.
    from: Option<Line>,
}

/// How deep a work-item's calls are, and its line.
#[derive(Clone)]
struct Line {
    depth: usize,
    place: Option<(PathBuf, u32)>,
}

pub enum Moved {
    /// With the ids of the breakpoints that have caused it.
    Stopped(Stop, Vec<u32>),
    LaunchEnded,
    EditorLeft,
}

impl Movement {
    pub const CONTINUE: Movement = Movement {
        action: Action::Continue(None),
        from: None,
    };

    pub fn activity(&self) -> Activity {
        match self.action {
            Action::Continue(_) | Action::ContinueBack(_) | Action::Step(..) => Activity::Running,
            _ => Activity::Seeking,
        }
    }
}

impl Debugger {
    pub(super) fn movement(&self, action: Action) -> Movement {
        let from = match action {
            Action::Step(item, _) => Some(self.line_of(item)),
            _ => None,
        };
        Movement { action, from }
    }

    /// Passes the session's stops that are none to the user: logpoints, hits that are only counted,
    /// ignored findings, and the interrupts by which breakpoints are changed.
    pub(super) fn travel(&mut self, movement: &Movement) -> Result<Moved, LaunchError> {
        let is_forwards = !matches!(
            movement.action,
            Action::ContinueBack(_) | Action::StepBack(..)
        );
        let (mut action, mut has_been_halted) = (movement.action.clone(), false);
        let is_reversed = matches!(action, Action::ContinueBack(_));
        let counted = self.last_counted_stop().filter(|_| is_reversed);
        loop {
            if !self.catch_up() {
                return Ok(Moved::EditorLeft);
            }
            if self.connection.activity() == Activity::Running || self.session.item_count() > 0 {
                self.update_watchpoints();
            }
            let breakpoints = self.session_breakpoints(is_forwards);
            let Some(stop) = self.session.resume(action, &breakpoints)? else {
                self.show_messages();
                return Ok(Moved::LaunchEnded);
            };
            if let Some((time, item, id)) = counted
                && self.session.now().is_some_and(|now| now < time)
            {
                return self.return_to(time, item, id);
            }
            let mut ids = Vec::new();
            let is_passed = match &stop.reason {
                _ if self.connection.is_closed() => return Ok(Moved::EditorLeft),
                Reason::Breakpoint | Reason::Watchpoint(_) => {
                    ids = self.judge(&stop, is_forwards);
                    ids.is_empty()
                }
                Reason::Finding(finding) => {
                    self.announce_finding(finding);
                    self.ignores_findings
                }
                Reason::Interrupt if is_forwards && self.connection.is_pause_asked() => {
                    return self.pause_at_statement(stop);
                }
                Reason::Interrupt => !self.connection.is_pause_asked(),
                _ => false,
            };
            // To get out of a call, a step that was halted in it has become another, which has ended.
            let is_detour = has_been_halted && matches!(stop.reason, Reason::Step);
            if !is_passed && !is_detour {
                return Ok(Moved::Stopped(stop, ids));
            }
            if matches!(stop.reason, Reason::Finding(_)) {
                // Its report comes at the launch's end.
                self.session.take_messages();
            }
            let (item, rest) = match (&movement.action, &movement.from) {
                (Action::Step(item, step), Some(from)) => {
                    let rest = self.rest_of(*item, step, from);
                    (*item, rest.map(|rest| Action::Step(*item, rest)))
                }
                _ if movement.activity() == Activity::Seeking => (stop.item, None),
                (action, _) => (stop.item, Some(action.clone())),
            };
            let Some(rest) = rest else {
                return Ok(Moved::Stopped(Stop::new(item, Reason::Step), ids));
            };
            (action, has_been_halted) = (rest, true);
        }
    }

    /// Goes forwards again, to a breakpoint's stop that has been passed on the way back.
    fn return_to(&mut self, time: Timestamp, item: u32, id: u32) -> Result<Moved, LaunchError> {
        self.connection.set_activity(Activity::Seeking);
        self.session.interrupt().clear();
        self.session.take_messages();
        let destination = Destination {
            launch: Some(time[0]),
            target: Target::Time(time, item),
        };
        Ok(match self.session.resume(Action::GoTo(destination), &[])? {
            Some(_) if self.session.now() == Some(time) => {
                Moved::Stopped(Stop::new(item, Reason::Breakpoint), vec![id])
            }
            Some(stop) => Moved::Stopped(stop, Vec::new()),
            None => Moved::LaunchEnded,
        })
    }

    /// A work-item that is paused as it enters a function goes on to the first statement.
    fn pause_at_statement(&mut self, pause: Stop) -> Result<Moved, LaunchError> {
        let point = self.innermost_frame(pause.item).point;
        let point = self.session.program().zip(point);
        if point.is_none_or(|(program, point)| program.points()[point].kind != PointKind::Entry) {
            return Ok(Moved::Stopped(pause, Vec::new()));
        }
        self.session.interrupt().clear();
        let step = Action::Step(pause.item, Step::Into);
        Ok(match self.session.resume(step, &[])? {
            Some(stop) if matches!(stop.reason, Reason::Step) => {
                let ids = self.judge(&stop, true);
                Moved::Stopped(pause, ids)
            }
            Some(stop) => Moved::Stopped(stop, Vec::new()),
            None => Moved::LaunchEnded,
        })
    }

    /// What is left of a step that has been halted on its way; `None` if it is over.
    fn rest_of(&self, item: u32, step: &Step, from: &Line) -> Option<Step> {
        let to = self.line_of(item);
        match step {
            _ if to.depth < from.depth || to.depth == 0 => None,
            Step::Out => Some(Step::Out),
            Step::Over if to.depth > from.depth => Some(Step::Out),
            _ => (to.depth == from.depth && to.place == from.place).then(|| step.clone()),
        }
    }

    fn line_of(&self, item: u32) -> Line {
        let place = self.place_of(self.innermost_frame(item));
        Line {
            depth: self.session.position(item).stack.len(),
            place: place.map(|(path, line)| (path.into(), line)),
        }
    }
}
