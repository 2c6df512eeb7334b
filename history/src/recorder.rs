//! Writes the log, inside the program.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use clstep_compiler::Linked;
use clstep_ir::Space;
use clstep_os::Appender;
use clstep_runtime::{
    Argument, Buffer, End, Kind, Launch, Outcome, Program, Settings, SharedAllocation,
};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::log::{self, Contents, Entry, RecordedArgument, RecordedShared, Segment, Transfer};
use crate::{BufferId, Course, HostCall, RecordedLaunch};

/// Each entry counts as at least this many bytes, which is about what a history keeps of it.
const LEAST_ENTRY: u64 = 1024;

/// Call it after the host has changed a buffer, and around each launch. After an error, or a launch
/// whose buffers alone pass the limit, it starts afresh.
pub struct Recorder {
    pub(crate) folder: PathBuf,
    pub(crate) limit: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<OpenSegment>,
    /// How many segments have been started, so also the index of the open one.
    segment_count: u64,
    buffers: Known<Buffer, ()>,
    programs: Known<Program, Option<Linked>>,
    /// The launched programs, if a history in this process is to run them again.
    kept: Option<FxHashMap<u64, (Arc<Program>, Linked)>>,
    running: Option<Running>,
    is_closed: bool,
}

struct OpenSegment {
    file: Appender,
    process: u32,
    size: u64,
}

struct Running {
    segment: u64,
    course: Course,
    outputs: Vec<Arc<Buffer>>,
    /// Whether it may write shared memory that no argument points to.
    writes_anywhere: bool,
}

/// Objects by their address, which the weak reference keeps from being used again.
struct Known<T, Data> {
    objects: FxHashMap<usize, Object<T, Data>>,
    count: u64,
}

struct Object<T, Data> {
    weak: Weak<T>,
    id: u64,
    /// The last one that has it.
    segment: Option<u64>,
    data: Data,
}

impl<T, Data> Default for Known<T, Data> {
    fn default() -> Self {
        Known {
            objects: FxHashMap::default(),
            count: 0,
        }
    }
}

impl<T, Data: Default> Known<T, Data> {
    fn get(&mut self, object: &Arc<T>) -> &mut Object<T, Data> {
        if self.objects.len() == self.objects.capacity() {
            self.objects.retain(|_, it| it.weak.strong_count() > 0);
            self.objects.reserve(self.objects.len());
        }
        let known = self.objects.entry(Arc::as_ptr(object).addr());
        known.or_insert_with(|| {
            self.count += 1;
            Object {
                weak: Arc::downgrade(object),
                id: self.count,
                segment: None,
                data: Data::default(),
            }
        })
    }
}

impl Recorder {
    /// The log takes at most `limit` bytes in `folder`.
    pub fn new(folder: &Path, limit: u64) -> Recorder {
        Recorder {
            folder: folder.into(),
            limit,
            state: Mutex::default(),
        }
    }

    /// Every program must be made known before it is launched.
    pub fn program_built(&self, program: &Arc<Program>, linked: &Linked) {
        self.state.lock().programs.get(program).data = Some(linked.clone());
    }

    /// Each run comes with the address in the host from which it was copied.
    pub fn wrote(
        &self,
        buffer: &Arc<Buffer>,
        runs: Vec<(Range<u64>, u64)>,
        call: HostCall,
    ) -> io::Result<()> {
        self.record_bytes(buffer, runs, call, Entry::Write)
    }

    /// These runs now hold what a device made of the launch with this number.
    pub fn replaced(
        &self,
        buffer: &Arc<Buffer>,
        runs: Vec<Range<u64>>,
        launch: u64,
    ) -> io::Result<()> {
        let runs = runs.into_iter().map(|run| (run, 0)).collect();
        self.record_bytes(buffer, runs, HostCall::default(), |it| {
            Entry::Replace(it, launch)
        })
    }

