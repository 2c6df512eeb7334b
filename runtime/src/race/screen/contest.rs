//! Looks closer at the words in which one group's marks conflict: most often they are all one
//! work-item's, or a barrier lies between them.

use rustc_hash::FxHashMap;

use super::local::{ATOMICS, ITEM_BITS, is_foreign};
use super::log::{Log, Pattern, Touch, each_lane};
use crate::race::access::AccessKind;

/// A memory's slot, and the word's index in its planes.
type Word = (usize, u32);

#[derive(Clone, Debug, Default)]
pub(super) struct Contest {
    /// Where each word's stamps are.
    words: FxHashMap<Word, usize>,
    /// By granule, that of its last writer, as in local memory.
    stamps: Vec<[u32; 32]>,
    /// The present interval's, for work-item 0.
    stamp: u32,
}

impl Contest {
    pub fn is_empty(&self) -> bool {
        self.stamps.is_empty()
    }

    pub fn clear(&mut self) {
        if !self.is_empty() {
            self.words.clear();
            self.stamps.clear();
        }
    }

    #[inline(never)]
    pub fn add(&mut self, slot: usize, at: u32) {
        self.words.entry((slot, at)).or_insert_with(|| {
            self.stamps.push([0; 32]);
            self.stamps.len() - 1
        });
    }

    /// A stamp that comes round again can only raise a needless suspicion.
    pub fn begin_interval(&mut self) {
        self.stamp = self.stamp.wrapping_add(1 << ITEM_BITS).max(1 << ITEM_BITS);
    }

    /// The lanes that meet another work-item's write in a word, if that is contested. Its granules
    /// count from `first`, and have `1 << shift` bytes. All of an interval's writes must come first.
    pub fn enter(
        &mut self,
        word: Word,
        (first, shift): (u64, u32),
        log: &Log,
        touch: &Touch,
        pattern: &Pattern,
    ) -> u32 {
        let Some(&index) = self.words.get(&word) else {
            return 0;
        };
        let (stamps, mut met) = (&mut self.stamps[index], 0);
        for lane in each_lane(touch.mask) {
            let start = log.offset(touch, pattern, lane);
            let last = (start + u64::from(pattern.size) - 1) >> shift;
            let own = match pattern.kind.is_atomic() {
                true => self.stamp | ATOMICS,
                false => self.stamp + touch.first_item + lane as u32,
            };
            for granule in (start >> shift).max(first)..(last + 1).min(first + 32) {
                let stamp = &mut stamps[granule as usize % 32];
                met |= u32::from(is_foreign(*stamp, own)) << lane;
                if pattern.kind != AccessKind::Read {
                    *stamp = own;
                }
            }
        }
        met
    }
}
