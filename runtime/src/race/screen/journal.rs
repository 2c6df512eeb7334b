//! What each worker's screen has let pass in global memory, and the comparison of the workers.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::log::{Entry, Event, Log, Pattern, Patterns, Touch, each_lane};
use super::paged::Paged;
use crate::race::access::LINE;
use crate::race::tracker::GLOBAL;
use crate::race::{Races, Setup, Tracker};

/// Of 32 granules, by kind.
pub(super) type Marks = [u32; 2];
pub(super) const READ: usize = 0;
pub(super) const WRITTEN: usize = 1;

/// What one worker's groups have left on one memory.
#[derive(Clone, Debug, Default)]
pub(super) struct Traces {
    pub marks: Paged<Marks>,
    /// By line: the serial number of the first group whose accesses went to the tracker, or 0.
    pub suspect_since: Paged<u32>,
}

#[derive(Debug)]
pub(in crate::race) struct Journal {
    pub(super) shift: u32,
    pub(super) patterns: Patterns,
    /// By slot.
    pub(super) memories: Vec<Traces>,
    pub(super) logs: Vec<Log>,
}

/// The words of marks that cover some bytes, each with the bits of their granules.
#[inline(always)]
pub(super) fn words(bytes: Range<u64>, shift: u32, mut visit: impl FnMut(u64, u32)) {
    let (first, last) = (bytes.start >> shift, (bytes.end - 1) >> shift);
    let (mut word, mut bits) = (first / 32, u32::MAX << (first % 32));
    while word < last / 32 {
        visit(word, bits);
        (word, bits) = (word + 1, u32::MAX);
    }
    visit(word, bits & u32::MAX >> (31 - last % 32));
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
        for (log, entry) in
            (journal.logs.iter()).flat_map(|log| log.entries(0).map(move |it| (log, it)))
        {
            match entry {
                Entry::Touch(touch) => {
                    let (pattern, slot) = journal.patterns.with_slot(touch.pattern);
                    let Some(lines) = suspects.get(&pattern.memory) else {
                        continue;
                    };
                    let since = &journal.memories[slot].suspect_since;
                    let is_wanted =
                        |line| lines.get(line) && !(1..=serial).contains(&since.get(line));
                    replay_lines(log, touch, pattern, is_wanted, &mut tracker, races);
                }
                Entry::Event(event) => {
                    if let &Event::Group(next, _) = event {
                        tracker.enter_in_ledger(races);
                        serial = next;
                    }
                    event.replay(GLOBAL, &mut tracker, races);
                }
            }
        }
    }
    tracker.enter_in_ledger(races);
}

/// By memory.
fn suspect_lines(journals: &[Journal]) -> FxHashMap<u32, Paged<bool>> {
    let mut suspects = FxHashMap::<u32, Paged<bool>>::default();
    let mut earlier = FxHashMap::<u32, Paged<Marks>>::default();
    for (index, journal) in journals.iter().enumerate() {
        for (&memory, &slot) in &journal.patterns.slots {
            let Some(traces) = journal.memories.get(slot) else {
                continue;
            };
            let mut suspect = |line| *suspects.entry(memory).or_default().at(line) = true;
            let own = traces.suspect_since.iter().filter(|&(_, since)| since != 0);
            own.for_each(|(line, _)| suspect(line));
            if journals.len() == 1 {
                continue;
            }
            let earlier = earlier.entry(memory).or_default();
            for (word, [read, written]) in traces.marks.iter().filter(|it| it.1 != [0; 2]) {
                let others = earlier.get(word);
                let met = others[WRITTEN] & (read | written) | others[READ] & written;
                let line_of = |bit| ((word * 32 + bit as u64) << journal.shift) / u64::from(LINE);
                each_lane(met).for_each(|bit| suspect(line_of(bit)));
                if index + 1 < journals.len() {
                    *earlier.at(word) = [others[READ] | read, others[WRITTEN] | written];
                }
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
    log.spans(touch, pattern, |bytes, lanes| {
        if lines(&bytes).all(&is_wanted) {
            whole |= lanes;
        } else if lines(&bytes).any(&is_wanted) {
            some |= lanes;
        }
    });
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
