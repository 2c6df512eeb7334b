//! Going to a work-item, a line, a finding or the end of the present launch.

use std::cmp::Ordering;

use clstep_runtime::stepping::Status;
use clstep_runtime::{Finding, Kind, LaunchError};

use super::{Reason, Session, Stop};
use crate::timeline::{ArmedBreakpoint, Goal, Halt, Hit, HitCause, StopConditions, Time};
use crate::{Line, PointId};

/// How far to look ahead for a line, which a work-item in an endless loop may never reach.
const MOST_TICKS_TO_A_LINE: u64 = 1 << 28;

impl Session {
    /// Goes to where the debugger opens.
    pub(crate) fn open(&mut self) -> Result<Stop, LaunchError> {
        let range = self.timeline().launch().range;
        let item = match self.options.item.map(|item| item.locate(&range)) {
            Some(Ok((group, item))) => self.go_to_item(group, item)?.item,
            None => self.restart(self.timeline().ordinal_of(0), Some(0))?.item,
            Some(Err(problem)) => self.start_instead(&problem)?.item,
        };
        let mut stop = Stop::new(item, Reason::Step);
        if let Some(id) = self.options.finding
            && let Some(found) = self.go_to_reported(item, id)?
        {
            stop = found;
        } else if let Some(line) = self.options.line.clone() {
            match self.find_line(item, &line, None)? {
                Some(hit) => stop = self.stop_at(hit),
                None => self.say(self.explain_missing(&line)),
            }
        }
        self.last_stopped = stop.item;
        Ok(stop)
    }

    /// Goes to a finding as the report has it. Which of its repeats that is shows only once the
    /// launch has ended. If there is none, it comes back to the start of `item`.
    fn go_to_reported(&mut self, item: u32, id: u32) -> Result<Option<Stop>, LaunchError> {
        let (group, asked) = (self.timeline().now().group, self.timeline().global_id(item));
        let goal = Goal {
            is_speculative: true,
            ..Goal::END
        };
        self.timeline_mut()
            .advance(goal, &StopConditions::default())?;
        let Some(finding) = self.timeline().find_finding(id) else {
            self.say("This run of the launch does not have that finding.");
            self.restart(group, Some(item))?;
            return Ok(None);
        };
        if self.options.item.is_some() && finding.work_item != Some(asked) {
            self.say("The kernel's course depends on the order of its work-items. In the debugger's order, these meet that finding:");
        }
        self.rewind_to(finding)
    }

    fn explain_missing(&self, line: &Line) -> String {
        let files = self.timeline().program().module().sources.iter();
        let names: Vec<&str> = files.map(|(_, file)| &*file.name).collect();
        if names.iter().any(|name| line.is(name, line.number)) {
            format!("The work-item does not reach line {}.", line.number)
        } else {
            format!(
                "That is no file of this program, which has {}.",
                names.join(", ")
            )
        }
    }

    pub(super) fn start_instead(&mut self, problem: &str) -> Result<Stop, LaunchError> {
        self.say(format!("Stopped at the start instead: {problem}."));
        self.restart(0, None)
    }

    pub(super) fn go_to_end(&mut self) -> Result<Stop, LaunchError> {
        self.shown.clear();
        let Halt::Reached = self.timeline_mut().seek_end()? else {
            return Ok(self.stop_interrupted());
        };
        Ok(Stop::new(self.timeline_mut().reopen()?, Reason::Selected))
    }

    pub(super) fn go_to_line(
        &mut self,
        group: u64,
        item: u32,
        line: &Line,
    ) -> Result<Stop, LaunchError> {
        let group = self.timeline().ordinal_of(group);
        self.focus = Some((group, item));
        let start = self.restart(group, Some(item))?;
        if let Reason::Interrupt = start.reason {
            return Ok(start);
        }
        let Some(hit) = self.find_line(item, line, None)? else {
            self.say(self.explain_missing(line));
            return Ok(start);
        };
        Ok(Stop::new(self.stop_at(hit).item, Reason::Selected))
    }

    pub(super) fn go_to_visit(
        &mut self,
        (group, item): (u64, u32),
        point: PointId,
        nth: u64,
    ) -> Result<Stop, LaunchError> {
        let group = self.timeline().ordinal_of(group);
        self.focus = Some((group, item));
        let first = self.restart(group, Some(item))?;
        if let Reason::Interrupt = first.reason {
            return Ok(first);
        }
        let timeline = self.timeline_mut();
        let mut stops = StopConditions {
            only: Some(item),
            ..StopConditions::default()
        };
        stops.add_breakpoint(timeline.program(), ArmedBreakpoint::unconditional(point));
        let start = timeline.now();
        let goal = Goal {
            until: start.after(MOST_TICKS_TO_A_LINE),
            is_speculative: true,
            ..Goal::END
        };
        let mut last = timeline.breakpoint(item, &stops);
        let mut count = u64::from(last.is_some());
        while count < nth
            && let Halt::Hit(hit) = timeline.advance(goal, &stops)?
        {
            (last, count) = (Some(hit), count + 1);
        }
        timeline.seek(start)?;
        timeline.seek(last.as_ref().map_or(start, |hit| hit.time))?;
        if count < nth {
            let line = self.timeline().program().name_line(point);
            self.say(format!(
                "This work-item's visits to {line} number {count}, and not {nth}."
            ));
        }
        let item = last.map_or(item, |hit| self.stop_at(hit).item);
        Ok(Stop::new(item, Reason::Selected))
    }

