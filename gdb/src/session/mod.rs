//! One debugger's view of the launches, apart from the packets that carry it.
//!
//! Each stop point has a slot of addresses. A work-item arrives at the first. One step takes it to
//! the second without running anything, so that a debugger can step over its own breakpoint at no
//! cost; the next step runs the statement. The third is for a statement that is partly done.

mod across;
mod breakpoints;
mod commands;
mod memory;
mod programs;
mod resume;
mod threads;
mod travel;
mod who;

use std::sync::Arc;

use clstep_runtime::{Finding, LaunchError};
use rustc_hash::FxHashMap;

use self::breakpoints::Breakpoints;
use self::programs::Programs;
pub use self::resume::Action;
use self::threads::Pose;
use crate::time::{Timeline, Watchpoint};
use crate::writers::Writers;
use crate::{Dialect, Invitation, machine};

/// How far into its slot a program counter is.
const ABOUT_TO_RUN: u64 = 1;
const PARTLY_DONE: u64 = 2;

pub struct Session {
    pub invitation: Invitation,
    pub dialect: Dialect,
    pub programs: Programs,
    pub writers: Writers,
    pub breakpoints: Breakpoints,
    /// What the debugger has asked for, until a stop answers it.
    pub action: Option<Action>,
    /// The work-items that the packet in hand tells to continue.
    pub continued: Vec<u32>,
    pub stop: Stop,
    /// The work-item that the debugger has looked at last.
    pub selected: u32,
    /// For the debugger's console, before the next stop.
    pub messages: Vec<String>,
    /// `None` while the host program runs its own code.
    timeline: Option<Timeline>,
    launch_number: u64,
    /// The program counter of the first thread, while there is no launch.
    host_address: u64,
    /// The threads stay while a new program is announced, or lldb would number them anew.
    host_threads: u32,
    poses: FxHashMap<u32, Pose>,
    /// The work-item to which the next `continue` goes: its group and its linear local id.
    destination: Option<(u64, u32)>,
    /// The work-item that the user went to last: its group's place in the schedule, and its id.
    chosen: Option<(u64, u32)>,
    /// The races between groups that the launch has been rewound to.
    late_findings: Vec<Finding>,
    /// What has ended the launch in the middle of a command.
    failure: Option<LaunchError>,
}

#[derive(Clone)]
pub struct Stop {
    pub item: u32,
    pub reason: Reason,
}

#[derive(Clone)]
pub enum Reason {
    Step,
    Breakpoint,
    Watchpoint(Watchpoint),
    Finding(Arc<Finding>),
    Interrupt,
    /// There is no earlier history.
    Start,
    /// A stop that the debugger has no name for.
    Other(&'static str),
}

impl Session {
    pub fn new(invitation: Invitation) -> Session {
        Session {
            invitation,
            dialect: Dialect::Gdb,
            programs: Programs::default(),
            writers: Writers::default(),
            breakpoints: Breakpoints::default(),
            action: None,
            continued: Vec::new(),
            stop: Stop {
                item: 0,
                reason: Reason::Step,
            },
            selected: 0,
            messages: Vec::new(),
            timeline: None,
            launch_number: 0,
            host_address: machine::HOST,
            host_threads: 1,
            poses: FxHashMap::default(),
            destination: None,
            chosen: None,
            late_findings: Vec::new(),
            failure: None,
        }
    }

    pub fn begin(&mut self, timeline: Timeline, number: u64) {
        (self.timeline, self.launch_number) = (Some(timeline), number);
    }

    pub fn end(&mut self) -> Option<Timeline> {
        self.poses.clear();
        self.late_findings.clear();
        (self.destination, self.chosen) = (None, None);
        self.timeline.take()
    }

    /// Notes how many threads the debugger knows of.
    pub fn keep_threads(&mut self) {
        self.host_threads = self.thread_count();
    }

    /// A stop between launches.
    pub fn stop_in_host(&mut self, address: u64, reason: Reason) -> Stop {
        self.host_address = address;
        if address == machine::HOST {
            self.host_threads = 1;
        }
        Stop { item: 0, reason }
    }

    fn timeline(&self) -> &Timeline {
        self.timeline.as_ref().expect("a launch is running")
    }

    fn timeline_mut(&mut self) -> &mut Timeline {
        self.timeline.as_mut().expect("a launch is running")
    }
}
