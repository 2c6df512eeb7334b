//! Looks closer at the words in which one group's marks conflict: most often they are all one
//! work-item's, or a barrier lies between them.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::local::{ATOMICS, ITEM_BITS, is_foreign};
use super::log::{Log, Pattern, Touch, each_lane};
use crate::race::access::AccessKind;

#[derive(Clone, Debug, Default)]
pub(super) struct Contest {
    /// By a memory's slot and the word's index in its planes: its place in `words`.
    places: FxHashMap<(usize, u32), usize>,
    words: Vec<Word>,
    /// The present interval's, for work-item 0.
    pub stamp: u32,
}

/// What the group has done to 32 granules.
#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    /// Those of their last writers, as in local memory.
    stamps: [u32; 32],
    values: [u32; 32],
    written: u32,
    /// Those that may have been written with two values.
    unsteady: u32,
    /// By pattern: those of which the journal has a read that is no read-back.
    read: SmallVec<[(u32, u32); 2]>,
}

/// The lanes of a touch that reach one word.
pub(super) struct InWord<'a> {
    pub log: &'a Log,
    pub touch: Touch,
    pub pattern: &'a Pattern,
    /// The word's first granule. Each has `1 << shift` bytes.
    pub first: u64,
    pub shift: u32,
    pub stamp: u32,
}

impl Contest {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn clear(&mut self) {
        if !self.is_empty() {
            self.places.clear();
            self.words.clear();
        }
    }

    #[inline(never)]
    pub fn add(&mut self, slot: usize, at: u32) {
        self.places.entry((slot, at)).or_insert_with(|| {
            self.words.push(Word::default());
            self.words.len() - 1
        });
    }

    #[inline]
    pub fn get(&mut self, slot: usize, at: u32) -> Option<&mut Word> {
        Some(&mut self.words[*self.places.get(&(slot, at))?])
    }

    /// A stamp that comes round again can only raise a needless suspicion.
    pub fn begin_interval(&mut self) {
        self.stamp = self.stamp.wrapping_add(1 << ITEM_BITS).max(1 << ITEM_BITS);
    }
}

impl InWord<'_> {
    /// Each lane with its stamp, its offset and its granules in the word.
    #[inline(always)]
    fn each(&self) -> impl Iterator<Item = (usize, u32, u64, Range<usize>)> {
        each_lane(self.touch.mask).map(|lane| {
            let stamp = match self.pattern.kind.is_atomic() {
                true => self.stamp | ATOMICS,
                false => self.stamp + self.touch.first_item + lane as u32,
            };
            let start = self.log.offset(&self.touch, self.pattern, lane);
            let end = (start + u64::from(self.pattern.size)).div_ceil(1 << self.shift);
            let [low, high] =
                [start >> self.shift, end].map(|it| it.saturating_sub(self.first).min(32));
            (lane, stamp, start, low as usize..high as usize)
        })
    }
}

impl Word {
    /// The lanes that meet another work-item's write. Those that write leave their own stamps.
    pub fn meet(&mut self, lanes: &InWord) -> u32 {
        let mut met = 0;
        for (lane, own, _, granules) in lanes.each() {
            for stamp in &mut self.stamps[granules] {
                met |= u32::from(is_foreign(*stamp, own)) << lane;
                if lanes.pattern.kind != AccessKind::Read {
                    *stamp = own;
                }
            }
        }
        met
    }

    /// Takes a write or an atomic.
    pub fn note_values(&mut self, lanes: &InWord) {
        for (lane, _, start, granules) in lanes.each() {
            let bytes = lanes.log.value(&lanes.touch, lanes.pattern, lane);
            for granule in granules {
                let at = ((lanes.first + granule as u64) << lanes.shift).checked_sub(start);
                let own = at.and_then(|at| bytes.get(at as usize..)?.get(..1 << lanes.shift));
                let value =
                    own.map(|it| it.iter().fold(0, |bits, &byte| bits << 8 | u32::from(byte)));
                let earlier = (self.written >> granule & 1 == 1).then_some(self.values[granule]);
                self.unsteady |=
                    u32::from(value.is_none() || earlier.or(value) != value) << granule;
                self.written |= 1 << granule;
                self.values[granule] = value.unwrap_or_default();
            }
        }
    }

    /// Takes the read-backs out of the lanes that are `kept`, and adds the first other reads.
    pub fn choose_reads(&mut self, lanes: &InWord, kept: &mut u32) {
        let known = self.read.iter().position(|it| it.0 == lanes.touch.pattern);
        let index = known.unwrap_or_else(|| {
            self.read.push((lanes.touch.pattern, 0));
            self.read.len() - 1
        });
        for (lane, own, _, granules) in lanes.each().filter(|it| !it.3.is_empty()) {
            let bits = u32::MAX >> (32 - granules.len()) << granules.start;
            let is_whole = granules.len() << lanes.shift == lanes.pattern.size as usize;
            let read = &mut self.read[index].1;
            if is_whole
                && bits & self.unsteady == 0
                && self.stamps[granules].iter().all(|&it| it == own)
            {
                *kept &= !(1 << lane);
            } else if bits & !std::mem::replace(read, *read | bits) != 0 {
                *kept |= 1 << lane;
            }
        }
    }
}
