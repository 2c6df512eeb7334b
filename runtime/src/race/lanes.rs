//! Splits one access by many work-items into accesses to single lines.

use super::access::{AccessKind, Items, LINE, span};

/// One access of the source, by up to 32 neighbouring work-items.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lanes<'a> {
    pub site: u32,
    pub memory: u32,
    pub first_item: u32,
    /// Bit `l` says that work-item `first_item + l` takes part.
    pub mask: u32,
    /// By lane. Those that take part are in bounds.
    pub offsets: &'a [u64],
    pub size: u32,
    /// An atomic here is relaxed, swaps nothing, and has all who can reach its memory in its scope.
    pub kind: AccessKind,
    /// For a plain write, `size` bytes for each lane.
    pub values: &'a [u8],
}

/// What some work-items do to one line.
pub(super) struct Part<'a> {
    pub line: u64,
    pub bytes: u64,
    pub items: Items,
    /// For a write, it starts with the values of those bytes.
    pub values: &'a [u8],
}

impl<'a> Lanes<'a> {
    /// Where several lanes take the same bytes, `visit` is shown them until it has returned `true`
    /// twice.
    #[inline]
    pub(super) fn split(&self, mut visit: impl FnMut(Part<'a>) -> bool) {
        let Lanes { offsets, size, .. } = *self;
        let mut touch = |at: u64, bytes, items, first_value: usize| {
            let (line, values) = (
                at / u64::from(LINE),
                self.values.get(first_value..).unwrap_or_default(),
            );
            visit(Part {
                line,
                bytes,
                items,
                values,
            })
        };
        let mut left = u64::from(self.mask);
        while left != 0 {
            let lane = left.trailing_zeros() as usize;
            let available = &offsets[lane..][..(left >> lane).trailing_ones() as usize];
            let (count, pitch) = progression(available, size);
            left &= u64::MAX << (lane + count);

            let (start, item) = (offsets[lane], self.first_item + lane as u32);
            let (first, first_value) = (start as u32 % LINE, lane * size as usize);
            let items = |first| match count {
                1 => Items::one(item),
                _ => Items::spaced(first, pitch, item, 1),
            };
            if count > 1 && pitch == 0 {
                let mut needed = 2;
                for index in 0..count {
                    let items = Items::one(item + index as u32);
                    let first_value = first_value + index * size as usize;
                    let mut counts = true;
                    for (done, bytes) in lines(start, size.into()) {
                        counts &= touch(start + done, bytes, items, first_value + done as usize);
                    }
                    needed -= usize::from(counts);
                    if needed == 0 {
                        break;
                    }
                }
            } else if count > 1 && pitch > size {
                let element = span(first..first + size);
                let bytes = (0..count as u32).fold(0, |bytes, i| bytes | element << (i * pitch));
                touch(start, bytes, items(first as i32), first_value);
            } else {
                for (done, bytes) in lines(start, count as u64 * u64::from(size)) {
                    let first = bytes.trailing_zeros() as i32 - done as i32;
                    touch(
                        start + done,
                        bytes,
                        items(first),
                        first_value + done as usize,
                    );
                }
            }
        }
    }
}

/// Splits a range by lines. Gives each part's distance from the start, and its bytes.
fn lines(start: u64, length: u64) -> impl Iterator<Item = (u64, u64)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (before, first) = (done, (start + done) as u32 % LINE);
        done = length.min(before + u64::from(LINE - first));
        (done > before).then(|| (before, span(first..first + (done - before) as u32)))
    })
}

/// How many of the first offsets are evenly spaced in a way that accesses can hold, and their
/// distance. Elements with gaps between them must share a line.
fn progression(offsets: &[u64], size: u32) -> (usize, u32) {
    let (line, size) = (u64::from(LINE), u64::from(size));
    let [first, second, ..] = *offsets else {
        return (1, 0);
    };
    let pitch = second.wrapping_sub(first);
    if pitch > line || (1..size).contains(&pitch) {
        return (1, 0);
    }
    let limit = if pitch > size {
        (first / line + 1) * line
    } else {
        u64::MAX
    };
    let mut count = 1;
    while offsets
        .get(count)
        .is_some_and(|&at| at == first + count as u64 * pitch && at + size <= limit)
    {
        count += 1;
    }
    (count, pitch as u32)
}
