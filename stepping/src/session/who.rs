//! `cl who`: what last wrote some memory. A replay finds out, of this launch or of an earlier one.

use std::fmt::Write;
use std::path::PathBuf;

use clstep_history::{self as history, Course, History, HostCall, Memory, Moment, Origin};
use clstep_ir::Span;
use clstep_ir::address::{self, Allocation};
use clstep_runtime::LaunchError;

use super::{Destination, Frame, LaunchInfo, Session, Target};
use crate::timeline::{Halt, StopConditions, Watchpoint};
use crate::{DebugProgram, Line, WorkItem};

/// How many of the host's calls are named, of those that have passed a value on.
const NAMED_COPIES: usize = 4;

/// Where the bytes in some memory came from.
#[derive(Clone, Debug)]
pub struct Who {
    pub writer: Writer,
    /// The calls of the host that brought them here from where they were written, in order.
    pub copies: Vec<HostCall>,
    /// Why the answer may be wrong.
    pub doubt: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Writer {
    WorkItem(Store),
    /// The launch changed them, but its replay does not.
    Launch(LaunchInfo),
    Host(HostCall),
    /// They are a parameter, as the kernel was given it.
    Argument,
    /// They are an input of a launch that stands alone.
    Input,
    /// They are the first value of a program-scope variable.
    Initial,
    /// They are private or local memory that has not been written.
    NothingInGroup,
    Nothing,
    /// The record does not go back far enough.
    Forgotten,
}

/// A work-item's write.
#[derive(Clone, Debug)]
pub struct Store {
    pub launch: u64,
    pub kernel: String,
    pub work_item: WorkItem,
    pub group: WorkItem,
    /// The file that a debugger lists, with the number and the text of the line.
    pub file: PathBuf,
    pub line: u32,
    pub text: String,
}

impl Store {
    fn new(
        launch: LaunchInfo,
        (group, item): (u64, u32),
        program: &DebugProgram,
        span: Span,
    ) -> Store {
        let (file, line) = program.locate(span);
        let source = &program.module().sources[span.file];
        Store {
            launch: launch.number,
            kernel: launch.kernel,
            work_item: WorkItem(launch.range.global_id(group, item)),
            group: WorkItem(launch.range.group_id(group)),
            file: file.into(),
            line,
            text: source
                .line_text(source.line_index(span.start))
                .trim()
                .into(),
        }
    }

    /// Where the work-item first comes to that line.
    pub fn destination(&self) -> Destination {
        let (file, number) = (Some(self.file.clone()), self.line);
        Destination {
            launch: Some(self.launch),
            target: Target::Line(self.work_item, Line { file, number }),
        }
    }
}

impl From<Writer> for Who {
    fn from(writer: Writer) -> Who {
        Who {
            writer,
            copies: Vec::new(),
            doubt: None,
        }
    }
}

impl Who {
    /// As whole lines, for one who is in the launch `present` and calls the memory `name`.
    pub fn describe(&self, name: &str, present: u64) -> String {
        let mut advice = None;
        let sentence = match &self.writer {
            Writer::WorkItem(store) => {
                let Store {
                    launch,
                    kernel,
                    work_item,
                    group,
                    line,
                    text,
                    ..
                } = store;
                let file = store.file.file_name().unwrap_or_default().display();
                let mut place = format!("work-item {work_item} of group {group}");
                if *launch != present {
                    let _ = write!(place, " in launch {launch} of {kernel}");
                    advice = Some(format!(
                        "`cl launch {launch} {work_item} {file}:{line}` goes there."
                    ));
                }
                format!("last written by {place}, at {file}:{line}:\n    {text}")
            }
            Writer::Launch(it) => format!("last changed in launch {} of {}.", it.number, it.kernel),
            Writer::Host(call) => format!("last written by {call}."),
            Writer::Argument => {
                "set from the kernel's argument, and has not been written since.".into()
            }
            Writer::Input => "not written in this launch: it holds what the host gave it.".into(),
            Writer::Initial => "not written since it got its first value.".into(),
            Writer::NothingInGroup => "never written in this group.".into(),
            Writer::Nothing => "never written, by a kernel or by the host.".into(),
            Writer::Forgotten => {
                "not written for as far back as --max-history lets the record go.".into()
            }
        };
        let mut text = format!("{name} was {sentence}\n");
        if !self.copies.is_empty() {
            let named = self
                .copies
                .iter()
                .take(NAMED_COPIES)
                .map(ToString::to_string);
            let left = self.copies.len().saturating_sub(NAMED_COPIES);
            let calls: Vec<_> = named
                .chain((left > 0).then(|| format!("{left} more")))
                .collect();
            let _ = writeln!(text, "It came here through {}.", calls.join(", then "));
        }
        for line in self.doubt.iter().chain(&advice) {
            let _ = writeln!(text, "{line}");
        }
        text
    }
}

impl Session {
    /// What last wrote any byte of an lvalue.
    pub fn who(&mut self, frame: Frame, text: &str) -> Result<Who, String> {
        let (address, size) = self.locate(frame, text)?;
        if self.read(address, &mut [0]) == 0 {
            return Err(format!("`{text}` is out of bounds"));
        }
        self.who_wrote(address, size)
    }

