//! What a tracker remembers of one line of memory.

use smallvec::SmallVec;

use super::access::{Access, AccessKind, LINE, Special, Values};
use super::conflict::{Differences, Judge};
use super::crowd::Crowd;
use super::order::{Entry, Order, Time};

/// A line of one of the launch's memories.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub memory: u32,
    pub line: u64,
}

impl Place {
    /// The offset in the memory of the first of these bytes.
    pub fn offset(self, bytes: u64) -> u64 {
        self.line * u64::from(LINE) + u64::from(bytes.trailing_zeros())
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Line {
    /// The start of the barrier interval that the live entries belong to.
    pub since: Time,
    /// By [`Access::outer_kind`]: a superset of the bytes that the live entries cover.
    live: [u64; 4],
    /// The retired entries, and then the live ones.
    entries: SmallVec<[Entry; 2]>,
    retired_count: usize,
    /// For each outer kind, the bytes of the retired entries.
    retired: [u64; 4],
    pub crowd: Option<Box<Crowd>>,
    /// The bytes that were written with two values, in this barrier interval and in all.
    unsteady: u64,
    ever_unsteady: u64,
    /// As last written.
    pub values: Values,
}

impl Line {
    pub fn clear(&mut self) {
        self.entries.clear();
        (self.live, self.retired, self.retired_count) = ([0; 4], [0; 4], 0);
        (self.crowd, self.unsteady, self.ever_unsteady) = (None, 0, 0);
    }

    /// Ends a barrier interval. Other groups still need one access of each site to each byte: the
    /// user may have suppressed a race at one site and not at another.
    pub fn retire(&mut self) {
        for index in self.retired_count..self.entries.len() {
            let mut entry = self.entries[index];
            let known = &mut self.retired[entry.access.outer_kind as usize];
            if *known & entry.access.bytes != 0 {
                for retired in &self.entries[..self.retired_count] {
                    if retired.access.is_like(&entry.access) {
                        entry.access.bytes &= !retired.access.bytes;
                    }
                }
            }
            *known |= entry.access.bytes;
            self.entries[self.retired_count] = entry;
            self.retired_count += usize::from(entry.access.bytes != 0);
        }
        self.entries.truncate(self.retired_count);
        (self.live, self.crowd, self.unsteady) = ([0; 4], None, 0);
    }

    /// Ends a group. To other groups a read-back is a read only where the group wrote two values:
    /// elsewhere it races only if its write does.
    pub fn finish(&mut self) {
        self.retire();
        self.entries.retain(|entry| {
            if entry.access.special == Special::ReadBack {
                entry.access.bytes &= self.ever_unsteady;
            }
            entry.access.bytes != 0
        });
    }

    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.entries.iter().map(|entry| &entry.access)
    }

    fn may_conflict(&self, access: &Access) -> bool {
        let [read, write, atomic_read, atomic_write] = self.live;
        let conflicting = match access.outer_kind {
            AccessKind::Read => write | atomic_write,
            AccessKind::Write => read | write | atomic_read | atomic_write,
            AccessKind::AtomicRead => write,
            AccessKind::AtomicWrite => read | write,
        };
        conflicting & access.bytes != 0
    }

    /// Whether a read takes only bytes that its own work-items have written, always with one value.
    /// `other_writes` gives the bytes of a work-item's writes that the line had no room for.
    #[inline]
    pub fn is_read_back(
        &self,
        read: &Access,
        group: u64,
        other_writes: impl Fn(u32) -> u64,
    ) -> bool {
        read.bytes & (self.unsteady | !self.live[AccessKind::Write as usize]) == 0
            && self.was_written_by_readers(read, group, other_writes)
    }

    #[inline(never)]
    fn was_written_by_readers(
        &self,
        read: &Access,
        group: u64,
        other_writes: impl Fn(u32) -> u64,
    ) -> bool {
        let mut left = read.bytes;
        for entry in self.entries[self.retired_count..]
            .iter()
            .filter(|it| it.group == group)
        {
            let (write, shared) = (&entry.access, entry.access.bytes & left);
            if write.kind != AccessKind::Write || shared == 0 {
                continue;
            }
            left &= !match write.items == read.items {
                true => shared,
                false => (write.items.pieces(read.items, shared))
                    .filter(|(_, [writer, reader])| writer == reader)
                    .fold(0, |all, (bytes, _)| all | bytes),
            };
        }
        let mut rest = read.items.pieces(read.items, left);
        rest.all(|(bytes, [item, _])| bytes & !other_writes(item) == 0)
    }

    /// Finds the races of a new access. `values` are those of a plain write, and `excuses_equal` says
    /// whether writes of the same value are harmless.
    #[inline]
    pub fn check(
        &mut self,
        new: &Access,
        values: Option<&[u8]>,
        excuses_equal: bool,
        judge: &mut Judge,
    ) {
        let mut changed = if new.kind.is_write() { new.bytes } else { 0 };
        let [live, retired] = [self.live, self.retired].map(|bytes| {
            bytes[AccessKind::Write as usize] | bytes[AccessKind::AtomicWrite as usize]
        });
        if let Some(values) = values {
            // Comparing values is needless where that could show nothing new.
            let is_compared =
                excuses_equal && new.bytes & (live | retired & !self.ever_unsteady) != 0;
            if is_compared {
                changed = self.overwrite(new.bytes, values);
            } else {
                self.values.set(new.bytes, values);
            }
        }
        self.unsteady |= changed & live;
        self.ever_unsteady |= changed & (live | retired);
        if !self.may_conflict(new) {
            return;
        }
        let differences = Differences {
            changed: if values.is_some() { changed } else { u64::MAX },
            unsteady: self.unsteady,
        };
        for entry in &self.entries[self.retired_count..] {
            judge.compare(entry, new, differences);
        }
        if let Some(crowd) = &mut self.crowd {
            crowd.take_conflicting(new, |entry| judge.compare(entry, new, differences));
        }
    }

    /// Gives the bytes whose values this changes.
    #[inline(never)]
    fn overwrite(&mut self, bytes: u64, values: &[u8]) -> u64 {
        let before = self.values;
        self.values.set(bytes, values);
        before.differing(&self.values, bytes)
    }

    /// Remembers the access, without the bytes for which it adds nothing. `surplus` is given each
    /// part of it, or of an earlier one, that is dropped although nothing has superseded it.
    #[inline]
    pub fn add(&mut self, mut new: Access, order: &Order, surplus: Option<&mut Vec<Entry>>) {
        let new = &mut new;
        let live = &mut self.live[new.outer_kind as usize];
        if std::mem::replace(live, *live | new.bytes) & new.bytes != 0 {
            new.bytes &= !self.make_room(new, order, surplus);
            if new.bytes == 0 {
                return;
            }
        }
        // Sites take turns, so the one to extend is among the last few.
        let recent = self.entries.len().saturating_sub(4).max(self.retired_count);
        for entry in self.entries[recent..].iter_mut().rev() {
            if entry.access.is_like(new) && entry.time == order.now && entry.access.absorb(new) {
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
    fn make_room(
        &mut self,
        new: &Access,
        order: &Order,
        mut surplus: Option<&mut Vec<Entry>>,
    ) -> u64 {
        let (mut once, mut twice, mut repeated, mut foreign) = (0, 0, 0, 0);
        let mut has_empty = false;
        let mut set_aside = |entry: &Entry, bytes| {
            if bytes != 0
                && let Some(surplus) = &mut surplus
            {
                let access = Access {
                    bytes,
                    ..entry.access
                };
                surplus.push(Entry { access, ..*entry });
            }
        };
        for entry in &mut self.entries[self.retired_count..] {
            let (old, is_own_group) = (&entry.access, entry.group == order.group);
            let shared = old.bytes & new.bytes;
            if shared == 0 || !old.is_like(new) {
                continue;
            }
            let ordered = match is_own_group && old.items == new.items {
                true => shared,
                false => (old.items.pieces(new.items, shared))
                    .filter(|&(_, [earlier, item])| {
                        order.precedes(entry, earlier, item) == Some(true)
                    })
                    .fold(0, |all, (bytes, _)| all | bytes),
            };
            let unordered = shared & !ordered;
            if entry.time == order.now {
                repeated |= ordered;
            } else {
                entry.access.bytes &= !ordered;
            }
            if is_own_group {
                twice |= once & unordered;
                once |= unordered;
            } else {
                set_aside(entry, foreign & unordered);
                entry.access.bytes &= !(foreign & unordered);
                foreign |= unordered;
            }
            has_empty |= entry.access.bytes == 0;
        }
        if has_empty {
            self.entries.retain(|entry| entry.access.bytes != 0);
        }
        let (group, time) = (order.group, order.now);
        set_aside(
            &Entry {
                access: *new,
                group,
                time,
            },
            twice & !repeated,
        );
        twice | repeated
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
