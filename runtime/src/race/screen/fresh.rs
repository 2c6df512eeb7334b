//! The usual group reaches only granules that have no marks yet, and each by one work-item. One pass
//! shows that, and sets the marks.

use std::ops::ControlFlow;

use super::log::{Log, Pattern, Patterns, Touch};
use super::marks::{Marks, WRITTEN, plane_of, words};
use crate::race::AccessKind;

/// How far from a read its work-items' write of the same bytes is looked for, in touches.
const NEARBY: usize = 6;

/// If the group is not like that, the marks are left as they were.
pub(super) fn mark_if_fresh(memories: &mut [Marks], log: &Log, patterns: &Patterns) -> bool {
    let mut count = 0;
    let set = each_batch(memories, log, patterns, |marks, own, batch| {
        let others =
            (marks.planes.iter().enumerate()).filter(|&(it, plane)| it != own && !plane.is_empty());
        for (_, plane) in others {
            if batch
                .iter()
                .fold(0, |met, &(at, bits)| met | plane[at as usize] & bits)
                != 0
            {
                return ControlFlow::Break(());
            }
        }
        marks.open(own);
        let plane = &mut marks.planes[own][..];
        let met = batch.iter().position(|&(at, bits)| {
            let word = &mut plane[at as usize];
            let is_met = *word & bits != 0;
            if !is_met {
                *word |= bits;
            }
            is_met
        });
        count += met.unwrap_or(batch.len());
        met.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    });
    if set.is_break() {
        let _ = each_batch(memories, log, patterns, |marks, own, batch| {
            (batch.iter().take(count))
                .for_each(|&(at, bits)| marks.planes[own][at as usize] &= !bits);
            count = count.saturating_sub(batch.len());
            if count == 0 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
    }
    set.is_continue()
}

/// Shows `visit` the marks to set in one plane, a few at a time, as the indices of words with their
/// bits. It stops at a touch whose lanes all take the same bytes.
#[inline(always)]
fn each_batch(
    memories: &mut [Marks],
    log: &Log,
    patterns: &Patterns,
    mut visit: impl FnMut(&mut Marks, usize, &[(u32, u32)]) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let mut batch = [(0, 0); u32::BITS as usize];
    for (index, touch) in log.touches.iter().enumerate() {
        let (pattern, slot) = patterns.with_slot(touch.pattern);
        let (marks, own) = (&mut memories[slot], plane_of(pattern.kind));
        if pattern.stride == Some(0) && !touch.mask.is_power_of_two() {
            return ControlFlow::Break(());
        } else if own != WRITTEN && is_updated(marks, log, patterns, index) {
            continue;
        }
        let (shift, base, mut count) = (marks.shift, pattern.base, 0);
        if log.are_single_granules(touch, pattern, shift) {
            for (_, offset) in log.lane_offsets(touch, pattern) {
                let granule = (base + u64::from(offset)) >> shift;
                // There is room for all lanes: the remainder only spares a bounds check.
                batch[count % batch.len()] = (marks.index_of(granule / 32), 1 << (granule % 32));
                count += 1;
            }
        } else {
            for (bytes, _) in log.spans(touch, pattern) {
                for (word, bits) in words(bytes, shift) {
                    if count == batch.len() {
                        visit(marks, own, &batch[..std::mem::take(&mut count)])?;
                    }
                    batch[count] = (marks.index_of(word), bits);
                    count += 1;
                }
            }
        }
        visit(marks, own, &batch[..count])?;
    }
    ControlFlow::Continue(())
}

/// Whether each lane of a touch also writes the same bytes, as in `x += y`. Whatever conflicts with the
/// touch then conflicts with that write, once writes to its memory conflict with each other.
#[inline]
pub(super) fn is_updated(marks: &Marks, log: &Log, patterns: &Patterns, index: usize) -> bool {
    if !marks.conflicts(WRITTEN, WRITTEN) {
        return false;
    }
    let (touch, touches) = (&log.touches[index], &log.touches);
    let place = |it: &Pattern| (it.memory, it.base, it.size, it.stride);
    let own = &patterns[touch.pattern];
    let is_its_batch = |other: &&Touch| other.first_item == touch.first_item;
    let writes_it = |write: &Touch| {
        let other = &patterns[write.pattern];
        other.kind == AccessKind::Write
            && touch.mask & !write.mask == 0
            && place(other) == place(own)
            && log.has_same_offsets(touch, write, own)
    };
    for write in touches[index + 1..]
        .iter()
        .take(NEARBY)
        .take_while(is_its_batch)
    {
        if writes_it(write) {
            return true;
        }
    }
    (touches[..index]
        .iter()
        .rev()
        .take(NEARBY)
        .take_while(is_its_batch))
    .any(writes_it)
}
