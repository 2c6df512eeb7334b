//! The `cl` commands, which arrive as `monitor` commands.
//!
//! The debuggers' scripts put `@THREAD,ADDRESS` first, to name the selected frame. A reply that
//! starts with `error: ` is a failure. lldb's script sends the whole line as `hex DIGITS`.

use clstep_compiler::Mode;
use clstep_runtime::LaunchError;

use super::Session;
use crate::WorkItem;
use crate::expression::Subject;

const HELP: &str = "\
cl item X[,Y[,Z]]          go to a work-item, even one that has not started or has finished
cl item                    say which work-item, group and launch this is
cl across EXPR             show an expression for every work-item of the group
cl who EXPR                name the work-item and line, launch or host call that last wrote it
cl print EXPR              show an expression in OpenCL C, which may call functions
cl break LOCATION if EXPR  stop where a condition in OpenCL C holds
cl findings                list what the checks have found so far
cl help                    show this list

Threads are the work-items of the present group. Stepping stays in one work-item, and lets the
others reach a barrier when it needs them to. get_global_id(0) and its kin work in expressions.
";

/// The selected frame.
#[derive(Clone, Copy)]
pub struct Context {
    pub item: u32,
    pub address: u64,
}

impl Session {
    pub fn command(&mut self, line: &str) -> String {
        let decoded = line
            .strip_prefix("hex ")
            .and_then(|digits| hex::decode(digits).ok());
        let line = decoded
            .as_deref()
            .map_or(line.into(), String::from_utf8_lossy);
        self.try_command(line.trim())
            .unwrap_or_else(|problem| format!("error: {problem}\n"))
    }

    fn try_command(&mut self, line: &str) -> Result<String, String> {
        let (context, line) = self.context(line)?;
        match first_word(line) {
            ("" | "help", _) => Ok(HELP.into()),
            ("messages", _) => Ok(self.messages.drain(..).collect()),
            ("conditions", list) => {
                self.set_conditions(serde_json::from_str(list).map_err(|error| error.to_string())?);
                Ok(String::new())
            }
            ("item" | "across" | "who" | "print" | "holds" | "findings", _)
                if self.timeline.is_none() =>
            {
                Err("no kernel is running".into())
            }
            (name @ ("across" | "who" | "print" | "holds"), "") => {
                Err(format!("usage: cl {name} EXPR"))
            }
            ("item", "") => Ok(self.describe_item(context.item)),
            ("item", id) => {
                self.destination = Some(
                    id.parse::<WorkItem>()?
                        .locate(&self.timeline().launch().range)?,
                );
                Ok("Continue to go there.\n".into())
            }
            ("across", text) => self.across(context, text),
            ("who", text) => self.who(context, text),
            ("print", text) => {
                let expression =
                    self.timeline()
                        .symbols()
                        .compile(text, context.address, Mode::Value)?;
                let value = expression.show(&self.subject(context.item));
                Ok(format!(
                    "{text} = {}\n",
                    value.map_err(|problem| format!("`{text}`: {problem}"))?
                ))
            }
            ("holds", text) => {
                let condition = self.condition(context.address, text)?;
                Ok(format!(
                    "{}\n",
                    condition.may_hold(&self.subject(context.item))
                ))
            }
            ("findings", _) => Ok(self.list_findings()),
            (name, _) => Err(format!("there is no command `cl {name}`; try `cl help`")),
        }
    }

    fn context<'a>(&self, line: &'a str) -> Result<(Context, &'a str), String> {
        let Some(line) = line.strip_prefix('@') else {
            let item = self.selected.min(self.thread_count() - 1);
            return Ok((
                Context {
                    item,
                    address: self.frames(item)[0],
                },
                line,
            ));
        };
        let (frame, line) = first_word(line);
        let context = frame.split_once(',').and_then(|(thread, address)| {
            let item = thread
                .parse::<u32>()
                .ok()?
                .checked_sub(1)
                .filter(|&it| it < self.thread_count());
            Some(Context {
                item: item?,
                address: address.parse().ok()?,
            })
        });
        Ok((context.ok_or("there is no such frame")?, line))
    }

    pub(super) fn subject(&self, item: u32) -> Subject<'_> {
        Subject {
            timeline: self.timeline(),
            private: self.timeline().group(),
            item,
        }
    }

    /// Keeps an error that ends the launch, for when the debugger resumes it.
    pub(super) fn fail(&mut self, error: LaunchError) -> String {
        self.failure.insert(error).to_string()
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

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}
