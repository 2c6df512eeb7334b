//! Screens the accesses to local memory between two barriers.
//!
//! Each granule has a cell. The writes stamp their cells with their work-items, and then the reads
//! look at theirs. An access that meets another work-item's stamp makes the whole interval suspect.

use clstep_ir::memory;

use super::log::{Entry, Event, Log, Pattern, Patterns, Touch, each_lane};
use crate::race::tracker::LOCAL;
use crate::race::{AccessKind, Races, Tracker};

/// A stamp is an interval's number above a work-item.
pub(super) const ITEM_BITS: u32 = 16;
/// Stands for all atomics whose scope takes in the group, since they do not race with each other.
pub(super) const ATOMICS: u32 = (1 << ITEM_BITS) - 1;
/// Screened accesses stay in the log, for [`super::Screen::reads`], until they take this much.
const KEPT_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, Default)]
pub(super) struct LocalScreen {
    /// By slot.
    memories: Vec<Cells>,
    /// How many patterns have had their say on the size of granules.
    known_patterns: usize,
    /// The present interval's, for work-item 0.
    stamp: u32,
    /// The touches of earlier intervals that are still in the log.
    screened: usize,
    /// Whether the tracker has some of the interval's accesses, and so needs the rest.
    is_given_up: bool,
}

#[derive(Clone, Debug)]
struct Cells {
    stamps: Vec<u32>,
    /// A granule has `1 << shift` bytes.
    shift: u32,
    /// The stamp of the last interval that wrote any.
    written_in: u32,
}

/// Whether a cell has the stamp of the same interval, and of another work-item.
#[inline]
pub(super) fn is_foreign(cell: u32, stamp: u32) -> bool {
    (cell ^ stamp).wrapping_sub(1) < ATOMICS
}

impl LocalScreen {
    pub fn begin_group(&mut self, log: &mut Log) {
        log.clear();
        (self.screened, self.is_given_up) = (0, false);
    }

    pub fn end_interval(
        &mut self,
        log: &mut Log,
        patterns: &Patterns,
        tracker: &mut Tracker,
        races: &Races,
    ) {
        if self.screened == log.touches.len() && log.events.is_empty() && !self.is_given_up {
            return;
        }
        if std::mem::take(&mut self.is_given_up) || self.is_suspect(log, patterns) {
            self.replay(log, patterns, tracker, races);
        }
        self.screened = log.touches.len();
        log.events.clear();
        if log.byte_size() > KEPT_BYTES {
            self.begin_group(log);
        }
    }

    pub fn give_up(
        &mut self,
        log: &mut Log,
        patterns: &Patterns,
        tracker: &mut Tracker,
        races: &Races,
    ) {
        self.replay(log, patterns, tracker, races);
        self.begin_group(log);
        self.is_given_up = true;
    }

    fn replay(&self, log: &Log, patterns: &Patterns, tracker: &mut Tracker, races: &Races) {
        for entry in log.entries(self.screened) {
            match entry {
                Entry::Touch(it) => log.replay(it, &patterns[it.pattern], it.mask, tracker, races),
                Entry::Event(event) => event.replay(LOCAL, tracker, races),
            }
        }
    }

    fn is_suspect(&mut self, log: &Log, patterns: &Patterns) -> bool {
        self.begin_interval(patterns);
        let (touches, stamp) = (&log.touches[self.screened..], self.stamp);
        let mut is_suspect = false;
        for (_, event) in &log.events {
            let Event::Atomic(atomic) = event else {
                continue;
            };
            let slot = patterns.slots.get(&atomic.memory);
            is_suspect |= matches!(
                atomic.scope,
                memory::SCOPE_WORK_ITEM | memory::SCOPE_SUB_GROUP
            ) || slot.is_some_and(|&slot| {
                self.memories[slot].written_in = stamp;
                self.memories[slot].visit::<true>(atomic.offset, atomic.size, stamp | ATOMICS)
            });
        }
        for touch in touches {
            let (pattern, slot) = patterns.with_slot(touch.pattern);
            if pattern.kind.is_atomic() {
                let cells = &mut self.memories[slot];
                cells.written_in = stamp;
                for (_, offset) in log.lane_offsets(touch, pattern) {
                    let offset = pattern.base + u64::from(offset);
                    is_suspect |= cells.visit::<true>(offset, pattern.size, stamp | ATOMICS);
                }
            } else if pattern.kind == AccessKind::Write {
                self.memories[slot].written_in = stamp;
                is_suspect |= self.memories[slot].visit_lanes::<true>(log, touch, pattern, stamp);
            }
        }
        for touch in touches {
            let (pattern, slot) = patterns.with_slot(touch.pattern);
            if pattern.kind == AccessKind::Read && self.memories[slot].written_in == stamp {
                is_suspect |= self.memories[slot].visit_lanes::<false>(log, touch, pattern, stamp);
            }
        }
        is_suspect
    }

