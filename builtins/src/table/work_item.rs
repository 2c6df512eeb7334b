//! A work-item's ids and sizes, and barriers.

use clstep_ir::Scalar::ULong;
use clstep_ir::{Op, Query, Team, memory};

use super::family::Family;
use crate::lane::Lane;
use crate::site::Site;

const BARRIERS: &[&str] = &["void(uint)", "void(uint, int)"];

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
        "get_sub_group_local_id" => derived("uint()", sub_group_local_id),
        "get_sub_group_size" => derived("uint()", sub_group_size),
        "get_num_sub_groups" => derived("uint()", |s| sub_group_count(s, Query::LocalSize)),
        "get_enqueued_num_sub_groups" => {
            derived("uint()", |s| sub_group_count(s, Query::EnqueuedLocalSize))
        }
        "barrier" => barrier(Team::WorkGroup, &BARRIERS[..1]),
        "work_group_barrier" => barrier(Team::WorkGroup, BARRIERS).since(200),
        "sub_group_barrier" => barrier(Team::SubGroup, BARRIERS),
        _ => return None,
    })
}

pub(super) fn ask<'a>(site: &Site<'a>, query: Query, dimension: u32) -> Lane<'a> {
    site.code
        .compute(ULong, Op::WorkItem(query), &[site.uint(dimension)])
}

fn volume<'a>(site: &Site<'a>, size: Query) -> Lane<'a> {
    ask(site, size, 0) * ask(site, size, 1) * ask(site, size, 2)
}

/// The position of a point when a box of these sizes is laid out by rows.
pub(super) fn linear<'a>(
    site: &Site<'a>,
    size: Query,
    count: u32,
    at: impl Fn(u32) -> Lane<'a>,
) -> Lane<'a> {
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

pub(super) fn sub_group_width<'a>(site: &Site<'a>) -> Lane<'a> {
    ask(site, Query::MaxSubGroupSize, 0)
}

/// The linear local id of the sub-group's first member.
fn sub_group_start<'a>(site: &Site<'a>) -> Lane<'a> {
    let width = sub_group_width(site);
    local_id(site) / width * width
}

pub(super) fn sub_group_local_id<'a>(site: &Site<'a>) -> Lane<'a> {
    local_id(site) - sub_group_start(site)
}

pub(super) fn sub_group_size<'a>(site: &Site<'a>) -> Lane<'a> {
    sub_group_width(site).min(volume(site, Query::LocalSize) - sub_group_start(site))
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
