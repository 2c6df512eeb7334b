//! The data race check.
//!
//! Two accesses race if they come from different work-items, share a byte, at least one writes, at
//! least one is not atomic (or its scope leaves the other out), and neither happens before the
//! other. [`order`] defines "happens before". The order in which they happened to run does not
//! matter.
//!
//! These races are harmless on every device, and are not reported:
//! - writes of the same value, and a work-item's read of its own such write;
//! - a plain load whose value is then checked by a compare-and-swap of the same bytes, as at the
//!   start of the usual retry loop (the load *seeds* the swap);
//! - a load whose value is used before a barrier, against a store after it, even if the barrier
//!   lacks the memory's flag.
//!
//! Memory is divided into lines of 64 bytes. One [`access::Access`] stands for all that one *site*
//! (an instruction with its call stack) did to one line, for many work-items at once.
//!
//! A [`Tracker`] checks one group as it runs. When the group ends, its accesses to global memory go
//! to the [`ledger`], which finds the races between groups, whatever order they ran in. If atomics
//! may order other accesses, the order in time matters; such a launch runs on one tracker, which
//! keeps the accesses of all groups itself.
//!
//! That is slow. Most memories are not watched at all, since `passes` proves that they have no race.
//! For the rest, a [`screen`] stands before the tracker and passes on only the accesses that may race,
//! except under a debugger and in a launch with such atomics.
//!
//! Where the host leaves the local size open, a second tracker sees the same accesses to global
//! memory and none of the barriers, since a driver could put the two work-items in different groups.
//!
//! What it can miss:
//! - a race on a path that this run did not take;
//! - a race of an OpenCL kernel's read of an image;
//! - between groups, writes whose last values are equal, but whose earlier values were not;
//! - a race between an atomic and a load that may seed a compare-and-swap;
//! - where many work-items read a byte and two unordered atomics then write it, or the other way
//!   round: a race of the second that involves none of the first few of the many (see [`crowd`]).

mod access;
mod conflict;
mod crowd;
mod detector;
mod found;
mod graph;
mod lanes;
mod ledger;
mod line;
mod monitor;
mod order;
mod records;
mod screen;
mod sites;
mod sparse;
mod sync;
#[cfg(test)]
mod tests;
mod tracker;

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::NdRange;
pub(crate) use access::AccessKind;
pub(crate) use detector::{COPIER, RaceDetector};
use found::Found;
use found::{Race, Side};
pub(crate) use lanes::Lanes;
use ledger::Ledger;
pub(crate) use monitor::Monitor;
pub(crate) use screen::{Pattern, PatternId, Screen, SpareChunks};
use sites::{SiteCache, SiteFacts};
pub(crate) use tracker::AtomicAccess;
use tracker::Tracker;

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
    has_fences: bool,
    has_sub_group_barriers: bool,
    barriers_span_device: bool,
    /// Whether there are barriers, and another local size could part work-items that they hold.
    may_regroup: bool,
    /// If accesses are screened: the logarithm of the granule in global memory.
    screen_shift: Option<u32>,
    spare: SpareChunks,
}

impl Setup {
    /// Whether some of a group's work-items can be ordered with an access while others are not.
    fn orders_partly(&self) -> bool {
        self.synchronizes || self.has_fences || self.has_sub_group_barriers
    }
}

/// What the trackers of one launch share.
#[derive(Debug)]
pub(crate) struct Races {
    setup: Setup,
    sites: SiteCache,
    ledger: Ledger,
    ended: Mutex<Ended>,
    /// Of the workers that have retired.
    journals: Mutex<Vec<screen::Journal>>,
}

#[derive(Clone, Debug, Default)]
struct Ended {
    /// A set of ordinals, by 64s.
    groups: FxHashMap<u64, u64>,
    found: Found,
}

impl Races {
    fn new(setup: Setup, sites: Arc<dyn SiteFacts>) -> Races {
        Races {
            setup,
            sites: SiteCache::new(sites),
            ledger: Ledger::default(),
            ended: Mutex::default(),
            journals: Mutex::default(),
        }
    }

    pub fn is_local(&self, memory: u32) -> bool {
        self.setup.is_local.get(memory as usize) == Some(&true)
    }

    /// The races of the groups that have ended. `can_seed` says whether the value that a site loads
    /// has any way to a compare-and-swap.
    pub fn so_far(&self, can_seed: impl Fn(u32) -> bool) -> Vec<Race> {
        screen::reconcile(self, &std::mem::take(&mut *self.journals.lock()));
        let mut found = self.ended.lock().found.clone();
        self.ledger.find(self.setup.uniform_writes, &mut found);
        found.into_races(can_seed)
    }

    fn has_ended(&self, ordinal: u64) -> bool {
        let word = self.ended.lock().groups.get(&(ordinal / 64)).copied();
        word.is_some_and(|word| word >> (ordinal % 64) & 1 == 1)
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
