//! Finds what wrote some memory. For a launch, a replay watches those bytes.

use std::ops::Range;

use clstep_ir::address::{self, Allocation};
use clstep_ir::{Span, VarId};
use clstep_runtime::stepping::{Access, Observer, Old, Stepper};
use clstep_runtime::{Control, NdRange};

use crate::log::Entry;
use crate::{Course, History, HostCall, Memory, Moment, RecordedLaunch, Result};

/// How many of the host's reads are searched for a value that it wrote later.
const MOST_READS: usize = 16;
/// A value is known again in the host's memory by this many bytes around it.
const CONTEXT: u64 = 32;

/// Where the bytes in some memory came from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The copies between buffers that brought them there, latest first.
    pub copies: Vec<Copied>,
    /// Where they were first written, and when.
    pub memory: Memory,
    pub moment: Moment,
    pub writer: Writer,
}

#[derive(Clone, Debug)]
pub struct Copied {
    pub moment: Moment,
    pub call: HostCall,
    pub to: Memory,
}

#[derive(Clone, Debug)]
pub enum Writer {
    WorkItem(Write),
    /// The launch changed them, but a replay does not: see its [`Course`].
    Launch,
    Host(HostCall),
    /// They are a variable's first value, or the input of a launch that stands alone.
    Initial,
    Nothing,
    /// The log does not go back far enough.
    Forgotten,
}

/// A store by a work-item.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    /// The group's place in the schedule, and its index.
    pub ordinal: u64,
    pub group: u64,
    pub item: u32,
    pub span: Span,
}

/// Memory that the host read, and from which it took a value.
#[derive(Clone, Debug)]
pub struct Fetched {
    pub moment: Moment,
    pub call: HostCall,
    pub memory: Memory,
}

/// Passes on the stores to some addresses, with up to eight bytes that were there before.
pub struct Watch<'a> {
    addresses: Vec<Range<u64>>,
    ordinal: u64,
    visit: &'a mut dyn FnMut(Write, u64),
    has_seen: bool,
}

impl<'a> Watch<'a> {
    /// `ordinal` is the place in the schedule of the group that will run.
    pub fn new(
        addresses: Vec<Range<u64>>,
        ordinal: u64,
        visit: &'a mut dyn FnMut(Write, u64),
    ) -> Self {
        Watch {
            addresses,
            ordinal,
            visit,
            has_seen: false,
        }
    }
}

impl Observer for Watch<'_> {
    fn access(&mut self, access: Access, old: Old) -> bool {
        let stored = access.address..access.address + access.size;
        let watched = self.addresses.iter().find(|it| overlap(it, &stored));
        if let Some(watched) = watched.filter(|_| access.is_write) {
            let skipped = watched.start.saturating_sub(stored.start) as usize;
            let size = (watched.end - watched.start).min(8) as usize;
            let old = old.bytes.iter().skip(skipped).take(size);
            let write = Write {
                ordinal: self.ordinal,
                group: access.group,
                item: access.item,
                span: access.span,
            };
            (self.visit)(write, old.rfold(0, |bits, &it| bits << 8 | u64::from(it)));
            self.has_seen = true;
        }
        false
    }
}

impl History {
    /// The last writer of any of the bytes before a time, through the host's copies between buffers.
    pub fn origin(&mut self, mut memory: Memory, mut before: Moment) -> Result<Origin> {
        let mut copies = Vec::new();
        // The launch in which a device has changed them, though the emulator may not have.
        let mut replaced = None;
        let (moment, writer) = loop {
            let changes = self.index.changes_before(memory.buffer, before);
            let index = changes[changes.len() - 1];
            before = Moment(index);
            let touches = |run: &Range<u64>| overlap(run, &memory.bytes);
            let writer = match &self.index.events[index].entry {
                Entry::Buffer(contents) if contents.has_past => Some(Writer::Forgotten),
                Entry::Buffer(_) => {
                    let buffer = &self.contents(&[memory.buffer], before)?[0];
                    let gaps = buffer.unwritten(memory.bytes.clone());
                    Some(match gaps.first() == Some(&memory.bytes) {
                        true => Writer::Nothing,
                        false => Writer::Initial,
                    })
                }
                Entry::Write(it) => (it.runs.iter().any(|(run, _)| touches(run)))
                    .then(|| Writer::Host(it.call.clone())),
                Entry::Fill {
                    runs,
                    pattern,
                    call,
                    ..
                } => runs.iter().any(touches).then(|| match pattern.is_empty() {
                    true => Writer::Nothing,
                    false => Writer::Host(call.clone()),
                }),
                Entry::Copy {
                    source, runs, call, ..
                } => {
                    if let Some((run, from)) = runs.iter().find(|(run, _)| touches(run)) {
                        let moved = |at: u64| at.clamp(run.start, run.end) - run.start + from;
                        let source = Memory {
                            buffer: *source,
                            bytes: moved(memory.bytes.start)..moved(memory.bytes.end),
                        };
                        let to = std::mem::replace(&mut memory, source);
                        copies.extend(call.clone().map(|call| Copied {
                            moment: before,
                            call,
                            to,
                        }));
                    }
                    None
                }
                &Entry::Replace(ref it, number) => {
                    if it.runs.iter().any(|(run, _)| touches(run))
                        && self.read(&memory, before)? != self.read(&memory, before.next())?
                    {
                        replaced = self.find_launch(number);
                    }
                    None
                }
                _ => (self.writer_in_launch(before, &memory)?)
                    .or((replaced == Some(before)).then_some(Writer::Launch)),
            };
            if let Some(writer) = writer {
                break (before, writer);
            }
        };
        Ok(Origin {
            copies,
            memory,
            moment,
            writer,
        })
    }

