//! What a tracker remembers of one line of memory.

use clstep_findings::Cure;
use smallvec::SmallVec;

use super::access::{Access, AccessKind, LINE, Values};
use super::found::Found;
use super::order::{Entry, Order, Time};

/// A line of one of the launch's memories.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub memory: u32,
    pub line: u64,
}

impl Place {
    /// Of the first of these bytes.
    pub fn offset(self, bytes: u64) -> u64 {
        self.line * u64::from(LINE) + u64::from(bytes.trailing_zeros())
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Line {
    /// The start of the barrier interval that the live entries belong to.
    pub since: Time,
    /// For each outer kind, the bytes of the live entries, or more.
    live: [u64; 4],
    /// The retired entries, and then the live ones.
    entries: SmallVec<[Entry; 2]>,
    retired_count: usize,
    /// For each outer kind, the bytes of the retired entries.
    retired: [u64; 4],
    /// As last written.
    pub values: Values,
}

impl Line {
    pub fn clear(&mut self) {
        self.entries.clear();
        (self.live, self.retired, self.retired_count) = ([0; 4], [0; 4], 0);
    }

    /// Ends a barrier interval. Other groups still need one access of each site to each byte: the
    /// user may have suppressed a race at one site and not at another.
    pub fn retire(&mut self) {
        for index in self.retired_count..self.entries.len() {
            let mut entry = self.entries[index];
            let known = &mut self.retired[entry.access.outer_kind as usize];
            if *known & entry.access.bytes != 0 {
                for retired in &self.entries[..self.retired_count] {
                    if is_same_access(&retired.access, &entry.access) {
                        entry.access.bytes &= !retired.access.bytes;
                    }
                }
            }
            *known |= entry.access.bytes;
            self.entries[self.retired_count] = entry;
            self.retired_count += usize::from(entry.access.bytes != 0);
        }
        self.entries.truncate(self.retired_count);
        self.live = [0; 4];
    }

    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.entries.iter().map(|entry| &entry.access)
    }

    pub fn may_conflict(&self, access: &Access) -> bool {
        let [read, write, atomic_read, atomic_write] = self.live;
        let conflicting = match access.outer_kind {
            AccessKind::Read => write | atomic_write,
            AccessKind::Write => read | write | atomic_read | atomic_write,
            AccessKind::AtomicRead => write,
            AccessKind::AtomicWrite => read | write,
        };
        conflicting & access.bytes != 0
    }

    /// Finds the races of a new access. It has `values` if writes of equal ones are excused.
    pub fn check(
        &self,
        place: Place,
        new: &Access,
        values: Option<&[u8]>,
        order: &Order,
        found: &mut Found,
    ) {
        for entry in &self.entries[self.retired_count..] {
            let (old, group) = (&entry.access, entry.group);
            let (shared, is_own_group) = (old.bytes & new.bytes, group == order.group);
            if shared == 0 || (is_own_group && old.items == new.items) {
                continue;
            }
            let kind = |access: &Access| {
                if is_own_group {
                    access.kind
                } else {
                    access.outer_kind
                }
            };
            if !kind(old).conflicting().contains(&kind(new)) {
                continue;
            }
            // No device lets a load see a store from beyond a barrier, whatever its flags.
            let has_barrier = is_own_group && order.has_barrier_after(entry.time);
            if has_barrier && old.kind == AccessKind::Read {
                continue;
            }
            let mut changed = None;
            for (bytes, [earlier, item]) in old.items.pieces(new.items, shared) {
                if order.precedes(entry, earlier, item) {
                    continue;
                }
                if let Some(packed) = values.filter(|_| old.kind == AccessKind::Write)
                    && bytes & *changed.get_or_insert_with(|| self.changed_by(new, packed)) == 0
                {
                    continue;
                }
                let cure = match is_own_group {
                    false => Cure::AcrossGroups,
                    true if has_barrier => Cure::FenceFlag,
                    true => Cure::Barrier,
                };
                let sides = [old.side(group, earlier), new.side(order.group, item)];
                found.add(place.memory, place.offset(bytes), sides, cure);
            }
        }
    }

    fn changed_by(&self, write: &Access, packed: &[u8]) -> u64 {
        let mut values = self.values;
        values.set(write.bytes, packed);
        values.differing(&self.values, write.bytes)
    }

    /// Remembers the access, after taking from it the bytes that add nothing.
    #[inline]
    pub fn add(&mut self, new: &mut Access, order: &Order) {
        let live = &mut self.live[new.outer_kind as usize];
        if std::mem::replace(live, *live | new.bytes) & new.bytes != 0 {
            new.bytes &= !self.make_room(new, order);
            if new.bytes == 0 {
                return;
            }
        }
        // Sites take turns, so the one to extend is among the last few.
        let recent = self.entries.len().saturating_sub(4).max(self.retired_count);
        for entry in self.entries[recent..].iter_mut().rev() {
            if is_same_access(&entry.access, new)
                && entry.time == order.now
                && entry.access.absorb(new)
            {
                return;
            }
        }
        self.entries.push(Entry {
            access: *new,
            group: order.group,
            time: order.now,
        });
    }

    /// Drops what a new access of the same site supersedes, and gives the bytes for which it is
    /// needless. Two work-items are enough for a byte: any other access differs from one of them.
    fn make_room(&mut self, new: &Access, order: &Order) -> u64 {
        let (mut once, mut needless, mut foreign, mut has_empty) = (0, 0, 0, false);
        for entry in &mut self.entries[self.retired_count..] {
            let (old, is_own_group) = (&entry.access, entry.group == order.group);
            let shared = old.bytes & new.bytes;
            if shared == 0 || !is_same_access(old, new) {
                continue;
            }
            let ordered = match is_own_group && old.items == new.items {
                true => shared,
                false => (old.items.pieces(new.items, shared))
                    .filter(|&(_, [earlier, item])| order.precedes(entry, earlier, item))
                    .fold(0, |all, (bytes, _)| all | bytes),
            };
            let (bytes, unordered) = (&mut entry.access.bytes, shared & !ordered);
            if entry.time == order.now {
                needless |= ordered;
            } else {
                *bytes &= !ordered;
            }
            if is_own_group {
                needless |= once & unordered;
                once |= unordered;
            } else {
                *bytes &= !(foreign & unordered);
                foreign |= unordered;
            }
            has_empty |= *bytes == 0;
        }
        if has_empty {
            self.entries.retain(|entry| entry.access.bytes != 0);
        }
        needless
    }

    /// The sites at which a work-item has read what it now compares and swaps, or may have: only
    /// two readers of each site are remembered.
    pub fn seeds<'a>(&'a self, swap: &'a Access, group: u64) -> impl Iterator<Item = u32> + 'a {
        let reads = move || {
            let own = self.entries[self.retired_count..]
                .iter()
                .filter(move |e| e.group == group);
            own.map(|e| &e.access)
                .filter(|old| old.kind == AccessKind::Read && old.bytes & swap.bytes != 0)
        };
        let is_seed = move |read: &&Access| {
            read.items
                .pieces(swap.items, read.bytes & swap.bytes)
                .any(|(_, [a, b])| a == b)
                || reads().filter(|other| other.site == read.site).count() > 1
        };
        reads().filter(is_seed).map(|read| read.site)
    }
}

fn is_same_access(a: &Access, b: &Access) -> bool {
    (a.site, a.kind, a.outer_kind) == (b.site, b.kind, b.outer_kind)
}
