//! Decides whether a new access races with an earlier one to the same line.

use clstep_findings::Cure;

use super::access::{Access, AccessKind, Special};
use super::found::{Found, Race};
use super::line::Place;
use super::order::{Entry, Order};
use super::sites::SiteCache;

/// What judging an access needs beside the line that it reaches.
pub(super) struct Judge<'a> {
    pub place: Place,
    pub order: &'a mut Order,
    pub found: &'a mut Found,
    pub sites: &'a mut SiteCache,
}

/// The bytes at which the values that were written make a race matter.
#[derive(Clone, Copy)]
pub(super) struct Differences {
    /// Those that a new write changes. Equal writes leave the same value in any order.
    pub changed: u64,
    /// Those that have been written with two values. Only there can a read-back see another's value.
    pub unsteady: u64,
}

impl Judge<'_> {
    #[inline]
    pub fn compare(&mut self, entry: &Entry, new: &Access, differences: Differences) {
        // Most entries have other bytes, or the same work-items at each byte.
        let is_own = entry.access.items == new.items && entry.group == self.order.group;
        if entry.access.bytes & new.bytes != 0 && !is_own {
            self.compare_overlapping(entry, new, differences);
        }
    }

    #[inline(never)]
    fn compare_overlapping(&mut self, entry: &Entry, new: &Access, differences: Differences) {
        let (old, is_own_group) = (&entry.access, entry.group == self.order.group);
        let shared = old.bytes & new.bytes;
        let kind = |access: &Access| {
            if is_own_group {
                access.kind
            } else {
                access.outer_kind
            }
        };
        if !kind(old).conflicting().contains(&kind(new)) {
            return;
        }
        let harmful = match (old.special, new.special) {
            (Special::ReadBack, _) | (_, Special::ReadBack) => differences.unsteady,
            _ if old.kind == AccessKind::Write && !old.is_atomic() => differences.changed,
            _ => u64::MAX,
        };
        let barriers = match is_own_group {
            true => self.order.unflagged_barriers_after(entry.time),
            false => 0,
        };
        if shared & harmful == 0 || self.is_used_in_time(old, barriers) {
            return;
        }
        let cure = match (is_own_group, barriers) {
            (false, _) => Cure::AcrossGroups,
            (true, 0) => Cure::Barrier,
            (true, _) => Cure::FenceFlag,
        };
        let are_atomics = is_own_group && old.is_atomic() && new.is_atomic();
        let (mut count, mut lowest) = (0, None);
        for (bytes, [earlier, item]) in old.items.pieces(new.items, shared) {
            let is_harmless =
                bytes & harmful == 0 || are_atomics && self.order.share_sub_group(earlier, item);
            if !is_harmless && !self.is_ordered(entry, earlier, new, item) {
                let order = match is_own_group {
                    true => [earlier.min(item), earlier.max(item)],
                    false if entry.group < self.order.group => [earlier, item],
                    false => [item, earlier],
                };
                let own = (order, self.place.offset(bytes), [earlier, item]);
                (count, lowest) = (count + 1, Some(lowest.map_or(own, |it| own.min(it))));
            }
        }
        if let Some((_, offset, [earlier, item])) = lowest {
            self.found.add(Race {
                memory: self.place.memory,
                offset,
                count,
                sides: [
                    old.side(entry.group, earlier),
                    new.side(self.order.group, item),
                ],
                cure,
            });
        }
    }

    /// A load whose value was used before a barrier has been made by then, whatever the flags.
    fn is_used_in_time(&mut self, old: &Access, barriers: u32) -> bool {
        barriers > 0
            && old.kind == AccessKind::Read
            && self.sites.barriers_before_use(old.site) < barriers
    }

    /// A search that fails is long, so a pair of sites that is known to race is not searched again.
    /// That only lowers its count.
    fn is_ordered(&mut self, entry: &Entry, earlier: u32, new: &Access, item: u32) -> bool {
        self.order
            .precedes(entry, earlier, item)
            .unwrap_or_else(|| {
                self.found
                    .has_seen(self.place.memory, [entry.access.site, new.site])
                    || self.order.search(entry, earlier, item)
            })
    }
}
