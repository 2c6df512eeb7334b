//! The flags of a comparison, and the parsers of values that several flags take.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Comparison")]
pub struct CompareFlags {
    /// A part of the platform's or device's name [default: the first GPU, else the first device]
    #[arg(long, value_name = "TEXT", env = "CLSTEP_DEVICE")]
    pub device: Option<String>,

    /// Save the launches that differ in this folder, as captures
    #[arg(long, value_name = "DIR", env = "CLSTEP_OUTPUT")]
    pub output: Option<PathBuf>,

    /// Write a page that shows where and why the buffers differ
    #[arg(long, value_name = "FILE", env = "CLSTEP_HTML")]
    pub html: Option<PathBuf>,

    #[command(flatten)]
    pub tolerance: Tolerance,
}

/// How far apart two floats may lie. They are close if any given bound holds.
#[derive(Args, Clone, Copy, Debug, Default)]
#[command(next_help_heading = "Tolerance")]
pub struct Tolerance {
    /// Accept floats this many units in the last place apart [default: 4]
    #[arg(long, value_name = "N", env = "CLSTEP_ULP")]
    pub ulp: Option<u64>,

    /// Accept this relative error
    #[arg(long, value_name = "X", env = "CLSTEP_REL", value_parser = parse_non_negative)]
    pub rel: Option<f64>,

    /// Accept this absolute error
    #[arg(long, value_name = "X", env = "CLSTEP_ABS", value_parser = parse_non_negative)]
    pub abs: Option<f64>,

    /// Accept no differing bit
    #[arg(long, env = "CLSTEP_EXACT", value_parser = BoolishValueParser::new())]
    pub exact: bool,
}

/// Parses a count of bytes, such as `4096`, `48K` or `2G`.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let sizes = parse_size::Config::new().with_binary();
    sizes
        .parse_size(text)
        .map_err(|_| "expected a number of bytes, such as 4096, 48K or 2G".into())
}

pub fn parse_non_negative(text: &str) -> Result<f64, String> {
    let number = text
        .parse()
        .ok()
        .filter(|x: &f64| x.is_finite() && *x >= 0.0);
    number.ok_or_else(|| "expected a number that is not negative".into())
}
