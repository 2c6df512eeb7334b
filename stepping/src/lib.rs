//! Steps through launches in both directions, for any debugger's protocol.
//!
//! The process that runs launches hands them to a [`Debuggee`], which calls a [`Protocol`] whenever
//! the debugger is in control. The protocol translates the debugger's requests into calls of a
//! [`Session`]: resume to the next stop, list frames and variables, evaluate, run a `cl` command.
//!
//! - This crate knows no protocol, no DWARF and no language's syntax. It takes a program's meaning
//!   from the IR, and has `compiler` translate the user's expressions.
//! - A debugger that changes nothing changes no result, and replays print nothing twice.
//! - An earlier launch of a program is replayed on copies of its buffers.
//! - Whenever the debugger goes away, the launch can go on to its end.
//!
//! Within this crate, an `item` is a work-item's linear local id in the present group.

mod debuggee;
mod expression;
mod interrupt;
mod line;
mod program;
mod session;
mod timeline;
mod work_item;

use std::sync::Arc;

pub use clstep_history::HostCall;
use clstep_history::Recorder;
use clstep_runtime::{Finding, Records};

pub use clstep_buffers as buffers;
pub use clstep_why as why;
pub use debuggee::{Debuggee, Event, Next, Protocol};
pub use interrupt::Interrupt;
pub use line::Line;
pub use program::{DebugProgram, PointId, PointKind, Scopes, Site, StopPoint, StopPoints};
pub use session::{
    Across, AcrossQuestion, Action, Breakpoint, Cell, Contents, Destination, Extent, Frame,
    LaunchInfo, Location, Options, Position, Reason, Reply, Session, Step, Stop, Store, Target,
    Timestamp, Value, Variable, Who, Writer,
};
pub use timeline::{Phase, Watchpoint};
pub use work_item::{WorkItem, private_offset};

/// The process in which launches run.
pub trait Host: Send + Sync {
    /// Shows prints now. Either part may be empty.
    fn print(&self, text: &[u8], records: &Records);
    /// Whether the user has suppressed a finding, which then stops nothing.
    fn is_suppressed(&self, kernel: &str, finding: &Finding) -> bool;
    /// The user has killed the program between two launches.
    fn kill(&self) {}
    /// What records the program. Without it, the debugger knows no launch but the present one.
    fn recorder(&self) -> Option<Arc<Recorder>> {
        None
    }
}
