//! Screens a group's accesses to global memory, against each other and against the worker's earlier
//! groups.
//!
//! Each granule has two marks: read, and written. An access that meets a conflicting mark of an
//! earlier group, or another work-item's write, makes its line suspect for good. The tracker gets
//! all accesses to suspect lines. The others go to the [`Journal`], in case their lines turn out
//! suspect later or on another worker.

use std::ops::Range;

use clstep_ir::memory;
use rustc_hash::FxHashMap;

use super::journal::{Journal, Marks, READ, Traces, WRITTEN, replay_lines, words};
use super::log::{Entry, Event, Log, Pattern, Patterns, Touch, each_lane};
use super::paged::Paged;
use crate::race::access::LINE;
use crate::race::tracker::GLOBAL;
use crate::race::{Races, Tracker};

/// The granules whose writers are looked up together.
const BLOCK: u64 = 16;

#[derive(Clone, Debug)]
pub(super) struct GlobalScreen {
    shift: u32,
    /// The running group, and how many this worker has begun.
    group: u64,
    serial: u32,
    /// By slot.
    memories: Vec<Traces>,
    /// By pattern: the granules that it has reached when they were marked already. One access of
    /// each site to each byte is all that other groups need.
    repeats: Vec<Paged<u32>>,
    /// Whether the group has reached a suspect line.
    is_suspect: bool,
    /// Whether the log holds a group that has ended.
    is_screened: bool,
    journal: Vec<Log>,
    /// By touch, the lanes for the journal.
    kept: Vec<u32>,
    /// By slot and block: where the work-items that wrote its granules are in `writers`.
    blocks: FxHashMap<(usize, u64), usize>,
    /// Each work-item plus 1, or 0.
    writers: Vec<[u16; BLOCK as usize]>,
}

impl GlobalScreen {
    pub fn new(shift: u32) -> GlobalScreen {
        GlobalScreen {
            shift,
            group: 0,
            serial: 0,
            memories: Vec::new(),
            repeats: Vec::new(),
            is_suspect: false,
            is_screened: false,
            journal: Vec::new(),
            kept: Vec::new(),
            blocks: FxHashMap::default(),
            writers: Vec::new(),
        }
    }

    pub fn begin_group(&mut self, log: &mut Log, group: u64) {
        log.clear();
        (self.group, self.serial) = (group, self.serial.saturating_add(1));
        (self.is_suspect, self.is_screened) = (false, false);
    }

    pub fn end_group(
        &mut self,
        log: &Log,
        patterns: &mut Patterns,
        tracker: &mut Tracker,
        races: &Races,
    ) {
        if std::mem::replace(&mut self.is_screened, true) {
            return;
        }
        self.prepare(log, patterns);
        self.meet_earlier_groups(log, patterns);
        if self.mark(log, patterns) {
            self.meet_own_group(log, patterns, races.setup.may_regroup);
        }
        if self.is_suspect {
            self.replay(log, patterns, tracker, races);
        }
        if races.setup.range.global != races.setup.range.local {
            self.keep(log, patterns);
        }
    }

    pub fn give_up(
        &mut self,
        log: &mut Log,
        patterns: &mut Patterns,
        tracker: &mut Tracker,
        races: &Races,
    ) {
        self.prepare(log, patterns);
        for touch in &log.touches {
            let (pattern, slot) = patterns.with_slot(touch.pattern);
            log.spans(touch, pattern, |bytes, _| self.suspect(slot, bytes));
        }
        self.replay(log, patterns, tracker, races);
        log.clear();
    }

    /// Makes room for the log's memories, and leaves the lines of its atomics to the tracker.
    fn prepare(&mut self, log: &Log, patterns: &mut Patterns) {
        for (_, event) in &log.events {
            if let Event::Atomic(atomic) = event {
                let slot = patterns.slot(atomic.memory);
                (self.memories).resize_with(patterns.slots.len(), Traces::default);
                self.suspect(slot, atomic.offset..atomic.offset + u64::from(atomic.size));
            }
        }
        (self.memories).resize_with(patterns.slots.len(), Traces::default);
        self.repeats.resize_with(patterns.len(), Paged::default);
    }

