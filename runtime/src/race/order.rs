//! Which accesses to one address space, local or global, happen before which.
//!
//! A work-item's own accesses are in order. A barrier with the space's flag orders those of its
//! group or sub-group. Atomics and fences do the rest, in [`super::sync`].

use std::ops::Range;

use super::access::Access;
use super::graph::{Actor, Target};
use super::sync::{Moment, Synchronizer};

/// It advances at each event that can order accesses, and at the start of each group.
pub(super) type Time = u64;

/// An access, with its group and its time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub access: Access,
    pub group: u64,
    pub time: Time,
}

#[derive(Clone, Debug)]
pub(super) struct Order {
    pub group: u64,
    pub group_start: Time,
    pub now: Time,
    /// All that the group did before this happens before all that it does from now on.
    pub since: Time,
    /// The same for each sub-group, as far as they have met barriers of their own.
    sub_groups_since: Vec<Time>,
    /// The group's barriers since then, which all lacked this space's flag.
    unflagged_barriers: Vec<Time>,
    /// For each work-item, the time just after its last access. Kept only for the synchronizer.
    accessed_until: Vec<Time>,
    sub_group_size: u32,
    /// There is none if the kernel has no fence, and no atomic that could order anything.
    synchronizer: Option<Box<Synchronizer>>,
}

impl Order {
    pub fn new(sub_group_size: u32, synchronizer: Option<Synchronizer>) -> Order {
        Order {
            group: 0,
            group_start: 0,
            now: 0,
            since: 0,
            sub_groups_since: Vec::new(),
            unflagged_barriers: Vec::new(),
            accessed_until: Vec::new(),
            sub_group_size,
            synchronizer: synchronizer.map(Box::new),
        }
    }

    /// `remembers` says whether the accesses of earlier groups will still be asked about.
    pub fn begin_group(&mut self, group: u64, remembers: bool) {
        self.now += 1;
        (self.group, self.group_start, self.since) = (group, self.now, self.now);
        self.unflagged_barriers.clear();
        self.sub_groups_since.clear();
        self.accessed_until.clear();
        if let Some(synchronizer) = &mut self.synchronizer {
            synchronizer.begin_group(remembers);
        }
    }

    /// Notes that these work-items make an access now, so that their next releases cover it.
    #[inline]
    pub fn note_access(&mut self, items: impl Iterator<Item = u32>) {
        if self.synchronizer.is_none() {
            return;
        }
        for item in items.map(|item| item as usize) {
            let length = self.accessed_until.len().max(item + 1);
            self.accessed_until.resize(length, 0);
            self.accessed_until[item] = self.now + 1;
        }
    }

    /// Whether an entry's access by `earlier` happens before what `item` does now. `None` if only
    /// [`Order::search`] can tell.
    #[inline]
    pub fn precedes(&self, entry: &Entry, earlier: u32, item: u32) -> Option<bool> {
        if entry.group == self.group {
            let is_ordered = earlier == item
                || entry.time < self.since
                || !self.sub_groups_since.is_empty()
                    && self.share_sub_group(earlier, item)
                    && entry.time < self.sub_group_since(item);
            if is_ordered {
                return Some(true);
            }
        }
        match &self.synchronizer {
            Some(synchronizer) => synchronizer.orders_directly(item, self.target(entry, earlier)),
            None => Some(false),
        }
    }

    pub fn search(&mut self, entry: &Entry, earlier: u32, item: u32) -> bool {
        let (target, now) = (self.target(entry, earlier), self.now);
        self.synchronizer
            .as_mut()
            .is_some_and(|it| it.search(item, target, now))
    }

    /// Whether a work-item or its sub-group, and not just its whole group, has released an access.
    pub fn is_released_alone(&self, entry: &Entry, item: u32) -> bool {
        let [own, sub_group, _] = self.actors(entry.group, item);
        self.synchronizer.as_ref().is_some_and(|it| {
            it.has_release_after(own, entry.time) || it.has_release_after(sub_group, entry.time)
        })
    }

    pub fn share_sub_group(&self, a: u32, b: u32) -> bool {
        a / self.sub_group_size == b / self.sub_group_size
    }

    /// How many barriers without this space's flag the group has passed since a time.
    #[inline]
    pub fn unflagged_barriers_after(&self, time: Time) -> u32 {
        let earlier = self
            .unflagged_barriers
            .partition_point(|&barrier| barrier <= time);
        (self.unflagged_barriers.len() - earlier) as u32
    }

    /// `sub_group` holds the members, unless the whole group takes part.
    pub fn barrier(&mut self, has_flag: bool, has_both_flags: bool, sub_group: Option<Range<u32>>) {
        self.now += 1;
        match &sub_group {
            None if has_flag => {
                self.since = self.now;
                self.unflagged_barriers.clear();
            }
            None => self.unflagged_barriers.push(self.now),
            Some(members) if has_flag => {
                let index = (members.start / self.sub_group_size) as usize;
                let length = self.sub_groups_since.len().max(index + 1);
                self.sub_groups_since.resize(length, 0);
                self.sub_groups_since[index] = self.now;
            }
            Some(_) => {}
        }
        match (&mut self.synchronizer, sub_group) {
            (None, _) => {}
            (Some(it), None) if has_flag => it.group_barrier(has_both_flags, self.now),
            (Some(it), None) => it.unflagged_group_barrier(self.now),
            (Some(it), Some(members)) => it.sub_group_barrier(members, has_flag, self.now),
        }
    }

    /// Advances the time for an atomic or a fence, unless those order nothing here.
    pub fn step(&mut self, item: u32) -> Option<(&mut Synchronizer, Moment)> {
        self.synchronizer.as_ref()?;
        self.now += 1;
        let own = self.accessed_until.get(item as usize).copied().unwrap_or(0);
        let group = if self.since > self.group_start {
            self.since
        } else {
            0
        };
        let moment = Moment {
            item,
            actors: self.actors(self.group, item),
            until: [own, self.sub_group_since(item), group],
            now: self.now,
        };
        Some((self.synchronizer.as_mut()?, moment))
    }

    /// An estimate of the memory that it takes.
    pub fn byte_size(&self) -> usize {
        self.synchronizer.as_ref().map_or(0, |it| it.byte_size())
    }

    fn target(&self, entry: &Entry, item: u32) -> Target {
        Target {
            actors: self.actors(entry.group, item),
            time: entry.time,
            is_atomic: entry.access.is_atomic(),
        }
    }

    fn actors(&self, group: u64, item: u32) -> [Actor; 3] {
        let sub_group = item / self.sub_group_size;
        [
            Actor::Item(group, item),
            Actor::SubGroup(group, sub_group),
            Actor::Group(group),
        ]
    }

    fn sub_group_since(&self, item: u32) -> Time {
        let index = (item / self.sub_group_size) as usize;
        self.sub_groups_since.get(index).copied().unwrap_or(0)
    }
}
