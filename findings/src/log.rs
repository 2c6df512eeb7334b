//! The faults of a launch as they come, with repeats counted.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::precursors::Precursor;
use crate::{Fault, FaultKey, Kind, Trace};

/// How a fault came about. Repeats in different circumstances are counted separately: only some may
/// be consequences, and only some may be suppressed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Circumstances {
    /// A hash of the calls that led to it; 0 for none.
    calls: u64,
    pub(crate) precursors: SmallVec<[Precursor; 1]>,
}

impl Circumstances {
    /// For a fault with no precursors. `traces` are those of the accesses that take part.
    pub fn of<'a>(traces: impl IntoIterator<Item = &'a Trace>) -> Circumstances {
        let callers = traces.into_iter().filter(|trace| trace.len() > 1);
        let hashes = callers.map(|trace| FxBuildHasher.hash_one(trace));
        Circumstances {
            calls: hashes.fold(0, u64::wrapping_add),
            precursors: SmallVec::new(),
        }
    }
}

/// A fault as the lowest work-item that met it first did so.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub fault: Fault,
    pub trace: Trace,
    pub item: [u64; 3],
    pub count: u64,
    /// Orders the entries of one work-item.
    time: u64,
}

impl Entry {
    pub fn order(&self) -> ([u64; 3], u64) {
        (rank(self.item), self.time)
    }

    /// Takes in repeats of the same fault.
    pub fn absorb(&mut self, other: Entry) {
        let count = self.count + other.count;
        if other.order() < self.order() {
            *self = other;
        }
        self.count = count;
    }
}

fn rank([x, y, z]: [u64; 3]) -> [u64; 3] {
    [z, y, x]
}

#[derive(Clone, Debug, Default)]
pub struct Log {
    pub(crate) entries: FxHashMap<(FaultKey, Circumstances), Entry>,
    clock: u64,
}

impl Log {
    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.entries.values().map(|entry| &entry.fault)
    }

    /// `item` is the lowest of the work-items that have met it `count` times.
    pub fn record(
        &mut self,
        key: FaultKey,
        circumstances: Circumstances,
        fault: Fault,
        (item, count): ([u64; 3], u64),
        trace: impl FnOnce() -> Trace,
    ) {
        self.clock += 1;
        let key = (key, circumstances);
        let count = match self.entries.get_mut(&key) {
            Some(known) if rank(known.item) <= rank(item) => return known.count += count,
            Some(known) => known.count + count,
            None => count,
        };
        let (trace, time) = (trace(), self.clock);
        let entry = Entry {
            fault,
            trace,
            item,
            count,
            time,
        };
        self.entries.insert(key, entry);
    }

    /// Records a fault that was found after the launch. It comes after all that its work-item met
    /// on the way, and the first with its key is kept.
    pub fn record_late(&mut self, fault: Fault, trace: Trace, item: [u64; 3], count: u64) {
        self.clock += 1;
        let (key, time) = (Log::late_key(&fault, &trace), u64::MAX / 2 + self.clock);
        let first = Entry {
            fault,
            trace,
            item,
            count: 0,
            time,
        };
        let entry = self.entries.entry(key);
        entry.or_insert(first).count += count;
    }

    /// Whether [`Log::record_late`] has been given a repeat of this fault.
    pub fn knows(&self, fault: &Fault, trace: &Trace) -> bool {
        self.entries.contains_key(&Log::late_key(fault, trace))
    }

    fn late_key(fault: &Fault, trace: &Trace) -> (FaultKey, Circumstances) {
        let circumstances = match fault {
            Fault::Race(racing) => Circumstances::of(racing.sides.iter().map(|side| &side.trace)),
            _ => Circumstances::of([trace]),
        };
        (fault.key(trace[0].1), circumstances)
    }

    /// Takes the other's entries in place of its own for the same faults.
    pub fn overlay(&mut self, other: Log) {
        let keys: FxHashSet<FaultKey> = other.entries.keys().map(|(key, _)| *key).collect();
        self.entries.retain(|(key, _), _| !keys.contains(key));
        self.entries.extend(other.entries);
    }

    /// Adds what another worker has met.
    pub fn merge(&mut self, other: Log) {
        for (key, entry) in other.entries {
            match self.entries.get_mut(&key) {
                Some(known) => known.absorb(entry),
                None => drop(self.entries.insert(key, entry)),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.entries.keys().any(|(key, _)| key.kind == kind)
    }
}
