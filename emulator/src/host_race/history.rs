//! The commands that have used a buffer and may still be running, as far as the host knows.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use clstep_findings::Misuse;
use parking_lot::Mutex;

use super::{RecordedLaunch, STATE};
use crate::shared::Allocation;
use crate::{Command, Region};

/// Bounds the time for each command of a program that never waits.
const MOST_REMEMBERED: usize = 1024;
/// Likewise its memory, for each node of a list that its launches walk.
const MOST_REMEMBERED_FOR_NODE: usize = 8;

#[derive(Clone)]
pub(crate) struct Access {
    pub command: Arc<Command>,
    /// All that it may reach.
    pub region: Region,
    pub extent: Extent,
}

/// How much of its region an access reaches.
#[derive(Clone)]
pub(crate) enum Extent {
    Read,
    Write,
    /// What a launch does to the one of its memories with this index.
    Argument(Arc<RecordedLaunch>, usize),
}

impl Access {
    pub fn may(&self, write: bool) -> bool {
        match &self.extent {
            Extent::Read => !write,
            Extent::Write => write,
            Extent::Argument(launch, index) => {
                let used = launch.uses()[*index];
                if write { used.is_written } else { used.is_read }
            }
        }
    }

    /// The sorted runs that it is known to write, or to read.
    pub fn runs(&self, write: bool) -> Cow<'_, [Range<u64>]> {
        match &self.extent {
            _ if !self.may(write) => Cow::Borrowed(&[]),
            Extent::Argument(launch, index) => {
                let footprint = launch.footprint();
                footprint.map_or(Cow::Borrowed(&[]), |all| all[*index].runs(write))
            }
            _ => self.region.runs().collect(),
        }
    }

    /// Of those, the ones that it reaches otherwise than by atomics.
    fn plain_runs(&self, write: bool) -> Cow<'_, [Range<u64>]> {
        match &self.extent {
            Extent::Argument(launch, index) if self.may(write) => Cow::Borrowed(
                launch
                    .footprint()
                    .map_or(&[], |all| &all[*index].plain[usize::from(write)]),
            ),
            _ => self.runs(write),
        }
    }

    /// Whether it reaches any byte, or may do so for all that is known.
    pub fn reaches_any(&self) -> bool {
        let is_unknown =
            || matches!(&self.extent, Extent::Argument(launch, _) if launch.footprint().is_none());
        [false, true]
            .into_iter()
            .any(|write| self.may(write) && (is_unknown() || !self.runs(write).is_empty()))
    }

    /// The first run that it reads among sorted ones.
    pub fn first_read(&self, among: &[Range<u64>]) -> Option<Range<u64>> {
        first_common(&self.runs(false), among)
    }

    /// In shared memory, commands may meet through atomics.
    fn conflict(&self, earlier: &Access, is_shared: bool) -> Option<Misuse> {
        let ways = [[false, true], [true, true], [true, false]].into_iter();
        let mut possible = ways.filter(|&[ours, theirs]| self.may(ours) && earlier.may(theirs));
        possible.find_map(|writes| {
            let theirs = Some(earlier.runs(writes[1])).filter(|runs| !runs.is_empty())?;
            let ours = self.runs(writes[0]);
            let bytes = match is_shared {
                false => first_common(&ours, &theirs),
                true => first_common(&self.plain_runs(writes[0]), &theirs)
                    .or_else(|| first_common(&ours, &earlier.plain_runs(writes[1]))),
            };
            Some(Misuse::Unordered {
                writes,
                bytes: Some(bytes?),
                is_one_queue: self.command.call.queue == earlier.command.call.queue,
            })
        })
    }
}

fn first_common(mut ours: &[Range<u64>], mut theirs: &[Range<u64>]) -> Option<Range<u64>> {
    loop {
        let (a, b) = (ours.first()?, theirs.first()?);
        if a.end <= b.start {
            ours = &ours[ours.partition_point(|run| run.end <= b.start)..];
        } else if b.end <= a.start {
            theirs = &theirs[theirs.partition_point(|run| run.end <= a.start)..];
        } else {
            return Some(a.start.max(b.start)..a.end.min(b.end));
        }
    }
}

#[derive(Default)]
pub(crate) struct History(Mutex<VecDeque<Access>>);

impl History {
    /// Adds an access that is about to be made, and reports the latest that it races with.
    /// `is_node` tells whether a launch has found the allocation by following pointers.
    pub fn add(&self, access: &Access, shared: Option<&Arc<Allocation>>, is_node: bool) {
        let most = if is_node {
            MOST_REMEMBERED_FOR_NODE
        } else {
            MOST_REMEMBERED
        };
        for earlier in self.unordered(access, most).iter().rev() {
            if let Some(misuse) = access.conflict(earlier, shared.is_some()) {
                let (shared, earlier) = (shared.map(|it| &**it), earlier.command.actor());
                return access.command.report_about(shared, misuse, Some(earlier));
            }
        }
    }

    /// Those whose commands the host has not waited for, oldest first.
    pub fn unawaited(&self) -> Vec<Access> {
        let all = self.0.lock();
        all.iter()
            .filter(|it| !it.command.is_awaited())
            .cloned()
            .collect()
    }

    fn unordered(&self, access: &Access, most: usize) -> Vec<Access> {
        let Some(stamp) = &access.command.stamp else {
            return Vec::new();
        };
        let tick = |earlier: &Access| earlier.command.stamp.as_ref().map(|stamp| stamp.tick);
        let (mut all, state) = (self.0.lock(), STATE.lock());
        let is_over = |earlier: &Access| tick(earlier).is_none_or(|it| state.order.is_awaited(it));
        while all.len() >= most || all.front().is_some_and(is_over) {
            all.pop_front();
        }
        let span = access.region.span();
        let is_suspect = |earlier: &&Access| {
            let theirs = earlier.region.span();
            (theirs.start < span.end && span.start < theirs.end)
                && tick(earlier).is_some_and(|tick| !stamp.follows(tick))
                && !is_over(earlier)
        };
        let suspects = match state.order.is_total() {
            true => Vec::new(),
            false => all.iter().filter(is_suspect).cloned().collect(),
        };
        // Most nodes never need room for a second.
        if all.capacity() == 0 {
            all.reserve_exact(1);
        }
        all.push_back(access.clone());
        suspects
    }
}
