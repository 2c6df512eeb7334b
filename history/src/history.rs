//! Reads the log into an index of what may have changed each buffer, and when.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use clstep_compiler::{Linked, Recipe};
use clstep_ir::VarId;
use clstep_runtime::{
    AllocationTable, Argument, Buffer, Engine, Launch, LaunchError, Program, SharedAllocation, View,
};
use rustc_hash::FxHashMap;

use crate::log::{Contents, Entry, Position, RecordedArgument, RecordedShared, Segment};
use crate::replay::Versions;
use crate::{BufferId, Memory, Moment, RecordedLaunch, Recorder, Result};

/// The past of one process.
pub struct History {
    folder: PathBuf,
    process: u32,
    /// Set in the process that is being recorded.
    recorder: Option<Arc<Recorder>>,
    /// The first that was read, and the last with the place up to which it was.
    segments: Option<(Segment, Segment, Position)>,
    pub(crate) index: Index,
    programs: FxHashMap<u64, (Arc<Program>, Linked)>,
    table: Arc<AllocationTable>,
    /// The buffers of restored launches, by their address.
    copies: FxHashMap<usize, (Weak<Buffer>, BufferId)>,
    pub(crate) versions: Versions,
    pub(crate) engine: Engine,
    /// For each kernel, the group that was last found to have written something.
    pub(crate) likely_groups: FxHashMap<(u64, usize), u64>,
    pub(crate) progress: Box<dyn FnMut(u64) -> bool + Send>,
}

#[derive(Default)]
pub(crate) struct Index {
    pub events: Vec<Event>,
    /// For each buffer, the events that may have changed it. The first gives it its contents.
    pub changes: FxHashMap<BufferId, Vec<usize>>,
    pub sizes: FxHashMap<BufferId, u64>,
    /// The events that are launches, and those in which the host reads a buffer.
    launches: Vec<usize>,
    pub reads: Vec<usize>,
    recipes: FxHashMap<u64, Recipe>,
    /// A launch that may come to more shared memory, whose contents must get their places first.
    running: Option<Event>,
}

pub(crate) struct Event {
    pub entry: Entry,
    pub data: Position,
    /// For a launch that cannot be repeated, what it left.
    pub outputs: Vec<(Contents, Position)>,
}

/// A launch over buffers of its own, at the addresses that the program's had.
pub struct Restored {
    pub launch: Launch,
    pub linked: Linked,
}

impl History {
    /// The history of each process that has left a log in `folder`. `limit` is the recorders'.
    pub fn open(folder: &Path, limit: u64, threads: Option<usize>) -> Result<Vec<History>> {
        let mut processes: Vec<_> = Segment::list(folder)?.iter().map(|it| it.process).collect();
        processes.dedup();
        let read = |process| {
            let mut history = History::new(folder, process, limit, threads);
            history.catch_up().map(|()| history)
        };
        processes.into_iter().map(read).collect()
    }

    /// The history of this process, which runs its own programs again. Make it before the first launch.
    pub fn follow(recorder: &Arc<Recorder>, threads: Option<usize>) -> History {
        recorder.keep_programs();
        let process = std::process::id();
        History {
            recorder: Some(recorder.clone()),
            ..History::new(&recorder.folder, process, recorder.limit, threads)
        }
    }

    fn new(folder: &Path, process: u32, limit: u64, threads: Option<usize>) -> History {
        History {
            folder: folder.into(),
            process,
            recorder: None,
            segments: None,
            index: Index::default(),
            programs: FxHashMap::default(),
            table: Arc::default(),
            copies: FxHashMap::default(),
            versions: Versions::new(limit / 2),
            engine: Engine::new(threads),
            likely_groups: FxHashMap::default(),
            progress: Box::new(|_| true),
        }
    }

    /// `report` gets the number of each launch that is about to be replayed. If it returns `false`,
    /// the question that needed the replay fails as interrupted.
    pub fn on_progress(&mut self, report: impl FnMut(u64) -> bool + Send + 'static) {
        self.progress = Box::new(report);
    }

    /// The recorder of this process, if that is the one that is followed.
    pub fn recorder(&self) -> Option<&Recorder> {
        self.recorder.as_deref()
    }

    /// Reads what has been recorded since the last call.
    pub fn catch_up(&mut self) -> Result<()> {
        let mut segments = Segment::list(&self.folder)?;
        segments.retain(|segment| segment.process == self.process);
        let is_forgotten = |(first, ..): &mut (Segment, _, _)| !segments.contains(first);
        if self.segments.take_if(is_forgotten).is_some() {
            self.index = Index::default();
            self.versions.clear();
        }
        self.index.take_back_running();
        let read = self.read_segments(segments);
        self.index.place_running();
        read
    }

