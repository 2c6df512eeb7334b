//! Finds an allocation's number from a tag of the runtime's table, with no search.

use clstep_ir::address::TABLE_TAGS;

/// A hash table without collisions, indexed by a tag's low bits. Generated code reads it too.
#[derive(Clone, Debug)]
pub struct TagIndex(Box<[TagSlot]>);

/// An empty slot holds the tag and the number of null.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct TagSlot {
    pub(crate) tag: u32,
    pub(crate) number: u32,
}

impl TagIndex {
    /// Takes tags with their numbers. Where several numbers share a tag, the first counts.
    pub fn new(pairs: impl Iterator<Item = (u32, u32)>) -> TagIndex {
        let pairs: Vec<_> = pairs.filter(|(tag, _)| TABLE_TAGS.contains(tag)).collect();
        let mut size = pairs.len().next_power_of_two();
        // Tags are given in turn, so a small size mostly serves.
        loop {
            match TagIndex::of_size(&pairs, size) {
                Some(index) => return index,
                None => size *= 2,
            }
        }
    }

    fn of_size(pairs: &[(u32, u32)], size: usize) -> Option<TagIndex> {
        let mut slots = vec![TagSlot::default(); size];
        for &(tag, number) in pairs {
            let slot = &mut slots[tag as usize % size];
            match slot.tag {
                0 => *slot = TagSlot { tag, number },
                known if known == tag => {}
                _ => return None,
            }
        }
        Some(TagIndex(slots.into()))
    }

    pub fn number(&self, tag: u32) -> Option<u32> {
        let slot = self.0[tag as usize % self.0.len()];
        (slot.tag == tag).then_some(slot.number)
    }

    /// For [`Context::tag_slots`](crate::Context).
    pub fn as_ptr(&self) -> *const TagSlot {
        self.0.as_ptr()
    }

    /// For [`Context::tag_mask`](crate::Context).
    pub fn mask(&self) -> u64 {
        self.0.len() as u64 - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_that_share_their_low_bits_stay_apart() {
        let tag = |index| TABLE_TAGS.start + index;
        let pairs = [(tag(0), 32), (tag(1), 33), (tag(1), 34), (tag(4097), 35)];
        let index = TagIndex::new(pairs.into_iter());
        let numbers = [0, 1, 4097, 2].map(|at| index.number(tag(at)));
        assert_eq!(numbers, [Some(32), Some(33), Some(35), None]);
    }
}
