//! Going to a place in any launch: the present one, an earlier one, or one that is yet to come.

use std::str::FromStr;

use clstep_runtime::LaunchError;

use super::resume::Resumed;
use super::{Frame, LaunchInfo, Reason, Session, Stop, Timestamp};
use crate::timeline::{Goal, Halt, StopConditions, Time};
use crate::{Line, PointId, WorkItem};

#[derive(Clone, Debug)]
pub struct Destination {
    /// The launch's number; `None` for the present launch.
    pub launch: Option<u64>,
    pub target: Target,
}

/// A place in a launch.
#[derive(Clone, Debug)]
pub enum Target {
    /// The first statement of the work-item that runs first.
    Start,
    /// A work-item where it is, if it is under way, and else at its first statement.
    Item(WorkItem),
    /// A work-item's finding on a line, or else where it first comes to the line.
    Line(WorkItem, Line),
    /// Where a work-item comes to a stop point of the present launch for the nth time, or else for
    /// the last. [`Session::beside`] makes it.
    Visit(WorkItem, PointId, u64),
    /// A time at which the launch has stopped before, and the work-item of that stop.
    Time(Timestamp, u32),
    /// The closing brace of the work-item that runs last. All results are written by then.
    End,
}

impl Destination {
    /// Stands for the program's last launch, which is known only when the program ends.
    pub const LAST_LAUNCH: u64 = u64::MAX;
}

impl From<WorkItem> for Destination {
    fn from(id: WorkItem) -> Destination {
        Destination {
            launch: None,
            target: Target::Item(id),
        }
    }
}

/// Written `N [X[,Y[,Z]] [[FILE:]LINE]]`, where `N` may be `last`.
impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Destination, String> {
        let (number, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let launch = match number {
            "last" => Ok(Destination::LAST_LAUNCH),
            _ => number
                .parse()
                .map_err(|_| format!("`{number}` is no launch; write its number, or `last`")),
        };
        // An id may have spaces after its commas, and a file's name may have any.
        let rest = rest.trim();
        let ends_id = |&(at, _): &(usize, &str)| !rest[..at].trim_end().ends_with(',');
        let target = match rest.match_indices(char::is_whitespace).find(ends_id) {
            Some((at, _)) => Target::Line(rest[..at].parse()?, rest[at..].trim().parse()?),
            None if rest.is_empty() => Target::Start,
            None => Target::Item(rest.parse()?),
        };
        let launch = Some(launch?);
        Ok(Destination { launch, target })
    }
}