    fn read_segments(&mut self, segments: Vec<Segment>) -> Result<()> {
        for segment in segments {
            let start = Position {
                path: segment.path(&self.folder).into(),
                offset: 0,
            };
            let read = (segment, segment, start.clone());
            let (_, last, position) = self.segments.get_or_insert(read);
            if segment > *last {
                (*last, *position) = (segment, start);
            }
            if segment == *last {
                position.read_entries(|entry, data| self.index.add(entry, data))?;
            }
        }
        Ok(())
    }

    /// Whether the log has reached its limit, and so no longer goes back to the program's start.
    pub fn is_truncated(&self) -> bool {
        self.segments.as_ref().is_some_and(|it| it.0.index > 1)
    }

    /// The most bytes of buffers that it keeps.
    pub fn memory_limit(&self) -> u64 {
        self.versions.limit
    }

    /// Whether launches were replayed more than once, for lack of memory.
    pub fn was_short_of_memory(&self) -> bool {
        self.versions.was_short
    }

    /// The time after all that has been read.
    pub fn now(&self) -> Moment {
        Moment(self.index.events.len())
    }

    /// In the order in which they ran. The last may not have ended.
    pub fn launches(&self) -> impl DoubleEndedIterator<Item = (Moment, &RecordedLaunch)> {
        let moments = self.index.launches.iter().map(|&index| Moment(index));
        moments.map(|moment| (moment, self.launch(moment)))
    }

    /// The start of the launch with this number.
    pub fn find_launch(&self, number: u64) -> Option<Moment> {
        self.index.find_launch(number).map(Moment)
    }

    /// The start of the last launch before a time that has work-items.
    pub fn launch_before(&self, time: Moment) -> Option<Moment> {
        (0..time.0).rev().map(Moment).find(|&it| self.has_work(it))
    }

    /// Likewise, of the first launch from a time on.
    pub fn launch_from(&self, time: Moment) -> Option<Moment> {
        (time.0..self.now().0)
            .map(Moment)
            .find(|&it| self.has_work(it))
    }

    fn has_work(&self, time: Moment) -> bool {
        matches!(&self.index.events[time.0].entry, Entry::Launch(it) if it.range.group_count() > 0)
    }

    /// Whether the log still has a buffer. No other may be asked about.
    pub fn has_buffer(&self, buffer: BufferId) -> bool {
        self.index.sizes.contains_key(&buffer)
    }

    /// Panics unless a launch starts then.
    pub fn launch(&self, start: Moment) -> &RecordedLaunch {
        match &self.index.events[start.0].entry {
            Entry::Launch(launch) => launch,
            _ => panic!("no launch starts then"),
        }
    }

    /// Which buffer this is, or is a copy of in a restored launch.
    pub fn identify(&self, buffer: &Arc<Buffer>) -> Option<BufferId> {
        let copy = self.copies.get(&Arc::as_ptr(buffer).addr());
        let own = || self.recorder.as_ref()?.identify(buffer);
        copy.map(|&(_, id)| id).or_else(own)
    }

    /// The launch that starts then, ready to run. Its buffers may be changed freely.
    pub fn restore(&mut self, start: Moment) -> Result<Restored> {
        let buffers = self.launch(start).buffers();
        let restored = self.restore_at(start, start, &buffers)?;
        self.copies.retain(|_, (copy, _)| copy.strong_count() > 0);
        let recorded = self.launch(start);
        let views = restored.launch.args.iter().map(Argument::view).enumerate();
        let args = views.filter_map(|(at, it)| Some((&it?.buffer, recorded.argument(at)?.buffer)));
        let storage = |number| restored.launch.program.storage(VarId::from_u32(number));
        let variables = recorded.variables.iter();
        let variables = variables.filter_map(|&(number, id)| Some((storage(number)?, id)));
        let shared = restored.launch.shared.all();
        let shared = shared.iter().zip(recorded.shared());
        let shared = shared.filter_map(|(it, recorded)| Some((&it.view.buffer, recorded.buffer?)));
        let copies = args.chain(variables).chain(shared);
        let copies: Vec<_> = copies
            .map(|(it, id)| (Arc::as_ptr(it).addr(), (Arc::downgrade(it), id)))
            .collect();
        self.copies.extend(copies);
        Ok(restored)
    }

