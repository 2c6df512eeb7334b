//! The settings for recording a program, so that its launches can be replayed.

use clap::Args;
use clstep_launch::flags::parse_bytes;

#[derive(Args, Clone, Debug)]
pub struct RecordingFlags {
    /// The most disk space for the record of a program's inputs; replays use half as much memory
    #[arg(long, value_name = "BYTES", env = "CLSTEP_MAX_HISTORY", value_parser = parse_bytes)]
    #[arg(default_value = "4G")]
    pub max_history: u64,
}

impl RecordingFlags {
    /// Set by a command that reads the record once the program has ended.
    pub const VARIABLE: &str = "CLSTEP_RECORD";
}