    /// A suspect line has every mark, so that each later access to it comes here too.
    #[cold]
    fn suspect(&mut self, slot: usize, bytes: Range<u64>) {
        let (traces, size) = (&mut self.memories[slot], u64::from(LINE));
        self.is_suspect = true;
        for line in bytes.start / size..bytes.end.div_ceil(size) {
            let since = traces.suspect_since.at(line);
            if *since == 0 {
                *since = self.serial;
                words(line * size..(line + 1) * size, self.shift, |word, bits| {
                    traces.marks.at(word).iter_mut().for_each(|it| *it |= bits)
                });
            }
        }
    }

    fn meet_earlier_groups(&mut self, log: &Log, patterns: &Patterns) {
        for touch in &log.touches {
            let (pattern, slot) = patterns.with_slot(touch.pattern);
            let (marks, shift) = (&self.memories[slot].marks, self.shift);
            let mut met = 0;
            log.spans(touch, pattern, |bytes, lanes| {
                words(bytes, shift, |word, bits| {
                    if conflicting(marks.get(word), pattern) & bits != 0 {
                        met |= lanes;
                    }
                })
            });
            if met != 0 {
                let met = Touch {
                    mask: met,
                    ..*touch
                };
                log.spans(&met, pattern, |bytes, _| self.suspect(slot, bytes));
            }
        }
    }

    /// Sets the marks, and chooses the lanes for the journal: the first reads and the last writes.
    /// Returns whether any access met a conflicting mark, which may be its own work-item's.
    fn mark(&mut self, log: &Log, patterns: &Patterns) -> bool {
        let touches = log.touches.iter().enumerate();
        let is_write = |touch: &Touch| patterns[touch.pattern].is_write;
        let reads = touches.clone().filter(|(_, touch)| !is_write(touch));
        let writes = touches.rev().filter(|(_, touch)| is_write(touch));
        self.kept.resize(log.touches.len(), 0);
        let mut met = 0;
        reads.chain(writes).for_each(|(index, touch)| {
            let (pattern, slot) = patterns.with_slot(touch.pattern);
            let marks = &mut self.memories[slot].marks;
            let repeats = &mut self.repeats[touch.pattern as usize];
            let (kind, mut kept) = (if pattern.is_write { WRITTEN } else { READ }, 0);
            log.spans(touch, pattern, |bytes, lanes| {
                words(bytes, self.shift, |word, bits| {
                    let marks = marks.at(word);
                    met |= conflicting(*marks, pattern) & bits;
                    let mut seen = &mut marks[kind];
                    if bits & !*seen == 0 {
                        seen = repeats.at(word);
                    }
                    kept |= if bits & !*seen == 0 { 0 } else { lanes };
                    *seen |= bits;
                })
            });
            // The lanes of one span meet no mark of each other's.
            let is_crowded = pattern.stride == Some(0) || pattern.size % (1 << self.shift) != 0;
            met |= u32::from(pattern.is_write && is_crowded && !touch.mask.is_power_of_two());
            self.kept[index] = kept;
        });
        met != 0
    }

    fn meet_own_group(&mut self, log: &Log, patterns: &Patterns, ignores_barriers: bool) {
        let ends = log.events.iter().filter(|(_, event)| {
            matches!(event, Event::Barrier(flags, None) if flags & memory::GLOBAL_FENCE != 0)
        });
        let ends = ends.filter(|_| !ignores_barriers).map(|&(at, _)| at);
        let mut start = 0;
        for end in ends.chain([log.touches.len()]) {
            self.blocks.clear();
            self.writers.clear();
            for is_write in [true, false] {
                for touch in &log.touches[start..end] {
                    let (pattern, slot) = patterns.with_slot(touch.pattern);
                    if pattern.is_write == is_write && (is_write || !self.writers.is_empty()) {
                        self.meet_writers(log, touch, pattern, slot);
                    }
                }
            }
            start = end;
        }
    }

