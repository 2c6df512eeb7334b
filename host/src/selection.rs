//! Picking launches out of a host program.

use std::ops::RangeInclusive;
use std::str::FromStr;

use clap::Args;
use clap::builder::BoolishValueParser;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Selection")]
pub struct Selection {
    /// The kernel to run; in a program, only launches of these kernels, or of those that run [FILE:]LINE
    #[arg(
        long = "kernel",
        value_name = "NAME",
        env = "CLSTEP_KERNEL",
        value_delimiter = ','
    )]
    pub kernels: Vec<String>,

    /// Only these launches of a program, counted from 1: 400, 390-410 or blur:3
    #[arg(
        long = "launch",
        value_name = "WHICH",
        env = "CLSTEP_LAUNCH",
        value_delimiter = ','
    )]
    pub launches: Vec<LaunchPattern>,

    /// End the program after the last selected launch
    #[arg(long, env = "CLSTEP_STOP_AFTER", value_parser = BoolishValueParser::new())]
    pub stop_after: bool,
}

impl Selection {
    /// Whether the flags leave no launch out.
    pub fn is_everything(&self) -> bool {
        self.kernels.is_empty() && self.launches.is_empty()
    }

    /// Whether launch `number` of the program is selected. For each name that fits its kernel,
    /// `ordinal` tells which of the launches of that name it is.
    pub fn selects(&self, number: u64, ordinal: impl Fn(&str) -> Option<u64>) -> bool {
        let is_named =
            self.kernels.is_empty() || self.kernels.iter().any(|name| ordinal(name).is_some());
        let matches = |pattern: &LaunchPattern| match &pattern.kernel {
            Some(name) => ordinal(name).is_some_and(|it| pattern.range.contains(&it)),
            None => pattern.range.contains(&number),
        };
        is_named && (self.launches.is_empty() || self.launches.iter().any(matches))
    }

    /// Whether a launch with any of these numbers can be selected, if `fits` names its kernel.
    pub fn selects_any(&self, numbers: RangeInclusive<u64>, fits: impl Fn(&str) -> bool) -> bool {
        let is_named = self.kernels.is_empty() || self.kernels.iter().any(|name| fits(name));
        let matches = |LaunchPattern { kernel, range }: &LaunchPattern| match kernel {
            Some(name) => fits(name),
            None => range.start() <= numbers.end() && numbers.start() <= range.end(),
        };
        is_named && (self.launches.is_empty() || self.launches.iter().any(matches))
    }

    /// Whether no later launch can be selected, after `total` launches of which `count_of` gives
    /// each kernel's share. `--kernel` alone has no last launch, and counts as exhausted once each
    /// of its kernels has run.
    pub fn is_exhausted(&self, total: u64, count_of: impl Fn(&str) -> u64) -> bool {
        if self.launches.is_empty() {
            return total > 0 && self.kernels.iter().all(|name| count_of(name) > 0);
        }
        self.launches.iter().all(|pattern| {
            pattern.kernel.as_deref().map_or(total, &count_of) >= *pattern.range.end()
        })
    }
}

/// A range of a program's launches, or of one kernel's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchPattern {
    pub kernel: Option<String>,
    pub range: RangeInclusive<u64>,
}

impl FromStr for LaunchPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kernel, numbers) = match text.rsplit_once(':') {
            Some((kernel, numbers)) => (Some(kernel.to_owned()), numbers),
            None => (None, text),
        };
        let (first, last) = numbers.split_once('-').unwrap_or((numbers, numbers));
        match (first.parse(), last.parse()) {
            (Ok(first), Ok(last)) if 1 <= first && first <= last => Ok(LaunchPattern {
                kernel,
                range: first..=last,
            }),
            _ => Err("expected 400, 390-410 or blur:3; launches count from 1"),
        }
    }
}
