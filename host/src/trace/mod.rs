//! The trace of a program's calls: a log for people, and records for the command's summary.
//!
//! A layer wraps each call in [`Call::make`], and hands the result to [`Tracer::log_call`]. Nothing
//! is buffered beyond one call, so the log is whole up to a crash.

mod call;
mod objects;
mod records;
mod tracer;

use std::path::PathBuf;

use clap::builder::BoolishValueParser;

pub use self::call::Call;
pub(crate) use self::call::PendingCall;
pub use self::objects::Objects;
pub use self::records::{Entry, KernelRun, Record, Transfer};
pub use self::tracer::{Tracer, tracer};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Trace")]
pub struct TraceFlags {
    /// Log each OpenCL or Vulkan call, as `clstep trace` does on a real device
    #[arg(long, env = "CLSTEP_TRACE", value_parser = BoolishValueParser::new())]
    pub trace: bool,

    /// Write that log to this file instead of stderr
    #[arg(long, value_name = "FILE", env = "CLSTEP_TRACE_OUTPUT")]
    pub trace_output: Option<PathBuf>,

    /// Also write a Chrome trace, which Perfetto opens
    #[arg(long, value_name = "FILE", env = "CLSTEP_TRACE_CHROME")]
    pub trace_chrome: Option<PathBuf>,
}

impl TraceFlags {
    pub fn is_requested(&self) -> bool {
        self.trace || self.trace_output.is_some() || self.trace_chrome.is_some()
    }
}
