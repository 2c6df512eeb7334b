//! Which accesses to one address space, local or global, happen before which.
//!
//! A work-item's own accesses are in order. A barrier with the space's flag orders those of its
//! group or sub-group. Atomics and fences do the rest, in [`super::sync`].

use std::ops::Range;

use super::access::Access;
use super::sync::{Actor, Release, Synchronizer};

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
    /// Of the whole group, with any flags.
    last_barrier: Time,
    sub_group_size: u32,
    pub synchronizer: Option<Box<Synchronizer>>,
}

impl Order {
    pub fn new(sub_group_size: u32, synchronizes: bool) -> Order {
        Order {
            group: 0,
            group_start: 0,
            now: 0,
            since: 0,
            sub_groups_since: Vec::new(),
            last_barrier: 0,
            sub_group_size,
            synchronizer: synchronizes.then(Box::default),
        }
    }

    pub fn begin_group(&mut self, group: u64) {
        self.now += 1;
        (self.group, self.group_start, self.since) = (group, self.now, self.now);
        if let Some(synchronizer) = &mut self.synchronizer {
            synchronizer.begin_group();
        }
    }

    /// Whether an entry's access by `earlier` happens before what `item` does now.
    pub fn precedes(&self, entry: &Entry, earlier: u32, item: u32) -> bool {
        let Entry { group, time, .. } = *entry;
        if group == self.group && (earlier == item || time < self.since) {
            return true;
        }
        if self.sub_groups_since.is_empty() && self.synchronizer.is_none() {
            return false;
        }
        let [_, sub_group, _] = self.actors(self.group, item);
        let actors = self.actors(group, earlier);
        (actors[1] == sub_group && time < self.sub_group_since(item))
            || self
                .synchronizer
                .as_ref()
                .is_some_and(|s| s.knows(item, actors, time, entry.access.kind.is_atomic()))
    }

    pub fn has_barrier_after(&self, time: Time) -> bool {
        time < self.last_barrier
    }

    /// `sub_group` holds the members, unless the whole group takes part.
    pub fn barrier(&mut self, has_flag: bool, sub_group: Option<Range<u32>>) {
        self.now += 1;
        let Some(items) = sub_group else {
            self.last_barrier = self.now;
            if has_flag {
                self.since = self.now;
            }
            if let Some(synchronizer) = &mut self.synchronizer {
                synchronizer.group_barrier(has_flag, self.now);
            }
            return;
        };
        if has_flag {
            let index = (items.start / self.sub_group_size) as usize;
            self.sub_groups_since
                .resize(self.sub_groups_since.len().max(index + 1), 0);
            self.sub_groups_since[index] = self.now;
            if let Some(synchronizer) = &mut self.synchronizer {
                synchronizer.share(items);
            }
        }
    }

    /// Advances the time for an atomic or a fence. Gives the work-item's identities, and what a
    /// release by it would cover.
    pub fn step(&mut self, item: u32) -> Option<(&mut Synchronizer, [Actor; 3], Release)> {
        self.synchronizer.as_ref()?;
        self.now += 1;
        let release = Release::until([self.now, self.sub_group_since(item), self.since]);
        let actors = self.actors(self.group, item);
        Some((self.synchronizer.as_mut()?, actors, release))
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
        self.sub_groups_since
            .get((item / self.sub_group_size) as usize)
            .copied()
            .unwrap_or(0)
    }
}
