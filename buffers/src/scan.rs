//! Reads an array a piece at a time.

use std::ops::Range;
use std::slice::ChunksExact;

use clstep_ir::Scalar;
use clstep_launch::{Slot, number};

use crate::{Array, Mark};

/// Small enough to stay in the processor's cache while each member is looked at.
const PIECE_BYTES: usize = 64 << 10;

/// Some neighbouring elements.
pub(crate) struct Piece<'a> {
    /// The index of the first.
    pub first: u64,
    bytes: &'a [u8],
    unwritten: Vec<u8>,
    element_size: usize,
}

impl Array<'_> {
    pub(crate) fn scan(&self, range: Range<u64>, mut look: impl FnMut(&Piece)) {
        let (element_size, end) = (self.layout.size, range.end.min(self.length));
        let (count, mut bytes) = ((PIECE_BYTES / element_size).max(1), Vec::new());
        for first in (range.start..end).step_by(count) {
            bytes.resize((end - first).min(count as u64) as usize * element_size, 0);
            let offset = first * element_size as u64;
            self.memory.read(offset, &mut bytes);
            let mut unwritten = self.memory.unwritten(offset..offset + bytes.len() as u64);
            // Most pieces of a buffer with gaps have none, and are then read faster.
            if unwritten.iter().fold(0, |any, mark| any | mark) == 0 {
                unwritten.clear();
            }
            look(&Piece {
                first,
                bytes: &bytes,
                unwritten,
                element_size,
            });
        }
    }
}

impl Piece<'_> {
    pub fn elements(&self) -> ChunksExact<'_, u8> {
        self.bytes.chunks_exact(self.element_size)
    }

    pub fn bits(&self, at: usize, slot: &Slot) -> u64 {
        slot.read(&self.bytes[at * self.element_size..])
    }

    /// One number of each element. An unwritten one is a NaN, so that one test finds all marks.
    pub fn values(&self, slot: &Slot, values: &mut Vec<f64>) {
        values.clear();
        macro_rules! decode {
            ($($scalar:ident $size:literal)*) => {
                match slot.scalar {
                    $(Scalar::$scalar => values.extend(self.elements().map(|element| {
                        let mut bits = [0; 8];
                        bits[..$size].copy_from_slice(&element[slot.offset..][..$size]);
                        number::to_float(Scalar::$scalar, u64::from_le_bytes(bits))
                    })),)*
                }
            };
        }
        decode!(Bool 1 Char 1 UChar 1 Short 2 UShort 2 Half 2 Int 4 UInt 4 Float 4 Long 8 ULong 8 Double 8);
        if !self.unwritten.is_empty() {
            for (at, value) in values.iter_mut().enumerate() {
                if self.is_unwritten(at, slot) {
                    *value = f64::NAN;
                }
            }
        }
    }

    pub fn mark(&self, at: usize, slot: &Slot, value: f64) -> Option<Mark> {
        match value {
            _ if self.is_unwritten(at, slot) => Some(Mark::Unwritten),
            _ if value.is_nan() => Some(Mark::Nan),
            _ => value.is_infinite().then_some(Mark::Infinity),
        }
    }

    fn is_unwritten(&self, at: usize, slot: &Slot) -> bool {
        let start = at * self.element_size + slot.offset;
        let marks = self
            .unwritten
            .get(start..start + slot.scalar.size() as usize);
        marks.is_some_and(|marks| marks.iter().any(|&mark| mark != 0))
    }
}
