//! What every buffer held at any earlier moment of a program, and what wrote it.
//!
//! A [`Recorder`] writes a program's inputs to a log: its sources, what the host puts into buffers,
//! and each launch's arguments. A [`History`] reads that log, in the same process or afterwards, and
//! gets everything else by running launches again.
//!
//! - The log is whole after each call, so it survives a crash of the program.
//! - The log takes at most its limit on disk, and forgets its older half to stay below it. A history
//!   keeps at most half as many bytes of buffers in memory, and replays more often if that is too few.
//! - A replay prints nothing, reports nothing, and changes none of the program's memory.

mod history;
mod log;
mod recorder;
mod replay;
mod writers;

use std::ops::Range;

use clstep_runtime::{LaunchError, OutOfMemory};
use serde::{Deserialize, Serialize};

pub use history::{History, Restored};
pub use log::{Course, HostCall, RecordedLaunch, RecordedShared};
pub use recorder::Recorder;
pub use writers::{Copied, Fetched, Origin, Watch, Write, Writer};

/// A root buffer of the program, or one of its program-scope variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BufferId(u64);

/// Some bytes of a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub buffer: BufferId,
    pub bytes: Range<u64>,
}

/// The time just before a launch or a call of the host. It holds until [`History::catch_up`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Moment(usize);

impl Moment {
    /// The time before all that the log holds.
    pub const FIRST: Moment = Moment(0);

    /// The time just after that launch or call.
    pub fn next(self) -> Moment {
        Moment(self.0 + 1)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the record of the program: {0}")]
    Log(#[from] std::io::Error),
    #[error("cannot replay a launch: {0}")]
    Launch(#[from] LaunchError),
    #[error("launch {0} did not end")]
    Unfinished(u64),
    #[error("interrupted")]
    Interrupted,
}

impl From<OutOfMemory> for Error {
    fn from(error: OutOfMemory) -> Error {
        Error::Launch(error.into())
    }
}

impl From<Error> for LaunchError {
    fn from(error: Error) -> LaunchError {
        match error {
            Error::Launch(error) => error,
            error => LaunchError::Invalid(error.to_string()),
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;
