//! `cl who`: what last wrote some memory. Within the launch, a replay finds out.

use clstep_ir::address::{self, Allocation};
use clstep_runtime::LaunchError;

use super::{Frame, Session};
use crate::WorkItem;
use crate::timeline::{Halt, StopConditions, Watchpoint};

impl Session {
    pub(super) fn who(&mut self, frame: Frame, text: &str) -> Result<String, String> {
        let (address, size) = self.locate(frame, text)?;
        if self.read(address, &mut [0]) == 0 {
            return Err(format!("`{text}` is out of bounds"));
        }
        let watchpoint = Watchpoint {
            address,
            size,
            reads: false,
            writes: true,
        };
        let writer = self
            .writer_in_launch(watchpoint)
            .map_err(|error| self.fail(error))?;
        Ok(format!(
            "{text} was {}\n",
            writer.unwrap_or_else(|| self.earlier_writer(address, size))
        ))
    }

    fn writer_in_launch(&mut self, watchpoint: Watchpoint) -> Result<Option<String>, LaunchError> {
        let timeline = self.timeline_mut();
        let mut watched = watchpoint.ranges(timeline.launch());
        let is_global =
            timeline.is_global(address::split(timeline.launch().by_number(watchpoint.address)).0);
        watched.retain(|watch| {
            !is_global || timeline.may_write(address::split(watch.addresses.start).0)
        });
        if watched.is_empty() {
            return Ok(None);
        }
        let now = timeline.now();
        let first_group = if is_global { 0 } else { now.group };
        let halt = timeline.search_back(
            first_group,
            &StopConditions {
                watched,
                ..StopConditions::default()
            },
        )?;
        let writer = if let Halt::Hit(hit) = halt {
            let program = timeline.program();
            let group = WorkItem(timeline.launch().range.group_id(timeline.group().index()));
            let id = WorkItem(timeline.global_id(hit.item));
            let place = hit.stack.first().map(|&point| {
                let span = program.points()[point].span;
                let file = &program.module().sources[span.file];
                let text = file.line_text(file.line_index(span.start)).trim();
                format!(", at {}:\n    {text}", program.name_line(point))
            });
            Some(format!(
                "last written by work-item {id} of group {group}{}",
                place.unwrap_or_default()
            ))
        } else {
            None
        };
        timeline.seek(now)?;
        Ok(writer)
    }

    fn earlier_writer(&self, address: u64, size: u64) -> String {
        let launch = self.timeline().launch();
        let (allocation, offset) = address::split(launch.by_number(address));
        let storage = match allocation {
            Allocation::Parameter(index) => launch.args[index as usize]
                .view()
                .map(|it| (&it.buffer, it.offset)),
            Allocation::Variable(id) if launch.module().variables[id].is_parameter => {
                return "set from the kernel's argument, and has not been written since.".into();
            }
            Allocation::Variable(id) => launch.program.storage(id).map(|buffer| (buffer, 0)),
            Allocation::Null => None,
        };
        let Some((buffer, start)) = storage else {
            return "never written in this group.".into();
        };
        let bytes = start + offset as u64..(start + offset as u64 + size).min(buffer.size());
        match self.writers.describe(buffer, bytes.clone()) {
            _ if buffer.unwritten(bytes.clone()) == [bytes] => {
                "never written, by a kernel or by the host.".into()
            }
            Some(description) => description,
            None => "not written in this launch: it holds what the host gave it.".into(),
        }
    }
}