    /// The same for an address of the present launch.
    pub fn who_wrote(&mut self, address: u64, size: u64) -> Result<Who, String> {
        self.group().ok_or("no kernel is running")?;
        let watchpoint = Watchpoint {
            address,
            size,
            reads: false,
            writes: true,
        };
        if let Some(store) = self.store_in_launch(watchpoint)? {
            return Ok(Writer::WorkItem(store).into());
        }
        match self
            .memory_at(address, size)
            .filter(|_| self.options.is_program)
        {
            Some(memory) => self.earlier_writer(memory).map_err(|it| it.to_string()),
            None => Ok(self.first_writer(address, size).into()),
        }
    }

    pub(super) fn store_in_launch(
        &mut self,
        watchpoint: Watchpoint,
    ) -> Result<Option<Store>, String> {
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
        let stops = StopConditions {
            watched,
            ..StopConditions::default()
        };
        let mut search = || {
            let halt = timeline.search_back(if is_global { 0 } else { now.group }, &stops)?;
            let group = timeline.has_group().then(|| timeline.group().index());
            timeline.seek(now).map(|_| (halt, group))
        };
        let (hit, group) = match search().map_err(|error| self.fail(error))? {
            (Halt::Hit(hit), Some(group)) => (hit, group),
            (Halt::Interrupted, _) => return Err("interrupted".into()),
            _ => return Ok(None),
        };
        let (timeline, program) = (self.timeline(), self.timeline().program());
        let kernel =
            &program.module().functions[program.module().own_function(timeline.launch().kernel())];
        let point = hit.stack.first();
        let span = point.map_or(kernel.span, |&point| program.points()[point].span);
        Ok(Some(Store::new(
            timeline.into(),
            (group, hit.item),
            program,
            span,
        )))
    }

    /// For memory that the present launch has not written, and that no record has.
    fn first_writer(&self, address: u64, size: u64) -> Writer {
        let launch = self.timeline().launch();
        let (allocation, offset) = address::split(launch.by_number(address));
        let view = launch.view_of(allocation);
        let (storage, writer) = match allocation {
            Allocation::Parameter(_) | Allocation::Shared(_) => (
                view.as_ref().map(|it| (&it.buffer, it.offset)),
                Writer::Input,
            ),
            Allocation::Variable(id)
                if launch
                    .module()
                    .variables
                    .get(id)
                    .is_some_and(|it| it.is_parameter) =>
            {
                return Writer::Argument;
            }
            Allocation::Variable(id) => (
                launch.program.storage(id).map(|it| (it, 0)),
                Writer::Initial,
            ),
            Allocation::Null => return Writer::Nothing,
        };
        let Some((buffer, start)) = storage else {
            return Writer::NothingInGroup;
        };
        let start = start.wrapping_add_signed(offset).min(buffer.size());
        let bytes = start..start.saturating_add(size).min(buffer.size());
        match buffer.unwritten(bytes.clone()) == [bytes] {
            true => Writer::Nothing,
            false => writer,
        }
    }

    fn earlier_writer(&mut self, memory: Memory) -> Result<Who, LaunchError> {
        self.catch_up();
        let Some((start, record)) = self.moment().zip(self.record.as_mut()) else {
            return Ok(Writer::Forgotten.into());
        };
        let history = &mut record.history;
        let (origin, copies) = trace(history, memory, start)?;
        let is_launch = matches!(
            origin.writer,
            history::Writer::WorkItem(_) | history::Writer::Launch
        );
        let launch = is_launch.then(|| history.launch(origin.moment));
        let doubt = launch.and_then(|launch| {
            let why = match launch.course? {
                Course::Raced => "had a race",
                Course::Edited => "was stepped or changed in the debugger",
                Course::CutShort => "did not end",
                Course::Independent | Course::Ordered => return None,
            };
            Some(format!(
                "That launch {why}, so it may have gone otherwise than its replay."
            ))
        });
        let writer = match origin.writer {
            history::Writer::WorkItem(write) => {
                let program = self.programs.of(&history.program(origin.moment)?.0)?;
                let launch = history.launch(origin.moment).into();
                Writer::WorkItem(Store::new(
                    launch,
                    (write.group, write.item),
                    &program,
                    write.span,
                ))
            }
            history::Writer::Launch => Writer::Launch(history.launch(origin.moment).into()),
            history::Writer::Host(call) => Writer::Host(call),
            history::Writer::Initial => Writer::Initial,
            history::Writer::Nothing => Writer::Nothing,
            history::Writer::Forgotten => Writer::Forgotten,
        };
        Ok(Who {
            writer,
            copies,
            doubt,
        })
    }
}

/// The origin of some bytes, and the calls that passed them on. Where the host has written what it
/// had read from a buffer, that counts as a copy too.
fn trace(
    history: &mut History,
    memory: Memory,
    before: Moment,
) -> history::Result<(Origin, Vec<HostCall>)> {
    let mut origin = history.origin(memory, before)?;
    let mut calls = Vec::new();
    loop {
        calls.extend(origin.copies.drain(..).map(|copied| copied.call));
        if let history::Writer::Host(write) = &origin.writer
            && let Some(read) = history.fetched_for_write(origin.moment, &origin.memory)?
            && let earlier = history.origin(read.memory, read.moment)?
            && !matches!(earlier.writer, history::Writer::Nothing)
        {
            calls.extend([write.clone(), read.call]);
            origin = earlier;
        } else {
            calls.reverse();
            return Ok((origin, calls));
        }
    }
}
