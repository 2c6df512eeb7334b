//! A stroke is what one site did to one line of memory: which bytes, and by which work-items.
//! Neighbouring work-items mostly take evenly spaced elements, so one stroke holds them all.

use std::iter::from_fn;
use std::ops::Range;

/// The bytes in a line. A set of them is a `u64`.
pub(super) const LINE: u32 = 64;

/// The bytes of a range that is not empty.
pub(super) fn span(range: Range<u32>) -> u64 {
    u64::MAX >> (LINE - (range.end - range.start)) << range.start
}

/// Each run of neighbouring bytes in a set, with the place of its values if the set's are packed.
fn runs(mut bytes: u64) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let mut packed = 0;
    from_fn(move || {
        let start = (bytes != 0).then(|| bytes.trailing_zeros())?;
        let length = (bytes >> start).trailing_ones();
        bytes &= !span(start..start + length);
        let (start, length) = (start as usize, length as usize);
        packed += length;
        Some((start..start + length, packed - length..packed))
    })
}

/// The values of a line's bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Values([u8; LINE as usize]);

impl Default for Values {
    fn default() -> Values {
        Values([0; LINE as usize])
    }
}

impl Values {
    pub fn set(&mut self, bytes: u64, packed: &[u8]) {
        for (here, there) in runs(bytes) {
            // A copy of a known length needs no call.
            match here.len() {
                4 => self.0[here.start..][..4].copy_from_slice(&packed[there.start..][..4]),
                _ => self.0[here].copy_from_slice(&packed[there]),
            }
        }
    }

    pub fn copy(&mut self, from: &Values, bytes: u64) {
        runs(bytes).for_each(|(here, _)| self.0[here.clone()].copy_from_slice(&from.0[here]));
    }

    pub fn pack(&self, bytes: u64, packed: &mut Vec<u8>) {
        runs(bytes).for_each(|(here, _)| packed.extend_from_slice(&self.0[here]));
    }

    /// Those of `bytes` whose values differ.
    pub fn differing(&self, other: &Values, bytes: u64) -> u64 {
        let all = runs(bytes).flat_map(|(here, _)| here);
        all.fold(0, |set, byte| {
            set | u64::from(self.0[byte] != other.0[byte]) << byte
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl Kind {
    pub fn is_write(self) -> bool {
        matches!(self, Kind::Write | Kind::AtomicWrite)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Kind::AtomicRead | Kind::AtomicWrite)
    }

    /// The kinds that it conflicts with.
    pub fn rivals(self) -> &'static [Kind] {
        match self {
            Kind::Read => &[Kind::Write, Kind::AtomicWrite],
            Kind::Write => &[Kind::Read, Kind::Write, Kind::AtomicRead, Kind::AtomicWrite],
            Kind::AtomicRead => &[Kind::Write],
            Kind::AtomicWrite => &[Kind::Read, Kind::Write],
        }
    }
}

/// The work-item behind each byte: `base + (byte + phase) / pitch * step`, wrapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Items {
    base: u16,
    step: u16,
    pitch: u8,
    phase: u8,
}

/// For dividends below 4096, and a pitch of at most a line.
fn divide(dividend: u32, pitch: u8) -> u32 {
    const RECIPROCALS: [u32; 128] = {
        let (mut table, mut pitch) = ([0; 128], 1);
        while pitch < table.len() {
            table[pitch] = (1u32 << 20).div_ceil(pitch as u32);
            pitch += 1;
        }
        table
    };
    (dividend * RECIPROCALS[usize::from(pitch) % RECIPROCALS.len()]) >> 20
}

impl Items {
    pub fn one(item: u32) -> Items {
        Items {
            base: item as u16,
            step: 0,
            pitch: LINE as u8,
            phase: 0,
        }
    }

    /// `item` has the element that starts at byte `start`, which may lie up to 32 elements before
    /// the line. `pitch` is at most a line.
    pub fn spaced(start: i32, pitch: u32, item: u32, step: u16) -> Items {
        const BIAS: u32 = 32;
        let boundary = (BIAS * pitch).wrapping_add_signed(start);
        let index = divide(boundary + pitch - 1, pitch as u8);
        let base = (item as u16).wrapping_add((BIAS.wrapping_sub(index) as u16).wrapping_mul(step));
        Items {
            base,
            step,
            pitch: pitch as u8,
            phase: (index * pitch - boundary) as u8,
        }
    }

    /// The work-item at a byte, and the byte at which the next one starts.
    fn at(self, byte: u32) -> (u32, u32) {
        let index = divide(byte + u32::from(self.phase), self.pitch);
        let end = (index + 1) * u32::from(self.pitch) - u32::from(self.phase);
        (
            self.base
                .wrapping_add((index as u16).wrapping_mul(self.step))
                .into(),
            end.min(LINE),
        )
    }

    /// Splits a set of bytes wherever either mapping moves to another work-item.
    pub fn pieces(self, other: Items, mut bytes: u64) -> impl Iterator<Item = (u64, [u32; 2])> {
        from_fn(move || {
            let start = (bytes != 0).then(|| bytes.trailing_zeros())?;
            let ((first, first_end), (second, second_end)) = (self.at(start), other.at(start));
            let piece = bytes & span(start..first_end.min(second_end));
            bytes &= !piece;
            Some((piece, [first, second]))
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Stroke {
    pub bytes: u64,
    pub site: u32,
    pub items: Items,
    pub kind: Kind,
    /// What it is to other groups: an atomic is plain to those beyond its scope.
    pub outer_kind: Kind,
}

impl Stroke {
    /// Takes in other bytes of the same site, if one mapping gives the work-items of both.
    pub fn absorb(&mut self, later: &Stroke) -> bool {
        let (start, later_start) = (self.bytes.trailing_zeros(), later.bytes.trailing_zeros());
        if self.items != later.items {
            if self.items.step != 0 {
                if !self
                    .items
                    .pieces(later.items, later.bytes)
                    .all(|(_, [a, b])| a == b)
                {
                    return false;
                }
            } else {
                // Two single work-items set the pattern.
                let pitch = later_start.saturating_sub(start);
                let fits = |bytes: u64, start| bytes >> start >> pitch == 0;
                if later.items.step != 0
                    || !fits(self.bytes, start)
                    || !fits(later.bytes, later_start)
                {
                    return false;
                }
                let step = later.items.base.wrapping_sub(self.items.base);
                self.items = Items::spaced(start as i32, pitch, self.items.base.into(), step);
            }
        }
        self.bytes |= later.bytes;
        true
    }
}
