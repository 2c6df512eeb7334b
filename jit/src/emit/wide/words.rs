//! Moves narrow pieces that lie side by side as one word, such as the four of a `uchar4`.

use std::ops::Range;

use clstep_ir::{Binary, Ty};
use clstep_passes::Piece;
use cranelift_codegen::ir::{self as clif, InstBuilder};

use crate::emit::{Emitter, Parts};

/// An access's pieces as they are moved. Each has those of the source that it holds.
pub type Words = Vec<(Piece, Range<usize>)>;

/// `may_join` is false where the lanes' bytes are interleaved.
pub fn words_of(pieces: &[Piece], may_join: bool) -> Words {
    let (mut words, mut start) = (Words::new(), 0);
    while let Some(&first) = pieces.get(start) {
        let mut end = first.offset;
        let adjacent = pieces[start..].iter().take_while(|piece| {
            let fits = piece.offset == end && end + piece.ty.size() <= first.offset + 4;
            end += if fits { piece.ty.size() } else { 0 };
            fits
        });
        let (ty, count) = match (adjacent.count(), end - first.offset) {
            (count @ 2.., 4) if may_join => (Ty::I32, count),
            (2, 2) if may_join => (Ty::I16, 2),
            _ => (first.ty, 1),
        };
        words.push((Piece { ty, ..first }, start..start + count));
        start += count;
    }
    words
}

impl Emitter<'_, '_> {
    /// `values` has those of each piece, and then any shadows.
    pub(super) fn join_words(
        &mut self,
        pieces: &[Piece],
        words: &Words,
        values: &[Parts],
    ) -> Vec<Parts> {
        let mut joined = Vec::new();
        for values in values.chunks(pieces.len()) {
            for (word, held) in words {
                let mut all = values[held.start].clone();
                for index in held.clone().skip(1) {
                    let bits = 8 * (pieces[index].offset - word.offset);
                    let moved = self.shift(Binary::Shl, &values[index], bits);
                    all = self.zip(&all, &moved, |this, a, b| this.b.ins().bor(a, b));
                }
                joined.push(all);
            }
        }
        joined
    }

    /// The opposite, for the parts of one plane's words.
    pub(super) fn split_words(
        &mut self,
        pieces: &[Piece],
        words: &Words,
        mut parts: &[clif::Value],
    ) -> Parts {
        let mut split = Parts::new();
        for (word, held) in words {
            let own;
            (own, parts) = parts.split_at(self.lanes() * crate::lane_size(word.ty) / 16);
            if held.len() == 1 {
                split.extend_from_slice(own);
                continue;
            }
            for piece in &pieces[held.clone()] {
                let moved = self.shift(Binary::UShr, own, 8 * (piece.offset - word.offset));
                split.extend(self.trim(piece.ty, moved));
            }
        }
        split
    }
}
