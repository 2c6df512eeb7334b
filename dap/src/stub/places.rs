//! The requests that name places in the program: its launches, going to one, and where a value came from.

use std::path::{Path, PathBuf};

use clstep_stepping::{Action, Destination, Line, Target, WorkItem, Writer};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Debugger, Followed};
use crate::wire::{Answer, Request};

/// Some memory that is asked about.
struct Asked {
    name: String,
    address: u64,
    size: u64,
}

pub fn place(launch: u64, kernel: &str, item: Option<WorkItem>, file: &Path, line: u32) -> Value {
    json!({
        "launch": launch,
        "kernel": kernel,
        "workItem": item.map(|item| item.0),
        "file": file.to_string_lossy(),
        "line": line,
    })
}

impl Debugger {
    pub(super) fn launches(&mut self) -> Value {
        let launches = self.session.launches().into_iter();
        let launches = launches.map(|it| json!({ "number": it.number, "kernel": it.kernel }));
        json!({ "launches": launches.collect::<Vec<_>>(), "isProgram": self.is_program })
    }

    pub(super) fn go_to(&mut self, request: &Request) -> Result<Followed, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Arguments {
            #[serde(default)]
            launch: Value,
            work_item: Option<[u64; 3]>,
            file: Option<PathBuf>,
            line: Option<u32>,
            end: Option<bool>,
        }
        let asked: Arguments = request.arguments()?;
        let launch = match &asked.launch {
            Value::Null => None,
            last if last == "last" => Some(Destination::LAST_LAUNCH),
            number => Some(
                number
                    .as_u64()
                    .ok_or("\"launch\" must be a number or \"last\"")?,
            ),
        };
        let frame = self.frame_of(request).ok().filter(|&frame| {
            let place = self.place_of(frame);
            launch.is_none() && place.is_some() && place == asked.file.as_deref().zip(asked.line)
        });
        let target = match (asked.work_item.map(WorkItem), asked.line) {
            _ if asked.end == Some(true) => Target::End,
            (Some(item), _) if let Some(frame) = frame => self.session.beside(frame, item)?.target,
            (Some(item), Some(number)) => {
                let file = asked.file.map(|file| self.as_listed(file));
                Target::Line(item, Line { file, number })
            }
            (Some(item), None) => Target::Item(item),
            (None, _) => Target::Start,
        };
        let destination = Destination { launch, target };
        self.session.check_destination(&destination)?;
        Ok(self.moving(json!({}), Action::GoTo(destination)))
    }

    /// The programs' own name for a file.
    fn as_listed(&self, file: PathBuf) -> PathBuf {
        let listed = self.programs.iter().find_map(|program| {
            let &(point, _) = program.points_in(&file).first()?;
            Some(program.locate(program.points()[point].span).0.into())
        });
        listed.unwrap_or(file)
    }

    pub(super) fn who(&mut self, request: &Request) -> Answer {
        let asked = self.asked_memory(request)?;
        let who = self.session.who_wrote(asked.address, asked.size)?;
        let place = match &who.writer {
            Writer::WorkItem(it) => {
                let file = self.as_in_editor(&it.file);
                place(it.launch, &it.kernel, Some(it.work_item), file, it.line)
            }
            _ => Value::Null,
        };
        let text = who.describe(&asked.name, self.session.launch_number().unwrap_or(0));
        Ok(json!({ "expression": asked.name, "text": text.trim_end(), "place": place }))
    }

    pub(super) fn why(&mut self, request: &Request) -> Answer {
        #[derive(Deserialize)]
        struct Arguments {
            expression: Option<String>,
            follow: Option<Vec<String>>,
        }
        let Arguments { expression, follow } = request.arguments()?;
        let parse = |name: &String| name.parse().map_err(|why| format!("\"follow\": {why}"));
        let follow = Result::<Vec<_>, _>::from_iter(follow.iter().flatten().map(parse))?;
        let Asked {
            name,
            address,
            size,
        } = self.asked_memory(request)?;
        let explanation = match expression.filter(|it| *it == name) {
            Some(_) => self.session.why(self.frame_of(request)?, &name, &follow)?,
            None => self.session.why_at(&name, address, size, &follow)?,
        };
        let steps = explanation.steps.iter().map(|step| {
            let place = || {
                let file = self.as_in_editor(Path::new(step.file.as_ref()?));
                let (kernel, item) = (step.kernel.as_ref()?, step.work_item.map(WorkItem));
                Some(place(step.launch?, kernel, item, file, step.line?))
            };
            json!({
                "expression": step.expression,
                "value": step.value.to_string(),
                "note": (!step.notes.is_empty()).then(|| step.notes.join(", ")),
                "place": place(),
                "others": Vec::from_iter(step.others.iter().map(|(name, _)| name)),
            })
        });
        Ok(json!({
            "expression": name,
            "text": explanation.to_string(),
            "steps": Vec::from_iter(steps),
            "gaps": explanation.gaps,
        }))
    }

    /// An `expression`, or the element of a `buffer` at an `index`.
    fn asked_memory(&self, request: &Request) -> Result<Asked, String> {
        #[derive(Deserialize)]
        struct Arguments {
            expression: Option<String>,
            buffer: Option<String>,
            index: Option<u64>,
        }
        let asked: Arguments = request.arguments()?;
        if let Some((name, index)) = asked.buffer.zip(asked.index) {
            let array = self.array(&name)?;
            if index >= array.length {
                return Err(format!("`{name}` has {} elements", array.length));
            }
            let bytes = array.bytes(index);
            return Ok(Asked {
                name: array.place(index),
                address: array.allocation.base() + bytes.start,
                size: bytes.end - bytes.start,
            });
        }
        let name = asked
            .expression
            .ok_or("give an expression, or a buffer and an index")?;
        let (address, size) = self.session.locate(self.frame_of(request)?, &name)?;
        if self.session.read(address, &mut [0]) == 0 {
            return Err(format!("`{name}` is out of bounds"));
        }
        Ok(Asked {
            name,
            address,
            size,
        })
    }
}