    /// A launch over its buffers as they were at any time. Only those in `writable` may be changed.
    pub fn restore_at(
        &mut self,
        start: Moment,
        time: Moment,
        writable: &[BufferId],
    ) -> Result<Restored> {
        let ids = self.launch(start).buffers();
        let mut buffers: FxHashMap<_, _> = ids
            .iter()
            .copied()
            .zip(self.contents(&ids, time)?)
            .collect();
        for id in writable {
            let buffer = buffers.get_mut(id).expect("it is the launch's");
            *buffer = buffer.copy()?;
        }
        self.assemble(start, &buffers)
    }

    /// What some memory held.
    pub fn read(&mut self, memory: &Memory, time: Moment) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (memory.bytes.end - memory.bytes.start) as usize];
        self.contents(&[memory.buffer], time)?[0].read(memory.bytes.start, &mut bytes);
        Ok(bytes)
    }

    /// What a device left in some memory, where its results have replaced those of a launch.
    pub fn device_result(&mut self, start: Moment, memory: &Memory) -> Result<Option<Vec<u8>>> {
        let (number, changes) = (
            self.launch(start).number,
            &self.index.changes[&memory.buffer],
        );
        let next = changes.get(changes.partition_point(|&index| index <= start.0));
        let is_own = |&index: &usize| matches!(self.index.events[index].entry, Entry::Replace(_, it) if it == number);
        let replacement = next.copied().filter(is_own);
        (replacement.map(|index| self.read(memory, Moment(index).next()))).transpose()
    }

    /// The program of a launch, which is built again if it was another process's.
    pub fn program(&mut self, start: Moment) -> Result<(Arc<Program>, Linked)> {
        let id = self.launch(start).program;
        if let Some(known) = self.programs.get(&id) {
            return Ok(known.clone());
        }
        let program = match self.recorder.as_ref().and_then(|it| it.program(id)) {
            Some(kept) => kept,
            None => {
                let linked = self.index.recipes[&id].build();
                let failed = || LaunchError::Internal("a recorded program does not build".into());
                let linked = linked.ok_or_else(failed)?;
                let program = Program::in_host(linked.module.clone(), &self.table)?;
                (program, linked)
            }
        };
        Ok(self.programs.entry(id).or_insert(program).clone())
    }

    pub(crate) fn assemble(
        &mut self,
        start: Moment,
        buffers: &FxHashMap<BufferId, Arc<Buffer>>,
    ) -> Result<Restored> {
        let (mut program, linked) = self.program(start)?;
        let recorded = self.launch(start);
        if !recorded.variables.is_empty() {
            let storage = |&(number, id)| (VarId::from_u32(number), buffers[&id].clone());
            program = program.with_variables(recorded.variables.iter().map(storage));
        }
        let argument = |arg: &RecordedArgument| match arg {
            RecordedArgument::Value(bytes) => Argument::Value(bytes.clone()),
            RecordedArgument::Null => Argument::Null,
            RecordedArgument::Local(size) => Argument::Local(*size),
            RecordedArgument::Sampler(bits) => Argument::Sampler(*bits),
            RecordedArgument::VulkanSampler(sampler) => Argument::VulkanSampler(*sampler),
            RecordedArgument::View {
                buffer,
                bytes,
                permission,
                image,
                address,
            } => {
                let view = View {
                    offset: bytes.start,
                    size: bytes.end - bytes.start,
                    permission: *permission,
                    address: *address,
                    ..View::whole(buffers[buffer].clone())
                };
                match image {
                    Some(image) => Argument::Image(view, *image),
                    None => Argument::Buffer(view),
                }
            }
        };
        let launch = Launch {
            program,
            kernel: recorded.kernel,
            args: recorded.args.iter().map(argument).collect(),
            range: recorded.range,
            shared: Default::default(),
        };
        let allocation = |it: &RecordedShared| SharedAllocation {
            name: it.own_name.as_str().into(),
            address: it.address,
            view: View {
                offset: it.bytes.start,
                size: it.bytes.end - it.bytes.start,
                permission: it.permission,
                ..View::whole(
                    it.buffer
                        .map_or_else(Buffer::empty, |id| buffers[&id].clone()),
                )
            },
            is_freed: it.buffer.is_none(),
        };
        let launch = launch.with_allocations(recorded.shared().iter().map(allocation).collect());
        launch.adopt_tags(&recorded.tags);
        Ok(Restored { launch, linked })
    }

    /// The last launch before a time that could reach some memory, with the index of that argument.
    pub fn last_argument(&self, memory: &Memory, before: Moment) -> Option<(Moment, usize)> {
        let launches = &self.index.launches;
        let earlier = &launches[..launches.partition_point(|&index| index < before.0)];
        let first = self.index.changes[&memory.buffer][0];
        let mut earlier = earlier.iter().rev().take_while(|&&index| index > first);
        earlier.find_map(|&index| {
            let launch = self.launch(Moment(index));
            let holds = |view: Memory| {
                view.buffer == memory.buffer && view.bytes.contains(&memory.bytes.start)
            };
            let argument =
                (0..launch.args.len()).find(|&at| launch.argument(at).is_some_and(holds));
            Some((Moment(index), argument?))
        })
    }
}

