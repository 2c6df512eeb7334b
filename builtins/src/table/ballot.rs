//! Ballots, which hold one bit for each work-item of a sub-group in a `uint4`.

use clstep_ir::Scalar::{Int, UInt, ULong};
use clstep_ir::{Pattern, Team, Unary};

use super::collective::exchange;
use super::family::Family;
use super::work_item::{sub_group_local_id, sub_group_size, sub_group_width};
use crate::lane::{Lane, Lanes, Test};
use crate::site::Site;

/// The low and the high half of a ballot.
type Bits<'a> = [Lane<'a>; 2];

pub(super) fn find(name: &str) -> Option<Family> {
    // Of the work-item's own id and the sub-group's width, the ids from the first up to the second.
    let mask = |range: for<'a> fn(Lane<'a>, Lane<'a>) -> [Lane<'a>; 2]| {
        Family::fixed(&["uint4()"], move |s| {
            let [from, to] = range(sub_group_local_id(s), sub_group_width(s)).map(bits_below);
            words([0, 1].map(|half| to[half] & !from[half]))
        })
    };
    let count = |end: for<'a> fn(&Site<'a>) -> Lane<'a>| {
        Family::fixed(&["uint(uint4)"], move |s| {
            let [low, high] = given_below(s, end(s)).map(|half| half.unary(Unary::Popcount));
            vec![(low + high).to(UInt)]
        })
    };
    let search = |position: for<'a> fn(Bits<'a>) -> Lane<'a>| {
        Family::fixed(&["uint(uint4)"], move |s| {
            let bits = given_below(s, sub_group_width(s));
            let is_found = (bits[0] | bits[1]).differs(0);
            vec![undefined_unless(s, is_found, position(bits).to(UInt))]
        })
    };
    Some(match name {
        "get_sub_group_eq_mask" => mask(|id, _| [id, id + 1]),
        "get_sub_group_ge_mask" => mask(|id, width| [id, width]),
        "get_sub_group_gt_mask" => mask(|id, width| [id + 1, width]),
        "get_sub_group_le_mask" => mask(|id, _| [id.literal(0), id + 1]),
        "get_sub_group_lt_mask" => mask(|id, _| [id.literal(0), id]),
        "sub_group_ballot" => Family::fixed(&["uint4(int)"], |s| {
            let vote = s.scalar(0).differs(0).to(ULong);
            words([0, 64].map(|first| exchange(Team::Active, Pattern::Ballot, vote, first)))
        }),
        "sub_group_inverse_ballot" => Family::fixed(&["int(uint4)"], |s| {
            let bits = given(s).map(|half| exchange(Team::Active, Pattern::Uniform, half, 0));
            vec![bit(bits, sub_group_local_id(s))]
        }),
        "sub_group_ballot_bit_extract" => Family::fixed(&["int(uint4, uint)"], |s| {
            let index = s.scalar(1).to(ULong);
            let is_member = index.below(sub_group_size(s));
            vec![undefined_unless(s, is_member, bit(given(s), index))]
        }),
        "sub_group_ballot_bit_count" => count(sub_group_width),
        "sub_group_ballot_inclusive_scan" => count(|s| sub_group_local_id(s) + 1),
        "sub_group_ballot_exclusive_scan" => count(sub_group_local_id),
        "sub_group_ballot_find_lsb" => search(|[low, high]| {
            let in_high = high.unary(Unary::Ctz) + 64;
            low.unary(Unary::Ctz).unless(low.equals(0), in_high)
        }),
        "sub_group_ballot_find_msb" => search(|[low, high]| {
            let in_low = low.unary(Unary::Clz) + 64;
            high.literal(127) - high.unary(Unary::Clz).unless(high.equals(0), in_low)
        }),
        _ => return None,
    })
}

fn given<'a>(site: &Site<'a>) -> Bits<'a> {
    let words = site.lanes(0);
    [0, 2].map(|low| words[low].to(ULong) | (words[low + 1].to(ULong) << 32))
}

fn given_below<'a>(site: &Site<'a>, end: Lane<'a>) -> Bits<'a> {
    let (bits, mask) = (given(site), bits_below(end));
    [0, 1].map(|half| bits[half] & mask[half])
}

fn words(bits: Bits) -> Lanes {
    let words = bits.into_iter().flat_map(|half| [half, half >> 32]);
    words.map(|word| word.to(UInt)).collect()
}

fn bits_below(end: Lane) -> Bits {
    [0, 64].map(|first| {
        let count = end.max(first) - first;
        ((end.literal(1) << count) - 1).unless(count.at_least(64), -1)
    })
}

fn bit<'a>([low, high]: Bits<'a>, index: Lane<'a>) -> Lane<'a> {
    ((low.unless(index.at_least(64), high) >> index) & 1).to(Int)
}

/// A shuffle from the work-item itself or from none, since the checks follow a shuffle's result.
fn undefined_unless<'a>(site: &Site<'a>, is_defined: Test<'a>, x: Lane<'a>) -> Lane<'a> {
    let from = is_defined.select(sub_group_local_id(site), -1);
    exchange(Team::Active, Pattern::Shuffle, x, from)
}
