//! The device's memory as dispatches have seen it, kept for the record that `why` and the debuggers
//! replay.
//!
//! The layer shows only what a dispatch is given and what it leaves. Bytes that are seen for the first
//! time since a transfer wrote them are put down to that. Any other change is the host's, and a
//! host that writes the value that is already there therefore goes unnoticed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use clstep_emulator::recording::record;
use clstep_history::HostCall;
use clstep_launch::Outcome;
use clstep_runtime::{Buffer, OutOfMemory, View};
use clstep_vulkan::{Command, Dispatch, Event, Place, Storage};
use rangemap::{RangeMap, RangeSet};
use rustc_hash::FxHashMap;

/// What follows "the host's" where no command is known.
const MAPPING: &str = "code, through a mapping";
const UNSEEN: &str = "code, or work that clstep did not see";

/// The record knows a value again by its address in the host. We know none, so these keep all that
/// is read apart from all that is written.
const READ_ADDRESS: u64 = 1 << 62;
const WRITE_ADDRESS: u64 = 0;

/// Changes are looked for in words, and a device's results are recorded in pages.
const WORD: usize = 4;
const PAGE: usize = 4096;

#[derive(Default)]
pub struct Mirror {
    storages: FxHashMap<Storage, Mirrored>,
    /// What has been written since the host last waited, which it may read when it next does.
    results: BTreeMap<Storage, RangeSet<u64>>,
    /// Counts the work whose writes are not known.
    unseen: u64,
}

#[derive(Default)]
struct Mirrored {
    /// By their starts. They do not overlap, and each binding and copy so far lies within one.
    segments: BTreeMap<u64, Arc<Buffer>>,
    /// The bytes that have been seen, each with the count of unseen work at that time.
    known: RangeMap<u64, u64>,
    /// The transfers that have written since.
    transfers: RangeMap<u64, &'static str>,
}

impl Mirror {
    /// Brings a dispatch's memories up to date, and gives each.
    pub fn take_inputs(&mut self, dispatch: &Dispatch) -> Result<Vec<View>, OutOfMemory> {
        // A later place may make a segment that takes over from an earlier one's.
        for place in &dispatch.places {
            self.view(place)?;
        }
        let memories = dispatch.places.iter().zip(&dispatch.snapshot.memories);
        let load = |(place, memory): (&Place, &clstep_launch::Memory)| {
            let view = self.view(place)?;
            self.load(place, &view, &memory.bytes);
            Ok(view)
        };
        memories.map(load).collect()
    }

    /// The program goes on with the device's results, so the mirror must too.
    pub fn take_results(
        &mut self,
        dispatch: &Dispatch,
        outcome: &Outcome,
    ) -> Result<(), OutOfMemory> {
        let inputs = dispatch.places.iter().zip(&dispatch.snapshot.memories);
        for ((place, before), after) in inputs.zip(&outcome.memories) {
            if !self.is_known(place) {
                continue;
            }
            let view = self.view(place)?;
            let pages = differing(&view.to_vec(), after, PAGE, view.offset);
            if !pages.is_empty() {
                view.buffer.write(view.offset, after);
                record(|it| it.replaced(&view.buffer, pages, dispatch.launch.numbered.number));
            }
            for range in differing(&before.bytes, after, PAGE, place.range.start) {
                self.note_result(place.storage, range);
            }
        }
        Ok(())
    }

    pub fn note_unseen(&mut self) {
        self.unseen += 1;
    }

    pub fn follow(&mut self, event: &Event) -> Result<(), OutOfMemory> {
        match event {
            Event::Command { command, .. } => match command {
                Command::Transfer {
                    name,
                    reads,
                    writes,
                    ..
                } => self.transfer(name, reads, writes)?,
                Command::Unseen { .. } => self.note_unseen(),
                _ => {}
            },
            Event::Completed(_) => self.offer_results(),
            Event::Freed(storage) => {
                self.storages.remove(storage);
                self.results.remove(storage);
            }
            Event::BatchBegins { .. } | Event::BatchEnds { .. } => {}
        }
        Ok(())
    }

