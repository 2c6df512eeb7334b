//! The settings for copying what a Vulkan program's dispatches bind.

use clap::Args;
use clstep_launch::flags::parse_bytes;

#[derive(Args, Clone, Debug, Default)]
pub struct StagingFlags {
    /// The most memory for copies of what a Vulkan program's recorded dispatches bind
    #[arg(long, value_name = "BYTES", env = "CLSTEP_MAX_STAGING", value_parser = parse_bytes)]
    #[arg(default_value = "4G")]
    pub max_staging: u64,
}
