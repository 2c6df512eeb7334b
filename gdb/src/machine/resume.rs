//! Steps and continues in terms of instructions, as actions of the session.

use std::ops::Range;

use clstep_runtime::LaunchError;
use clstep_stepping::{Action, Phase, Reason, Step, Stop};

use super::{Machine, layout};
use crate::Dialect;

/// How the debugger resumes the machine.
#[derive(Clone, Debug)]
pub enum Resume {
    /// All threads, or just one.
    Continue(Option<u32>),
    /// One instruction, and more while the program counter stays in the range.
    Step(u32, Range<u64>),
    ContinueBack(Option<u32>),
    StepBack(u32),
}

/// `None` when the host program is to go on.
type Resumed = Result<Option<Stop>, LaunchError>;

impl Machine {
    /// Only a `continue` of all threads comes from one launch to the next.
    pub fn start_launch(&mut self) -> Resumed {
        self.act(Action::Continue(None), None)
    }

    pub fn run(&mut self, resume: Resume) -> Resumed {
        if let Some(action) = self.planned.take() {
            // A debugger first steps off a breakpoint, which must not move a work-item.
            if let Resume::Step(item, _) = resume
                && item < self.session.item_count()
                && !self.stepped_off.contains(&item)
            {
                self.planned = Some(action);
                self.stepped_off.push(item);
                return Ok(Some(Stop::new(item, Reason::Step)));
            }
            self.stepped_off.clear();
            if let Resume::Continue(_) = resume {
                return self.act(action, None);
            }
        }
        let Some(symbols) = self.symbols() else {
            return self.run_host(resume);
        };
        let existing = |item: u32| if item < self.thread_count() { item } else { 0 };
        let confine =
            |only: Option<u32>| only.map(existing).or_else(|| self.item_crossing_a_call());
        match resume {
            Resume::Continue(only) => {
                let only = confine(only);
                self.run_forwards(Action::Continue(only), only)
            }
            Resume::ContinueBack(only) => {
                let only = confine(only);
                self.act(Action::ContinueBack(only), only)
            }
            Resume::Step(item, range) => {
                let (item, step) = (existing(item), Step::Within(symbols.points_in(&range)));
                if self.session.position(item).phase == Phase::Arrived {
                    self.session.start_statement(item);
                    if !range.contains(&self.frames(item)[0]) {
                        return Ok(Some(Stop::new(item, Reason::Step)));
                    }
                }
                self.run_forwards(Action::Step(item, step), Some(item))
            }
            Resume::StepBack(item) => {
                let one_point = Step::Within(symbols.points_in(&(0..0)));
                let item = existing(item);
                // gdb may be stepping off its breakpoint, and aborts if another thread stops then.
                if matches!(self.stop.reason, Reason::Breakpoint)
                    && self.session.back_to_entry(item)
                {
                    return Ok(Some(Stop::new(item, Reason::Step)));
                }
                self.act(Action::StepBack(item, one_point), None)
            }
        }
    }

    fn run_forwards(&mut self, action: Action, only: Option<u32>) -> Resumed {
        let mut stop = self.act(action, only)?;
        // lldb takes no notice of a thread that it has not resumed.
        if let Some((stop, item)) = stop.as_mut().zip(only)
            && stop.item != item
            && self.dialect == Dialect::Lldb
        {
            if matches!(stop.reason, Reason::Finding(_)) {
                let id = self.session.global_id(stop.item);
                self.session
                    .say(format!("`cl item {id}` goes to that work-item."));
            }
            stop.item = item;
        }
        Ok(stop)
    }

    fn act(&mut self, action: Action, only: Option<u32>) -> Resumed {
        let breakpoints = self.session_breakpoints(only);
        let from = self
            .session
            .launch_number()
            .filter(|_| self.session.group().is_some());
        let stop = self.session.resume(action, &breakpoints)?;
        // gdb's script names the launch itself.
        if let Some((stop, number)) = stop.as_ref().zip(self.session.launch_number())
            && from != Some(number)
            && self.dialect == Dialect::Lldb
        {
            let place = self.session.describe_item(stop.item);
            self.session.say(place.trim_end());
        }
        Ok(stop)
    }

    fn run_host(&mut self, resume: Resume) -> Resumed {
        Ok(match resume {
            Resume::Continue(_) => None,
            Resume::Step(..) if self.host_address == layout::JIT_HOOK => {
                Some(self.stop_in_host(layout::JIT_HOOK + 1, Reason::Step))
            }
            Resume::Step(..) => {
                self.session
                    .say("No kernel is running; `continue` lets the program go on.");
                Some(Stop::new(0, Reason::Finished))
            }
            Resume::ContinueBack(_) => self.act(Action::ContinueBack(None), None)?,
            Resume::StepBack(_) => self.act(Action::StepBack(0, Step::Into), None)?,
        })
    }
}
