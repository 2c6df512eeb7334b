//! Makes a buffer as it was at some time, by repeating the calls and launches that led to it.
//!
//! A *version* is a buffer as one event left it. Questions mostly go back through time, so a replay
//! keeps every version that it makes if there is room. Otherwise it keeps, at evenly spaced points,
//! all that the rest of the replay needs, and a later replay starts from there.

use std::collections::BTreeMap;
use std::sync::Arc;

use clstep_runtime::{Buffer, Control, Output};
use rustc_hash::FxHashMap;

use crate::history::Index;
use crate::log::Entry;
use crate::{BufferId, Error, History, Moment, Result};

/// The index of the event, and the buffer.
type Version = (usize, BufferId);

/// The versions that are kept. Nothing may change them.
pub(crate) struct Versions {
    kept: BTreeMap<Version, Arc<Buffer>>,
    size: u64,
    pub limit: u64,
    pub was_short: bool,
}

/// The events to repeat, latest first, and how often each version is needed.
#[derive(Default)]
struct Plan {
    events: Vec<usize>,
    uses: FxHashMap<Version, u32>,
    /// The bytes of all the versions that it makes, and of the most that are needed at once.
    made: u64,
    peak: u64,
}

struct Silence;

impl Output for Silence {
    fn text(&self, _: &[u8]) {}
}

/// About what a buffer takes.
fn footprint(size: u64) -> u64 {
    size + 512
}

impl Versions {
    pub fn new(limit: u64) -> Versions {
        Versions {
            kept: BTreeMap::new(),
            size: 0,
            limit,
            was_short: false,
        }
    }

    pub fn clear(&mut self) {
        self.kept.clear();
        self.size = 0;
    }

    fn keep(&mut self, version: Version, buffer: &Arc<Buffer>) {
        if self.kept.insert(version, buffer.clone()).is_none() {
            self.size += footprint(buffer.size());
        }
    }

    fn room(&self) -> u64 {
        self.limit.saturating_sub(self.size)
    }

    /// Drops the latest of the versions from `first` on, until `wanted` bytes are free.
    fn make_room(&mut self, wanted: u64, first: usize) {
        while self.size + wanted > self.limit
            && let Some(latest) = self.kept.last_entry().filter(|it| it.key().0 >= first)
        {
            self.size -= footprint(latest.remove().size());
        }
    }
}

impl Index {
    fn version(&self, buffer: BufferId, time: Moment) -> Version {
        let changes = self.changes_before(buffer, time);
        (changes[changes.len() - 1], buffer)
    }

    /// The versions that an event starts from.
    fn inputs(&self, index: usize) -> Vec<Version> {
        let event = &self.events[index];
        let is_whole = |buffer, size: u64| size == self.sizes[buffer];
        let buffers = match &event.entry {
            Entry::Write(it) if is_whole(&it.buffer, event.entry.data_size()) => Vec::new(),
            Entry::Write(it) | Entry::Replace(it, _) => vec![it.buffer],
            Entry::Fill { buffer, runs, .. } => {
                let size = runs.iter().map(|run| run.end - run.start).sum();
                Vec::from_iter((!is_whole(buffer, size)).then_some(*buffer))
            }
            Entry::Copy { buffer, source, .. } if buffer == source => vec![*buffer],
            Entry::Copy { buffer, source, .. } => vec![*buffer, *source],
            Entry::Launch(launch) if event.outputs.is_empty() => launch.buffers(),
            _ => Vec::new(),
        };
        let version = |buffer| self.version(buffer, Moment(index));
        buffers.into_iter().map(version).collect()
    }
}

impl History {
    /// Buffers as they were at a time. They must not be changed.
    pub fn contents(&mut self, buffers: &[BufferId], time: Moment) -> Result<Vec<Arc<Buffer>>> {
        let version = |&buffer: &BufferId| self.index.version(buffer, time);
        let wanted: Vec<_> = buffers.iter().map(version).collect();
        let mut plan = self.plan(&wanted);
        let kept = |version: &Version| Some((*version, self.versions.kept.get(version)?.clone()));
        let mut ready: FxHashMap<_, _> = plan.uses.keys().filter_map(kept).collect();

        self.versions.make_room(plan.made, time.0);
        let keeps_all = plan.made <= self.versions.room();
        self.versions.was_short |= !keeps_all;
        let cuts = (self.versions.room() / plan.peak.max(1)).div_ceil(2);
        let spacing = plan.events.len().div_ceil(cuts as usize + 1);
        while let Some(index) = plan.events.pop() {
            let mut inputs = FxHashMap::default();
            for version in self.index.inputs(index) {
                let uses = plan.uses.get_mut(&version).expect("it is planned");
                *uses -= 1;
                let buffer = match uses {
                    0 => ready.remove(&version),
                    _ => ready.get(&version).cloned(),
                };
                inputs.insert(version.1, buffer.expect("it has been made"));
            }
            for (id, buffer) in self.repeat(index, inputs)? {
                if keeps_all {
                    self.versions.keep((index, id), &buffer);
                }
                if plan.uses.contains_key(&(index, id)) {
                    ready.insert((index, id), buffer);
                }
            }
            if !keeps_all && !plan.events.is_empty() && plan.events.len().is_multiple_of(spacing) {
                ready
                    .iter()
                    .for_each(|(&it, buffer)| self.versions.keep(it, buffer));
            }
        }

        let contents: Vec<_> = wanted.iter().map(|it| ready[it].clone()).collect();
        let is_new = |version: &&Version| !self.versions.kept.contains_key(version);
        let new = wanted.iter().filter(is_new);
        let size = new.map(|it| footprint(ready[it].size())).sum();
        self.versions.make_room(size, 0);
        wanted
            .iter()
            .for_each(|it| self.versions.keep(*it, &ready[it]));
        Ok(contents)
    }

