//! How a launch is to be run and checked.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use clstep_findings::Checks;

use crate::Table;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The launch's number in its program, as prints name it.
    pub launch: u64,
    pub checks: Checks,
    /// Whether two writes of the same value count as a race.
    pub uniform_writes: bool,
    pub schedule: Schedule,
    pub timeout: Option<Duration>,
    /// Whether to keep to one thread, so that atomics and races have the same outcome on each run.
    pub is_serial: bool,
    /// Whether a kernel with atomics runs one work-item after another, as it would be stepped, so
    /// that every replay gives the same results.
    pub is_repeatable: bool,
    pub sub_group_size: u32,
    /// The work-items that are priced together, unless a kernel requires a size of sub-groups.
    pub warp_width: u32,
    /// Keeps the prints of these work-items only, unless it is empty.
    pub only_items: Vec<ItemFilter>,
    /// Starts each printed line with its work-item and its place.
    pub tag: bool,
    /// Gives each print to [`Records::json`](crate::Records::json) as well.
    pub printf_json: bool,
    pub probes: ProbeSettings,
    /// What goes into [`Outcome::counts`](crate::Outcome::counts).
    pub counting: crate::Counting,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            launch: 1,
            checks: Checks::DEFAULT,
            uniform_writes: false,
            schedule: Schedule::Forward,
            timeout: None,
            is_serial: false,
            is_repeatable: false,
            sub_group_size: 32,
            warp_width: 32,
            only_items: Vec::new(),
            tag: false,
            printf_json: false,
            probes: ProbeSettings::default(),
            counting: Default::default(),
        }
    }
}

/// What becomes of the probes in a launch.
#[derive(Clone, Debug)]
pub struct ProbeSettings {
    /// Without this they are not even evaluated.
    pub is_on: bool,
    /// Whether each gives a line of text.
    pub prints: bool,
    /// Gives each to [`Records::rows`](crate::Records::rows).
    pub table: Option<Table>,
}

impl Default for ProbeSettings {
    fn default() -> ProbeSettings {
        ProbeSettings {
            is_on: true,
            prints: true,
            table: None,
        }
    }
}

/// The order in which the work-items of a group, and the groups, run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Schedule {
    Forward,
    Reverse,
    Random(u64),
    /// This many neighbours take each statement together, as on a GPU.
    Lockstep(u32),
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Schedule, String> {
        let schedule = match text.split_once(':') {
            None if text == "forward" => Some(Schedule::Forward),
            None if text == "reverse" => Some(Schedule::Reverse),
            Some(("random", seed)) => seed.parse().ok().map(Schedule::Random),
            Some(("lockstep", width)) => width
                .parse()
                .ok()
                .filter(|&width| width > 0)
                .map(Schedule::Lockstep),
            _ => None,
        };
        schedule.ok_or_else(|| {
            format!("`{text}` is no schedule; use forward, reverse, random:SEED or lockstep:WIDTH")
        })
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Schedule::Forward => write!(formatter, "forward"),
            Schedule::Reverse => write!(formatter, "reverse"),
            Schedule::Random(seed) => write!(formatter, "random:{seed}"),
            Schedule::Lockstep(width) => write!(formatter, "lockstep:{width}"),
        }
    }
}

/// A box of global ids, written `X[,Y[,Z]]`. A part that is left out matches any id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ItemFilter(Vec<RangeInclusive<u64>>);

impl ItemFilter {
    pub fn matches(&self, global_id: [u64; 3]) -> bool {
        self.0
            .iter()
            .zip(global_id)
            .all(|(range, id)| range.contains(&id))
    }
}

impl FromStr for ItemFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<ItemFilter, String> {
        let range = |part: &str| {
            let (low, high) = part.split_once('-').unwrap_or((part, part));
            let range = low.trim().parse().ok()?..=high.trim().parse().ok()?;
            (!range.is_empty()).then_some(range)
        };
        let ranges = text.split(',').map(range).collect::<Option<Vec<_>>>();
        ranges
            .filter(|ranges| ranges.len() <= 3)
            .map(ItemFilter)
            .ok_or_else(|| {
                format!("`{text}` names no work-items; write X[,Y[,Z]], each part like 5 or 0-31")
            })
    }
}
