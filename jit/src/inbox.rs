//! Where generated code leaves the accesses that the race check has to see.
//!
//! A call of the hook would cost more than the check does. Each access is a [`Notice`] instead,
//! followed by its lanes' offsets where those are not evenly spaced, and by the values that it
//! writes. The runtime reads the notices in bulk.

use clstep_ir::Ty;
use clstep_passes::Spread;

use crate::lane_size;

/// Small enough to stay in the nearest cache.
pub const INBOX_SIZE: usize = 8192;

#[repr(C, align(16))]
pub struct Inbox {
    pub bytes: [u8; INBOX_SIZE],
    pub used: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Notice {
    /// One whose action is [`Action::Watch`](crate::Action::Watch).
    pub site: u32,
    pub lanes: u32,
    pub first_item: u32,
    /// The allocation's.
    pub number: u32,
    /// The uniform part of the offset, or the first lane's offset.
    pub base: i64,
    /// The first lane's index, if the offset is scaled and has a stride.
    pub index: u32,
}

/// What follows a notice. The values are laid out as the hook's operands are.
#[derive(Clone, Copy, Debug)]
pub struct NoticeLayout {
    pub offsets: Spread,
    pub values_at: u32,
    pub size: u32,
}

impl NoticeLayout {
    /// `None` if it is too large.
    pub(crate) fn new(offsets: Spread, values: &[Ty], lanes: usize) -> Option<NoticeLayout> {
        let for_each_lane = match offsets {
            Spread::Varying => 8,
            Spread::Scaled { stride: None, .. } => 4,
            _ => 0,
        };
        let values_at = size_of::<Notice>() + for_each_lane * lanes;
        let values = values.split_last().map_or(0, |(&last, others)| {
            (8 * others.len() + lane_size(last)) * lanes
        });
        let size = (values_at + values).next_multiple_of(16);
        (size <= INBOX_SIZE / 2).then_some(NoticeLayout {
            offsets,
            values_at: values_at as u32,
            size: size as u32,
        })
    }
}