    fn plan(&self, wanted: &[Version]) -> Plan {
        let size = |(_, buffer): Version| footprint(self.index.sizes[&buffer]);
        // The bytes that each event still to be planned must make.
        let mut open = BTreeMap::<usize, u64>::new();
        let (mut plan, mut needed, mut live) = (Plan::default(), wanted.to_vec(), 0);
        loop {
            for version in needed {
                let uses = plan.uses.entry(version).or_default();
                *uses += 1;
                if *uses == 1 && !self.versions.kept.contains_key(&version) {
                    *open.entry(version.0).or_default() += size(version);
                    live += size(version);
                }
            }
            plan.peak = plan.peak.max(live);
            let Some((index, made)) = open.pop_last() else {
                return plan;
            };
            live -= made;
            plan.made += match &self.index.events[index].entry {
                Entry::Launch(launch) => launch.outputs.iter().map(|&id| size((index, id))).sum(),
                _ => made,
            };
            plan.events.push(index);
            needed = self.index.inputs(index);
        }
    }

    /// The buffers that an event changes, as it leaves them.
    fn repeat(
        &mut self,
        index: usize,
        mut buffers: FxHashMap<BufferId, Arc<Buffer>>,
    ) -> Result<Vec<(BufferId, Arc<Buffer>)>> {
        let event = &self.index.events[index];
        let mut writable = |id: &BufferId| -> Result<_> {
            let own = match buffers.remove(id) {
                None => Buffer::uninitialized(self.index.sizes[id])?,
                Some(shared) if Arc::strong_count(&shared) > 1 => shared.copy()?,
                Some(own) => own,
            };
            buffers.insert(*id, own.clone());
            Ok((*id, own))
        };
        let output = match &event.entry {
            Entry::Buffer(contents) => (contents.buffer, event.data.load_contents(*contents)?),
            Entry::Write(transfer) | Entry::Replace(transfer, _) => {
                let (id, buffer) = writable(&transfer.buffer)?;
                let runs = transfer.runs.iter().map(|(run, _)| run.clone());
                event.data.load_runs(&buffer, runs)?;
                (id, buffer)
            }
            Entry::Fill {
                buffer,
                runs,
                pattern,
                ..
            } => {
                let (id, buffer) = writable(buffer)?;
                for run in runs {
                    buffer.fill(run.clone(), if pattern.is_empty() { &[0] } else { pattern });
                    if pattern.is_empty() {
                        buffer.mark_unwritten(run.clone());
                    }
                }
                (id, buffer)
            }
            Entry::Copy {
                buffer,
                source,
                runs,
                ..
            } => {
                let (id, buffer) = writable(buffer)?;
                for (run, from) in runs {
                    buffer.copy_from(run.start, &buffers[source], *from, run.end - run.start);
                }
                (id, buffer)
            }
            Entry::Launch(_) if !event.outputs.is_empty() => {
                let outputs = event.outputs.iter();
                let loaded = outputs.map(|(it, data)| Ok((it.buffer, data.load_contents(*it)?)));
                return loaded.collect();
            }
            Entry::Launch(launch) => {
                let (number, settings) = (launch.number, launch.settings());
                launch.course.ok_or(Error::Unfinished(number))?;
                let outputs: Result<_> = launch.outputs.iter().map(writable).collect();
                self.report_progress(number)?;
                let launch = self.assemble(Moment(index), &buffers)?.launch;
                (self.engine).run(&launch, &settings, &Silence, &Control::new())?;
                return outputs;
            }
            _ => unreachable!("it changes no buffer"),
        };
        Ok(vec![output])
    }

    /// Fails if the user has asked to stop.
    pub fn report_progress(&mut self, launch: u64) -> Result<()> {
        let goes_on = (self.progress)(launch);
        goes_on.then_some(()).ok_or(Error::Interrupted)
    }
}
