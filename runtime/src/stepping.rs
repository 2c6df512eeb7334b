//! A launch that runs one work-item at a time, and stops wherever it is told to.
#![allow(unused_variables)]

use std::ops::Range;
use std::sync::Arc;

use clstep_ir::address::Allocation;
use clstep_ir::{Block, FuncId, Span};

use crate::{Control, End, Finding, Kind, Launch, LaunchError, Program, Settings};

/// An instruction of the program's module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub function: FuncId,
    pub block: Block,
    pub inst: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    NotStarted,
    /// At an `Op::Statement`, which has not run yet.
    AtStatement,
    /// Just after the instruction at which the observer asked for a pause.
    Paused,
    /// At a barrier, a collective function or a wait for copies, until [`Stepper::release`].
    Waiting,
    /// Still at that place, but free to go on.
    Released,
    Finished,
}

/// Findings with equal causes are one finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cause {
    pub kind: Kind,
    pub(crate) span: Span,
    pub(crate) detail: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub address: u64,
    pub size: u64,
    /// An atomic update is heard of twice, as a read and as a write.
    pub is_write: bool,
    pub group: u64,
    pub item: u32,
    pub span: Span,
}

/// Hears what a work-item does. Returning `true` pauses it after the instruction.
pub trait Observer {
    /// Before an access to an observed allocation, with the bytes that are there now.
    fn access(&mut self, access: Access, old: Old) -> bool {
        false
    }

    fn finding(&mut self, cause: Cause, describe: &dyn Fn() -> Finding) -> bool {
        false
    }

    /// The text of a print, and its JSON line if the settings ask for one.
    fn print(&mut self, text: &[u8], json: &[u8]) {}
}

/// All of a work-group's state but global memory. Work-items go by their linear local ids.
#[derive(Clone, Debug)]
pub struct Group {}

impl Group {
    pub fn index(&self) -> u64 {
        todo!()
    }

    pub fn item_count(&self) -> u32 {
        todo!()
    }

    /// The memory that a clone takes.
    pub fn byte_size(&self) -> usize {
        todo!()
    }
}

pub struct Snapshot {}

impl Snapshot {
    pub fn byte_size(&self) -> usize {
        todo!()
    }
}

/// Memory as it is before an access.
#[derive(Clone, Copy, Debug)]
pub struct Old<'a> {
    pub bytes: &'a [u8],
    /// Empty, or one mark for each byte, which only [`Stepper::undo`] understands.
    pub shadow: &'a [u8],
}

pub struct Stepper {}

impl Stepper {
    /// Work-items are stepped in `stepped`, which is the launch's program or a
    /// [`Program::with_module`] of it; places refer to its module.
    pub fn new(
        launch: &Launch,
        stepped: &Arc<Program>,
        settings: &Settings,
    ) -> Result<Stepper, LaunchError> {
        todo!()
    }

    /// Copies all that lasts between groups: writable memory, its shadows, and the findings.
    pub fn snapshot(&self) -> Result<Snapshot, LaunchError> {
        todo!()
    }

    pub fn restore(&mut self, snapshot: &Snapshot) {
        todo!()
    }

    /// Whether the kernel has an instruction that may write to an allocation.
    pub fn may_write(&self, allocation: Allocation) -> bool {
        todo!()
    }

    /// Puts back what an [`Observer::access`] was shown before a write to global memory.
    pub fn undo(&mut self, address: u64, old: Old) {
        todo!()
    }

    pub fn launch(&self) -> &Launch {
        todo!()
    }

    pub fn start_group(&mut self, index: u64) -> Result<Group, LaunchError> {
        todo!()
    }

    pub fn status(&self, group: &Group, item: u32) -> Status {
        todo!()
    }

    /// Innermost first; the others are at an `Op::Call`. Empty before the start and after the end.
    pub fn stack(&self, group: &Group, item: u32) -> Vec<Place> {
        todo!()
    }

    /// Sets or clears the stop at an `Op::Statement`, and says whether this kernel can reach it.
    pub fn arm(&mut self, statement: Place, is_armed: bool) -> bool {
        todo!()
    }

    /// Chooses which accesses to an allocation the observer hears of. They are slower.
    pub fn observe(&mut self, allocation: Allocation, reads: bool, writes: bool) {
        todo!()
    }

    /// Runs a work-item until it has arrived at `budget` statements (1 at least) or at an armed
    /// one, is paused, waits or finishes. Returns its status and how many it arrived at.
    pub fn resume(
        &mut self,
        group: &mut Group,
        item: u32,
        budget: u64,
        observer: &mut dyn Observer,
    ) -> Result<(Status, u64), LaunchError> {
        todo!()
    }

    /// When every work-item waits or has finished: frees those that may go on and returns `true`,
    /// or ends the group and returns `false`.
    pub fn release(&mut self, group: &mut Group, observer: &mut dyn Observer) -> bool {
        todo!()
    }

    /// Runs whole groups on this thread, in optimised code with no stop points, in the order in
    /// which a stepped group's work-items would run. The observer hears of prints, findings and
    /// observed accesses to global and local memory; asking for a pause ends the run after that
    /// group. Returns how it ended and the first group that was not completed.
    pub fn run_groups(
        &mut self,
        groups: Range<u64>,
        observer: &mut dyn Observer,
        control: &Control,
    ) -> Result<(End, u64), LaunchError> {
        todo!()
    }

    /// Reads at a kernel's address, up to the end of its allocation. Returns how many bytes.
    pub fn read(&self, group: &Group, address: u64, into: &mut [u8]) -> usize {
        todo!()
    }

    /// Writes at a kernel's address, whole or not at all. The bytes then count as initialised.
    pub fn write(&mut self, group: &mut Group, address: u64, bytes: &[u8]) -> bool {
        todo!()
    }

    /// Findings are counted only while this is on, as it is at first. Turn it off for a replay.
    pub fn count_findings(&mut self, is_on: bool) {
        todo!()
    }

    /// The findings so far.
    pub fn findings(&self) -> Vec<Finding> {
        todo!()
    }
}