    fn load(&mut self, place: &Place, view: &View, bytes: &[u8]) {
        let (mirrored, Range { start, end }) = (
            self.storages.entry(place.storage).or_default(),
            &place.range,
        );
        if start == end {
            return;
        }
        let local = |range: &Range<u64>| {
            (range.start.max(*start) - start) as usize..(range.end.min(*end) - start) as usize
        };
        let by_host = |seen: u64| match place.storage {
            Storage::Memory(_) if seen == self.unseen => MAPPING,
            _ => UNSEEN,
        };
        let (mut changes, old) = (RangeMap::new(), view.to_vec());
        for gap in mirrored.known.gaps(&place.range) {
            changes.insert(gap.clone(), by_host(0));
            let transfers = mirrored.transfers.overlapping(&gap);
            changes.extend(transfers.map(|(range, &name)| (common(range, &gap), name)));
        }
        for (range, &seen) in mirrored.known.overlapping(&place.range) {
            let part = local(range);
            let first = start + part.start as u64;
            let runs = differing(&old[part.clone()], &bytes[part], WORD, first);
            changes.extend(runs.into_iter().map(|run| (run, by_host(seen))));
        }
        view.buffer.write(view.offset, bytes);
        let mut by_writer = BTreeMap::<_, Vec<_>>::new();
        for (run, name) in changes {
            let run = run.start - start + view.offset..run.end - start + view.offset;
            by_writer
                .entry(name)
                .or_default()
                .push((run, WRITE_ADDRESS));
        }
        for (name, runs) in by_writer {
            record(|it| it.wrote(&view.buffer, runs, call(name)));
        }
        mirrored.known.insert(place.range.clone(), self.unseen);
        mirrored.transfers.remove(place.range.clone());
    }

    /// A copy carries the bytes that have been seen. All else that it writes is seen later.
    fn transfer(
        &mut self,
        name: &'static str,
        reads: &[Place],
        writes: &[Place],
    ) -> Result<(), OutOfMemory> {
        let is_copy = name.starts_with("vkCmdCopy")
            && reads
                .iter()
                .map(Place::size)
                .eq(writes.iter().map(Place::size));
        let mut copies = Vec::<[Place; 2]>::new();
        for (from, to) in reads.iter().zip(writes).filter(|_| is_copy) {
            let known = self.storages.get(&from.storage).map(|it| &it.known);
            for (range, _) in known.iter().flat_map(|it| it.overlapping(&from.range)) {
                let range = common(range, &from.range);
                let moved = |at: u64| at - from.range.start + to.range.start;
                let target = moved(range.start)..moved(range.end);
                let follows = |last: &&mut [Place; 2]| {
                    [last[0].storage, last[1].storage] == [from.storage, to.storage]
                        && [last[0].range.end, last[1].range.end] == [range.start, target.start]
                };
                match copies.last_mut().filter(follows) {
                    Some([from, to]) => (from.range.end, to.range.end) = (range.end, target.end),
                    None => copies.push(
                        [(from, range), (to, target)].map(|(it, range)| Place { range, ..*it }),
                    ),
                }
            }
        }
        for place in writes.iter().filter(|it| it.size() > 0) {
            let mirrored = self.storages.entry(place.storage).or_default();
            mirrored.known.remove(place.range.clone());
            mirrored.transfers.insert(place.range.clone(), name);
        }
        for [from, to] in copies {
            self.view(&from)?;
            let (target, source) = (self.view(&to)?, self.view(&from)?);
            (target.buffer).copy_from(target.offset, &source.buffer, source.offset, source.size);
            let runs = vec![(target.offset..target.offset + target.size, source.offset)];
            record(|it| it.copied(&target.buffer, &source.buffer, runs, call(name)));
            let known = &mut self.storages.entry(to.storage).or_default().known;
            known.insert(to.range.clone(), self.unseen);
            self.note_result(to.storage, to.range);
        }
        Ok(())
    }