    fn record_bytes(
        &self,
        buffer: &Arc<Buffer>,
        runs: Vec<(Range<u64>, u64)>,
        call: HostCall,
        entry: impl FnOnce(Transfer) -> Entry,
    ) -> io::Result<()> {
        let size = runs.iter().map(|(run, _)| run.end - run.start).sum();
        self.record(&[buffer], true, size, |state, ids| {
            let data: Vec<_> = runs.iter().map(|(run, _)| run.clone()).collect();
            let transfer = Transfer {
                buffer: ids[0],
                runs,
                call,
            };
            state.append(&entry(transfer))?;
            state.append_runs(buffer, data)
        })
    }

    /// Each run comes with the address in the host to which it was copied.
    pub fn read(
        &self,
        buffer: &Arc<Buffer>,
        runs: Vec<(Range<u64>, u64)>,
        call: HostCall,
    ) -> io::Result<()> {
        self.record(&[buffer], true, 0, |state, ids| {
            let buffer = ids[0];
            state.append(&Entry::Read(Transfer { buffer, runs, call }))
        })
    }

    /// Without a pattern, the bytes count as never written.
    pub fn filled(
        &self,
        buffer: &Arc<Buffer>,
        runs: Vec<Range<u64>>,
        pattern: &[u8],
        call: HostCall,
    ) -> io::Result<()> {
        self.record(&[buffer], true, 0, |state, ids| {
            state.append(&Entry::Fill {
                buffer: ids[0],
                runs,
                pattern: pattern.into(),
                call,
            })
        })
    }

    /// Each run comes with its start in the source. Without a call, the program has copied nothing:
    /// the buffer stands for the source's memory from now on.
    pub fn copied(
        &self,
        buffer: &Arc<Buffer>,
        source: &Arc<Buffer>,
        runs: Vec<(Range<u64>, u64)>,
        call: impl Into<Option<HostCall>>,
    ) -> io::Result<()> {
        let call = call.into();
        self.record(&[buffer, source], true, 0, |state, ids| {
            state.append(&Entry::Copy {
                buffer: ids[0],
                source: ids[1],
                runs,
                call,
            })
        })
    }

    /// Before a valid launch runs. Its settings must be [repeatable](Settings::is_repeatable).
    pub fn begin_launch(
        self: &Arc<Self>,
        launch: &Launch,
        settings: &Settings,
        number: u64,
        is_selected: bool,
    ) -> io::Result<()> {
        let variables = launch.module().variables.iter();
        let variables = variables.filter(|(_, variable)| variable.space == Space::Global);
        let variables: Vec<_> = variables
            .filter_map(|(id, _)| Some((id.as_u32(), launch.program.storage(id)?)))
            .collect();
        let views: Vec<_> = launch.memories().map(|(_, view)| view).collect();
        let shared = launch.shared.is_reachable().then(|| launch.shared.all());
        let recorder = self.clone();
        // After a failure the log has started afresh, which a history says.
        launch
            .shared
            .listen(move |allocation| drop(recorder.reached(allocation)));
        let buffers = views.iter().flatten().map(|view| &view.buffer);
        let buffers: Vec<_> = buffers.chain(variables.iter().map(|it| it.1)).collect();
        self.record(&buffers, false, 0, |state, _| {
            let program = state.mention_program(&launch.program)?;
            let written = views.iter().zip(launch.uses());
            let written =
                written.filter_map(|(view, used)| view.as_ref().filter(|_| used.is_written));
            let written = written.map(|view| &view.buffer);
            let written = written.chain(variables.iter().map(|it| it.1));
            let mut outputs: Vec<_> = written.cloned().collect();
            outputs.sort_by_key(Arc::as_ptr);
            outputs.dedup_by_key(|buffer| Arc::as_ptr(buffer));

            let mut id = |buffer: &Arc<Buffer>| BufferId(state.buffers.get(buffer).id);
            let recorded = RecordedLaunch {
                number,
                kernel_name: launch.kernel().title().into_owned(),
                is_selected,
                range: launch.range,
                sub_group_size: settings.sub_group_size,
                course: None,
                has_findings: false,
                is_replaced: false,
                program,
                kernel: launch.kernel,
                args: launch.args.iter().map(|it| argument(it, &mut id)).collect(),
                shared: shared.map(|all| {
                    let named = |(index, it)| {
                        let (name, element) = launch.shared_name(index).expect("the launch has it");
                        RecordedShared {
                            name,
                            element: element.map(|it| it.as_u32()),
                            ..shared_allocation(it, &mut id)
                        }
                    };
                    (0..).zip(&all).map(named).collect()
                }),
                variables: variables.iter().map(|it| (it.0, id(it.1))).collect(),
                outputs: outputs.iter().map(id).collect(),
                tags: launch.tags().unwrap_or_default(),
                schedule: settings.schedule,
                follows_unwritten: settings.checks.has(Kind::Uninitialized),
            };
            let is_independent =
                settings.checks.has(Kind::DataRace) && !launch.program.has_atomics(launch.kernel);
            state.running = Some(Running {
                segment: state.segment_count,
                course: match is_independent {
                    true => Course::Independent,
                    false => Course::Ordered,
                },
                outputs,
                writes_anywhere: launch.follows_pointers()[1],
            });
            state.append(&Entry::Launch(recorded))
        })
    }