    /// A work-item that is under way stays where it is. Any other is met at its first statement.
    pub(super) fn go_to_item(&mut self, group: u64, item: u32) -> Result<Stop, LaunchError> {
        let group = self.timeline().ordinal_of(group);
        self.focus = Some((group, item));
        let timeline = self.timeline();
        let status = match group.cmp(&timeline.now().group) {
            _ if !timeline.has_group() => None,
            Ordering::Less => Some(Status::Finished),
            Ordering::Equal => Some(timeline.status(item)),
            Ordering::Greater => None,
        };
        match status {
            None => self.restart(group, Some(item)),
            Some(Status::Finished) => {
                self.say("That work-item had finished, so the launch is rewound to its start.");
                self.restart(group, Some(item))
            }
            Some(Status::NotStarted) => self.await_start(item),
            Some(_) => {
                self.shown.remove(&item);
                Ok(Stop::new(item, Reason::Selected))
            }
        }
    }

    /// Goes to the first statement of a work-item, by default the first to run. `group` is the
    /// group's place in the schedule.
    pub(super) fn restart(&mut self, group: u64, item: Option<u32>) -> Result<Stop, LaunchError> {
        self.shown.clear();
        match self.timeline_mut().seek(Time::start_of(group))? {
            Halt::Reached => self.await_start(item.unwrap_or(self.timeline().first_item())),
            _ => Ok(self.stop_interrupted()),
        }
    }

    fn await_start(&mut self, item: u32) -> Result<Stop, LaunchError> {
        let goal = Goal {
            step: Some(item),
            ..Goal::END
        };
        Ok(
            match self
                .timeline_mut()
                .advance(goal, &StopConditions::default())?
            {
                Halt::Reached => Stop::new(item, Reason::Selected),
                _ => self.stop_interrupted(),
            },
        )
    }

    /// A race between groups is found only once they have all run, so the launch goes back to it.
    pub(super) fn rewind_to_late_finding(&mut self) -> Result<Option<Stop>, LaunchError> {
        let timeline = self.timeline();
        let is_shown = |it: &Finding| {
            self.late_findings
                .iter()
                .any(|old| (&old.stack, &old.related) == (&it.stack, &it.related))
        };
        let mut races = timeline
            .unsuppressed_findings()
            .filter(|it| it.kind == Kind::DataRace);
        let race = races.find(|it| !timeline.has_stopped_for(it) && !is_shown(it));
        drop(races);
        let Some(race) = race else { return Ok(None) };
        let stop = self.rewind_to(race)?;
        if stop.is_some() {
            self.say("The launch was rewound to this race, which showed only at its end.");
        }
        Ok(stop)
    }

    fn rewind_to(&mut self, finding: Finding) -> Result<Option<Stop>, LaunchError> {
        self.late_findings.push(finding.clone());
        let located = finding
            .work_item
            .and_then(|id| self.timeline().launch().range.locate(id));
        let Some(((group, item), at)) = located.zip(finding.location()) else {
            return Ok(None);
        };
        let line = Line {
            file: Some(at.file.clone().into()),
            number: at.line,
        };
        self.restart(self.timeline().ordinal_of(group), Some(item))?;
        let (time, stack) = (self.timeline().now(), self.position(item).stack);
        let cause = HitCause::Finding(finding.clone().into());
        let hit = self.find_line(item, &line, Some(finding))?.unwrap_or(Hit {
            time,
            item,
            stack,
            cause,
        });
        Ok(Some(self.stop_at(hit)))
    }

    /// Goes to a finding of the work-item on a line, or else to where it first comes to the line.
    /// If one finding is wanted, the hit shows that one, and no other is stopped at.
    fn find_line(
        &mut self,
        item: u32,
        line: &Line,
        wanted: Option<Finding>,
    ) -> Result<Option<Hit>, LaunchError> {
        let mut stops = StopConditions {
            at_findings: true,
            only: Some(item),
            ..StopConditions::default()
        };
        let program = self.timeline().program();
        for point in program.points_on(line) {
            stops.add_breakpoint(program, ArmedBreakpoint::unconditional(point));
        }
        let timeline = self.timeline_mut();
        let start = timeline.now();
        let goal = Goal {
            until: start.after(MOST_TICKS_TO_A_LINE),
            is_speculative: true,
            ..Goal::END
        };
        let mut best = timeline.breakpoint(item, &stops);
        while let Halt::Hit(hit) = timeline.advance(goal, &stops)? {
            let HitCause::Finding(finding) = &hit.cause else {
                best.get_or_insert(hit);
                stops.breakpoints.clear();
                continue;
            };
            // These have two sides, and either work-item may be the one that meets them.
            let is_shared = matches!(finding.kind, Kind::DataRace | Kind::BarrierDivergence);
            let is_on_line = finding
                .location()
                .is_some_and(|at| line.is(&at.file, at.line));
            let is_wanted = wanted.as_ref().is_none_or(|it| {
                (&it.fault, &it.stack, it.work_item)
                    == (&finding.fault, &finding.stack, finding.work_item)
            });
            if (hit.item == item || is_shared) && is_on_line && is_wanted {
                best = Some(hit);
                break;
            }
        }
        timeline.seek(start)?;
        timeline.seek(best.as_ref().map_or(start, |hit| hit.time))?;
        Ok(match wanted {
            Some(finding) => best.map(|hit| Hit {
                cause: HitCause::Finding(finding.into()),
                ..hit
            }),
            None => best,
        })
    }
}
