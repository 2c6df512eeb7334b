//! Screens a group's accesses to global memory, against each other and against the worker's earlier
//! groups.
//!
//! An access that meets a conflicting mark of an earlier group, or another work-item's write, makes
//! its line suspect for good. The tracker gets all accesses to suspect lines. The others go to the
//! [`Journal`], in case their lines turn out suspect later or on another worker.

use std::ops::Range;

use clstep_ir::memory;

use super::archive::Archive;
use super::contest::{Contest, InWord, Word};
use super::fresh::{is_updated, mark_if_fresh};
use super::journal::{Journal, replay_lines};
use super::log::{Entry, Event, Log, Patterns, Touch};
use super::marks::{Marks, Piece, SUSPECT, WRITTEN, Writes, plane_of};
use super::paged::Paged;
use crate::race::access::{AccessKind, LINE};
use crate::race::tracker::GLOBAL;
use crate::race::{Races, Tracker};

/// After a group that was not [fresh](super::fresh), so many are not expected to be.
const PAUSE: u32 = 8;

#[derive(Clone, Debug, Default)]
pub(super) struct GlobalScreen {
    shift: u32,
    /// The running group, and how many this worker has begun.
    group: u64,
    serial: u32,
    /// By slot.
    memories: Vec<Marks>,
    /// By pattern and word.
    repeats: Vec<Paged<Repeats>>,
    /// Whether the group has reached a suspect line.
    is_suspect: bool,
    /// Whether the log holds a group that has ended.
    is_screened: bool,
    /// The serial number from which groups are expected to be fresh.
    fresh_from: u32,
    archive: Archive,
    /// This and the rest are of the group that is being screened.
    pieces: Vec<Piece>,
    /// By touch.
    screened: Vec<Screened>,
    contest: Contest,
}

#[derive(Clone, Debug)]
struct Screened {
    pieces: Range<usize>,
    /// The lanes for the journal.
    kept: u32,
}

/// The granules that a pattern has reached when they were marked already. A race is reported once for
/// each pair of sites, so the journal needs only a few accesses of each site to each byte.
#[derive(Clone, Copy, Debug, Default)]
struct Repeats {
    /// The serial number of the last group that has come here, and its granules.
    serial: u32,
    latest: u32,
    /// In at least one group before it, and in at least two.
    earlier: [u32; 2],
}

impl Repeats {
    /// Whether an access is needless. The ledger compares the writes of two groups.
    #[inline]
    fn covers(&mut self, bits: u32, serial: u32, is_write: bool) -> bool {
        if std::mem::replace(&mut self.serial, serial) != serial {
            let (latest, [once, twice]) = (std::mem::take(&mut self.latest), self.earlier);
            self.earlier = [once | latest, twice | once & latest];
        }
        bits & !(self.latest | self.earlier[usize::from(is_write)]) == 0
    }
}