    /// The running launch has come to a shared allocation, and has not used it yet.
    fn reached(&self, allocation: &SharedAllocation) -> io::Result<()> {
        if self.state.lock().running.is_none() {
            return Ok(());
        }
        let buffer = Some(&allocation.view.buffer).filter(|_| !allocation.is_freed);
        self.record(buffer.as_slice(), false, 0, |state, ids| {
            let Some(running) = &mut state.running else {
                return Ok(());
            };
            let output = buffer.filter(|_| running.writes_anywhere);
            running.outputs.extend(output.cloned());
            state.append(&Entry::Reached(
                shared_allocation(allocation, |_| ids[0]),
                output.is_some(),
            ))
        })
    }

    /// A debugger has changed the running launch, and perhaps any of its buffers.
    pub fn note_edit(&self) {
        if let Some(running) = &mut self.state.lock().running {
            running.course = Course::Edited;
        }
    }

    /// `outcome` is `None` if the launch has failed.
    pub fn end_launch(&self, launch: &Launch, outcome: Option<&Outcome>) -> io::Result<()> {
        let state = &mut *self.state.lock();
        let Some(mut running) = state.running.take() else {
            return Ok(());
        };
        if running.course == Course::Edited {
            let views = launch.memories().filter_map(|(_, view)| view);
            running.outputs.extend(views.map(|view| view.buffer));
            running.outputs.sort_by_key(Arc::as_ptr);
            running.outputs.dedup_by_key(|buffer| Arc::as_ptr(buffer));
        }
        let course = match outcome.filter(|it| it.end == End::Finished) {
            None => Course::CutShort,
            Some(_) if running.course == Course::Edited => Course::Edited,
            Some(outcome) if outcome.findings.has(Kind::DataRace) => Course::Raced,
            Some(_) => running.course,
        };
        running.outputs.retain(|_| !course.is_repeatable());
        let size: u64 = running.outputs.iter().map(|buffer| buffer.size()).sum();
        if running.segment != state.segment_count || !self.has_room(state, size) {
            // What the launch did is lost, so nothing before it can be trusted to lead here.
            self.forget_all(state);
            return Ok(());
        }
        let mut write = || {
            for buffer in &running.outputs {
                state.append_contents(buffer, true, Entry::Output)?;
            }
            let has_findings = outcome.is_some_and(|it| !it.findings.is_empty());
            state.append(&Entry::End(course, has_findings))
        };
        write().inspect_err(|_| self.forget_all(state))
    }

