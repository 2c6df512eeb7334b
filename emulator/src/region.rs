//! Boxes of bytes. Every transfer, linear or rectangular, of a buffer or an image, moves one.

use std::ops::Range;

use clstep_builtins::image::Image;
use clstep_ir::types::ImageShape;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Region {
    pub offset: u64,
    /// Bytes in a row, rows in a slice, and slices.
    pub extent: [u64; 3],
    /// From one row to the next, and from one slice to the next.
    pub pitches: [u64; 2],
}

impl Region {
    pub fn linear(offset: usize, size: usize) -> Self {
        Self::packed(offset as u64, [size as u64, 1, 1])
    }

    pub fn of(range: Range<u64>) -> Self {
        Self::packed(range.start, [range.end - range.start, 1, 1])
    }

    pub fn packed(offset: u64, extent: [u64; 3]) -> Self {
        Self {
            offset,
            extent,
            pitches: [extent[0], extent[0].saturating_mul(extent[1])],
        }
    }

    /// Pixels that lie within an image.
    pub fn of_image(image: &Image, origin: [u64; 3], size: [u64; 3]) -> Self {
        let pixel = image.format.pixel_size() as u64;
        let row_pitch = match image.shape {
            ImageShape::D1Array => image.slice_pitch,
            _ => image.row_pitch,
        };
        Self {
            offset: image.offset(origin),
            extent: [size[0] * pixel, size[1], size[2]],
            pitches: [row_pitch, image.slice_pitch],
        }
    }

    /// From the first byte to the last. An end beyond all memory sticks at `u64::MAX`.
    pub fn span(&self) -> Range<u64> {
        let [row, rows, slices] = self.extent;
        let before_last = |count: u64, pitch: u64| count.saturating_sub(1).saturating_mul(pitch);
        let parts = [
            row,
            before_last(rows, self.pitches[0]),
            before_last(slices, self.pitches[1]),
        ];
        self.offset..parts.into_iter().fold(self.offset, u64::saturating_add)
    }

    /// The rows, in order of address.
    pub fn rows(self) -> impl Iterator<Item = Range<u64>> {
        let [length, rows, slices] = self.extent;
        (0..slices).flat_map(move |slice| {
            (0..rows).map(move |row| {
                let start = self.offset + slice * self.pitches[1] + row * self.pitches[0];
                start..start + length
            })
        })
    }

    /// The same bytes, as one range if the rows are packed. None is empty.
    pub fn runs(self) -> impl Iterator<Item = Range<u64>> {
        let span = self.span();
        let is_packed = span.end - span.start == self.extent.iter().product::<u64>();
        let region = if is_packed { Region::of(span) } else { self };
        region.rows().filter(|row| !row.is_empty())
    }

    pub fn shifted(self, bytes: u64) -> Self {
        Self {
            offset: self.offset + bytes,
            ..self
        }
    }

    pub fn overlaps(self, other: Region) -> bool {
        let mut theirs = other.runs().peekable();
        self.runs().any(|ours| {
            while theirs.next_if(|row| row.end <= ours.start).is_some() {}
            theirs.peek().is_some_and(|row| row.start < ours.end)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_rectangles_do_not_overlap() {
        let left = Region {
            offset: 0,
            extent: [4, 3, 2],
            pitches: [8, 32],
        };
        assert!(!left.overlaps(left.shifted(4)));
        assert!(left.overlaps(left.shifted(3)));
        assert!(left.overlaps(left.shifted(51)));
        assert!(!left.shifted(52).overlaps(left));
    }

    #[test]
    fn a_span_never_wraps() {
        let huge = Region {
            offset: 8,
            extent: [1, 3, 1],
            pitches: [u64::MAX / 2 + 1, 0],
        };
        assert_eq!(huge.span(), 8..u64::MAX);
    }
}