impl Index {
    fn add(&mut self, entry: Entry, data: Position) {
        if matches!(entry, Entry::Launch(_) | Entry::Output(_) | Entry::End(..)) {
            self.place_running();
        }
        match entry {
            Entry::Launch(ref launch) if launch.shared.is_some() => {
                self.running = Some(Event {
                    entry,
                    data,
                    outputs: Vec::new(),
                });
            }
            Entry::Reached(shared, is_output) => {
                if let Some(Event {
                    entry: Entry::Launch(launch),
                    ..
                }) = &mut self.running
                {
                    launch.outputs.extend(shared.buffer.filter(|_| is_output));
                    launch.shared.get_or_insert_default().push(shared);
                }
            }
            entry => self.place(entry, data),
        }
    }

    fn place_running(&mut self) {
        if let Some(Event { entry, data, .. }) = self.running.take() {
            self.place(entry, data);
        }
    }

    /// Undoes that, if the launch has not ended.
    fn take_back_running(&mut self) {
        if let Some(Event {
            entry: Entry::Launch(launch),
            outputs,
            ..
        }) = self.events.last()
            && launch.shared.is_some()
            && launch.course.is_none()
            && outputs.is_empty()
        {
            for buffer in &launch.outputs {
                self.changes.entry(*buffer).or_default().pop();
            }
            self.launches.pop();
            self.running = self.events.pop();
        }
    }

    fn place(&mut self, entry: Entry, data: Position) {
        let index = self.events.len();
        let changed = match entry {
            Entry::Reached(..) => unreachable!("it is part of its launch"),
            Entry::Program(id, recipe) => return drop(self.recipes.insert(id, recipe)),
            Entry::Buffer(contents) if self.sizes.contains_key(&contents.buffer) => return,
            Entry::Output(contents) => {
                let launch = *self.launches.last().expect("it follows its launch");
                let changes = self.changes.entry(contents.buffer).or_default();
                if let Err(at) = changes.binary_search(&launch) {
                    changes.insert(at, launch);
                }
                return self.events[launch].outputs.push((contents, data));
            }
            Entry::End(course, has_findings) => {
                let launch = *self.launches.last().expect("it follows its launch");
                if let Entry::Launch(launch) = &mut self.events[launch].entry {
                    (launch.course, launch.has_findings) = (Some(course), has_findings);
                }
                return;
            }
            Entry::Buffer(contents) => {
                self.sizes.insert(contents.buffer, contents.size);
                vec![contents.buffer]
            }
            Entry::Read(_) => {
                self.reads.push(index);
                Vec::new()
            }
            Entry::Write(ref transfer) => vec![transfer.buffer],
            Entry::Replace(ref transfer, number) => {
                if let Some(start) = self.find_launch(number)
                    && let Entry::Launch(launch) = &mut self.events[start].entry
                {
                    launch.is_replaced = true;
                }
                vec![transfer.buffer]
            }
            Entry::Fill { buffer, .. } | Entry::Copy { buffer, .. } => vec![buffer],
            Entry::Launch(ref launch) => {
                self.launches.push(index);
                launch.outputs.clone()
            }
        };
        for buffer in changed {
            self.changes.entry(buffer).or_default().push(index);
        }
        self.events.push(Event {
            entry,
            data,
            outputs: Vec::new(),
        });
    }

    fn find_launch(&self, number: u64) -> Option<usize> {
        let is_it = |&index: &usize| matches!(&self.events[index].entry, Entry::Launch(it) if it.number == number);
        self.launches.iter().copied().rfind(is_it)
    }

    /// The events before a time that may have changed a buffer. Before the log first mentions a
    /// buffer, it is taken to be as it is then.
    pub fn changes_before(&self, buffer: BufferId, time: Moment) -> &[usize] {
        let changes = &self.changes[&buffer];
        &changes[..changes.partition_point(|&index| index < time.0).max(1)]
    }
}
