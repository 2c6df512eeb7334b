//! `cl who`: what last wrote some memory. Within the launch, a replay finds out.

use clstep_compiler::Mode;
use clstep_ir::address::{self, Allocation};
use clstep_runtime::LaunchError;

use super::Session;
use super::commands::Context;
use crate::WorkItem;
use crate::time::{Halt, Lookouts, Watchpoint};

impl Session {
    pub(super) fn who(&mut self, context: Context, text: &str) -> Result<String, String> {
        let expression = self
            .timeline()
            .symbols()
            .compile(text, context.address, Mode::Address)?;
        let place = expression.place(&self.subject(context.item));
        let (address, size) = place.map_err(|problem| format!("`{text}`: {problem}"))?;
        let timeline = self.timeline();
        if timeline.read(timeline.group(), address, &mut [0]) == 0 {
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
        let mut watches = watchpoint.watches(timeline.launch());
        let is_lasting = timeline.outlasts_groups(address::split(watchpoint.address).0);
        watches.retain(|watch| {
            !is_lasting || timeline.may_write(address::split(watch.addresses.start).0)
        });
        if watches.is_empty() {
            return Ok(None);
        }
        let now = timeline.now();
        let first_group = if is_lasting { 0 } else { now.group };
        let halt = timeline.search_back(
            first_group,
            &Lookouts {
                watches,
                ..Lookouts::default()
            },
        )?;
        let writer = if let Halt::Hit(hit) = halt {
            let symbols = timeline.symbols();
            let group = WorkItem(timeline.launch().range.group_id(timeline.group().index()));
            let id = WorkItem(timeline.global_id(hit.item));
            let place = symbols.code.slot(hit.frames[0]).map(|slot| {
                let file = &symbols.module().sources[slot.span.file];
                let text = file.line_text(file.line_index(slot.span.start)).trim();
                format!(", at {}:\n    {text}", symbols.name_line(slot))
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
        let (allocation, offset) = address::split(address);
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