    /// Deletes the log, and records no more.
    pub fn close(&self) {
        let state = &mut *self.state.lock();
        let last = state.segment_count;
        *state = State {
            is_closed: true,
            ..State::default()
        };
        self.delete(last.wrapping_sub(1));
        self.delete(last);
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub(crate) fn keep_programs(&self) {
        self.state.lock().kept.get_or_insert_default();
    }

    pub(crate) fn program(&self, id: u64) -> Option<(Arc<Program>, Linked)> {
        self.state.lock().kept.as_ref()?.get(&id).cloned()
    }

    pub(crate) fn identify(&self, buffer: &Arc<Buffer>) -> Option<BufferId> {
        let buffers = &self.state.lock().buffers.objects;
        Some(BufferId(buffers.get(&Arc::as_ptr(buffer).addr())?.id))
    }

    /// Makes room, mentions the buffers, and then has `write` add an entry with `size` bytes of data.
    /// A buffer that a call of the host is the first to use was blank before.
    fn record(
        &self,
        buffers: &[&Arc<Buffer>],
        is_host_call: bool,
        size: u64,
        write: impl FnOnce(&mut State, &[BufferId]) -> io::Result<()>,
    ) -> io::Result<()> {
        let state = &mut *self.state.lock();
        if state.is_closed {
            return Ok(());
        }
        let needed = |state: &mut State, segment| {
            let mut missing = buffers.to_vec();
            missing.sort_by_key(|buffer| Arc::as_ptr(buffer));
            missing.dedup_by_key(|buffer| Arc::as_ptr(buffer));
            missing.retain(|buffer| match state.buffers.get(buffer).segment {
                None => !is_host_call && !is_blank(buffer),
                known => known != Some(segment),
            });
            size + missing.iter().map(|buffer| buffer.size()).sum::<u64>()
        };
        let in_open = needed(state, state.segment_count);
        let is_full = !self.has_room(state, in_open + self.reserve(state));
        if is_full && needed(state, state.segment_count + 1) > self.limit / 2 {
            for buffer in buffers {
                state.buffers.get(buffer).segment = Some(state.segment_count);
            }
            self.forget_all(state);
            return Ok(());
        }
        let record = || {
            if is_full {
                self.start_segment(state)?;
            }
            let mention = |buffer: &&Arc<Buffer>| state.mention_buffer(buffer, is_host_call);
            let ids: io::Result<Vec<_>> = buffers.iter().map(mention).collect();
            write(state, &ids?)
        };
        record().inspect_err(|_| self.forget_all(state))
    }

    /// Room for what follows a launch. A segment that is nearly full ends before the next launch.
    fn reserve(&self, state: &State) -> u64 {
        if state.running.is_some() {
            0
        } else {
            self.limit / 16
        }
    }

    fn has_room(&self, state: &State, size: u64) -> bool {
        let open = state.open.as_ref();
        open.is_some_and(|it| it.process == std::process::id() && it.size + size <= self.limit / 2)
    }

    /// Keeps the segment before, and deletes the one before that.
    fn start_segment(&self, state: &mut State) -> io::Result<()> {
        self.delete(state.segment_count.wrapping_sub(1));
        state.segment_count += 1;
        let (process, index) = (std::process::id(), state.segment_count);
        state.open = Some(OpenSegment {
            file: Appender::open(&Segment { process, index }.path(&self.folder))?,
            process,
            size: 0,
        });
        Ok(())
    }

    /// Leaves an empty segment, whose index tells a history that something came before it.
    fn forget_all(&self, state: &mut State) {
        let last = state.segment_count.max(1);
        (state.open, state.running, state.segment_count) = (None, None, last + 1);
        self.delete(last - 1);
        self.delete(last);
        let _ = self.start_segment(state);
    }

    fn delete(&self, index: u64) {
        let process = std::process::id();
        let _ = fs::remove_file(Segment { process, index }.path(&self.folder));
    }
}

impl State {
    fn mention_program(&mut self, program: &Arc<Program>) -> io::Result<u64> {
        let known = self.programs.get(program);
        let id = known.id;
        if known.segment.replace(self.segment_count) != Some(self.segment_count) {
            let linked = known.data.clone();
            let linked = linked.ok_or_else(|| io::Error::other("the program is unknown"))?;
            self.append(&Entry::Program(id, linked.recipe()))?;
            if let Some(kept) = &mut self.kept {
                kept.insert(id, (program.clone(), linked));
            }
        }
        Ok(id)
    }

