//! Which of a launch's arguments can reach the same bytes.

use std::collections::BTreeMap;
use std::sync::Arc;

use clstep_ir::address::Allocation;

use crate::Launch;

/// For each parameter and given shared allocation that has memory: the first of those that overlap
/// it, directly or through others. Programs that carve everything from one buffer are common, and
/// their ranges mostly lie apart.
pub(crate) fn first_aliases(launch: &Launch) -> BTreeMap<Allocation, Allocation> {
    let parameters = (0..launch.args.len() as u32).map(Allocation::Parameter);
    let shared = (0..launch.shared.given_count()).map(Allocation::Shared);
    let range = |allocation| {
        let view = launch.view_of(allocation)?;
        let buffer = Arc::as_ptr(&view.buffer).addr();
        Some((buffer, view.offset, view.offset + view.size, allocation))
    };
    let mut ranges: Vec<_> = parameters.chain(shared).filter_map(range).collect();
    ranges.sort_unstable();
    let (mut firsts, mut rest) = (BTreeMap::new(), &ranges[..]);
    while let [(buffer, _, first_end, allocation), others @ ..] = rest {
        let (mut end, mut first, mut count) = (*first_end, *allocation, 1);
        for &(own_buffer, own_start, own_end, own) in others {
            if own_buffer != *buffer || own_start >= end {
                break;
            }
            (end, first, count) = (end.max(own_end), first.min(own), count + 1);
        }
        firsts.extend(rest[..count].iter().map(|range| (range.3, first)));
        rest = &rest[count..];
    }
    firsts
}
