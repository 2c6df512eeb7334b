//! A work-item's ids and sizes, barriers, and the functions of work-groups and sub-groups.

use clstep_ir::Scalar::{self, Double, Float, Half, Int, Long, UInt, ULong};
use clstep_ir::{Combine, Op, Pattern, Query, Team, memory};

use super::family::Family;
use crate::lane::Lane;
use crate::site::Site;

const SHARED: &[Scalar] = &[Int, UInt, Long, ULong, Half, Float, Double];

pub(super) fn find(name: &str) -> Option<Family> {
    let by_dimension = |query| {
        Family::fixed(&["size_t(uint)"], move |s| {
            vec![s.code.compute(ULong, Op::WorkItem(query), &[s.raw(0)])]
        })
    };
    let derived = |form: &str, f: for<'a> fn(&Site<'a>) -> Lane<'a>| {
        Family::fixed(&[form], move |s| vec![f(s).to(s.result().0)])
    };
    Some(match name {
        "get_global_size" => by_dimension(Query::GlobalSize),
        "get_global_id" => by_dimension(Query::GlobalId),
        "get_global_offset" => by_dimension(Query::GlobalOffset),
        "get_local_size" => by_dimension(Query::LocalSize),
        "get_enqueued_local_size" => by_dimension(Query::EnqueuedLocalSize).since(200),
        "get_local_id" => by_dimension(Query::LocalId),
        "get_num_groups" => by_dimension(Query::NumGroups),
        "get_group_id" => by_dimension(Query::GroupId),
        "get_work_dim" => derived("uint()", |s| ask(s, Query::WorkDim, 0)),
        "get_local_linear_id" => derived("size_t()", local_id).since(200),
        "get_global_linear_id" => derived("size_t()", global_id).since(200),
        "get_max_sub_group_size" => derived("uint()", sub_group_width),
        "get_sub_group_id" => derived("uint()", |s| local_id(s) / sub_group_width(s)),
        "get_sub_group_local_id" => derived("uint()", |s| local_id(s) - sub_group_start(s)),
        "get_sub_group_size" => derived("uint()", |s| {
            sub_group_width(s).min(volume(s, Query::LocalSize) - sub_group_start(s))
        }),
        "get_num_sub_groups" => derived("uint()", |s| sub_group_count(s, Query::LocalSize)),
        "get_enqueued_num_sub_groups" => {
            derived("uint()", |s| sub_group_count(s, Query::EnqueuedLocalSize))
        }
        "barrier" => barrier(Team::WorkGroup, &["void(uint)"]),
        _ => match name.split_once("_group_")? {
            ("work", rest) => of_team(Team::WorkGroup, rest)?.since(200),
            ("sub", rest) => of_team(Team::SubGroup, rest)?,
            _ => return None,
        },
    })
}

fn ask<'a>(site: &Site<'a>, query: Query, dimension: u32) -> Lane<'a> {
    site.code
        .compute(ULong, Op::WorkItem(query), &[site.uint(dimension)])
}

fn volume<'a>(site: &Site<'a>, size: Query) -> Lane<'a> {
    ask(site, size, 0) * ask(site, size, 1) * ask(site, size, 2)
}

/// The position of a point when a box of these sizes is laid out by rows.
fn linear<'a>(site: &Site<'a>, size: Query, count: u32, at: impl Fn(u32) -> Lane<'a>) -> Lane<'a> {
    (0..count - 1)
        .rev()
        .fold(at(count - 1), |outer, d| outer * ask(site, size, d) + at(d))
}

fn local_id<'a>(site: &Site<'a>) -> Lane<'a> {
    ask(site, Query::LocalLinearId, 0)
}

fn global_id<'a>(site: &Site<'a>) -> Lane<'a> {
    let at = |d| ask(site, Query::GlobalId, d) - ask(site, Query::GlobalOffset, d);
    linear(site, Query::GlobalSize, 3, at)
}

fn sub_group_width<'a>(site: &Site<'a>) -> Lane<'a> {
    ask(site, Query::MaxSubGroupSize, 0)
}

/// The linear local id of the sub-group's first member.
fn sub_group_start<'a>(site: &Site<'a>) -> Lane<'a> {
    let width = sub_group_width(site);
    local_id(site) / width * width
}

fn sub_group_count<'a>(site: &Site<'a>, size: Query) -> Lane<'a> {
    let width = sub_group_width(site);
    (volume(site, size) + width - 1) / width
}

fn barrier(team: Team, forms: &[&str]) -> Family {
    Family::fixed(forms, move |s| {
        let scope = match s.arg_count() {
            1 => s.uint(team.scope()),
            _ => s.raw(1),
        };
        s.effect(
            Op::Barrier(team),
            &[s.raw(0), s.uint(memory::ACQ_REL), scope],
        )
    })
}

fn of_team(team: Team, name: &str) -> Option<Family> {
    let vote = |combine| {
        Family::fixed(&["int(int)"], move |s| {
            vec![combined(
                team,
                Pattern::Reduce,
                combine,
                s.scalar(0).differs(0).to(Int),
            )]
        })
    };
    Some(match name {
        "barrier" => barrier(team, &["void(uint)", "void(uint, int)"]),
        "all" => vote(Combine::UMin),
        "any" => vote(Combine::UMax),
        "broadcast" => broadcast(team),
        _ => {
            let (pattern, operation) = name.rsplit_once('_')?;
            let pattern = match pattern {
                "reduce" => Pattern::Reduce,
                "scan_inclusive" => Pattern::ScanInclusive,
                "scan_exclusive" => Pattern::ScanExclusive,
                _ => return None,
            };
            let (signed, unsigned) = match operation {
                "add" => (Combine::Add, Combine::Add),
                "min" => (Combine::SMin, Combine::UMin),
                "max" => (Combine::SMax, Combine::UMax),
                _ => return None,
            };
            Family::new(SHARED, &["T(T)"], move |s| {
                s.map(|[x]| combined(team, pattern, x.by_kind(signed, signed, unsigned), x))
            })
        }
    })
}

fn combined(team: Team, pattern: Pattern, combine: Combine, x: Lane) -> Lane {
    let unused = x.code.constant(ULong, 0);
    x.code.compute(
        x.scalar,
        Op::Collective {
            team,
            pattern,
            combine,
        },
        &[x.value, unused.value],
    )
}

fn broadcast(team: Team) -> Family {
    let forms: &[&str] = match team {
        Team::WorkGroup => &[
            "T(T, size_t)",
            "T(T, size_t, size_t)",
            "T(T, size_t, size_t, size_t)",
        ],
        Team::SubGroup => &["T(T, uint)"],
    };
    Family::new(SHARED, forms, move |s| {
        let at = |d| s.scalar(1 + d as usize).to(ULong);
        let member = linear(s, Query::LocalSize, s.arg_count() as u32 - 1, at);
        let op = Op::Collective {
            team,
            pattern: Pattern::Broadcast,
            combine: Combine::Add,
        };
        let x = s.scalar(0).widened();
        vec![
            s.code
                .compute(x.scalar, op, &[x.value, member.value])
                .to(s.result().0),
        ]
    })
}
