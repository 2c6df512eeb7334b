//! What can stop a launch: breakpoints, watchpoints and findings.

use std::ops::Range;
use std::sync::Arc;

use clstep_ir::address;
use clstep_runtime::Launch;
use rustc_hash::FxHashMap;

use crate::expression::Expression;
use crate::{DebugProgram, PointId};

/// How far a work-item has got with the statement at its stop point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// It has just come there, which is when a breakpoint stops it.
    Arrived,
    /// It is past any breakpoint there, but the statement has changed nothing yet.
    Started,
    /// The statement is partly done, as at a barrier or after a watched access.
    Midway,
}

#[derive(Default)]
pub struct StopConditions {
    /// By the point at which work-items halt for them.
    pub breakpoints: FxHashMap<PointId, Vec<ArmedBreakpoint>>,
    pub watched: Vec<WatchedRange>,
    /// Whether a work-item that finishes stops the launch.
    pub at_end: bool,
    pub at_findings: bool,
    /// Breakpoints and watchpoints apply to this work-item of the present group alone.
    pub only: Option<u32>,
}

pub struct ArmedBreakpoint {
    /// Where the stop is shown, which may be on a later line of the statement.
    pub point: PointId,
    pub phase: Phase,
    pub condition: Option<Arc<Expression>>,
}

impl ArmedBreakpoint {
    pub fn unconditional(point: PointId) -> ArmedBreakpoint {
        ArmedBreakpoint {
            point,
            phase: Phase::Arrived,
            condition: None,
        }
    }
}

impl StopConditions {
    pub fn apply_to(&self, item: u32) -> bool {
        self.only.is_none_or(|only| only == item)
    }

    pub fn add_breakpoint(&mut self, program: &DebugProgram, breakpoint: ArmedBreakpoint) {
        let halt = program.points().halting_point(breakpoint.point);
        self.breakpoints.entry(halt).or_default().push(breakpoint);
    }
}

/// Stops the launch when some bytes at a kernel's address are accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Watchpoint {
    pub address: u64,
    pub size: u64,
    pub reads: bool,
    pub writes: bool,
}

/// One of the ranges of addresses by which a watchpoint's memory can be reached.
pub struct WatchedRange {
    pub addresses: Range<u64>,
    pub point: Watchpoint,
}

impl Watchpoint {
    /// Arguments that share a buffer give its bytes several addresses.
    pub(crate) fn ranges(self, launch: &Launch) -> Vec<WatchedRange> {
        let watch = |start: u64| WatchedRange {
            addresses: start..start.saturating_add(self.size),
            point: self,
        };
        let address = launch.by_number(self.address);
        let (allocation, offset) = address::split(address);
        let Some(view) = launch.view_of(allocation) else {
            return vec![watch(address)];
        };
        let aliases = launch.memories().filter_map(|(allocation, other)| {
            let other = other.filter(|other| Arc::ptr_eq(&other.buffer, &view.buffer))?;
            let offset = view
                .offset
                .wrapping_add_signed(offset)
                .wrapping_sub(other.offset);
            Some(watch(address::advance(allocation.base(), offset)))
        });
        aliases.collect()
    }
}
