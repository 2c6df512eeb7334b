//! Faults as data: what caused them, which of them to show, and in what words.
//!
//! 1. While a launch runs, its checks put each [`Fault`] in a [`Log`], which counts repeats.
//! 2. [`Findings::new`] words each fault, and links it to the fault that caused it and to those
//!    that are likely to be the same mistake.
//! 3. [`Findings::triage`] takes out what the user has suppressed, and only then folds the rest.
//!
//! The crate runs nothing and prints nothing.

mod causes;
mod fault;
mod finding;
mod hazard;
mod host;
mod kind;
mod log;
mod precursors;
mod suppressions;
mod triage;
mod words;

pub use causes::Evidence;
pub use fault::{
    Accessor, Attempt, CollectiveMisuse, CopyMisuse, Cure, Deadlock, FailedCall, Fault, FaultKey,
    MAX_RESTRICTED, Party, Racing, Reason, Trace,
};
pub use finding::{Compiled, Finding, Frame, Identity, Location, Related};
pub use hazard::{Hazard, HazardSide, Lack, Touch};
pub use host::{Actor, Held, HostFault, Misuse, SharedMemory};
pub use kind::{Checks, Kind};
pub use log::{Circumstances, Log};
pub use precursors::Precursors;
pub use suppressions::Suppressions;
pub use triage::{Findings, Triage};
pub use words::{Describer, Extent, Lifetime, SharedExtent, item};
