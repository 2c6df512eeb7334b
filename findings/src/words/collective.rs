//! The words for misused work-group and sub-group functions.

use super::{Words, item};
use crate::CollectiveMisuse;

pub(super) fn undefined_result(effect: &str) -> Words {
    let help = "a shuffle or a broadcast from a work-item that is inactive or outside the \
                sub-group gives such a result, as does a search of an empty ballot";
    let message = format!("an undefined result of a sub-group function {effect}");
    (message, Some(help.into()))
}

pub(super) fn misuse(misuse: CollectiveMisuse) -> Words {
    let (message, help) = match misuse {
        CollectiveMisuse::IdDiffers {
            id,
            other,
            other_id,
        } => (
            format!(
                "this broadcasts from id {id}, but from id {other_id} in work-item {}",
                item(other)
            ),
            "all must name the same work-item: use a shuffle or local memory to read from several",
        ),
        CollectiveMisuse::Differs(other) => (
            format!(
                "an argument that must be the same for all is not what work-item {} gave",
                item(other)
            ),
            "only the data may differ: not a block's start, a rotation's delta, a cluster's size \
             or an inverse ballot's bits",
        ),
        CollectiveMisuse::NoSuchMember { id, members } => (
            match id {
                u64::MAX => "this broadcasts from an id that is outside the group".into(),
                _ => format!(
                    "this broadcasts from id {id}, but the ids end at {}",
                    members - 1
                ),
            },
            "a broadcast takes a local id, counted from 0 within the work-group or sub-group",
        ),
        CollectiveMisuse::ClusterSize { size, most } => (
            format!("a cluster cannot have {size} work-items, in sub-groups of {most}"),
            "its size must be a power of two, and at most get_max_sub_group_size()",
        ),
        CollectiveMisuse::PartialSubGroup { members, most } => (
            format!("a block needs a full sub-group, but this has {members} of {most} work-items"),
            "make the size of the work-group a multiple of that of the sub-group",
        ),
        CollectiveMisuse::MisalignedBlock { align } => (
            format!("this block does not start at a multiple of {align} bytes"),
            "a block read of a buffer needs 4 bytes, a write 16, and a write to an image 4",
        ),
    };
    (message, Some(help.into()))
}