    /// The last call of the host in a stretch of time that changed any of some memory.
    pub fn host_write(&self, memory: &Memory, time: Range<Moment>) -> Option<&HostCall> {
        let touches = |run: &Range<u64>| overlap(run, &memory.bytes);
        let events = self.index.events.get(time.start.0..time.end.0)?;
        events.iter().rev().find_map(|event| {
            let (buffer, is_touched, call) = match &event.entry {
                Entry::Write(it) => (
                    &it.buffer,
                    it.runs.iter().any(|it| touches(&it.0)),
                    &it.call,
                ),
                Entry::Fill {
                    buffer, runs, call, ..
                } => (buffer, runs.iter().any(touches), call),
                Entry::Copy {
                    buffer,
                    runs,
                    call: Some(call),
                    ..
                } => (buffer, runs.iter().any(|it| touches(&it.0)), call),
                _ => return None,
            };
            (*buffer == memory.buffer && is_touched).then_some(call)
        })
    }

    fn writer_in_launch(&mut self, start: Moment, memory: &Memory) -> Result<Option<Writer>> {
        let (course, mut last) = (self.launch(start).course, None);
        if course != Some(Course::CutShort) {
            self.writes(start, memory, |write, _| last = Some(write))?;
        }
        if last.is_none()
            && course.is_some_and(|it| !it.is_repeatable())
            && self.read(memory, start)? != self.read(memory, start.next())?
        {
            return Ok(Some(Writer::Launch));
        }
        Ok(last.map(Writer::WorkItem))
    }

    /// Replays a launch, and shows `visit` each store to some memory, in order, with the first eight
    /// bytes that were there before. Where groups are independent, one that stores there is enough.
    pub fn writes(
        &mut self,
        start: Moment,
        memory: &Memory,
        mut visit: impl FnMut(Write, u64),
    ) -> Result<()> {
        let recorded = self.launch(start).clone();
        let places = places(&recorded, memory);
        let Some(&(_, _, share)) = places.first() else {
            return Ok(());
        };
        self.report_progress(recorded.number)?;
        let launch = self.restore_at(start, start, &recorded.outputs)?.launch;
        let mut stepper = Stepper::new(&launch, &launch.program, &recorded.settings())?;
        stepper.count_findings(false);
        for (allocation, ..) in &places {
            stepper.observe(*allocation, false, true);
        }
        stepper.narrow(places.iter().map(|it| it.1.clone()));
        let addresses = places.iter().map(|it| it.1.clone()).collect();
        let mut watch = Watch::new(addresses, 0, &mut visit);

        // Without a race, the writer of an element is often where the element's place suggests, or
        // beside the last one that was found.
        let is_independent = recorded.course == Some(Course::Independent);
        let last_found = self.likely_groups.get(&recorded.kernel_id()).copied();
        let mut likely = likely_groups(&recorded.range, last_found, share);
        likely.retain(|_| is_independent);
        let rest = (0..recorded.range.group_count()).filter(|it| !likely.contains(it));
        for ordinal in likely.iter().copied().chain(rest) {
            watch.ordinal = ordinal;
            stepper.run_groups(ordinal..ordinal + 1, &mut watch, &Control::new())?;
            if is_independent && watch.has_seen {
                self.likely_groups.insert(recorded.kernel_id(), ordinal);
                break;
            }
        }
        Ok(())
    }

    /// Where the host had the bytes from that a call of its wrote, if it had read them from a buffer.
    ///
    /// The host's own code is not watched. Bytes count as the same if they have the same address in
    /// the host and the same value, or if they and their neighbours are too varied to match by chance.
    pub fn fetched_for_write(&mut self, write: Moment, memory: &Memory) -> Result<Option<Fetched>> {
        let Entry::Write(transfer) = &self.index.events[write.0].entry else {
            return Ok(None);
        };
        let Range { start, end } = memory.bytes;
        let mut runs = transfer.runs.iter();
        let Some((run, address)) = runs.find(|(it, _)| it.start <= start && end <= it.end) else {
            return Ok(None);
        };
        let address = address + (start - run.start);
        let first = (start - start % CONTEXT).max(run.start);
        let around = Memory {
            buffer: memory.buffer,
            bytes: first..(first + CONTEXT).clamp(end, run.end),
        };
        let context = self.read(&around, write.next())?;
        let own = (start - first) as usize..(end - first) as usize;
        self.fetched(write, &context, own, Some(address))
    }

