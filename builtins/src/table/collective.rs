//! Votes, broadcasts, reductions and scans: of a work-group, of a sub-group, or of the active
//! work-items of a sub-group.

use clstep_ir::Scalar::{self, Double, Float, Half, Int, Long, UInt, ULong};
use clstep_ir::{Combine, Op, Pattern, Query, Team};

use super::family::Family;
use super::work_item::{ask, linear, sub_group_local_id};
use crate::lane::{Lane, Operand};
use crate::signature::{INTEGERS, NUMBERS};
use crate::site::Site;

const OF_WORK_GROUPS: &[Scalar] = &[Int, UInt, Long, ULong, Half, Float, Double];

pub(super) fn find(name: &str) -> Option<Family> {
    Some(match name.split_once("_group_")? {
        ("work", "broadcast") => work_group_broadcast().since(200),
        ("work", rest) => vote_or_arithmetic(Team::WorkGroup, rest)?.since(200),
        ("sub" | "intel_sub", "broadcast") => sub_group_broadcast(Team::SubGroup),
        ("sub", "non_uniform_broadcast") => sub_group_broadcast(Team::Active),
        ("sub", "broadcast_first") => {
            Family::new(NUMBERS, &["T(T)"], |s| vec![of_first(s, s.scalar(0))])
        }
        ("sub", "elect") => Family::fixed(&["int()"], |s| {
            vec![sub_group_local_id(s).equals(first_active(s)).to(Int)]
        }),
        ("sub", "non_uniform_all_equal") => Family::new(NUMBERS, &["int(T)"], |s| {
            let x = s.scalar(0).widened();
            let is_equal = x.equals(of_first(s, x)).to(Int);
            vec![reduce(Team::Active, Combine::And, is_equal)]
        }),
        ("sub", rest) if let Some(operation) = rest.strip_prefix("clustered_reduce_") => {
            arithmetic(Team::Active, Pattern::ClusteredReduce, operation)?
        }
        ("sub", rest) => match rest.strip_prefix("non_uniform_") {
            Some(rest) => vote_or_arithmetic(Team::Active, rest)?,
            None => vote_or_arithmetic(Team::SubGroup, rest)?,
        },
        ("intel_sub", rest) if !matches!(rest, "all" | "any") => {
            vote_or_arithmetic(Team::SubGroup, rest)?
        }
        _ => return None,
    })
}

/// A collective that combines nothing. A literal argument is a `ulong`.
pub(super) fn exchange<'a>(
    team: Team,
    pattern: Pattern,
    x: Lane<'a>,
    argument: impl Operand<'a>,
) -> Lane<'a> {
    collective(team, pattern, Combine::Add, x, argument)
}

fn collective<'a>(
    team: Team,
    pattern: Pattern,
    combine: Combine,
    x: Lane<'a>,
    argument: impl Operand<'a>,
) -> Lane<'a> {
    let argument = x.code.constant(ULong, 0).literal(argument).to(ULong);
    let op = Op::Collective {
        team,
        pattern,
        combine,
    };
    x.code.compute(x.scalar, op, &[x.value, argument.value])
}

fn reduce(team: Team, combine: Combine, x: Lane) -> Lane {
    collective(team, Pattern::Reduce, combine, x, 0)
}

fn first_active<'a>(site: &Site<'a>) -> Lane<'a> {
    reduce(Team::Active, Combine::UMin, sub_group_local_id(site))
}

fn of_first<'a>(site: &Site<'a>, x: Lane<'a>) -> Lane<'a> {
    exchange(Team::Active, Pattern::Broadcast, x, first_active(site))
}

fn vote_or_arithmetic(team: Team, name: &str) -> Option<Family> {
    let patterns = [
        ("reduce_", Pattern::Reduce),
        ("scan_inclusive_", Pattern::ScanInclusive),
        ("scan_exclusive_", Pattern::ScanExclusive),
    ];
    match name {
        "all" => Some(logical(team, Pattern::Reduce, Combine::And)),
        "any" => Some(logical(team, Pattern::Reduce, Combine::Or)),
        _ => patterns
            .into_iter()
            .find_map(|(prefix, pattern)| arithmetic(team, pattern, name.strip_prefix(prefix)?)),
    }
}

fn arithmetic(team: Team, pattern: Pattern, operation: &str) -> Option<Family> {
    let numbers = match team {
        Team::WorkGroup => OF_WORK_GROUPS,
        Team::SubGroup | Team::Active => NUMBERS,
    };
    let (scalars, [signed, unsigned]) = match operation {
        "add" => (numbers, [Combine::Add; 2]),
        "min" => (numbers, [Combine::SMin, Combine::UMin]),
        "max" => (numbers, [Combine::SMax, Combine::UMax]),
        _ if team != Team::Active => return None,
        "mul" => (numbers, [Combine::Mul; 2]),
        _ => match operation.strip_prefix("logical_") {
            Some(operation) => return Some(logical(team, pattern, bitwise(operation)?)),
            None => (INTEGERS, [bitwise(operation)?; 2]),
        },
    };
    Some(Family::new(scalars, &[form(pattern, "T")], move |s| {
        s.map(|[x]| {
            let combine = x.by_kind(signed, signed, unsigned);
            collective(team, pattern, combine, x, cluster_size(s))
        })
    }))
}

fn bitwise(operation: &str) -> Option<Combine> {
    match operation {
        "and" => Some(Combine::And),
        "or" => Some(Combine::Or),
        "xor" => Some(Combine::Xor),
        _ => None,
    }
}

fn logical(team: Team, pattern: Pattern, combine: Combine) -> Family {
    Family::fixed(&[form(pattern, "int")], move |s| {
        let truth = s.scalar(0).differs(0).to(Int);
        // An exclusive scan may give the identity of `And`, which has all bits set.
        vec![collective(team, pattern, combine, truth, cluster_size(s)) & 1]
    })
}

fn form(pattern: Pattern, ty: &str) -> String {
    match pattern {
        Pattern::ClusteredReduce => format!("{ty}({ty}, uint)"),
        _ => format!("{ty}({ty})"),
    }
}

/// 0 for a function that has no clusters.
fn cluster_size<'a>(site: &Site<'a>) -> Lane<'a> {
    match site.arg_count() {
        2 => site.scalar(1),
        _ => site.code.constant(UInt, 0),
    }
}

fn sub_group_broadcast(team: Team) -> Family {
    Family::new(NUMBERS, &["Tn(Tn, uint)"], move |s| {
        s.map_bits(|[x, id]| exchange(team, Pattern::Broadcast, x, id))
    })
}

fn work_group_broadcast() -> Family {
    let forms = [
        "T(T, size_t)",
        "T(T, size_t, size_t)",
        "T(T, size_t, size_t, size_t)",
    ];
    Family::new(OF_WORK_GROUPS, &forms, |s| {
        let (count, at) = (s.arg_count() as u32 - 1, |d| s.scalar(1 + d as usize));
        // An id past the end of a row must not name a work-item of the next.
        let id = (0..count - 1).fold(linear(s, Query::LocalSize, count, at), |id, d| {
            id.unless(at(d).at_least(ask(s, Query::LocalSize, d)), -1)
        });
        vec![exchange(
            Team::WorkGroup,
            Pattern::Broadcast,
            s.scalar(0),
            id,
        )]
    })
}