impl GlobalScreen {
    pub fn new(shift: u32, archive: Archive) -> GlobalScreen {
        GlobalScreen {
            shift,
            archive,
            ..GlobalScreen::default()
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
        self.prepare(log, patterns, races);
        self.note_values(log, patterns);
        let has_others = races.setup.range.global != races.setup.range.local;
        if self.serial >= self.fresh_from && !self.is_suspect {
            if mark_if_fresh(&mut self.memories, log, patterns) {
                let lanes = log.touches.iter().map(|touch| touch.mask);
                return self.archive.keep(
                    (self.serial, self.group),
                    log,
                    patterns,
                    lanes.filter(|_| has_others),
                );
            }
            self.fresh_from = self.serial.saturating_add(PAUSE);
        }
        self.split(log, patterns);
        self.meet_earlier_groups(log, patterns);
        self.mark(log, patterns);
        if !self.contest.is_empty() {
            self.meet_own_group(log, patterns, races.setup.may_regroup);
            let drops = |(touch, screened): (&Touch, &Screened)| touch.mask != screened.kept;
            if !races.setup.uniform_writes && log.touches.iter().zip(&self.screened).any(drops) {
                self.sort_out_read_backs(log, patterns);
            }
        }
        if self.is_suspect {
            self.replay(log, patterns, tracker, races);
        }
        let lanes = self
            .screened
            .iter()
            .map(|it| it.kept)
            .filter(|_| has_others);
        self.archive
            .keep((self.serial, self.group), log, patterns, lanes);
    }

    pub fn give_up(
        &mut self,
        log: &mut Log,
        patterns: &mut Patterns,
        tracker: &mut Tracker,
        races: &Races,
    ) {
        self.prepare(log, patterns, races);
        for touch in &log.touches {
            let (pattern, slot) = patterns.with_slot(touch.pattern);
            log.spans(touch, pattern)
                .for_each(|(bytes, _)| self.suspect(slot, bytes));
        }
        self.replay(log, patterns, tracker, races);
        log.clear();
    }

    /// Makes room for the log's memories, and leaves the lines of its unusual atomics to the tracker.
    fn prepare(&mut self, log: &Log, patterns: &mut Patterns, races: &Races) {
        let (shift, excuses_equal) = (self.shift, !races.setup.uniform_writes);
        let unmarked = || Marks::new(shift, excuses_equal);
        for (_, event) in &log.events {
            if let Event::Atomic(atomic) = event {
                let slot = patterns.slot(atomic.memory);
                self.memories.resize_with(patterns.slots.len(), unmarked);
                self.suspect(slot, atomic.offset..atomic.offset + u64::from(atomic.size));
            }
        }
        self.memories.resize_with(patterns.slots.len(), unmarked);
        self.repeats.resize_with(patterns.len(), Paged::default);
    }

    #[cold]
    fn suspect(&mut self, slot: usize, bytes: Range<u64>) {
        self.is_suspect = true;
        for line in bytes.start / u64::from(LINE)..bytes.end.div_ceil(LINE.into()) {
            self.memories[slot].suspect(line, self.serial);
        }
    }

    fn note_values(&mut self, log: &Log, patterns: &Patterns) {
        for touch in &log.touches {
            let (pattern, slot) = patterns.with_slot(touch.pattern);
            let writes = &mut self.memories[slot].writes;
            if pattern.kind == AccessKind::Write && *writes != Writes::Differing {
                writes.note(log, touch, pattern);
            }
        }
    }

    fn split(&mut self, log: &Log, patterns: &Patterns) {
        self.pieces.clear();
        self.screened.clear();
        self.contest.clear();
        for touch in &log.touches {
            let (pattern, slot) = patterns.with_slot(touch.pattern);
            let (marks, start) = (&mut self.memories[slot], self.pieces.len());
            let (plane, is_crowded) = (
                plane_of(pattern.kind),
                marks.split(log, touch, pattern, &mut self.pieces),
            );
            if is_crowded && marks.conflicts(plane, plane) {
                (self.pieces[start..].iter()).for_each(|piece| self.contest.add(slot, piece.at));
            }
            let pieces = start..self.pieces.len();
            self.screened.push(Screened { pieces, kept: 0 });
        }
    }

    fn meet_earlier_groups(&mut self, log: &Log, patterns: &Patterns) {
        for (touch, screened) in log.touches.iter().zip(&self.screened) {
            let (pattern, slot) = patterns.with_slot(touch.pattern);
            let (marks, pieces) = (
                &mut self.memories[slot],
                &self.pieces[screened.pieces.clone()],
            );
            for other in 0..=SUSPECT {
                if !marks.conflicts(plane_of(pattern.kind), other)
                    || met(&marks.planes[other], pieces) == 0
                {
                    continue;
                }
                self.is_suspect = true;
                for &Piece { at, bits, .. } in pieces.iter().filter(|_| other != SUSPECT) {
                    let known = marks.planes[SUSPECT].get(at as usize).unwrap_or(&0);
                    let lines = marks.lines(at, marks.planes[other][at as usize] & bits & !known);
                    lines.for_each(|line| marks.suspect(line, self.serial));
                }
            }
        }
    }

    /// Sets the marks, and chooses the lanes for the journal: the last writes and the first of the rest.
    /// The words in which the group's own marks conflict are contested.
    fn mark(&mut self, log: &Log, patterns: &Patterns) {
        let is_write =
            |&index: &usize| patterns[log.touches[index].pattern].kind == AccessKind::Write;
        for index in (0..log.touches.len()).rev().filter(is_write) {
            self.mark_touch(log, patterns, index);
        }
        for index in (0..log.touches.len()).filter(|index| !is_write(index)) {
            self.mark_touch(log, patterns, index);
        }
    }

    #[inline(always)]
    fn mark_touch(&mut self, log: &Log, patterns: &Patterns, index: usize) {
        let (touch, screened) = (&log.touches[index], &mut self.screened[index]);
        let (pattern, slot) = patterns.with_slot(touch.pattern);
        let (marks, pieces) = (
            &mut self.memories[slot],
            &self.pieces[screened.pieces.clone()],
        );
        let own = plane_of(pattern.kind);
        let conflicts_with_itself = marks.conflicts(own, own);
        marks.open(own);
        let (plane, mut kept) = (&mut marks.planes[own][..], 0);
        for &Piece { at, bits, lanes } in pieces {
            let before = plane[at as usize];
            plane[at as usize] = before | bits;
            if before & bits != 0 {
                if conflicts_with_itself {
                    self.contest.add(slot, at);
                }
                let repeats = self.repeats[touch.pattern as usize].at(at.into());
                let is_needless = repeats.covers(bits, self.serial, own == WRITTEN);
                repeats.latest |= before & bits;
                if is_needless {
                    continue;
                }
            }
            kept |= lanes;
        }
        screened.kept = kept;
        // Writes come first, so the later of two conflicting marks is never theirs.
        for other in (0..SUSPECT).filter(|&other| own != WRITTEN && other != own) {
            let plane = &marks.planes[other];
            let is_sole_writer = || is_updated(marks, log, patterns, index);
            if met(plane, pieces) != 0 && !(other == WRITTEN && is_sole_writer()) {
                let contested = pieces
                    .iter()
                    .filter(|it| plane[it.at as usize] & it.bits != 0);
                contested.for_each(|piece| self.contest.add(slot, piece.at));
            }
        }
    }

    fn meet_own_group(&mut self, log: &Log, patterns: &Patterns, ignores_barriers: bool) {
        let mut met = Vec::new();
        for interval in intervals(log, ignores_barriers) {
            self.contest.begin_interval();
            for are_reads in [false, true] {
                let is_wanted = |kind| (kind == AccessKind::Read) == are_reads;
                self.each_contested(
                    log,
                    patterns,
                    interval.clone(),
                    is_wanted,
                    |word, lanes, _| {
                        let mask = word.meet(lanes);
                        met.extend((mask != 0).then_some(Touch {
                            mask,
                            ..lanes.touch
                        }));
                    },
                );
            }
        }
        for touch in &met {
            let (pattern, slot) = patterns.with_slot(touch.pattern);
            log.spans(touch, pattern)
                .for_each(|(bytes, _)| self.suspect(slot, bytes));
        }
    }

    /// The journal has too few of the writes to tell which reads are read-backs. It gets none of those,
    /// and each site's first other read of each granule.
    fn sort_out_read_backs(&mut self, log: &Log, patterns: &Patterns) {
        let is_write = |kind| kind != AccessKind::Read;
        self.each_contested(
            log,
            patterns,
            0..log.touches.len(),
            is_write,
            |word, lanes, _| word.note_values(lanes),
        );
        for interval in intervals(log, false) {
            self.contest.begin_interval();
            self.each_contested(
                log,
                patterns,
                interval,
                |_| true,
                |word, lanes, kept| match lanes.pattern.kind {
                    AccessKind::Read => word.choose_reads(lanes, kept),
                    _ => _ = word.meet(lanes),
                },
            );
        }
    }

    /// Shows `visit` the pieces of some touches that are in contested words, and the lanes that are kept.
    #[inline(always)]
    fn each_contested(
        &mut self,
        log: &Log,
        patterns: &Patterns,
        touches: Range<usize>,
        is_wanted: impl Fn(AccessKind) -> bool,
        mut visit: impl FnMut(&mut Word, &InWord, &mut u32),
    ) {
        for (touch, screened) in log.touches[touches.clone()]
            .iter()
            .zip(&mut self.screened[touches])
        {
            let (pattern, slot) = patterns.with_slot(touch.pattern);
            let pieces = self.pieces[screened.pieces.clone()].iter();
            for piece in pieces.take_while(|_| is_wanted(pattern.kind)) {
                let stamp = self.contest.stamp;
                if let Some(word) = self.contest.get(slot, piece.at) {
                    let lanes = InWord {
                        log,
                        touch: Touch {
                            mask: piece.lanes,
                            ..*touch
                        },
                        pattern,
                        first: self.memories[slot].first_granule(piece.at),
                        shift: self.shift,
                        stamp,
                    };
                    visit(word, &lanes, &mut screened.kept);
                }
            }
        }
    }

    fn replay(&self, log: &Log, patterns: &Patterns, tracker: &mut Tracker, races: &Races) {
        for entry in log.entries(0) {
            match entry {
                Entry::Touch(touch) => {
                    let (pattern, slot) = patterns.with_slot(touch.pattern);
                    let marks = &self.memories[slot];
                    if !marks.planes[SUSPECT].is_empty() {
                        let is_wanted = |line| marks.suspect_since.get(line) != 0;
                        replay_lines(log, touch, pattern, is_wanted, tracker, races);
                    }
                }
                Entry::Event(event) => event.replay(GLOBAL, tracker, races),
            }
        }
    }

    pub fn into_journal(self, patterns: Patterns) -> Journal {
        Journal {
            shift: self.shift,
            patterns,
            memories: self.memories,
            archive: self.archive,
        }
    }
}

/// The touches between the barriers that order the whole group's global memory.
fn intervals(log: &Log, ignores_barriers: bool) -> impl Iterator<Item = Range<usize>> {
    let barriers = log.events.iter().filter(move |(_, event)| {
        !ignores_barriers
            && matches!(event, Event::Barrier(flags, None) if flags & memory::GLOBAL_FENCE != 0)
    });
    let (mut start, ends) = (0, barriers.map(|&(at, _)| at).chain([log.touches.len()]));
    ends.map(move |end| std::mem::replace(&mut start, end)..end)
}

/// Not 0 if a plane has a mark in any of the pieces.
#[inline]
fn met(plane: &[u32], pieces: &[Piece]) -> u32 {
    match plane.is_empty() {
        true => 0,
        false => (pieces.iter()).fold(0, |met, it| met | plane[it.at as usize] & it.bits),
    }
}
