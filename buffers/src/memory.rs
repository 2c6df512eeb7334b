//! Where an array's bytes come from.

use std::ops::Range;

use clstep_builtins::image::{Format, Image};
use clstep_ir::{Scalar, Texel};
use clstep_launch::{Layout, Slot};
use clstep_runtime::View;

/// Its methods are only asked for bytes that it has.
pub trait Memory {
    fn read(&self, offset: u64, into: &mut [u8]);
    /// One mark for each byte, which is zero where that is written. Empty if all are.
    fn unwritten(&self, bytes: Range<u64>) -> Vec<u8>;
}

impl Memory for View {
    fn read(&self, offset: u64, into: &mut [u8]) {
        self.buffer.read(self.offset + offset, into);
    }

    fn unwritten(&self, bytes: Range<u64>) -> Vec<u8> {
        let (start, end) = (self.offset + bytes.start, self.offset + bytes.end);
        let mut marks = Vec::new();
        for gap in self.buffer.unwritten(start..end) {
            marks.resize((end - start) as usize, 0);
            marks[(gap.start - start) as usize..(gap.end - start) as usize].fill(1);
        }
        marks
    }
}

/// A memory from one of its bytes on.
pub(crate) struct Suffix<M> {
    pub memory: M,
    pub start: u64,
}

impl<M: Memory> Memory for Suffix<M> {
    fn read(&self, offset: u64, into: &mut [u8]) {
        self.memory.read(self.start + offset, into);
    }

    fn unwritten(&self, bytes: Range<u64>) -> Vec<u8> {
        (self.memory).unwritten(self.start + bytes.start..self.start + bytes.end)
    }
}

/// An image as a kernel reads it: four bytes for each channel that it stores, in the order RGBA,
/// with no gaps between rows. It is read in whole pixels.
pub(crate) struct Pixels<'a> {
    image: Image,
    stored: Box<dyn Memory + 'a>,
    lanes: Vec<usize>,
}

impl<'a> Pixels<'a> {
    pub fn new(image: Image, stored: Box<dyn Memory + 'a>) -> Pixels<'a> {
        let mut lanes: Vec<usize> = image.format.lanes().collect();
        lanes.sort_unstable();
        Pixels {
            image,
            stored,
            lanes,
        }
    }

    pub fn layout(&self) -> Layout {
        let scalar = match self.image.format.texel() {
            Texel::Float => Scalar::Float,
            Texel::Signed => Scalar::Int,
            Texel::Unsigned | Texel::Byte => Scalar::UInt,
        };
        let slots = self.lanes.iter().enumerate().map(|(at, &lane)| Slot {
            offset: 4 * at,
            scalar,
            member: match self.lanes.len() {
                1 => String::new(),
                _ => [".r", ".g", ".b", ".a"][lane].into(),
            },
        });
        Layout {
            size: self.pixel_size(),
            slots: slots.collect(),
        }
    }

    fn pixel_size(&self) -> usize {
        4 * self.lanes.len()
    }

    /// The stored bytes of each row that lies within some of our bytes.
    fn rows(&self, bytes: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let [mut next, end] = [bytes.start, bytes.end].map(|at| at / self.pixel_size() as u64);
        let [width, height, _] = self.image.size;
        std::iter::from_fn(move || {
            let (x, row) = (next % width, next / width);
            let count = (width - x).min(end - next);
            let start = self.image.offset([x, row % height, row / height]);
            next += count;
            (count > 0).then(|| start..start + count * self.image.format.pixel_size() as u64)
        })
    }
}

impl Memory for Pixels<'_> {
    fn read(&self, offset: u64, into: &mut [u8]) {
        let format: Format = self.image.format;
        let rows = self.rows(offset..offset + into.len() as u64);
        let (mut channels, mut stored) = (into.as_chunks_mut().0.iter_mut(), Vec::new());
        for row in rows {
            stored.resize((row.end - row.start) as usize, 0);
            self.stored.read(row.start, &mut stored);
            for pixel in stored.chunks_exact(format.pixel_size()) {
                let colour = format.decode(pixel);
                for (&lane, channel) in self.lanes.iter().zip(&mut channels) {
                    *channel = colour[lane].to_le_bytes();
                }
            }
        }
    }

    fn unwritten(&self, bytes: Range<u64>) -> Vec<u8> {
        let stored_size = self.image.format.pixel_size();
        let (mut marks, mut first) = (Vec::new(), 0);
        for row in self.rows(bytes.clone()) {
            let stored = self.stored.unwritten(row.clone());
            for (at, pixel) in (first..).zip(stored.chunks_exact(stored_size)) {
                if pixel.iter().any(|&mark| mark != 0) {
                    marks.resize((bytes.end - bytes.start) as usize, 0);
                    marks[at * self.pixel_size()..][..self.pixel_size()].fill(1);
                }
            }
            first += (row.end - row.start) as usize / stored_size;
        }
        marks
    }
}
