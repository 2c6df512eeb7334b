//! Runs launches on a pool of threads.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::{Finding, Launch, LaunchError, Location, Settings};

/// Where a launch's prints go, in their fixed order. Any thread may call it, one at a time.
pub trait Output: Sync {
    /// Text that should reach the user now; it comes in large pieces.
    fn text(&self, bytes: &[u8]);
    /// Whole lines of JSON, one for each print.
    fn json(&self, _lines: &[u8]) {}
}

/// Lets another thread, or a signal handler, watch and stop a launch.
#[derive(Debug, Default)]
pub struct Control {
    pub(crate) stop: AtomicU32,
    pub(crate) groups_done: AtomicU64,
}

impl Control {
    pub const fn new() -> Control {
        Control { stop: AtomicU32::new(0), groups_done: AtomicU64::new(0) }
    }

    /// Stops the launch that runs, and every later one that is given this control.
    pub fn interrupt(&self) {
        self.stop.fetch_or(1, Ordering::Relaxed);
    }

    pub fn groups_done(&self) -> u64 {
        self.groups_done.load(Ordering::Relaxed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Finished,
    /// A `timeout` finding says where.
    TimedOut,
    Interrupted,
}

/// What one source line did, over a whole launch.
#[derive(Clone, Debug)]
pub struct LineCount {
    pub location: Location,
    pub operations: u64,
    /// Of global, constant and local memory.
    pub bytes_read: u64,
    pub bytes_written: u64,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub end: End,
    pub findings: Vec<Finding>,
    pub line_counts: Vec<LineCount>,
}

/// Several threads may run launches on one engine at once. Its own start with the first large one.
#[derive(Debug)]
pub struct Engine {
    threads: usize,
}

impl Engine {
    /// By default, one thread for each processor.
    pub fn new(threads: Option<usize>) -> Engine {
        let processors = || std::thread::available_parallelism().map_or(1, usize::from);
        Engine { threads: threads.unwrap_or_else(processors).max(1) }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The calling thread is one of the workers.
    pub fn run(
        &self,
        _launch: &Launch,
        _settings: &Settings,
        _output: &dyn Output,
        _control: &Control,
    ) -> Result<Outcome, LaunchError> {
        todo!()
    }
}
