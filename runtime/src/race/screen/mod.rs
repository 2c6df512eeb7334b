//! A quick test that spares the [`Tracker`] nearly all accesses of a kernel without races.
//!
//! Accesses are only logged at first. The screen then asks whether two work-items have touched the
//! same bytes, one of them writing, with no barrier of the whole group between them. Only if so can
//! there be a race, and only then does the tracker get the accesses, in their order. The screen may
//! suspect too much, which costs time, but it judges nothing.
//!
//! [`local`] screens local memory at each barrier, and [`global`] the rest when a group ends.

mod archive;
mod contest;
mod fresh;
mod global;
mod journal;
mod local;
mod log;
mod marks;
mod paged;

use std::ops::Range;

use clstep_ir::memory;

use super::tracker::{GLOBAL, LOCAL};
use super::{AccessKind, AtomicAccess, Lanes, Races, Tracker};
use archive::Archive;
pub(crate) use archive::SpareChunks;
use global::GlobalScreen;
pub(super) use journal::{Journal, reconcile};
use local::LocalScreen;
pub(crate) use log::Pattern;
use log::{Event, Log, Patterns};

/// A pattern's number, and its space.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PatternId(u32, usize);

/// One worker's.
#[derive(Clone, Debug)]
pub(crate) struct Screen {
    /// By space.
    patterns: [Patterns; 2],
    logs: [Log; 2],
    local: LocalScreen,
    global: GlobalScreen,
}

impl Screen {
    /// Global memory is screened in granules of `1 << shift` bytes.
    pub(super) fn new(shift: u32, spare: SpareChunks) -> Screen {
        Screen {
            patterns: Default::default(),
            logs: Default::default(),
            local: LocalScreen::default(),
            global: GlobalScreen::new(shift, Archive::new(spare)),
        }
    }

    pub fn pattern(&mut self, pattern: Pattern, is_local: bool) -> PatternId {
        let space = usize::from(is_local);
        PatternId(self.patterns[space].number(pattern), space)
    }

    /// An access whose pattern has a stride. `first` is the offset of the lowest lane, which must
    /// take part. `values` go by lane.
    #[inline]
    pub fn strided(
        &mut self,
        id: PatternId,
        first_item: u32,
        mask: u32,
        first: u32,
        values: &[u8],
    ) {
        self.logs[id.1].push(id.0, first_item, mask, first, values);
    }

    /// The same for a pattern without one.
    #[inline]
    pub fn scattered(
        &mut self,
        id: PatternId,
        first_item: u32,
        mask: u32,
        offsets: &[u32],
        values: &[u8],
    ) {
        self.logs[id.1].push_scattered(id.0, first_item, mask, offsets, values);
    }

    /// Any access, slowly.
    pub(super) fn access(&mut self, lanes: Lanes, is_local: bool) {
        for lane in log::each_lane(lanes.mask) {
            let offset = lanes.offsets[lane];
            let pattern = Pattern {
                site: lanes.site,
                memory: lanes.memory,
                size: lanes.size,
                kind: lanes.kind,
                base: offset & !u64::from(u32::MAX),
                stride: Some(0),
            };
            let values = &lanes.values[lane * pattern.value_size()..][..pattern.value_size()];
            let id = self.pattern(pattern, is_local);
            self.strided(id, lanes.first_item + lane as u32, 1, offset as u32, values);
        }
    }

    pub(super) fn atomic(&mut self, atomic: AtomicAccess, is_local: bool) {
        self.logs[usize::from(is_local)].note(Event::Atomic(atomic));
    }

    pub(super) fn fence(&mut self, item: u32, flags: u32, order: u32, scope: u32) {
        for log in &mut self.logs {
            log.note(Event::Fence([item, flags, order, scope]));
        }
    }

    pub(super) fn barrier(
        &mut self,
        tracker: &mut Tracker,
        races: &Races,
        flags: u32,
        sub_group: Option<Range<u32>>,
    ) {
        let [global, local] = &mut self.logs;
        global.note(Event::Barrier(flags, sub_group.clone()));
        if sub_group.is_none() && flags & memory::LOCAL_FENCE != 0 {
            (self.local).end_interval(local, &self.patterns[LOCAL], tracker, races);
            tracker.barrier_in(LOCAL, flags, None);
        } else {
            local.note(Event::Barrier(flags, sub_group));
        }
    }

    /// Gives the tracker a log that has grown too long, unscreened.
    #[inline]
    pub(super) fn limit_logs(&mut self, tracker: &mut Tracker, races: &Races) {
        let [global, local] = &mut self.logs;
        if local.is_full() {
            (self.local).give_up(local, &self.patterns[LOCAL], tracker, races);
        }
        if global.is_full() {
            (self.global).give_up(global, &mut self.patterns[GLOBAL], tracker, races);
        }
    }

    pub(super) fn begin_group(&mut self, group: u64) {
        self.local.begin_group(&mut self.logs[LOCAL]);
        self.global.begin_group(&mut self.logs[GLOBAL], group);
    }

    pub(super) fn end_group(&mut self, tracker: &mut Tracker, races: &Races) {
        let [global, local] = &mut self.logs;
        (self.local).end_interval(local, &self.patterns[LOCAL], tracker, races);
        (self.global).end_group(global, &mut self.patterns[GLOBAL], tracker, races);
    }

    /// The plain reads of a memory that are still in the logs, as sites and bytes.
    pub(super) fn reads(&self, memory: u32) -> impl Iterator<Item = (u32, Range<u64>)> {
        let mut reads = Vec::new();
        for (log, patterns) in self.logs.iter().zip(&self.patterns) {
            for touch in &log.touches {
                let pattern = &patterns[touch.pattern];
                if pattern.memory == memory && pattern.kind == AccessKind::Read {
                    reads.extend(
                        log.spans(touch, pattern)
                            .map(|(bytes, _)| (pattern.site, bytes)),
                    );
                }
            }
        }
        reads.into_iter()
    }

    pub(super) fn into_journal(self) -> Journal {
        let [patterns, _] = self.patterns;
        self.global.into_journal(patterns)
    }
}