    fn mention_buffer(&mut self, buffer: &Arc<Buffer>, is_host_call: bool) -> io::Result<BufferId> {
        let known = self.buffers.get(buffer);
        let id = BufferId(known.id);
        match known.segment.replace(self.segment_count) {
            Some(segment) if segment == self.segment_count => {}
            None if is_host_call || is_blank(buffer) => self.append(&Entry::Buffer(Contents {
                buffer: id,
                size: buffer.size(),
                gaps: None,
                has_past: false,
            }))?,
            earlier => self.append_contents(buffer, earlier.is_some(), Entry::Buffer)?,
        }
        Ok(id)
    }

    fn append_contents(
        &mut self,
        buffer: &Arc<Buffer>,
        has_past: bool,
        entry: fn(Contents) -> Entry,
    ) -> io::Result<()> {
        let (size, gaps) = (buffer.size(), buffer.unwritten(0..buffer.size()));
        let contents = Contents {
            buffer: BufferId(self.buffers.get(buffer).id),
            size,
            gaps: Some(gaps.len() as u64),
            has_past,
        };
        self.append(&entry(contents))?;
        self.append_runs(buffer, Some(0..size))?;
        let ends = gaps.iter().flat_map(|gap| [gap.start, gap.end]);
        self.append_bytes(&ends.flat_map(u64::to_le_bytes).collect::<Vec<_>>(), 0)
    }

    fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        self.append_bytes(&line, LEAST_ENTRY)
    }

    fn append_runs(
        &mut self,
        buffer: &Buffer,
        runs: impl IntoIterator<Item = Range<u64>>,
    ) -> io::Result<()> {
        let mut bytes = Vec::new();
        for piece in runs.into_iter().flat_map(log::pieces) {
            let start = bytes.len();
            bytes.resize(start + (piece.end - piece.start) as usize, 0);
            buffer.read(piece.start, &mut bytes[start..]);
            if bytes.len() as u64 >= log::PIECE {
                self.append_bytes(&bytes, 0)?;
                bytes.clear();
            }
        }
        self.append_bytes(&bytes, 0)
    }

    fn append_bytes(&mut self, bytes: &[u8], least: u64) -> io::Result<()> {
        let open = self.open.as_mut().expect("a segment has been started");
        open.size += least.max(bytes.len() as u64);
        open.file.append(bytes).map(drop)
    }
}

fn is_blank(buffer: &Buffer) -> bool {
    matches!(&buffer.unwritten(0..buffer.size())[..], [gap] if *gap == (0..buffer.size()))
}

fn argument(arg: &Argument, mut id: impl FnMut(&Arc<Buffer>) -> BufferId) -> RecordedArgument {
    let (view, image) = match arg {
        Argument::Value(bytes) => return RecordedArgument::Value(bytes.clone()),
        Argument::Null => return RecordedArgument::Null,
        Argument::Local(size) => return RecordedArgument::Local(*size),
        Argument::Sampler(bits) => return RecordedArgument::Sampler(*bits),
        Argument::VulkanSampler(sampler) => return RecordedArgument::VulkanSampler(*sampler),
        Argument::Buffer(view) => (view, None),
        Argument::Image(view, image) => (view, Some(*image)),
    };
    RecordedArgument::View {
        buffer: id(&view.buffer),
        bytes: view.offset..view.offset + view.size,
        permission: view.permission,
        image,
        address: view.address,
    }
}

fn shared_allocation(
    allocation: &SharedAllocation,
    id: impl FnOnce(&Arc<Buffer>) -> BufferId,
) -> RecordedShared {
    let SharedAllocation {
        name,
        address,
        view,
        is_freed,
    } = allocation;
    RecordedShared {
        own_name: name.to_string(),
        name: name.to_string(),
        element: None,
        address: *address,
        buffer: (!is_freed).then(|| id(&view.buffer)),
        bytes: view.offset..view.offset + view.size,
        permission: view.permission,
    }
}
