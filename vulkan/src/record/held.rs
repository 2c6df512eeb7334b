//! The bytes that a command buffer has copied already, and that nothing has written since.
//!
//! Bindings that overlap are copied once, and so are the weights that many dispatches read. One
//! dispatch's outputs serve as the next one's inputs.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::staging::Staged;
use crate::{Place, Storage};

/// By where each starts. None overlap.
#[derive(Default)]
pub struct Held(BTreeMap<(Storage, u64), Staged>);

impl Held {
    /// Those that overlap a place, in order, each with its start.
    fn within(&self, place: &Place) -> impl Iterator<Item = (u64, &Staged)> {
        let (storage, Range { start, end }) = (place.storage, place.range.clone());
        let before = self.0.range((storage, 0)..(storage, start)).next_back();
        let all = before
            .into_iter()
            .chain(self.0.range((storage, start)..(storage, end)));
        (all.map(|(&(_, at), staged)| (at, staged)))
            .filter(move |(at, staged)| start < end && at + staged.size > start)
    }

    pub fn gaps(&self, place: &Place) -> Vec<Range<u64>> {
        let (mut gaps, mut reached) = (Vec::new(), place.range.start);
        for (start, staged) in self.within(place) {
            gaps.push(reached..start);
            reached = start + staged.size;
        }
        gaps.push(reached..place.range.end);
        gaps.retain(|gap| !gap.is_empty());
        gaps
    }

    /// It must lie in a gap.
    pub fn add(&mut self, storage: Storage, start: u64, staged: Staged) {
        self.0.insert((storage, start), staged);
    }

    /// The bytes of a place that has no gaps.
    pub fn pieces(&self, place: &Place) -> impl Iterator<Item = Staged> {
        let Range { start, end } = place.range;
        (self.within(place)).map(move |(at, staged)| {
            staged.part(start.saturating_sub(at)..staged.size.min(end - at))
        })
    }

    pub fn forget(&mut self, place: &Place) {
        let Range { start, end } = place.range;
        for (at, staged) in Vec::from_iter(self.within(place).map(|(at, it)| (at, it.clone()))) {
            self.0.remove(&(place.storage, at));
            if at < start {
                self.add(place.storage, at, staged.part(0..start - at));
            }
            if at + staged.size > end {
                self.add(place.storage, end, staged.part(end - at..staged.size));
            }
        }
    }

    /// A change of layout, or of an image that shares their memory, may change images unseen.
    pub fn forget_images(&mut self) {
        self.0.split_off(&(Storage::Image(0), 0));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
