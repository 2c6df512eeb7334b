//! What one site did to one line of memory: which bytes it reached, and by which work-items.
//!
//! Neighbouring work-items mostly take evenly spaced elements, so one record holds them all.

use std::iter::from_fn;
use std::ops::Range;

/// The bytes in a line. A set of them is a `u64`.
pub(super) const LINE: u32 = 64;

/// The bytes of a range that is not empty.
pub(super) fn span(range: Range<u32>) -> u64 {
    u64::MAX >> (LINE - (range.end - range.start)) << range.start
}

/// Each run of neighbouring bytes in a set, with the place of its values if the set's are packed.
pub(super) fn runs(mut bytes: u64) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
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
    #[inline]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum AccessKind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl AccessKind {
    pub fn new(is_write: bool, is_atomic: bool) -> AccessKind {
        match (is_write, is_atomic) {
            (false, false) => AccessKind::Read,
            (true, false) => AccessKind::Write,
            (false, true) => AccessKind::AtomicRead,
            (true, true) => AccessKind::AtomicWrite,
        }
    }

    pub fn is_write(self) -> bool {
        matches!(self, AccessKind::Write | AccessKind::AtomicWrite)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, AccessKind::AtomicRead | AccessKind::AtomicWrite)
    }

    /// The kinds that it conflicts with.
    pub fn conflicting(self) -> &'static [AccessKind] {
        match self {
            AccessKind::Read => &[AccessKind::Write, AccessKind::AtomicWrite],
            AccessKind::Write => &[
                AccessKind::Read,
                AccessKind::Write,
                AccessKind::AtomicRead,
                AccessKind::AtomicWrite,
            ],
            AccessKind::AtomicRead => &[AccessKind::Write],
            AccessKind::AtomicWrite => &[AccessKind::Read, AccessKind::Write],
        }
    }
}

/// The work-item behind each byte: `base + (byte + phase) / pitch * step`, wrapping.
///
/// The four numbers share one word, which is built, copied and compared at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Items(pub u64);

/// For dividends below 4096, and a pitch of at most a line.
fn divide(dividend: u32, pitch: u32) -> u32 {
    const RECIPROCALS: [u32; 128] = {
        let (mut table, mut pitch) = ([0; 128], 1);
        while pitch < table.len() {
            table[pitch] = (1u32 << 20).div_ceil(pitch as u32);
            pitch += 1;
        }
        table
    };
    (dividend * RECIPROCALS[pitch as usize % RECIPROCALS.len()]) >> 20
}

impl Items {
    fn new(base: u32, step: u32, pitch: u32, phase: u32) -> Items {
        let parts = [base, step, pitch, phase].map(|part| u64::from(part as u16));
        Items(parts[0] | parts[1] << 16 | parts[2] << 32 | parts[3] << 48)
    }

    fn parts(self) -> [u32; 4] {
        [0, 16, 32, 48].map(|shift| u32::from((self.0 >> shift) as u16))
    }

    pub fn one(item: u32) -> Items {
        Items::new(item, 0, LINE, 0)
    }

    /// The work-item, if all bytes have the same one.
    fn only(self) -> Option<u32> {
        let [base, step, ..] = self.parts();
        (step == 0).then_some(base)
    }

    /// `item` has the element that starts at byte `start`, which may lie up to 32 elements before
    /// the line. `pitch` is at most a line.
    pub fn spaced(start: i32, pitch: u32, item: u32, step: u32) -> Items {
        const BIAS: u32 = 32;
        let boundary = (BIAS * pitch).wrapping_add_signed(start);
        let index = divide(boundary + pitch - 1, pitch);
        let base = item.wrapping_add(BIAS.wrapping_sub(index).wrapping_mul(step));
        Items::new(base, step, pitch, index * pitch - boundary)
    }

    /// The work-item at a byte, and the byte at which the next one starts.
    fn at(self, byte: u32) -> (u32, u32) {
        let [base, step, pitch, phase] = self.parts();
        let index = divide(byte + phase, pitch);
        (
            (base + index * step) & 0xffff,
            LINE.min((index + 1) * pitch - phase),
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

/// What sets an access apart from others of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Special {
    None,
    /// A read of bytes that the same work-item has written.
    ReadBack,
    /// An atomic whose scope is its sub-group. Its kind is plain, as it is to all other work-items.
    SubGroupAtomic,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Access {
    pub bytes: u64,
    pub site: u32,
    pub items: Items,
    pub kind: AccessKind,
    /// What it is to other groups: an atomic is plain to those beyond its scope.
    pub outer_kind: AccessKind,
    pub special: Special,
}

impl Access {
    pub fn is_atomic(&self) -> bool {
        self.kind.is_atomic() || self.special == Special::SubGroupAtomic
    }

    /// Whether it differs from the other only in its bytes and its work-items.
    #[inline]
    pub fn is_like(&self, other: &Access) -> bool {
        let traits = |it: &Access| (it.site, it.kind, it.outer_kind, it.special);
        traits(self) == traits(other)
    }

    /// Takes in other bytes of the same site, if one mapping gives the work-items of both.
    #[inline]
    pub fn absorb(&mut self, later: &Access) -> bool {
        let (start, later_start) = (self.bytes.trailing_zeros(), later.bytes.trailing_zeros());
        match (self.items.only(), later.items.only()) {
            _ if self.items == later.items => {}
            (None, Some(item)) => {
                let (expected, end) = self.items.at(later_start);
                if item != expected || later.bytes & !span(0..end) != 0 {
                    return false;
                }
            }
            // Two single work-items set the pattern.
            (Some(first), Some(second)) => {
                let pitch = later_start.saturating_sub(start);
                if (self.bytes >> start | later.bytes >> later_start) >> pitch != 0 {
                    return false;
                }
                self.items = Items::spaced(start as i32, pitch, first, second.wrapping_sub(first));
            }
            (_, None) => return false,
        }
        self.bytes |= later.bytes;
        true
    }
}
