//! What each worker's screen has let pass in global memory, and the comparison of the workers.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::archive::Archive;
use super::log::{Entry, Event, Log, Pattern, Patterns, Touch, each_lane};
use super::marks::{Marks, SUSPECT};
use super::paged::Paged;
use crate::race::access::LINE;
use crate::race::tracker::GLOBAL;
use crate::race::{Races, Setup, Tracker};

#[derive(Debug)]
pub(in crate::race) struct Journal {
    pub(super) shift: u32,
    pub(super) patterns: Patterns,
    /// By slot.
    pub(super) memories: Vec<Marks>,
    pub(super) archive: Archive,
}

/// Enters in the ledger what the screens have let pass, on the lines that are suspect on any worker
/// or on which two workers conflict.
pub(in crate::race) fn reconcile(races: &Races, journals: &[Journal]) {
    let suspects = suspect_lines(journals);
    if suspects.is_empty() {
        return;
    }
    let plain = Setup {
        may_regroup: false,
        has_fences: false,
        ..races.setup.clone()
    };
    let mut tracker = Tracker::new(&plain, &races.sites);
    for journal in journals {
        let mut serial = 0;
        for log in journal.archive.logs() {
            log.entries(0).for_each(|entry| match entry {
                Entry::Touch(touch) => {
                    let (pattern, slot) = journal.patterns.with_slot(touch.pattern);
                    let Some(lines) = suspects.get(&pattern.memory) else {
                        return;
                    };
                    let since = &journal.memories[slot].suspect_since;
                    let is_wanted =
                        |line| lines.get(line) && !(1..=serial).contains(&since.get(line));
                    replay_lines(&log, touch, pattern, is_wanted, &mut tracker, races);
                }
                Entry::Event(event) => {
                    if let &Event::Group(next, _) = event {
                        tracker.enter_in_ledger(races);
                        serial = next;
                    }
                    event.replay(GLOBAL, &mut tracker, races);
                }
            });
        }
    }
    tracker.enter_in_ledger(races);
}

/// By memory.
fn suspect_lines(journals: &[Journal]) -> FxHashMap<u32, Paged<bool>> {
    let mut suspects = FxHashMap::<u32, Paged<bool>>::default();
    let mut merged = FxHashMap::<u32, Marks>::default();
    for journal in journals {
        for (&memory, &slot) in &journal.patterns.slots {
            let Some(marks) = journal.memories.get(slot) else {
                continue;
            };
            if journals.len() > 1 || !marks.planes[SUSPECT].is_empty() {
                let earlier = merged
                    .entry(memory)
                    .or_insert_with(|| Marks::new(journal.shift, true));
                earlier.merge(marks, |line| {
                    *suspects.entry(memory).or_default().at(line) = true
                });
            }
        }
    }
    suspects
}

/// Shows a tracker what a touch did to some lines.
pub(super) fn replay_lines(
    log: &Log,
    touch: &Touch,
    pattern: &Pattern,
    is_wanted: impl Fn(u64) -> bool,
    tracker: &mut Tracker,
    races: &Races,
) {
    let size = u64::from(LINE);
    let lines = |bytes: &Range<u64>| bytes.start / size..bytes.end.div_ceil(size);
    let (mut whole, mut some) = (0, 0);
    for (bytes, lanes) in log.spans(touch, pattern) {
        if lines(&bytes).all(&is_wanted) {
            whole |= lanes;
        } else if lines(&bytes).any(&is_wanted) {
            some |= lanes;
        }
    }
    for lane in each_lane(some) {
        let start = log.offset(touch, pattern, lane);
        let bytes = start..start + u64::from(pattern.size);
        if lines(&bytes).all(&is_wanted) {
            whole |= 1 << lane;
            continue;
        }
        for line in lines(&bytes).filter(|&line| is_wanted(line)) {
            let part = bytes.start.max(line * size)..bytes.end.min((line + 1) * size);
            log.replay_part(touch, pattern, (lane, part), tracker, races);
        }
    }
    if whole != 0 {
        log.replay(touch, pattern, whole, tracker, races);
    }
}
