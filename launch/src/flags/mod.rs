//! Flags that several commands share, and the parsers of their values.

mod compare;
mod emulator;

pub use compare::{CompareFlags, Tolerance};
pub use emulator::{EmulatorFlags, LimitFlags, PROFILE_VARIABLE};

/// Separates the values of a repeatable flag in its variable.
pub const SEPARATOR: char = '\n';

/// Parses a count of bytes, such as `4096`, `48K` or `2G`.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let sizes = parse_size::Config::new().with_binary();
    sizes
        .parse_size(text)
        .map_err(|_| "expected a number of bytes, such as 4096, 48K or 2G".into())
}

fn parse_non_negative(text: &str) -> Result<f64, String> {
    let number = text
        .parse()
        .ok()
        .filter(|x: &f64| x.is_finite() && *x >= 0.0);
    number.ok_or_else(|| "expected a number that is not negative".into())
}
