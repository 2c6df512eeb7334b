//! The accesses to one line beyond the two that are kept for each site and byte.
//!
//! Where only whole barriers order anything, two work-items stand for all that did the same: any
//! other access is unordered with one of them. Sub-group barriers, fences and atomics can order some
//! work-items and not others, so then every one counts. They are kept here, out of the way of all
//! but the access that conflicts with them.

use super::access::{Access, AccessKind};
use super::order::{Entry, Order};

#[derive(Clone, Debug, Default)]
pub(super) struct Crowd {
    entries: Vec<Entry>,
    /// By [`Access::outer_kind`]: a superset of the bytes that the entries cover.
    bytes: [u64; 4],
}

impl Crowd {
    pub fn push(&mut self, new: Entry) {
        self.bytes[new.access.outer_kind as usize] |= new.access.bytes;
        for entry in self.entries.iter_mut().rev().take(4) {
            let (old, is_same) = (&mut entry.access, entry.group == new.group);
            if !is_same || !old.is_like(&new.access) {
                continue;
            }
            if old.items == new.access.items && old.bytes & !new.access.bytes == 0 {
                *entry = new;
                return;
            }
            if entry.time == new.time
                && old.bytes & new.access.bytes == 0
                && old.absorb(&new.access)
            {
                return;
            }
        }
        self.entries.push(new);
    }

    /// Shows the entries that may conflict with a new access, and then drops those bytes of them.
    /// Each is thus visited once: whatever comes later is judged against the new access instead.
    pub fn take_conflicting(&mut self, new: &Access, mut visit: impl FnMut(&Entry)) {
        let kinds = new.outer_kind.conflicting();
        if kinds
            .iter()
            .all(|&kind| self.bytes[kind as usize] & new.bytes == 0)
        {
            return;
        }
        kinds
            .iter()
            .for_each(|&kind| self.bytes[kind as usize] &= !new.bytes);
        self.entries.retain_mut(|entry| {
            if kinds.contains(&entry.access.outer_kind) {
                visit(entry);
                entry.access.bytes &= !new.bytes;
            }
            entry.access.bytes != 0
        });
    }

    /// When a group ends, its work-items that released nothing themselves are alike to later groups,
    /// and the last of them to reach a byte stands for the others.
    pub fn thin_out(&mut self, order: &Order) {
        let earlier = self
            .entries
            .iter()
            .rposition(|entry| entry.time < order.group_start);
        let mut own = self.entries.split_off(earlier.map_or(0, |last| last + 1));
        own.sort_by_key(|entry| std::cmp::Reverse(entry.time));
        let mut kept = Vec::<(u32, AccessKind, u64)>::new();
        for mut entry in own {
            let Access {
                site,
                outer_kind,
                bytes,
                items,
                ..
            } = entry.access;
            let mut pieces = items.pieces(items, bytes);
            if !pieces.any(|(_, [item, _])| order.is_released_alone(&entry, item)) {
                match kept
                    .iter_mut()
                    .find(|it| (it.0, it.1) == (site, outer_kind))
                {
                    Some((_, _, known)) => {
                        entry.access.bytes &= !std::mem::replace(known, *known | bytes)
                    }
                    None => kept.push((site, outer_kind, bytes)),
                }
            }
            self.entries
                .extend(Some(entry).filter(|it| it.access.bytes != 0));
        }
    }
}