    fn begin_interval(&mut self, patterns: &Patterns) {
        self.stamp = self.stamp.wrapping_add(1 << ITEM_BITS);
        if self.stamp == 0 {
            self.memories.iter_mut().for_each(|it| it.stamps.fill(0));
            self.stamp = 1 << ITEM_BITS;
        }
        for number in self.known_patterns..patterns.len() {
            let (pattern, slot) = patterns.with_slot(number as u32);
            if slot == self.memories.len() {
                self.memories.push(Cells {
                    stamps: Vec::new(),
                    shift: 2,
                    written_in: 0,
                });
            }
            let shift = &mut self.memories[slot].shift;
            *shift = pattern.size.trailing_zeros().min(*shift);
        }
        self.known_patterns = patterns.len();
    }
}

impl Cells {
    /// Whether a touch meets another work-item's stamp.
    #[inline]
    fn visit_lanes<const WRITES: bool>(
        &mut self,
        log: &Log,
        touch: &Touch,
        pattern: &Pattern,
        stamp: u32,
    ) -> bool {
        let (stamp, granule) = (stamp + touch.first_item, 1 << self.shift);
        let mut is_met = false;
        let mut meet = |cell: &mut u32, stamp| {
            is_met |= is_foreign(*cell, stamp);
            if WRITES {
                *cell = stamp;
            }
        };
        // Most accesses are to one whole granule for each lane. The rest are left for the last loop.
        let mut left = touch.mask;
        if pattern.size == granule && pattern.base == 0 {
            let (first, count) = (touch.first, touch.mask.trailing_ones());
            // A misaligned offset gives a cell far past the end.
            let shift = self.shift;
            let cell_at = |offset: u32| offset.rotate_right(shift) as usize;
            let is_run = pattern.stride == Some(granule as i32) && left & left.wrapping_add(1) == 0;
            let run = self.stamps.get_mut(cell_at(first)..).filter(|_| is_run);
            if let Some(cells) = run.and_then(|rest| rest.get_mut(..count as usize)) {
                let lanes = cells.iter_mut().enumerate();
                lanes.for_each(|(lane, cell)| meet(cell, stamp + lane as u32));
                return is_met;
            }
            left = 0;
            let stamps = &mut self.stamps[..];
            for (lane, offset) in log.lane_offsets(touch, pattern) {
                match stamps.get_mut(cell_at(offset)) {
                    Some(cell) => meet(cell, stamp + lane as u32),
                    None => left |= 1 << lane,
                }
            }
        }
        each_lane(left).fold(is_met, |is_met, lane| {
            let offset = log.offset(touch, pattern, lane);
            self.visit::<WRITES>(offset, pattern.size, stamp + lane as u32) | is_met
        })
    }

    fn visit<const WRITES: bool>(&mut self, offset: u64, size: u32, stamp: u32) -> bool {
        let [first, last] = [offset, offset + u64::from(size) - 1].map(|it| it >> self.shift);
        if last as usize >= self.stamps.len() {
            self.stamps.resize(last as usize + 1, 0);
        }
        let cells = &mut self.stamps[first as usize..=last as usize];
        let is_met = cells
            .iter()
            .fold(false, |any, &cell| any | is_foreign(cell, stamp));
        if WRITES {
            cells.fill(stamp);
        }
        is_met
    }
}
