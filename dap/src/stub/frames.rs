//! Work-items as threads, and their calls as stack frames.

use std::path::Path;

use clstep_runtime::MAX_GROUP_SIZE;
use clstep_stepping::{Frame, PointId, PointKind, Site};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Debugger;
use crate::wire::{self, Answer, Request};

/// A frame's id is its thread's, and this much more for each call that it lies further out.
const FRAME_STRIDE: u32 = MAX_GROUP_SIZE as u32;

pub fn thread_id(item: u32) -> u32 {
    item + 1
}

impl Debugger {
    pub(super) fn threads(&self) -> Value {
        let thread = |item| json!({ "id": thread_id(item), "name": self.session.item_name(item) });
        let threads: Vec<_> = (0..self.session.item_count()).map(thread).collect();
        json!({ "threads": threads })
    }

    /// The work-item of a request's `threadId`; by default the one that has stopped.
    pub(super) fn item(&self, request: &Request) -> Result<u32, String> {
        let id = &request.arguments["threadId"];
        if id.is_null() {
            return Ok(self.stop.item);
        }
        let item = id.as_u64().and_then(|id| id.checked_sub(1));
        let item = item.filter(|&item| item < self.session.item_count().max(1).into());
        let item = item.ok_or_else(|| format!("there is no thread {id}"))?;
        Ok(item as u32)
    }

    /// By default, the innermost frame of the work-item that has stopped.
    pub(super) fn frame(&self, id: Option<u32>) -> Result<Frame, String> {
        self.launch()?;
        let Some(id) = id else {
            return Ok(self.innermost_frame(self.stop.item));
        };
        let frame = id.checked_sub(1).and_then(|index| {
            let (item, depth) = (index % FRAME_STRIDE, index / FRAME_STRIDE);
            let frames = (item < self.session.item_count()).then(|| self.frames(item))?;
            frames.get(depth as usize).copied()
        });
        frame.ok_or_else(|| format!("there is no frame {id}"))
    }

    pub(super) fn innermost_frame(&self, item: u32) -> Frame {
        self.frames(item)[0]
    }

    /// A work-item that has finished rests at the kernel's closing brace, so that the buffers can
    /// still be looked at.
    fn frames(&self, item: u32) -> Vec<Frame> {
        let is_in_kernel = item < self.session.item_count();
        let frames = is_in_kernel.then(|| self.session.frames(item));
        frames.filter(|it| !it.is_empty()).unwrap_or_else(|| {
            let point = self.end_of_kernel();
            vec![Frame { item, point }]
        })
    }

    fn end_of_kernel(&self) -> Option<PointId> {
        let (launch, program) = self.session.launch().zip(self.session.program())?;
        let last = program.points().end_of(launch.kernel())?;
        (program.points()[last].kind == PointKind::Exit).then_some(last)
    }

    /// A frame's file and line.
    pub(super) fn place_of(&self, frame: Frame) -> Option<(&Path, u32)> {
        let program = self.session.program()?;
        let (own, line) = program.locate(program.points()[frame.point?].span);
        Some((self.as_in_editor(own), line))
    }

    /// A file as the editor's breakpoints name it. Under another name, it would be opened twice.
    pub(super) fn as_in_editor<'a>(&'a self, own: &'a Path) -> &'a Path {
        let mut named = self.breakpoints.iter().filter_map(|it| match it.site()? {
            Site::Line { path, .. } => Some(path.as_path()),
            Site::Function(_) => None,
        });
        let named = named.find(|&path| path == own || clstep_os::is_same_file(path, own));
        named.unwrap_or(own)
    }

    pub(super) fn stack_trace(&self, request: &Request) -> Answer {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Arguments {
            start_frame: Option<usize>,
            levels: Option<usize>,
        }
        let (asked, item): (Arguments, _) = (request.arguments()?, self.item(request)?);
        let frames = self.frames(item);
        let listed = (frames.iter().zip(0..))
            .skip(asked.start_frame.unwrap_or(0))
            .take(asked.levels.filter(|&it| it > 0).unwrap_or(usize::MAX))
            .map(|(&frame, depth)| self.stack_frame(frame, thread_id(item) + depth * FRAME_STRIDE));
        Ok(json!({ "stackFrames": listed.collect::<Vec<_>>(), "totalFrames": frames.len() }))
    }

    fn stack_frame(&self, frame: Frame, id: u32) -> Value {
        let located = (self.session.program(), frame.point, self.place_of(frame));
        let (Some(program), Some(point), Some((path, line))) = located else {
            return json!({
                "id": id, "name": "finished", "line": 0, "column": 0, "presentationHint": "label",
            });
        };
        let mut name = program.function_at(point).name.clone();
        if self.session.position(frame.item).stack.is_empty() {
            name += " (finished)";
        }
        json!({
            "id": id,
            "name": name,
            "source": wire::source(path),
            "line": line - self.client.line_offset(),
            "column": program.column(point) - self.client.column_offset(),
        })
    }
}
