//! The editor's breakpoints in the programs that are loaded: where each lies, and whether a hit stops.

use std::path::PathBuf;
use std::sync::Arc;

use clstep_stepping::{
    self as stepping, DebugProgram, Location, PointId, Reason, Site, Stop, Timestamp,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Debugger;
use super::hit_count::{HitCondition, Hits};
use super::log_message::{self, Part};
use super::text::Style;
use super::watchpoints::Watched;
use crate::link::{self, Breakpoint, Breakpoints, Target};
use crate::wire::{self, Answer, Request, event};

pub struct Armed {
    pub wanted: Breakpoint,
    /// `None` without a hit condition.
    hits: Option<Hits>,
    state: State,
    /// What the editor was told last.
    told: Value,
}

#[derive(Clone)]
enum State {
    Pending,
    /// Another program may yet have code for it.
    Failed(String),
    /// The first line and column at which it was placed.
    Placed(u32, u32),
    Watching(Watched),
}

impl Armed {
    pub fn site(&self) -> Option<&Site> {
        match &self.wanted.target {
            Target::Code(site) => Some(site),
            Target::Data { .. } => None,
        }
    }

    pub fn watched(&self) -> Option<&Watched> {
        match &self.state {
            State::Watching(watched) => Some(watched),
            _ => None,
        }
    }

    fn placed_site(&self) -> Option<&Site> {
        let is_placed = matches!(self.state, State::Placed(..));
        self.site().filter(|_| is_placed)
    }
}

impl Debugger {
    pub(super) fn set_breakpoints(&mut self, all: Breakpoints, asked: Option<(Request, Vec<u32>)>) {
        self.ignores_findings = all.ignores_findings;
        let mut old = std::mem::take(&mut self.breakpoints);
        for wanted in all.list {
            let known = old.iter().position(|it| it.wanted == wanted);
            let armed = known.map_or_else(|| self.arm(wanted), |index| old.swap_remove(index));
            self.breakpoints.push(armed);
        }
        if let Some((request, ids)) = asked {
            let statuses = ids.into_iter().map(|id| {
                let index = self.breakpoints.iter().position(|it| it.wanted.id == id);
                // A later request has removed it already.
                let Some(index) = index else {
                    return link::pending(id);
                };
                self.breakpoints[index].told = self.status(&self.breakpoints[index]);
                self.breakpoints[index].told.clone()
            });
            let body = link::breakpoints_body(&request, statuses.collect());
            self.connection.answer(&request, Ok(body));
        }
    }

    pub(super) fn load(&mut self, program: Arc<DebugProgram>) {
        let mut breakpoints = std::mem::take(&mut self.breakpoints);
        for armed in &mut breakpoints {
            self.place(armed, &program);
        }
        self.breakpoints = breakpoints;
        self.programs.push(program);
    }

    /// Tells the editor of each breakpoint whose state it does not know.
    pub(super) fn announce_breakpoints(&mut self) {
        for index in 0..self.breakpoints.len() {
            let status = self.status(&self.breakpoints[index]);
            if status != std::mem::replace(&mut self.breakpoints[index].told, status.clone()) {
                let body = json!({ "reason": "changed", "breakpoint": status });
                self.connection.send(event("breakpoint", body));
            }
        }
    }

    fn arm(&self, wanted: Breakpoint) -> Armed {
        let mut armed = Armed {
            told: link::pending(wanted.id),
            hits: None,
            state: State::Pending,
            wanted,
        };
        let hit_condition = armed.wanted.hit_condition.as_ref();
        armed.hits = hit_condition.and_then(|it| it.parse().ok().map(Hits::new));
        match (check(&armed.wanted), Watched::of(&armed.wanted.target)) {
            (Err(problem), _) | (_, Some(Err(problem))) => self.fail(&mut armed, problem),
            (_, Some(Ok(watched))) => armed.state = State::Watching(watched),
            (_, None) => {
                for program in &self.programs {
                    self.place(&mut armed, program);
                }
            }
        }
        armed
    }

    fn place(&self, armed: &mut Armed, program: &DebugProgram) {
        let is_open = armed.placed_site().is_none() && check(&armed.wanted).is_ok();
        let Some(site) = armed.site().filter(|_| is_open) else {
            return;
        };
        let points = program.points_at(site);
        let problem = |&point: &PointId| {
            let condition = armed.wanted.condition.as_ref()?;
            program.check_condition(condition, point).err()
        };
        if let Some(&point) = points.iter().find(|point| problem(point).is_none()) {
            let (_, line) = program.locate(program.points()[point].span);
            armed.state = State::Placed(line, program.column(point));
        } else if let Some(problem) = points.iter().find_map(problem) {
            self.fail(armed, format!("its condition does not compile: {problem}"));
        } else if let (Site::Line { path, .. }, State::Pending) = (site, &armed.state)
            && !program.points_in(path).is_empty()
        {
            armed.state = State::Failed("no function that was compiled has this line".into());
        }
    }

    /// An editor shows the problem only to whoever points at the breakpoint, so the console has it too.
    fn fail(&self, armed: &mut Armed, problem: String) {
        if !matches!(&armed.state, State::Failed(known) if *known == problem) {
            let at = armed.site().map(|site| format!(" at {site}"));
            let at = at.unwrap_or_default();
            self.say(&format!("The breakpoint{at} will not stop: {problem}\n"));
        }
        armed.state = State::Failed(problem);
    }

    fn status(&self, armed: &Armed) -> Value {
        let id = armed.wanted.id;
        match (&armed.state, armed.site()) {
            (State::Pending, _) => link::pending(id),
            (State::Failed(problem), _) => {
                json!({ "id": id, "verified": false, "reason": "failed", "message": problem })
            }
            (&State::Placed(line, at), Some(Site::Line { path, column, .. })) => {
                let (source, line) = (wire::source(path), line - self.client.line_offset());
                let mut status =
                    json!({ "id": id, "verified": true, "source": source, "line": line });
                if column.is_some() {
                    status["column"] = json!(at - self.client.column_offset());
                }
                status
            }
            _ => json!({ "id": id, "verified": true }),
        }
    }

    /// Those at which the session must halt. Their hit counts and messages are judged then.
    pub(super) fn session_breakpoints(&self, is_forwards: bool) -> Vec<stepping::Breakpoint> {
        let now = self.session.now().unwrap_or_default();
        let can_stop = |armed: &&Armed| match is_forwards {
            true => !armed.hits.as_ref().is_some_and(|hits| hits.are_spent(now)),
            false => armed.wanted.log_message.is_none() && armed.hits.is_none(),
        };
        let convert = |armed: &Armed| {
            Some(stepping::Breakpoint {
                location: Location::Site(armed.placed_site()?.clone()),
                condition: armed.wanted.condition.clone(),
            })
        };
        let breakpoints = self.breakpoints.iter().filter(can_stop);
        breakpoints.filter_map(convert).collect()
    }

    /// The last stop so far of a breakpoint in code with a hit count: its time, work-item and id.
    /// To search backwards through all the hits after it would take too long.
    pub(super) fn last_counted_stop(&self) -> Option<(Timestamp, u32, u32)> {
        let now = self.session.now().unwrap_or([u64::MAX; 3]);
        let can_stop = |it: &&Armed| it.site().is_some() && it.wanted.log_message.is_none();
        let stops = self
            .breakpoints
            .iter()
            .filter(can_stop)
            .filter_map(|armed| {
                let (time, item) = armed.hits.as_ref()?.last_before(now)?;
                Some((time, item, armed.wanted.id))
            });
        stops.max()
    }

    /// Counts and logs the hits of a stop, and gives the ids of the breakpoints that stop there.
    pub(super) fn judge(&mut self, stop: &Stop, is_forwards: bool) -> Vec<u32> {
        let (frame, now) = (
            self.innermost_frame(stop.item),
            self.session.now().unwrap_or_default(),
        );
        let mut stopping = Vec::new();
        for index in 0..self.breakpoints.len() {
            let armed = &self.breakpoints[index];
            if !self.is_at(armed, stop) {
                continue;
            }
            let holds = match &armed.wanted.condition {
                Some(condition) => self.session.holds(frame, condition),
                None => Ok(true),
            };
            // Only at its hit can a data breakpoint's condition be compiled.
            if let (Err(problem), Some(_)) = (&holds, armed.watched()) {
                self.say(&format!("The condition does not compile here: {problem}\n"));
            } else if holds != Ok(true) {
                continue;
            }
            let is_data = armed.watched().is_some();
            let is_admitted = |hits: &mut Hits| match is_forwards {
                true => hits.admit(now, stop.item),
                // One in code is found by its time. An access has another time in each direction.
                false => is_data,
            };
            if !self.breakpoints[index]
                .hits
                .as_mut()
                .is_none_or(is_admitted)
            {
                continue;
            }
            let wanted = &self.breakpoints[index].wanted;
            match &wanted.log_message {
                Some(message) if is_forwards => self.log(message, frame),
                Some(_) => {}
                None => stopping.push(wanted.id),
            }
        }
        stopping
    }

    fn is_at(&self, armed: &Armed, stop: &Stop) -> bool {
        if let Reason::Watchpoint(hit) = &stop.reason {
            return armed.watched().is_some_and(|it| it.is(hit, &self.session));
        }
        let (Some(site), Some(program)) = (armed.placed_site(), self.session.program()) else {
            return false;
        };
        let halt = |&point: &PointId| program.points().halting_point(point);
        let here = self.session.position(stop.item).stack.first().map(halt);
        let points = program.points_at(site);
        points.iter().any(|point| Some(halt(point)) == here)
    }

    fn log(&self, message: &str, frame: stepping::Frame) {
        let parts = log_message::parse(message).unwrap_or_default();
        let show = |part| match part {
            Part::Text(text) => text.to_string(),
            Part::Expression(text) => match self.session.value(frame, text) {
                Ok(value) => self.text(&value, Style::WHOLE),
                Err(problem) => format!("<{problem}>"),
            },
        };
        let mut output = wire::console(&(parts.into_iter().map(show).collect::<String>() + "\n"));
        if let Some((path, line)) = self.place_of(frame) {
            output["body"]["source"] = wire::source(path);
            output["body"]["line"] = json!(line - self.client.line_offset());
        }
        self.connection.send(output);
        let launch = self.session.launch();
        if launch.is_some_and(|launch| !launch.module().prints.is_empty()) {
            self.connection.settle();
        }
    }

    /// The user has changed a value, and so the future.
    pub(super) fn forget_later_hits(&mut self) {
        let now = self.session.now().unwrap_or_default();
        for hits in self.breakpoints.iter_mut().flat_map(|it| &mut it.hits) {
            hits.forget_after(now);
        }
    }

    pub(super) fn breakpoint_locations(&self, request: &Request) -> Answer {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Arguments {
            source: Source,
            line: u32,
            column: Option<u32>,
            end_line: Option<u32>,
            end_column: Option<u32>,
        }
        #[derive(Deserialize)]
        struct Source {
            #[serde(default)]
            path: PathBuf,
        }
        let asked: Arguments = request.arguments()?;
        let first = (asked.line, asked.column.unwrap_or(0));
        let last = asked.end_line.unwrap_or(asked.line);
        let last = (last, asked.end_column.unwrap_or(u32::MAX));
        let mut places = std::collections::BTreeSet::new();
        for program in &self.programs {
            let points = program.points_in(&asked.source.path).into_iter();
            places.extend(points.map(|(point, line)| {
                let column = program.column(point) - self.client.column_offset();
                (line - self.client.line_offset(), column)
            }));
        }
        let places = places.into_iter().filter(|it| (first..=last).contains(it));
        let places = places.map(|(line, column)| json!({ "line": line, "column": column }));
        Ok(json!({ "breakpoints": places.collect::<Vec<_>>() }))
    }
}

/// Finds what is wrong with a breakpoint in any program.
fn check(wanted: &Breakpoint) -> Result<(), String> {
    if let Some(condition) = &wanted.hit_condition {
        condition.parse::<HitCondition>()?;
    }
    let message = wanted.log_message.as_deref().unwrap_or_default();
    log_message::parse(message).map(drop)
}
