//! The shuffles and rotations of a sub-group, Khronos' and Intel's.

use clstep_ir::Scalar::{Long, UInt, ULong};
use clstep_ir::{Binary, Pattern, Team};

use super::collective::exchange;
use super::family::Family;
use super::work_item::{sub_group_local_id, sub_group_width};
use crate::lane::{Lane, Lanes};
use crate::signature::NUMBERS;
use crate::site::Site;

/// The id to read from, given the work-item's own and the function's last argument.
type Source = for<'a> fn(Lane<'a>, Lane<'a>) -> Lane<'a>;

pub(super) fn find(name: &str) -> Option<Family> {
    let simple = |form: &str, source: Source| {
        Family::new(NUMBERS, &[form], move |s| {
            let from = source(sub_group_local_id(s), s.scalar(1).to(ULong));
            s.map_bits(|[x]| shuffle(x, from))
        })
    };
    let (scalar, vector, pair) = ("T(T, uint)", "Tn(Tn, uint)", ["Tn(Tn, Tn, uint)"]);
    Some(match name {
        "sub_group_shuffle" => simple(scalar, |_, index| index),
        "sub_group_shuffle_xor" => simple(scalar, |id, mask| id ^ mask),
        "sub_group_shuffle_up" => simple(scalar, |id, delta| id - delta),
        "sub_group_shuffle_down" => simple(scalar, |id, delta| id + delta),
        "sub_group_rotate" => Family::new(NUMBERS, &["T(T, int)"], |s| {
            vec![rotate(s, sub_group_width(s))]
        }),
        "sub_group_clustered_rotate" => Family::new(NUMBERS, &["T(T, int, uint)"], |s| {
            let size = s.scalar(2).to(ULong);
            // Its result is not needed: it checks the size.
            exchange(Team::Active, Pattern::ClusteredReduce, size, size);
            vec![rotate(s, size.max(1))]
        }),
        "intel_sub_group_shuffle" => simple(vector, |_, index| index),
        "intel_sub_group_shuffle_xor" => simple(vector, |id, mask| id ^ mask),
        "intel_sub_group_shuffle_down" => Family::new(NUMBERS, &pair, |s| {
            shuffle_pair(s, sub_group_local_id(s).to(UInt) + s.scalar(2))
        }),
        "intel_sub_group_shuffle_up" => Family::new(NUMBERS, &pair, |s| {
            let in_second = sub_group_local_id(s) + sub_group_width(s);
            shuffle_pair(s, in_second.to(UInt) - s.scalar(2))
        }),
        _ => return None,
    })
}

fn shuffle<'a>(x: Lane<'a>, from: Lane<'a>) -> Lane<'a> {
    exchange(Team::Active, Pattern::Shuffle, x, from)
}

fn rotate<'a>(site: &Site<'a>, cluster_size: Lane<'a>) -> Lane<'a> {
    let delta = exchange(Team::Active, Pattern::Uniform, site.scalar(1), 0).to(Long);
    let (id, size) = (sub_group_local_id(site).signed(), cluster_size.signed());
    let remainder = (id + delta).binary(Binary::SRem, size);
    let offset = remainder.unless(remainder.below(0), remainder + size);
    shuffle(site.scalar(0), id / size * size + offset)
}

/// `index` runs through the sub-group's first arguments, and on through its second ones.
fn shuffle_pair<'a>(site: &Site<'a>, index: Lane<'a>) -> Lanes<'a> {
    let width = sub_group_width(site).to(UInt);
    let (is_first, in_second) = (index.below(width), index - width);
    site.map_bits(|[x, y]| is_first.select(shuffle(x, index), shuffle(y, in_second)))
}