    fn note_result(&mut self, storage: Storage, range: Range<u64>) {
        if matches!(storage, Storage::Memory(_)) {
            self.results.entry(storage).or_default().insert(range);
        }
    }

    /// Records them as read. A walk believes that only of bytes which come back unmistakably.
    fn offer_results(&mut self) {
        for (storage, ranges) in std::mem::take(&mut self.results) {
            let mirrored = &self.storages[&storage];
            let mut by_segment = BTreeMap::<_, Vec<_>>::new();
            for range in ranges {
                for (start, buffer) in mirrored.segments_in(&range) {
                    let run = common(&range, &(start..start + buffer.size()));
                    let run = (run.start - start..run.end - start, READ_ADDRESS);
                    by_segment.entry(start).or_default().push(run);
                }
            }
            for (start, runs) in by_segment {
                record(|it| it.read(&mirrored.segments[&start], runs, call(MAPPING)));
            }
        }
    }

    fn is_known(&self, place: &Place) -> bool {
        let mirrored = self.storages.get(&place.storage);
        mirrored.is_some_and(|it| it.known.gaps(&place.range).next().is_none())
    }

    /// The part of a segment that stands for a place. A new one takes over from all that it meets.
    fn view(&mut self, place: &Place) -> Result<View, OutOfMemory> {
        if place.size() == 0 {
            return Buffer::uninitialized(0).map(View::whole);
        }
        let mirrored = self.storages.entry(place.storage).or_default();
        let met: Vec<_> = mirrored.segments_in(&place.range).collect();
        let start = met.iter().map(|it| it.0).fold(place.range.start, u64::min);
        let ends = met.iter().map(|(start, buffer)| start + buffer.size());
        let size = ends.fold(place.range.end, u64::max) - start;
        let buffer = match &met[..] {
            [(_, only)] if only.size() == size => only.clone(),
            _ => {
                let buffer = Buffer::uninitialized(size)?;
                for (at, old) in met {
                    let offset = at - start;
                    buffer.copy_from(offset, &old, 0, old.size());
                    let runs = vec![(offset..offset + old.size(), 0)];
                    record(|it| it.copied(&buffer, &old, runs, None));
                    mirrored.segments.remove(&at);
                }
                mirrored.segments.insert(start, buffer.clone());
                buffer
            }
        };
        Ok(View {
            offset: place.range.start - start,
            size: place.size(),
            ..View::whole(buffer)
        })
    }
}

impl Mirrored {
    /// Each with its start.
    fn segments_in(&self, range: &Range<u64>) -> impl Iterator<Item = (u64, Arc<Buffer>)> {
        let before_end = self.segments.range(..range.end).rev();
        let met = before_end.take_while(|(start, buffer)| *start + buffer.size() > range.start);
        met.map(|(&start, buffer)| (start, buffer.clone()))
    }
}

fn call(function: &str) -> HostCall {
    HostCall {
        function: function.into(),
        place: None,
    }
}

fn common(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// The runs of whole units in which two versions of the bytes at `start` differ.
fn differing(old: &[u8], new: &[u8], unit: usize, start: u64) -> Vec<Range<u64>> {
    let mut runs = Vec::<Range<u64>>::new();
    let pages = (start..)
        .step_by(PAGE)
        .zip(old.chunks(PAGE).zip(new.chunks(PAGE)));
    for (start, (old, new)) in pages.filter(|(_, (old, new))| old != new) {
        let units = (start..)
            .step_by(unit)
            .zip(old.chunks(unit).zip(new.chunks(unit)));
        for (start, (old, _)) in units.filter(|(_, (old, new))| old != new) {
            let end = start + old.len() as u64;
            match runs.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => runs.push(start..end),
            }
        }
    }
    runs
}
