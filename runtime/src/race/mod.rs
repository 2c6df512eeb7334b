//! The data race check.
//!
//! Two accesses race if they come from different work-items, share a byte, at least one writes, at
//! least one is not atomic (or its scope leaves the other out), and neither happens before the
//! other. [`order`] defines "happens before". The order in which they happened to run does not
//! matter.
//!
//! Three kinds of race are harmless on every device, and are not reported:
//! - writes of the same value;
//! - a plain load whose value is then checked by a compare-and-swap of the same bytes, as at the
//!   start of the usual retry loop (the load *seeds* the swap);
//! - a load that a barrier puts before a store, even if the barrier lacks the memory's flag.
//!
//! Memory is divided into lines of 64 bytes. One [`access::Access`] stands for all that one *site*
//! (an instruction with its call stack) did to one line, for many work-items at once.
//!
//! A [`Tracker`] checks one group as it runs. When the group ends, its accesses to global memory go
//! to the [`ledger`], which finds the races between groups, whatever order they ran in. If atomics
//! may order other accesses, the order in time matters; such a launch runs on one tracker, which
//! keeps the accesses of all groups itself.
//!
//! What it can miss:
//! - a race on a path that this run did not take;
//! - writes whose last values are equal, but whose earlier values were not;
//! - a race between an atomic and a load that, for some work-item, seeds a compare-and-swap;
//! - a barrier's missing flag, if only some work-items make up for it with a fence;
//! - where sub-group barriers or atomics order only some of the work-items that read one byte at
//!   one site: a race with any but the first two of them;
//! - a race with an access older than the synchronisation that [`sync`] has room to remember.

mod access;
mod detector;
mod found;
mod ledger;
mod line;
mod order;
mod records;
mod sync;
#[cfg(test)]
mod tests;
mod tracker;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::NdRange;
pub(crate) use detector::{COPIER, RaceDetector};
use found::Found;
use found::{Race, Side};
use ledger::Ledger;
pub(crate) use tracker::{AtomicAccess, Lanes, Tracker};

#[derive(Clone, Debug)]
struct Setup {
    /// For each memory: a root buffer, a local array or a global variable.
    is_local: Vec<bool>,
    pub range: NdRange,
    sub_group_size: u32,
    /// Whether two writes of the same value race.
    uniform_writes: bool,
    /// Whether atomics may order other accesses. If so, one tracker runs every group.
    synchronizes: bool,
}

/// What the trackers of one launch share.
#[derive(Debug)]
pub(crate) struct Races {
    setup: Setup,
    ledger: Ledger,
    ended: Mutex<Ended>,
}

#[derive(Clone, Debug, Default)]
struct Ended {
    /// A set of ordinals, by 64s.
    groups: FxHashMap<u64, u64>,
    found: Found,
}

impl Races {
    fn new(setup: Setup) -> Races {
        Races {
            setup,
            ledger: Ledger::default(),
            ended: Mutex::default(),
        }
    }

    pub fn worker(&self) -> Tracker {
        Tracker::new(&self.setup)
    }

    /// The races of the groups that have ended. `can_seed` says whether the value that a site loads
    /// has any way to a compare-and-swap.
    pub fn so_far(&self, can_seed: impl Fn(u32) -> bool) -> Vec<Race> {
        let mut found = self.ended.lock().found.clone();
        self.ledger.find(self.setup.uniform_writes, &mut found);
        found.into_races(can_seed)
    }

    /// Takes a group's own races. False if that group has ended before, and this is a replay.
    fn admit(&self, ordinal: u64, found: &Found) -> bool {
        let ended = &mut *self.ended.lock();
        let (word, bit) = (
            ended.groups.entry(ordinal / 64).or_default(),
            1 << (ordinal % 64),
        );
        let is_new = *word & bit == 0;
        if is_new {
            *word |= bit;
            ended.found.merge(found);
        }
        is_new
    }
}
