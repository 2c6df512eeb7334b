//! Runs kernels: memory, launches, scheduling, printf and checks.
//!
//! - It knows nothing of debuggers' protocols or of OpenCL's C API.
//! - A kernel reaches no memory but its own allocations and shared memory, however wrong it is.
//! - Results, prints and findings do not depend on the number of threads or on how the kernel was
//!   compiled, unless the kernel has a race or depends on the order of atomics.

mod aliases;
mod allocations;
mod buffer;
mod constructors;
mod counts;
mod engine;
mod evidence;
mod footprint;
mod launch;
mod mapped;
mod print;
mod program;
mod race;
mod reached;
mod schedule;
mod settings;
mod setup;
mod shared;
mod shortcut;
pub mod stepping;
mod touch;
mod worker;

pub use allocations::AllocationTable;
pub use buffer::{Buffer, View};
pub use clstep_findings::{Checks, Finding, Findings, Frame, Kind, Location, Related};
pub use clstep_os::OutOfMemory;
pub use clstep_passes::{Counting, Point, PointKind, callees_first, points};
pub use counts::{BANK_WIDTH, BANKS, Cost, CostKind, Counts, Price, SECTOR, WarpAccess, Work};
pub use engine::{Control, End, Engine, MAX_BAD_ACCESSES, Outcome, Output};
pub use footprint::{ArgumentUse, Footprint, Touched};
pub use launch::{
    Argument, Launch, LaunchError, MAX_GROUP_SIZE, MAX_LAUNCH_SIZE, NdRange, unflatten,
};
pub use mapped::{Coverage, Mapped};
pub use print::{Components, Holder, Records, Series, Summaries, Summary, Table};
pub use program::Program;
pub use settings::{ItemFilter, ProbeSettings, Schedule, Settings};
pub use shared::{AddressSpace, Shared, SharedAllocation, margin};
