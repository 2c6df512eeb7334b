//! Which bytes the host has mapped. No operation looks at mappings of other bytes.

use std::ops::Range;

use rangemap::RangeMap;

/// How many ranges cover each byte. No range may be empty.
#[derive(Clone, Debug, Default)]
pub struct Coverage(RangeMap<u64, usize>);

impl Coverage {
    pub fn add(&mut self, range: Range<u64>) {
        let covered = self.counts(&range);
        self.0.insert(range, 1);
        for (part, count) in covered {
            self.0.insert(part, count + 1);
        }
    }

    pub fn remove(&mut self, range: Range<u64>) {
        for (part, count) in self.counts(&range) {
            match count {
                1 => self.0.remove(part),
                _ => self.0.insert(part, count - 1),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn overlaps(&self, range: &Range<u64>) -> bool {
        self.0.overlaps(range)
    }

    /// The parts of a range that nothing covers.
    pub fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        self.0.gaps(&range).collect()
    }

    fn counts(&self, range: &Range<u64>) -> Vec<(Range<u64>, usize)> {
        let clip = |part: &Range<u64>| part.start.max(range.start)..part.end.min(range.end);
        let parts = self.0.overlapping(range);
        parts.map(|(part, &count)| (clip(part), count)).collect()
    }
}

/// The mapped bytes of a buffer.
#[derive(Clone, Debug, Default)]
pub struct Mapped {
    pub all: Coverage,
    pub writable: Coverage,
}

impl Mapped {
    /// Whether a mapping keeps commands from making this access.
    pub fn forbids(&self, range: &Range<u64>, is_write: bool) -> bool {
        let forbidding = if is_write { &self.all } else { &self.writable };
        forbidding.overlaps(range)
    }
}
