//! The lines of global memory that a tracker has seen.

use rustc_hash::FxHashMap;

use super::line::{Line, Place};

/// The room of the lines is used again by the next group.
#[derive(Clone, Debug, Default)]
pub(super) struct Sparse {
    indices: FxHashMap<Place, u32>,
    pub places: Vec<Place>,
    pub lines: Vec<Line>,
    last: usize,
    /// How many of them earlier groups have left.
    pub inherited: usize,
}

impl Sparse {
    pub fn line(&mut self, place: Place) -> &mut Line {
        if self.places.get(self.last) != Some(&place) {
            let next = self.places.len();
            self.last = *self.indices.entry(place).or_insert(next as u32) as usize;
            if self.last == next {
                self.places.push(place);
                match self.lines.get_mut(next) {
                    Some(line) => line.clear(),
                    None => self.lines.push(Line::default()),
                }
            }
        }
        &mut self.lines[self.last]
    }

    pub fn clear(&mut self) {
        self.indices.clear();
        self.places.clear();
    }
}
