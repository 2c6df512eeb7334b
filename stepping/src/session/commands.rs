//! The `cl` commands. `cl break` is the debugger's own, since the debugger keeps the breakpoints.

use std::fmt::Write;

use super::{Action, Destination, Frame, Session, Step, Target};
use crate::WorkItem;

const HELP: &str = "\
cl item X[,Y[,Z]]          go to a work-item, even one that has not started or has finished
cl item                    say which work-item, group and launch this is
cl launch N [ID [LINE]]    go to an earlier or later launch, or to `last`; in it, to a work-item and line
cl launch                  list the launches around this one
cl end                     go to the end of this launch, where all its results are written
cl across EXPR [if COND]   show an expression for every work-item of the group
cl across --launch ...     the same for the whole launch, with the least, greatest and NaNs
cl who EXPR                name the work-item and line, in any launch, or the host call that last wrote it
cl why EXPR                follow its value back to where it was made; --follow NAME goes another way
cl print EXPR              show an expression in OpenCL C, which may call functions
cl buffers                 list the buffers, with their ranges, NaNs and unwritten elements
cl show BUFFER [FILE.png]  draw a buffer, an image or an array, here or in a file
cl break LOCATION if EXPR  stop where a condition in OpenCL C holds
cl findings                list what the checks have found so far
cl reverse-continue        go backwards in any debugger; also reverse-step, -next and -finish
cl help                    show this list

Threads are the work-items of the present group. Stepping stays in one work-item, and lets the
others reach a barrier when it needs them to. get_global_id(0) and its kin work in expressions.
";

/// How many launches `cl launch` lists.
const LISTED: usize = 11;

/// The answer to a `cl` command.
#[derive(Debug)]
pub enum Reply {
    Text(String),
    /// The protocol should resume with this action.
    Resume(Action),
}

impl Session {
    /// Runs a command, given without the `cl`, in the frame that the user has selected.
    pub fn command(&mut self, frame: Frame, line: &str) -> Result<Reply, String> {
        let line = line.trim();
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let step_back = |step| Ok(Reply::Resume(Action::StepBack(frame.item, step)));
        let text = match (name, rest.trim()) {
            ("" | "help", _) => HELP.into(),
            ("item" | "end" | "across" | "who" | "why" | "print" | "findings", _)
                if self.timeline.is_none() =>
            {
                return Err("no kernel is running".into());
            }
            ("across" | "who" | "why" | "print", "") => {
                return Err(format!("usage: cl {name} EXPR"));
            }
            ("item", "") => self.describe_item(frame.item),
            ("item", id) => return self.set_out(id.parse::<WorkItem>()?.into()),
            ("launch", "") => self.list_launches(),
            ("launch", place) => return self.set_out(place.parse()?),
            ("end", "") => {
                let (launch, target) = (None, Target::End);
                return self.set_out(Destination { launch, target });
            }
            ("reverse-continue", "") => return Ok(Reply::Resume(Action::ContinueBack(None))),
            ("reverse-step", "") => return step_back(Step::Into),
            ("reverse-next", "") => return step_back(Step::Over),
            ("reverse-finish", "") => return step_back(Step::Out),
            (
                "end" | "reverse-continue" | "reverse-step" | "reverse-next" | "reverse-finish",
                _,
            ) => {
                return Err(format!("`cl {name}` takes no argument"));
            }
            ("across", text) => self.across_command(frame, text)?,
            ("who", text) => self
                .who(frame, text)?
                .describe(text, self.timeline().number),
            ("why", text) => self.describe_why(frame, text)?,
            ("print", text) => format!("{text} = {}\n", self.evaluate(frame, text)?),
            ("buffers" | "show", _) if self.group().is_none() => {
                return Err("no kernel is running".into());
            }
            ("buffers", _) => self.list_buffers(),
            ("show", arguments) => self.draw(frame, arguments, false)?,
            ("findings", _) => self.list_findings(),
            _ => return Err(format!("there is no command `cl {name}`; try `cl help`")),
        };
        Ok(Reply::Text(text))
    }

    fn set_out(&mut self, destination: Destination) -> Result<Reply, String> {
        self.check_destination(&destination)?;
        Ok(Reply::Resume(Action::GoTo(destination)))
    }

    fn list_launches(&mut self) -> String {
        let (launches, present) = (self.launches(), self.launch_number());
        let index = launches.iter().position(|it| Some(it.number) == present);
        let end = index.map_or(launches.len(), |it| launches.len().min(it + 1 + LISTED / 2));
        let shown = end.saturating_sub(LISTED)..launches.len().min(end.max(LISTED));
        let width = launches[shown.clone()]
            .iter()
            .map(|it| it.kernel.len())
            .max()
            .unwrap_or(0);
        let mut text = String::new();
        for launch in &launches[shown.clone()] {
            let mark = if Some(launch.number) == present {
                '*'
            } else {
                ' '
            };
            let size = launch.range.global[..launch.range.dimensions as usize].iter();
            let size = size.map(u64::to_string).collect::<Vec<_>>().join(" x ");
            let _ = writeln!(
                text,
                "{mark} {:>6}  {:width$}  {size}",
                launch.number, launch.kernel
            );
        }
        match &launches[..] {
            [] => "No launch is in the record.\n".into(),
            [first, .., last] if shown.len() < launches.len() => {
                format!(
                    "{text}The record has launches {} to {}.\n",
                    first.number, last.number
                )
            }
            _ => text,
        }
    }

    /// A line that names a work-item, its group and its launch.
    pub fn describe_item(&self, item: u32) -> String {
        let timeline = self.timeline();
        let (launch, group) = (timeline.launch(), timeline.group().index());
        format!(
            "Work-item {}: local id {} in group {}, launch {} of {}{}\n",
            WorkItem(timeline.global_id(item)),
            WorkItem(launch.range.local_id(group, item)),
            WorkItem(launch.range.group_id(group)),
            timeline.number,
            launch.kernel().title(),
            if self.is_in_past() { " (a replay)" } else { "" },
        )
    }

    fn list_findings(&self) -> String {
        let findings = self.timeline().unsuppressed_findings();
        let reports: Vec<String> = findings
            .map(|finding| finding.render(None, false))
            .collect();
        if reports.is_empty() {
            "No findings in this launch so far.\n".into()
        } else {
            reports.join("\n")
        }
    }
}
