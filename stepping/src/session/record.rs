//! The record of the program, from which its earlier launches are replayed.

use std::sync::Arc;

use clstep_history::{History, Memory, Moment, Recorder};
use clstep_ir::Space;
use clstep_ir::address::{self, Allocation};
use clstep_runtime::{Launch, View};
use tempfile::TempDir;

use super::Session;
use crate::Interrupt;

pub struct Record {
    pub history: History,
    /// Whether the user has been told that the log, and the memory for replays, are full.
    said: [bool; 2],
    /// Holds the log of a launch that stands alone.
    _folder: Option<TempDir>,
}

impl Record {
    pub fn follow(recorder: &Arc<Recorder>, interrupt: &Arc<Interrupt>) -> Record {
        let (mut history, interrupt) = (History::follow(recorder, None), interrupt.clone());
        history.on_progress(move |_| !interrupt.is_raised());
        Record {
            history,
            said: [false; 2],
            _folder: None,
        }
    }
}

impl Session {
    /// The program's history up to now, and the start of the present launch in it.
    pub fn history(&mut self) -> Result<(&mut History, Moment), String> {
        let number = self.launch_number().ok_or("no kernel is running")?;
        if self.record.is_none() && !self.options.is_program {
            self.record = Some(self.record_alone()?);
        }
        self.catch_up();
        let history = &mut self
            .record
            .as_mut()
            .ok_or("the program is not recorded")?
            .history;
        let start = history.find_launch(number).ok_or_else(|| {
            format!("launch {number} is not in the record: its buffers need a larger --max-history")
        })?;
        Ok((history, start))
    }

    /// Few sessions need the record of a lone launch, so it is made on demand.
    fn record_alone(&mut self) -> Result<Record, String> {
        let failed = |error| format!("cannot record the launch: {error}");
        let folder = clstep_os::private_folder().map_err(failed)?;
        let limit = self.options.max_history.unwrap_or(u64::MAX);
        let recorder = Arc::new(Recorder::new(folder.path(), limit));
        let record = Record::follow(&recorder, &self.interrupt);
        let (settings, timeline) = (self.launches.settings.clone(), self.timeline_mut());
        recorder.program_built(&timeline.launch().program, timeline.program().linked());
        let number = timeline.number;
        let begun = timeline.at_start(|it| recorder.begin_launch(it, &settings, number, true));
        begun.map_err(|error| self.fail(error))?.map_err(failed)?;
        Ok(Record {
            _folder: Some(folder),
            ..record
        })
    }

    /// The bytes of a buffer that the present launch has at an address, as the history names them.
    pub fn memory_at(&self, address: u64, size: u64) -> Option<Memory> {
        let launch = self.launch()?;
        let (allocation, offset) = address::split(launch.by_number(address));
        let (_, view) = views(launch).find(|(it, _)| *it == allocation)?;
        let offset = u64::try_from(offset).ok().filter(|&it| it < view.size)?;
        let start = view.offset + offset;
        Some(Memory {
            buffer: self.past()?.identify(&view.buffer)?,
            bytes: start..start + size.min(view.size - offset),
        })
    }

    /// The history as far as it has been read.
    pub(super) fn past(&self) -> Option<&History> {
        self.record.as_ref().map(|record| &record.history)
    }

    /// The start of the present launch; between launches, the time after all of them.
    pub(super) fn moment(&self) -> Option<Moment> {
        let history = self.past()?;
        let number = self.launch_number();
        number.map_or(Some(history.now()), |it| history.find_launch(it))
    }

    /// Reads what has been recorded meanwhile. No [`Moment`] from before holds after it.
    pub(super) fn catch_up(&mut self) {
        let Some(Record { history, said, .. }) = &mut self.record else {
            return;
        };
        let mut lines =
            Vec::from_iter(history.catch_up().err().map(|it| format!("Warning: {it}.")));
        if history.is_truncated() && !std::mem::replace(&mut said[0], true) {
            lines.push("The record of the program has reached --max-history, so its oldest launches are forgotten.".into());
        }
        if history.was_short_of_memory() && !std::mem::replace(&mut said[1], true) {
            lines.push("Replays have reached the memory that --max-history allows them, and so take longer.".into());
        }
        lines.iter().for_each(|line| self.say(line));
    }

    /// Nothing more is recorded once the debugger has left.
    pub(crate) fn close_record(&mut self) {
        let record = self.record.take();
        if let Some(recorder) = record.as_ref().and_then(|it| it.history.recorder()) {
            recorder.close();
        }
    }
}

/// The memory of a launch that outlasts it and can change.
pub fn views(launch: &Launch) -> impl Iterator<Item = (Allocation, View)> {
    let args = launch.memories().filter_map(|(it, view)| Some((it, view?)));
    let variables = launch.module().variables.iter();
    let variables = variables.filter(|(_, variable)| variable.space == Space::Global);
    args.chain(variables.filter_map(|(id, _)| {
        let view = View::whole(launch.program.storage(id)?.clone());
        Some((Allocation::Variable(id), view))
    }))
}
