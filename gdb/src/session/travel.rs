//! Going to a work-item, wherever in time it is.

use clstep_runtime::stepping::Status;
use clstep_runtime::{Finding, Kind, LaunchError};

use super::{Reason, Session, Stop};
use crate::Line;
use crate::symbols::Kind as SlotKind;
use crate::time::{Breakpoint, Goal, Halt, Hit, HitCause, Lookouts, Time};

/// How far to look ahead for a line, which a work-item in an endless loop may never reach.
const MOST_TICKS_TO_A_LINE: u64 = 1 << 28;

impl Session {
    /// Goes to where the debugger opens.
    pub fn open(&mut self) -> Result<(), LaunchError> {
        let range = self.timeline().launch().range;
        self.stop = match self
            .invitation
            .item
            .map(|item| item.locate(&range))
            .transpose()
        {
            Ok(Some((group, item))) => self.travel(group, item)?,
            Ok(None) => self.restart(self.timeline().ordinal_of(0), Some(0))?,
            Err(problem) => {
                self.messages
                    .push(format!("Stopped at the start instead: {problem}.\n"));
                self.restart(0, None)?
            }
        };
        if let Some(line) = self.invitation.line.clone() {
            match self.find_line(self.stop.item, &line)? {
                Some(hit) => self.stop = self.stop_at(hit),
                None => self.messages.push(self.explain_missing(&line)),
            }
        }
        self.stop.reason = Reason::Step;
        self.selected = self.stop.item;
        Ok(())
    }

    fn explain_missing(&self, line: &Line) -> String {
        let files = self.timeline().symbols().module().sources.iter();
        let names: Vec<&str> = files.map(|(_, file)| &*file.name).collect();
        if names.iter().any(|name| line.is(name, line.number)) {
            format!("The work-item does not reach line {}.\n", line.number)
        } else {
            format!(
                "--at names no file of this program, which has {}.\n",
                names.join(", ")
            )
        }
    }

    /// A work-item that is under way stays where it is. Any other is met at its first statement.
    pub(super) fn travel(&mut self, group: u64, item: u32) -> Result<Stop, LaunchError> {
        let group = self.timeline().ordinal_of(group);
        self.chosen = Some((group, item));
        let timeline = self.timeline();
        if timeline.has_group()
            && (group < timeline.now().group
                || (group == timeline.now().group && timeline.status(item) == Status::Finished))
        {
            self.messages.push(
                "That work-item had finished, so the launch is rewound to its start.\n".into(),
            );
        }
        let timeline = self.timeline();
        let is_present = timeline.now().group == group && timeline.has_group();
        match is_present.then(|| timeline.status(item)) {
            None | Some(Status::Finished) => self.restart(group, Some(item)),
            Some(Status::NotStarted) => self.await_start(item),
            Some(_) => {
                self.poses.remove(&item);
                Ok(Stop {
                    item,
                    reason: Reason::Other("work-item selected"),
                })
            }
        }
    }

    /// Goes to the first statement of a work-item, by default the first to run. The group goes
    /// by its place in the schedule.
    pub(super) fn restart(&mut self, group: u64, item: Option<u32>) -> Result<Stop, LaunchError> {
        self.poses.clear();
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
            match self.timeline_mut().advance(goal, &Lookouts::default())? {
                Halt::Reached => Stop {
                    item,
                    reason: Reason::Other("work-item selected"),
                },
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
        self.late_findings.push(race.clone());
        let located = race
            .work_item
            .and_then(|id| self.timeline().launch().range.locate(id));
        let Some(((group, item), at)) = located.zip(race.location()) else {
            return Ok(None);
        };
        let line = Line {
            file: Some(at.file.clone().into()),
            number: at.line,
        };
        self.restart(self.timeline().ordinal_of(group), Some(item))?;
        let (time, frames) = (self.timeline().now(), self.frames(item));
        let cause = HitCause::Finding(race.into());
        let hit = match self.find_line(item, &line)? {
            Some(hit) => Hit { cause, ..hit },
            None => Hit {
                time,
                item,
                frames,
                cause,
            },
        };
        let stop = self.stop_at(hit);
        self.messages
            .push("The launch was rewound to this race, which showed only at its end.\n".into());
        Ok(Some(stop))
    }

    /// Goes to a finding of the work-item on a line, or else to where it first comes to the line.
    fn find_line(&mut self, item: u32, line: &Line) -> Result<Option<Hit>, LaunchError> {
        let mut lookouts = Lookouts {
            findings: true,
            only: Some(item),
            ..Lookouts::default()
        };
        let symbols = self.timeline().symbols().clone();
        for (address, slot) in symbols.code.slots(symbols.code.addresses()) {
            let position = symbols.module().sources.position(slot.span);
            if line.is(position.file, position.line) && !matches!(slot.kind, SlotKind::Return(_)) {
                let breakpoint = Breakpoint {
                    address,
                    conditions: Vec::new(),
                };
                lookouts.breakpoints.extend(
                    symbols
                        .resting_slot(address)
                        .map(|at| (at, vec![breakpoint])),
                );
            }
        }
        let timeline = self.timeline_mut();
        let start = timeline.now();
        let trial = Goal {
            until: start.after(MOST_TICKS_TO_A_LINE),
            is_trial: true,
            ..Goal::END
        };
        let mut best = timeline.breakpoint(item, &lookouts);
        while let Halt::Hit(hit) = timeline.advance(trial, &lookouts)? {
            let HitCause::Finding(finding) = &hit.cause else {
                best.get_or_insert(hit);
                lookouts.breakpoints.clear();
                continue;
            };
            // These have two sides, and either work-item may be the one that meets them.
            let is_shared = matches!(finding.kind, Kind::DataRace | Kind::BarrierDivergence);
            if (hit.item == item || is_shared)
                && finding
                    .location()
                    .is_some_and(|at| line.is(&at.file, at.line))
            {
                best = Some(hit);
                break;
            }
        }
        timeline.seek(start)?;
        timeline.seek(best.as_ref().map_or(start, |hit| hit.time))?;
        Ok(best)
    }
}
