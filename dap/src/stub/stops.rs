//! Telling the editor where the launch has stopped, and why.

use std::path::PathBuf;

use clstep_runtime::{Finding, Kind};
use clstep_stepping::{Frame, Line, Reason, Site, Stop, WorkItem};
use serde_json::{Value, json};

use super::Debugger;
use super::connection::Activity;
use super::frames::thread_id;
use super::places::place;
use crate::wire::{self, Answer, event};

impl Debugger {
    /// `ids` are those of the breakpoints that have caused the stop.
    pub(super) fn report(&mut self, stop: Stop, ids: &[u32], is_entry: bool) {
        // What the program has printed before should be in the console by now.
        clstep_os::flush_streams();
        self.show_messages();
        self.containers.clear();
        self.summaries.get_mut().clear();
        self.stop = stop;
        let stopped = match self.session.item_count() {
            0 => wire::stopped_in_host(),
            _ => event("stopped", self.describe_stop(ids, is_entry)),
        };
        self.connection.set_activity(Activity::Stopped);
        let position = self.position(self.stop.item);
        self.connection.send(event("clstep/position", position));
        self.connection.send(stopped);
    }

    fn describe_stop(&self, ids: &[u32], is_entry: bool) -> Value {
        let mut hit = self.breakpoints.iter();
        let hit = hit.find(|it| ids.contains(&it.wanted.id));
        let (reason, description) = match (&self.stop.reason, hit.and_then(|it| it.site())) {
            (Reason::Finding(finding), _) => {
                let description = format!("Paused on a finding: {}", finding.kind.name());
                ("exception", Some(description))
            }
            _ if is_entry => ("entry", None),
            (Reason::Breakpoint, Some(Site::Function(_))) => ("function breakpoint", None),
            (Reason::Breakpoint, _) => ("breakpoint", None),
            (Reason::Watchpoint(_), _) => {
                let watched = hit.and_then(|it| it.watched());
                let description = watched.map(|it| format!("Paused on {}", it.name()));
                ("data breakpoint", description)
            }
            (Reason::Interrupt, _) => ("pause", None),
            (Reason::StartOfHistory, _) => ("entry", Some("Paused at the start".into())),
            (Reason::Selected, _) => ("goto", Some("Paused".into())),
            (Reason::Step | Reason::Finished, _) => ("step", None),
        };
        let mut body = json!({
            "reason": reason,
            "threadId": thread_id(self.stop.item),
            "allThreadsStopped": true,
        });
        if let Some(description) = description {
            body["description"] = json!(description);
        }
        if let Reason::Finding(finding) = &self.stop.reason {
            body["text"] = json!(finding.message);
        }
        if !ids.is_empty() {
            body["hitBreakpointIds"] = json!(ids);
        }
        body
    }

    pub(super) fn exception_info(&self) -> Answer {
        let Reason::Finding(finding) = &self.stop.reason else {
            return Err("the launch has not stopped at a finding".into());
        };
        let mut description = finding.message.clone();
        for related in &finding.related {
            let (at, message) = (&related.location, &related.message);
            description += &format!("\n{}:{}:{}: {message}", at.file, at.line, at.column);
        }
        description.extend(finding.help.iter().map(|help| format!("\nhelp: {help}")));
        Ok(json!({
            "exceptionId": finding.kind.name(),
            "description": description,
            "breakMode": "always",
            "details": { "message": finding.message, "typeName": finding.kind.name() },
        }))
    }

    /// Sends the finding as a report has it, with the flags that start a session at it.
    pub(super) fn announce_finding(&self, finding: &Finding) {
        let (Ok(launch), Some(number)) = (self.launch(), self.session.launch_number()) else {
            return;
        };
        let mut flags = Vec::new();
        if self.is_program {
            flags.extend(["--launch".into(), number.to_string()]);
        }
        let mut body = finding.to_json();
        if let Some((at, [x, y, z])) = finding.location().zip(finding.work_item) {
            flags.extend(["--item".into(), format!("{x},{y},{z}")]);
            flags.extend(["--at".into(), format!("{}:{}", at.file, at.line)]);
            let (file, line) = self.listed_place(&at.file, at.line);
            body["place"] = place(
                number,
                &launch.kernel().title(),
                Some(WorkItem([x, y, z])),
                &file,
                line,
            );
            // A work-item may meet other races on the line first, or be the earlier side of this one.
            if finding.kind == Kind::DataRace {
                flags.extend(["--finding".into(), format!("{:06x}", finding.id)]);
            }
        }
        body["type"] = json!("finding");
        body["launch"] = json!(number);
        body["kernel"] = json!(launch.kernel().title());
        body["flags"] = json!(flags);
        self.connection.send(event("clstep/finding", body));
    }

    /// The file that the editor can open for a line that a finding names, and the line in it.
    fn listed_place(&self, file: &str, number: u32) -> (PathBuf, u32) {
        let line = Line {
            file: Some(file.into()),
            number,
        };
        let point = self
            .session
            .program()
            .and_then(|it| it.points_on(&line).next());
        match self.place_of(Frame { item: 0, point }) {
            Some((path, line)) => (path.into(), line),
            None => (std::path::absolute(file).unwrap_or(file.into()), number),
        }
    }

    /// The file and the options from which the host has built the present program, if it is one file.
    fn build(&self) -> Option<(String, String)> {
        let program = self.session.program().filter(|_| self.is_program)?;
        let [unit] = &program.linked().units[..] else {
            return None;
        };
        let (name, options) = unit.name_and_options();
        let path = std::path::absolute(name).ok().filter(|it| it.is_file())?;
        let options = shlex::try_join(options.iter().map(String::as_str)).ok()?;
        Some((self.as_in_editor(&path).to_string_lossy().into(), options))
    }

    /// The body of `clstep/position`.
    pub(super) fn position(&self, item: u32) -> Value {
        let (Ok(launch), Some(group)) = (self.launch(), self.session.group()) else {
            return wire::position_in_host();
        };
        let (range, place) = (&launch.range, self.place_of(self.innermost_frame(item)));
        let (source, options) = self.build().unzip();
        json!({
            "launch": {
                "number": self.session.launch_number(),
                "kernel": launch.kernel().title(),
                "dimensions": range.dimensions,
                "global": range.global,
                "local": range.local,
                "offset": range.offset,
                "source": source,
                "options": options,
            },
            "workItem": range.global_id(group, item),
            "group": range.group_id(group),
            "localId": range.local_id(group, item),
            "file": place.map(|(path, _)| path.to_string_lossy()),
            "line": place.map(|(_, line)| line),
        })
    }
}
