//! The `cl` commands. `cl break` is the debugger's own, since the debugger keeps the breakpoints.

use super::{Frame, Session};
use crate::WorkItem;

const HELP: &str = "\
cl item X[,Y[,Z]]          go to a work-item, even one that has not started or has finished
cl item                    say which work-item, group and launch this is
cl across EXPR             show an expression for every work-item of the group
cl who EXPR                name the work-item and line, launch or host call that last wrote it
cl print EXPR              show an expression in OpenCL C, which may call functions
cl buffers                 list the buffers, with their ranges, NaNs and unwritten elements
cl show BUFFER [FILE.png]  draw a buffer, an image or an array, here or in a file
cl break LOCATION if EXPR  stop where a condition in OpenCL C holds
cl findings                list what the checks have found so far
cl help                    show this list

Threads are the work-items of the present group. Stepping stays in one work-item, and lets the
others reach a barrier when it needs them to. get_global_id(0) and its kin work in expressions.
";

/// The answer to a `cl` command.
#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    Text(String),
    /// The protocol should resume with [`Action::GoTo`](super::Action::GoTo) this work-item.
    GoTo(WorkItem),
}

impl Session {
    /// Runs a command, given without the `cl`, in the frame that the user has selected.
    pub fn command(&mut self, frame: Frame, line: &str) -> Result<Reply, String> {
        let line = line.trim();
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let text = match (name, rest.trim()) {
            ("" | "help", _) => HELP.into(),
            ("item" | "across" | "who" | "print" | "findings", _) if self.timeline.is_none() => {
                return Err("no kernel is running".into());
            }
            ("across" | "who" | "print", "") => return Err(format!("usage: cl {name} EXPR")),
            ("item", "") => self.describe_item(frame.item),
            ("item", id) => {
                let id: WorkItem = id.parse()?;
                id.locate(&self.timeline().launch().range)?;
                return Ok(Reply::GoTo(id));
            }
            ("across", text) => self.across(frame, text)?,
            ("who", text) => self.who(frame, text)?,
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

    fn describe_item(&self, item: u32) -> String {
        let timeline = self.timeline();
        let (launch, group) = (timeline.launch(), timeline.group().index());
        format!(
            "Work-item {}: local id {} in group {}, launch {} of {}\n",
            WorkItem(timeline.global_id(item)),
            WorkItem(launch.range.local_id(group, item)),
            WorkItem(launch.range.group_id(group)),
            self.launch_number,
            launch.kernel().name,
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
