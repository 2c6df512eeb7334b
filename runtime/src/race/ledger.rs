//! Finds races between groups, from the accesses that each leaves when it ends.
//!
//! Entering an access only tests and sets bits. Accesses are compared in the end, and only on pages
//! where bits have clashed. They are sorted first, so the order of the groups changes nothing.

use std::sync::OnceLock;

use clstep_findings::Cure;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::access::{Access, AccessKind, Values};
use super::found::{Found, Race};
use super::line::{Line, Place};
use super::records::{Record, Records};

const PAGE_LINES: u64 = 256;
const SHARDS: usize = 64;

/// By memory and page number. Each has its own cache line, as threads take the locks often.
#[derive(Debug, Default)]
#[repr(align(64))]
struct Shard(Mutex<FxHashMap<(u32, u64), Page>>);

#[derive(Debug, Default)]
pub(super) struct Ledger {
    shards: OnceLock<Vec<Shard>>,
}

impl Ledger {
    pub fn enter(&self, group: u64, places: &[Place], lines: &[Line]) {
        let shards = self
            .shards
            .get_or_init(|| (0..SHARDS).map(|_| Shard::default()).collect());
        let page_of = |place: &Place| (place.memory, place.line / PAGE_LINES);
        let mut lines = lines.iter();
        for places in places.chunk_by(|a, b| page_of(a) == page_of(b)) {
            let key = page_of(&places[0]);
            let mut shard = shards[key.1 as usize % SHARDS].0.lock();
            let page = shard.entry(key).or_default();
            for (place, line) in places.iter().zip(&mut lines) {
                page.enter(group, (place.line % PAGE_LINES) as u8, line);
            }
        }
    }

    /// Whether the accesses of two groups that have ended may race on a place's page.
    pub fn has_clash(&self, place: Place) -> bool {
        let number = place.line / PAGE_LINES;
        self.shards.get().is_some_and(|shards| {
            let shard = shards[number as usize % SHARDS].0.lock();
            let page = shard.get(&(place.memory, number));
            page.is_some_and(|page| page.has_clash)
        })
    }

    /// A race of a running group's access with an earlier group. It has `values` if writes of equal
    /// ones are excused.
    pub fn probe(
        &self,
        place: Place,
        group: u64,
        new: &Access,
        values: Option<&[u8]>,
    ) -> Option<Race> {
        let (number, line) = (place.line / PAGE_LINES, (place.line % PAGE_LINES) as u8);
        let shard = self.shards.get()?[number as usize % SHARDS].0.lock();
        let page = shard
            .get(&(place.memory, number))
            .filter(|page| page.clashes(line, new))?;
        let mut written = Values::default();
        values.inspect(|values| written.set(new.bytes, values));
        let mut earlier = page
            .records
            .iter()
            .filter(|old| old.line == line && old.group < group);
        earlier.find_map(|old| {
            let mut racing = old.access.bytes & new.bytes;
            if values.is_some() && old.access.kind == AccessKind::Write {
                racing = old.values().differing(&written, racing);
            }
            let (bytes, items) = old.access.items.pieces(new.items, racing).next()?;
            let sides = [
                old.access.side(old.group, items[0]),
                new.side(group, items[1]),
            ];
            let race = Race {
                memory: place.memory,
                offset: place.offset(bytes),
                count: 1,
                sides,
                cure: Cure::AcrossGroups,
            };
            old.access
                .outer_kind
                .conflicting()
                .contains(&new.outer_kind)
                .then_some(race)
        })
    }

    pub fn find(&self, uniform_writes: bool, found: &mut Found) {
        for shard in self.shards.get().into_iter().flatten() {
            for (&(memory, number), page) in shard.0.lock().iter_mut().filter(|(_, p)| p.has_clash)
            {
                page.thin_out();
                let records: Vec<_> = page.records.iter().collect();
                for records in records.chunk_by(|a, b| a.line == b.line) {
                    let place = Place {
                        memory,
                        line: number * PAGE_LINES + u64::from(records[0].line),
                    };
                    compare(place, records, uniform_writes, found);
                }
            }
        }
    }
}

#[derive(Debug, Default)]
struct Page {
    /// By [`Access::outer_kind`] and line: the bytes that any group has accessed in that way.
    touched: [Vec<u64>; 4],
    has_clash: bool,
    records: Records,
    /// The records that touched nothing new.
    repeats: usize,
}

impl Page {
    fn enter(&mut self, group: u64, index: u8, line: &Line) {
        // A group does not race with itself here, so all of its accesses are tested before any is set.
        self.has_clash |= line.accesses().any(|access| self.clashes(index, access));
        for &access in line.accesses() {
            let touched = &mut self.touched[access.outer_kind as usize];
            touched.resize(PAGE_LINES as usize, 0);
            self.repeats += usize::from(access.bytes & !touched[usize::from(index)] == 0);
            touched[usize::from(index)] |= access.bytes;
            self.records.push(access, group, index, &line.values);
        }
        if self.repeats > (self.records.count / 2).max(PAGE_LINES as usize) {
            self.thin_out();
        }
    }

    fn clashes(&self, line: u8, access: &Access) -> bool {
        let conflicting = access.outer_kind.conflicting().iter();
        let mut touched =
            conflicting.filter_map(|&kind| self.touched[kind as usize].get(usize::from(line)));
        touched.any(|bytes| bytes & access.bytes != 0)
    }

    /// Sorts the records, and keeps for each byte and site the two lowest groups, and the lowest
    /// that wrote another value than the first. If any two groups race there, two of these do.
    fn thin_out(&mut self) {
        let key = |record: &Record| (record.line, record.access.site, record.access.kind);
        let packed = std::mem::take(&mut self.records);
        let mut records: Vec<_> = packed.iter().collect();
        records.sort_unstable_by_key(|record| (key(record), record.group));
        for records in records.chunk_by(|a, b| key(a) == key(b)) {
            let (mut once, mut twice, mut disputed, mut first_values) =
                (0, 0, 0, Values::default());
            for &(mut record) in records {
                let (bytes, values) = (record.access.bytes, record.values());
                let mut differing = 0;
                if record.access.kind == AccessKind::Write {
                    differing = values.differing(&first_values, bytes & once & !disputed);
                    first_values.copy(&values, bytes & !once);
                }
                record.access.bytes = (bytes & !twice) | differing;
                (twice, once, disputed) =
                    (twice | (once & bytes), once | bytes, disputed | differing);
                if record.access.bytes != 0 {
                    self.records
                        .push(record.access, record.group, record.line, &values);
                }
            }
        }
        self.repeats = 0;
    }
}

fn compare(place: Place, records: &[Record], uniform_writes: bool, found: &mut Found) {
    for (index, first) in records.iter().enumerate() {
        for second in &records[index + 1..] {
            let (a, b) = (&first.access, &second.access);
            let shared = a.bytes & b.bytes;
            if shared == 0
                || first.group == second.group
                || !a.outer_kind.conflicting().contains(&b.outer_kind)
            {
                continue;
            }
            let mut racing = shared;
            if !uniform_writes && (a.kind, b.kind) == (AccessKind::Write, AccessKind::Write) {
                racing = first.values().differing(&second.values(), shared);
            }
            for (bytes, items) in a
                .items
                .pieces(b.items, shared)
                .filter(|(p, _)| p & racing != 0)
            {
                let sides = [
                    a.side(first.group, items[0]),
                    b.side(second.group, items[1]),
                ];
                found.add(Race {
                    memory: place.memory,
                    offset: place.offset(bytes),
                    count: 1,
                    sides,
                    cure: Cure::AcrossGroups,
                });
            }
        }
    }
}
