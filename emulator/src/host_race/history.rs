//! The commands that have used a buffer and may still be running, as far as the host knows.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use clstep_findings::Misuse;
use parking_lot::Mutex;

use super::{RecordedLaunch, STATE};
use crate::{Command, Region};

/// Bounds the time for each command of a program that never waits.
const MOST_REMEMBERED: usize = 1024;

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
    /// What a launch does through the argument with this index.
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

    /// The first run that it reads among sorted ones.
    pub fn first_read(&self, among: &[Range<u64>]) -> Option<Range<u64>> {
        first_common(&self.runs(false), among)
    }

    fn conflict(&self, earlier: &Access) -> Option<Misuse> {
        let ways = [[false, true], [true, true], [true, false]].into_iter();
        let mut possible = ways.filter(|&[ours, theirs]| self.may(ours) && earlier.may(theirs));
        possible.find_map(|writes| {
            let theirs = Some(earlier.runs(writes[1])).filter(|runs| !runs.is_empty())?;
            Some(Misuse::Unordered {
                writes,
                bytes: Some(first_common(&self.runs(writes[0]), &theirs)?),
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
    pub fn add(&self, access: &Access) {
        for earlier in self.unordered(access).iter().rev() {
            if let Some(misuse) = access.conflict(earlier) {
                return access.command.report(misuse, Some(earlier.command.actor()));
            }
        }
    }

    fn unordered(&self, access: &Access) -> Vec<Access> {
        let Some(stamp) = &access.command.stamp else {
            return Vec::new();
        };
        let tick = |earlier: &Access| earlier.command.stamp.as_ref().map(|stamp| stamp.tick);
        let (mut all, state) = (self.0.lock(), STATE.lock());
        let is_over = |earlier: &Access| tick(earlier).is_none_or(|it| state.order.is_awaited(it));
        while all.len() >= MOST_REMEMBERED || all.front().is_some_and(is_over) {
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
        all.push_back(access.clone());
        suspects
    }
}
