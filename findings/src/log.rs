//! The faults of a launch as they come, with repeats counted.

use clstep_passes::Use;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Fault, FaultKey, Kind, Reason, Trace};

/// Faults that a work-item met earlier, each of which gave it a zero in place of a value.
pub(crate) type Earlier = SmallVec<[FaultKey; 1]>;

/// For each work-item of one group, the faults that may cause its later ones.
#[derive(Clone, Debug, Default)]
pub struct Precursors(Vec<Earlier>);

impl Precursors {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Remembers a work-item's fault, and gives those of its earlier ones that may have caused it.
    pub fn note(&mut self, item: u32, key: FaultKey, fault: &Fault) -> &[FaultKey] {
        let item = item as usize;
        let gives_zero = match fault {
            Fault::DivisionByZero | Fault::NotFinite { .. } | Fault::Forbidden(_, Reason::Null) => {
                return self.0.get(item).map_or(&[], |earlier| earlier);
            }
            Fault::Uninitialized { used_for, .. } => *used_for == Use::Address,
            _ => fault.is_failed_read(),
        };
        if gives_zero {
            self.0.resize_with(self.0.len().max(item + 1), Earlier::new);
            if !self.0[item].contains(&key) {
                self.0[item].push(key);
            }
        }
        &[]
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

/// Repeats with different precursors are counted apart, since only some may be consequences.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub(crate) entries: FxHashMap<(FaultKey, Earlier), Entry>,
    clock: u64,
}

impl Log {
    /// `earlier` is what [`Precursors::note`] gave.
    pub fn record(
        &mut self,
        key: FaultKey,
        earlier: &[FaultKey],
        fault: Fault,
        item: [u64; 3],
        trace: impl FnOnce() -> Trace,
    ) {
        self.clock += 1;
        let key = (key, earlier.into());
        let count = match self.entries.get_mut(&key) {
            Some(known) if rank(known.item) <= rank(item) => return known.count += 1,
            Some(known) => known.count + 1,
            None => 1,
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
        let (key, time) = (fault.key(trace[0].1), u64::MAX / 2 + self.clock);
        let first = Entry {
            fault,
            trace,
            item,
            count: 0,
            time,
        };
        let entry = self.entries.entry((key, Earlier::new()));
        entry.or_insert(first).count += count;
    }

    /// Takes the other's entries in place of its own.
    pub fn overlay(&mut self, other: Log) {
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

    pub fn knows(&self, key: FaultKey) -> bool {
        self.entries.contains_key(&(key, Earlier::new()))
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.entries.keys().any(|(key, _)| key.kind == kind)
    }
}