    /// Suspects the bytes that another work-item has written, and enters a write.
    fn meet_writers(&mut self, log: &Log, touch: &Touch, pattern: &Pattern, slot: usize) {
        if !pattern.is_write {
            let (marks, mut written) = (&self.memories[slot].marks, 0);
            log.spans(touch, pattern, |bytes, _| {
                words(bytes, self.shift, |word, bits| {
                    written |= marks.get(word)[WRITTEN] & bits
                })
            });
            if written == 0 {
                return;
            }
        }
        let mut last = (u64::MAX, None);
        for lane in each_lane(touch.mask) {
            let start = log.offset(touch, pattern, lane);
            let (end, own) = (
                start + u64::from(pattern.size),
                touch.first_item + lane as u32 + 1,
            );
            let mut is_met = false;
            for granule in start >> self.shift..=(end - 1) >> self.shift {
                if last.0 != granule / BLOCK {
                    last = (granule / BLOCK, self.block(slot, granule / BLOCK, pattern));
                }
                let Some(block) = last.1 else { continue };
                let writer = &mut self.writers[block][(granule % BLOCK) as usize];
                is_met |= *writer != 0 && *writer != own as u16;
                if pattern.is_write {
                    *writer = own as u16;
                }
            }
            if is_met {
                self.suspect(slot, start..end);
            }
        }
    }

    /// Only a write adds one.
    fn block(&mut self, slot: usize, block: u64, pattern: &Pattern) -> Option<usize> {
        if !pattern.is_write {
            return self.blocks.get(&(slot, block)).copied();
        }
        Some(*self.blocks.entry((slot, block)).or_insert_with(|| {
            self.writers.push(Default::default());
            self.writers.len() - 1
        }))
    }

    fn replay(&self, log: &Log, patterns: &Patterns, tracker: &mut Tracker, races: &Races) {
        for entry in log.entries(0) {
            match entry {
                Entry::Touch(touch) => {
                    let (pattern, slot) = patterns.with_slot(touch.pattern);
                    let is_wanted = |line| self.memories[slot].suspect_since.get(line) != 0;
                    replay_lines(log, touch, pattern, is_wanted, tracker, races);
                }
                Entry::Event(event) => event.replay(GLOBAL, tracker, races),
            }
        }
    }

    fn keep(&mut self, log: &Log, patterns: &Patterns) {
        if self.kept.iter().all(|&lanes| lanes == 0) {
            return;
        }
        if self.journal.last().is_none_or(Log::is_full) {
            self.journal.push(Log::default());
        }
        let journal = self.journal.last_mut().expect("one was added");
        journal.note(Event::Group(self.serial, self.group));
        let (mut kept, mut barrier) = (self.kept.iter(), None);
        for entry in log.entries(0) {
            match entry {
                Entry::Touch(touch) => {
                    let lanes = *kept.next().expect("each touch has its lanes");
                    if lanes != 0 {
                        barrier.take().into_iter().for_each(|it| journal.note(it));
                        journal.copy(log, touch, &patterns[touch.pattern], lanes);
                    }
                }
                // They decide which reads are read-backs.
                Entry::Event(event @ Event::Barrier(flags, None))
                    if flags & memory::GLOBAL_FENCE != 0 =>
                {
                    barrier = Some(event.clone())
                }
                Entry::Event(_) => {}
            }
        }
    }

    pub fn into_journal(self, patterns: Patterns) -> Journal {
        Journal {
            shift: self.shift,
            patterns,
            memories: self.memories,
            logs: self.journal,
        }
    }
}

/// The granules whose marks conflict with an access.
#[inline]
fn conflicting(marks: Marks, pattern: &Pattern) -> u32 {
    marks[WRITTEN] | if pattern.is_write { marks[READ] } else { 0 }
}