impl Session {
    /// Says why one cannot go somewhere, as far as that is known before setting out.
    pub fn check_destination(&mut self, destination: &Destination) -> Result<(), String> {
        let launch = self.find_launch(destination.launch)?;
        match (launch, &destination.target) {
            (Some(launch), Target::Item(id) | Target::Line(id, _) | Target::Visit(id, ..)) => {
                id.locate(&launch.range).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Where another work-item is at a frame's statement, in the same round of a loop.
    pub fn beside(&mut self, frame: Frame, id: WorkItem) -> Result<Destination, String> {
        let program = self.program().ok_or("no kernel is running")?;
        let point = program.points().halting_point(frame.kernel_point()?);
        let visits = self.timeline_mut().all_visits(frame.item, point);
        let visits = visits.map_err(|error| self.fail(error))?;
        Ok(Destination {
            launch: None,
            target: Target::Visit(id, point, visits),
        })
    }

    /// `None` if the program may yet make that launch.
    fn find_launch(&mut self, number: Option<u64>) -> Result<Option<LaunchInfo>, String> {
        let number = number.or(self.launch_number());
        let number = number.ok_or("no kernel is running")?;
        if let Some(present) = self.timeline.as_ref().filter(|it| it.number == number) {
            return Ok(Some(present.into()));
        }
        let mut launches = self.launches();
        if let Some(index) = launches.iter().position(|it| it.number == number) {
            return Ok(Some(launches.swap_remove(index)));
        }
        let numbers = launches.iter().map(|it| it.number);
        let (first, last) = (numbers.clone().min(), numbers.max().unwrap_or(0));
        let is_running = self.options.is_program && !self.launches.has_program_ended;
        let is_truncated = self.past().is_some_and(|history| history.is_truncated());
        match first {
            _ if number == 0 => Err("launches count from 1".into()),
            _ if number > last && is_running => Ok(None),
            _ if number == Destination::LAST_LAUNCH => launches
                .pop()
                .map(Some)
                .ok_or_else(|| "no launch is in the record".into()),
            _ if !self.options.is_program => Err(format!(
                "launch {last} is debugged alone, without its program"
            )),
            _ if number > last => Err(format!("the program has ended after launch {last}")),
            Some(first) if number < first && is_truncated => Err(format!(
                "launch {number} is forgotten: within --max-history, the record goes back to launch {first}"
            )),
            _ => Err(format!(
                "launch {number} has run no work-item in this process"
            )),
        }
    }

    /// Whether a launch is to run under the debugger. On the way to a later one, no other does.
    pub(crate) fn wants_launch(&self, number: u64, is_selected: bool) -> bool {
        let awaited = self.awaited.as_ref().and_then(|it| it.launch);
        awaited.map_or(is_selected, |awaited| number == awaited)
    }

    /// `None` if the host program must go on first.
    pub(super) fn go_to(&mut self, destination: Destination) -> Resumed {
        let number = match self.find_launch(destination.launch) {
            Ok(Some(launch)) => launch.number,
            Ok(None) => return self.await_launch(destination),
            Err(problem) => return Ok(Some(self.stay(&problem))),
        };
        if self.is_live(number) {
            self.leave_past();
        } else if self.launch_number() != Some(number) {
            let start = self.past().and_then(|history| history.find_launch(number));
            if let Err(error) = self.enter_past(start.expect("it is listed")) {
                return Ok(Some(self.stay(&error.to_string())));
            }
        }
        self.go_to_target(destination.target).map(Some)
    }

    fn stay(&mut self, problem: &str) -> Stop {
        self.say(format!("Cannot go there: {problem}."));
        match self.item_count() {
            0 => Stop::new(0, Reason::Finished),
            count => Stop::new(self.last_stopped.min(count - 1), Reason::Selected),
        }
    }

    fn await_launch(&mut self, destination: Destination) -> Resumed {
        self.leave_past();
        if let Some(live) = &mut self.timeline
            && let Halt::Interrupted = live.advance(Goal::END, &StopConditions::default())?
        {
            return Ok(Some(self.stop_interrupted()));
        }
        self.awaited = Some(destination);
        Ok(None)
    }

    /// The program has ended before the launch that the user waits for. Enters its last launch
    /// instead, and says whether that could be done.
    pub(crate) fn await_last_launch(&mut self) -> bool {
        self.launches.has_program_ended = true;
        self.catch_up();
        let last = self.past().and_then(|it| it.launch_before(it.now()));
        let entered = last.map(|start| self.enter_past(start).map_err(|it| it.to_string()));
        if let Err(problem) = entered.unwrap_or(Err("it needs a larger --max-history".into())) {
            self.say(format!(
                "The program is about to exit. Its last launch cannot be replayed: {problem}."
            ));
            self.awaited = None;
            return false;
        }
        let number = self.timeline().number;
        self.say(format!(
            "The program is about to exit. Its last launch was {number}."
        ));
        self.awaited.iter_mut().for_each(|it| it.launch = None);
        true
    }

    fn go_to_target(&mut self, target: Target) -> Result<Stop, LaunchError> {
        let id = match target {
            Target::Start => return self.restart(0, None),
            Target::End => return self.go_to_end().inspect(|stop| self.announce_end(stop)),
            Target::Time([_, group, tick], item) => {
                self.shown.clear();
                return Ok(match self.timeline_mut().seek(Time { group, tick })? {
                    Halt::Reached => Stop::new(item, Reason::Selected),
                    _ => self.restart(0, None)?,
                });
            }
            Target::Item(id) | Target::Line(id, _) | Target::Visit(id, ..) => id,
        };
        match (id.locate(&self.timeline().launch().range), target) {
            (Ok((group, item)), Target::Line(_, line)) => self.go_to_line(group, item, &line),
            (Ok(located), Target::Visit(_, point, nth)) => self.go_to_visit(located, point, nth),
            (Ok((group, item)), _) => self.go_to_item(group, item),
            (Err(problem), _) => self.start_instead(&problem),
        }
    }

    fn announce_end(&mut self, stop: &Stop) {
        let timeline = self.timeline();
        let findings = match timeline.unsuppressed_findings().next() {
            Some(_) => " `cl findings` lists what is wrong with it.",
            None => "",
        };
        let (number, kernel) = (timeline.number, &timeline.kernel);
        if let Reason::Selected = stop.reason {
            self.say(format!(
                "Launch {number} of {kernel} is at its end.{findings}"
            ));
        }
    }
}
