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

pub fn place(launch: u64, kernel: &str, item: WorkItem, file: &Path, line: u32) -> Value {
    json!({
        "launch": launch,
        "kernel": kernel,
        "workItem": item.0,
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
            launch: Option<u64>,
            work_item: Option<[u64; 3]>,
            file: Option<PathBuf>,
            line: Option<u32>,
            end: Option<bool>,
        }
        let asked: Arguments = request.arguments()?;
        let target = match (asked.work_item.map(WorkItem), asked.line) {
            _ if asked.end == Some(true) => Target::End,
            (Some(item), Some(number)) => {
                let file = asked.file.map(|file| self.as_listed(file));
                Target::Line(item, Line { file, number })
            }
            (Some(item), None) => Target::Item(item),
            (None, _) => Target::Start,
        };
        let launch = asked.launch;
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
                place(it.launch, &it.kernel, it.work_item, file, it.line)
            }
            _ => Value::Null,
        };
        let text = who.describe(&asked.name, self.session.launch_number().unwrap_or(0));
        Ok(json!({ "expression": asked.name, "text": text.trim_end(), "place": place }))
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