    /// Likewise for a value that the host gave a launch as an argument.
    pub fn fetched_for_argument(&mut self, start: Moment, value: &[u8]) -> Result<Option<Fetched>> {
        self.fetched(start, value, 0..value.len(), None)
    }

    fn fetched(
        &mut self,
        before: Moment,
        context: &[u8],
        own: Range<usize>,
        address: Option<u64>,
    ) -> Result<Option<Fetched>> {
        let reads = &self.index.reads;
        let reads = &reads[..reads.partition_point(|&index| index < before.0)];
        let reads = reads[reads.len().saturating_sub(MOST_READS)..].to_vec();
        let (value, size) = (&context[own.clone()], own.len() as u64);
        for moment in reads.into_iter().rev().map(Moment) {
            let Entry::Read(transfer) = &self.index.events[moment.0].entry else {
                continue;
            };
            let (buffer, runs, call) = (
                transfer.buffer,
                transfer.runs.clone(),
                transfer.call.clone(),
            );
            let at = |start: u64| Memory {
                buffer,
                bytes: start..start + size,
            };
            let mut found = None;
            for (run, host) in runs {
                let offset = address.and_then(|address| address.checked_sub(host));
                let in_place = offset.filter(|offset| offset + size <= run.end - run.start);
                let in_place = in_place.map(|offset| at(run.start + offset));
                if let Some(memory) = in_place
                    && self.read(&memory, moment)? == value
                {
                    found = Some(memory);
                } else if is_telling(context, run.end - run.start) {
                    let (start, bytes) = (run.start, run);
                    let read = self.read(&Memory { buffer, bytes }, moment)?;
                    let windows = read.windows(context.len()).enumerate();
                    let mut places = windows.filter(|(_, it)| *it == context).map(|it| it.0);
                    if let (Some(offset), None) = (places.next(), places.next()) {
                        found = Some(at(start + (offset + own.start) as u64));
                    }
                }
                if let Some(memory) = found {
                    return Ok(Some(Fetched {
                        moment,
                        call,
                        memory,
                    }));
                }
            }
        }
        Ok(None)
    }
}

/// Whether bytes are so varied that this many others are unlikely to hold them by chance.
fn is_telling(bytes: &[u8], among: u64) -> bool {
    let mut distinct: Vec<_> = bytes.iter().filter(|it| !matches!(it, 0 | 0xff)).collect();
    distinct.sort();
    distinct.dedup();
    distinct.len() >= 8 || distinct.len() >= 3 && among <= 4096
}

/// Each allocation through which a launch can reach some memory, the memory's addresses in it, and
/// how far through the allocation they lie.
pub(crate) fn places(
    launch: &RecordedLaunch,
    memory: &Memory,
) -> Vec<(Allocation, Range<u64>, f64)> {
    let args = (0..launch.args.len())
        .filter_map(|index| Some((Allocation::Parameter(index as u32), launch.argument(index)?)));
    let variables = launch.variables.iter().map(|&(number, buffer)| {
        let (allocation, bytes) = (Allocation::Variable(VarId::from_u32(number)), 0..1 << 40);
        (allocation, Memory { buffer, bytes })
    });
    let place = |(allocation, view): (Allocation, Memory)| {
        let offset = |at: u64| at.clamp(view.bytes.start, view.bytes.end) - view.bytes.start;
        let [start, end] = [memory.bytes.start, memory.bytes.end].map(offset);
        let share = start as f64 / (view.bytes.end - view.bytes.start) as f64;
        let addresses = [start, end].map(|offset| address::advance(allocation.base(), offset));
        (view.buffer == memory.buffer && start < end).then_some((
            allocation,
            addresses[0]..addresses[1],
            share,
        ))
    };
    let shared = (0..).zip(launch.shared());
    let shared = shared.filter_map(|(index, it)| Some((Allocation::Shared(index), it.memory()?)));
    args.chain(variables)
        .chain(shared)
        .filter_map(place)
        .collect()
}

/// The group that a work-item `share` of the way through the launch is in, and those around `last`.
fn likely_groups(range: &NdRange, last: Option<u64>, share: f64) -> Vec<u64> {
    let [width, height, _] = range.groups().map(|count| count as i64);
    let items: u64 = range.global.iter().product();
    let id = clstep_runtime::unflatten((share * items as f64).round() as u64, range.global);
    let proportional = range.locate([0, 1, 2].map(|axis| id[axis] + range.offset[axis]));
    let steps = [0, 1, -1, width, -width, width * height, -width * height];
    let beside = steps.map(|step| last?.checked_add_signed(step));
    let mut groups = Vec::new();
    for group in [proportional.map(|it| it.0)].into_iter().chain(beside) {
        groups.extend(group.filter(|it| *it < range.group_count() && !groups.contains(it)));
    }
    groups
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}
