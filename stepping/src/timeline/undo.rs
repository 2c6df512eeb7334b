//! What global memory held before it was first overwritten.

use std::ops::Range;

use clstep_runtime::stepping::{Old, Stepper};
use rustc_hash::FxHashMap;

/// It grows with the memory that is written, not with the number of writes.
#[derive(Default)]
pub struct UndoLog {
    /// In order of time, since arguments that share a buffer give a byte several addresses.
    entries: Vec<Entry>,
    bytes: Vec<u8>,
    shadows: Vec<u8>,
    /// A bit for each byte that is in the log, keyed by its address divided by 64.
    known: FxHashMap<u64, u64>,
}

struct Entry {
    address: u64,
    bytes: Range<usize>,
    shadow: Range<usize>,
}

impl UndoLog {
    pub fn note(&mut self, address: u64, old: Old) {
        if !self.mark(address..address + old.bytes.len() as u64) {
            return;
        }
        let (bytes, shadows) = (self.bytes.len(), self.shadows.len());
        self.bytes.extend(old.bytes);
        self.shadows.extend(old.shadow);
        let is_continued = |last: &&mut Entry| {
            let is_next = last.address + last.bytes.len() as u64 == address;
            is_next && last.shadow.is_empty() == old.shadow.is_empty()
        };
        let (bytes, shadow) = (bytes..self.bytes.len(), shadows..self.shadows.len());
        match self.entries.last_mut().filter(is_continued) {
            Some(last) => (last.bytes.end, last.shadow.end) = (bytes.end, shadow.end),
            None => self.entries.push(Entry {
                address,
                bytes,
                shadow,
            }),
        }
    }

    pub fn extend(&mut self, later: &UndoLog) {
        later
            .old_contents()
            .for_each(|(address, old)| self.note(address, old));
    }

    pub fn undo(&self, stepper: &mut Stepper) {
        self.old_contents()
            .rev()
            .for_each(|(address, old)| stepper.undo(address, old));
    }

    pub fn byte_size(&self) -> usize {
        let tables = size_of_val(&self.entries[..]) + self.known.len() * size_of::<[u64; 2]>();
        self.bytes.len() + self.shadows.len() + tables
    }

    /// Marks the bytes as logged, and says whether any of them was not.
    fn mark(&mut self, mut addresses: Range<u64>) -> bool {
        let mut is_new = false;
        while !addresses.is_empty() {
            let first = addresses.start % 64;
            let count = (addresses.end - addresses.start).min(64 - first);
            let bits = u64::MAX >> (64 - count) << first;
            let known = self.known.entry(addresses.start / 64).or_default();
            is_new |= *known & bits != bits;
            *known |= bits;
            addresses.start += count;
        }
        is_new
    }

    fn old_contents(&self) -> impl DoubleEndedIterator<Item = (u64, Old<'_>)> {
        self.entries.iter().map(|entry| {
            let bytes = &self.bytes[entry.bytes.clone()];
            let shadow = &self.shadows[entry.shadow.clone()];
            (entry.address, Old { bytes, shadow })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_writes_share_an_entry_and_repeated_ones_add_nothing() {
        let mut log = UndoLog::default();
        for (address, bytes) in [(60, [1; 4]), (64, [2; 4]), (62, [9; 4]), (66, [3; 4])] {
            log.note(
                address,
                Old {
                    bytes: &bytes,
                    shadow: &[],
                },
            );
        }
        let entries: Vec<_> = log
            .old_contents()
            .map(|(address, old)| (address, old.bytes))
            .collect();
        assert_eq!(
            entries,
            [(60, &[1, 1, 1, 1, 2, 2, 2, 2][..]), (66, &[3; 4])]
        );
    }
}
