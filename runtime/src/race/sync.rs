//! The order that atomics and fences make: a release happens before an acquire that reads from it,
//! if the scopes of both take in the other's work-item.
//!
//! A vector clock for each of a million work-items would not fit. Instead each atomic location is
//! a channel that lists who has released on it, and a clock says when channels were last acquired.
//! Where room runs out, all that is older than some time counts as ordered: that can hide a race,
//! but never invents one. For the same reason a barrier counts as a fence for the whole device, as
//! kernels of OpenCL C 1.2 expect.

use std::ops::Range;

use clstep_ir::memory;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::order::Time;

const MAX_CLOCK_LENGTH: usize = 32;
const MAX_RELEASES: usize = 400_000;

/// Scopes, as indices.
const GROUP: usize = 0;
const DEVICE: usize = 1;

/// The scopes that one of the source's takes in. A sub-group's counts as its group's.
fn scopes(scope: u32) -> Range<usize> {
    match scope {
        memory::SCOPE_WORK_ITEM => GROUP..GROUP,
        memory::SCOPE_WORK_GROUP | memory::SCOPE_SUB_GROUP => GROUP..DEVICE,
        _ => GROUP..DEVICE + 1,
    }
}

pub(super) fn reaches_other_groups(scope: u32) -> bool {
    scopes(scope).contains(&DEVICE)
}

fn acquires(order: u32) -> bool {
    matches!(order, memory::ACQUIRE | memory::ACQ_REL | memory::SEQ_CST)
}

fn releases(order: u32) -> bool {
    matches!(order, memory::RELEASE | memory::ACQ_REL | memory::SEQ_CST)
}

/// Each has the number of its group first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Actor {
    Item(u64, u32),
    SubGroup(u64, u32),
    Group(u64),
}

/// One atomic operation.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub item: u32,
    /// A memory and an offset.
    pub location: (u32, u64),
    pub order: u32,
    pub scope: u32,
    pub reads: bool,
    pub writes: bool,
}

/// An atomic location, as one group or the whole device sees it.
type ChannelKey = ((u32, u64), Option<Actor>);
/// The time of a channel's first release, which no other has in the same scope, and that scope.
type ChannelId = (Time, u8);

#[derive(Clone, Debug, Default)]
struct Clock {
    /// Every access before this is known.
    floor: Time,
    acquired: SmallVec<[(ChannelId, Time); 2]>,
}

impl Clock {
    fn join(&mut self, other: &Clock) {
        self.floor = self.floor.max(other.floor);
        for &(channel, time) in &other.acquired {
            self.note(channel, time);
        }
    }

    fn note(&mut self, channel: ChannelId, time: Time) {
        match self
            .acquired
            .iter_mut()
            .find(|(known, _)| *known == channel)
        {
            Some((_, known)) => *known = time.max(*known),
            None if time > self.floor => self.acquired.push((channel, time)),
            None => {}
        }
        if self.acquired.len() > MAX_CLOCK_LENGTH {
            self.acquired.sort_by_key(|&(_, time)| time);
            self.floor = self.floor.max(self.acquired[MAX_CLOCK_LENGTH / 2].1);
            self.acquired.retain(|&mut (_, time)| time > self.floor);
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Release {
    /// It covers what the work-item, its sub-group and its group did before these times.
    until: [Time; 3],
    /// What they had acquired.
    clock: Clock,
}

impl Release {
    pub fn until(until: [Time; 3]) -> Release {
        Release {
            until,
            clock: Clock::default(),
        }
    }
}

/// Of one work-item, or what a barrier has given to all.
#[derive(Clone, Debug, Default)]
struct State {
    clock: Clock,
    /// By scope: what relaxed reads have seen, which a later fence acquires.
    observed: [Clock; 2],
    /// By scope: the last fence, which later relaxed writes release.
    fenced: [Option<Release>; 2],
}

#[derive(Clone, Debug, Default)]
pub(super) struct Synchronizer {
    group: State,
    items: FxHashMap<u32, State>,
    /// With all that those who released on it had acquired.
    channels: FxHashMap<ChannelKey, (ChannelId, Clock)>,
    /// When an actor first released on a channel, and until when its last release covers it.
    releases: FxHashMap<(ChannelId, Actor), (Time, Time)>,
    /// What happened before this has been forgotten.
    floor: Time,
}

impl Synchronizer {
    pub fn begin_group(&mut self) {
        self.group = State::default();
        self.items.clear();
    }

    /// Whether `item` has acquired what one of the actors did at `time`. An atomic counts as part of
    /// the release that it makes, although its fence came first.
    pub fn knows(&self, item: u32, actors: [Actor; 3], time: Time, is_atomic: bool) -> bool {
        let is_released = |&(channel, acquired): &(ChannelId, Time)| {
            let mut releases = actors
                .iter()
                .filter_map(|&actor| self.releases.get(&(channel, actor)));
            time < acquired
                && releases.any(|&(first, until)| first < acquired && (is_atomic || time < until))
        };
        let mut states = self.items.get(&item).into_iter().chain([&self.group]);
        time < self.floor
            || states
                .any(|s| time < s.clock.floor || s.clock.acquired.iter().rev().any(is_released))
    }

    pub fn fence(&mut self, item: u32, order: u32, scope: u32, mut release: Release) {
        let state = self.items.entry(item).or_default();
        for scope in scopes(scope).filter(|_| acquires(order)) {
            state.clock.join(&state.observed[scope]);
            state.clock.join(&self.group.observed[scope]);
        }
        if releases(order) {
            release.clock.join(&state.clock);
            release.clock.join(&self.group.clock);
            state.fenced[scopes(scope)].fill(Some(release));
        }
    }

    pub fn atomic(
        &mut self,
        op: Operation,
        is_local: bool,
        actors: [Actor; 3],
        mut release: Release,
    ) {
        let now = release.until[0];
        if self.releases.len() > MAX_RELEASES {
            self.releases.clear();
            self.channels.clear();
            self.floor = now;
        }
        let keys = [(op.location, Some(actors[2])), (op.location, None)];
        let scopes = scopes(op.scope).filter(|&scope| scope == GROUP || !is_local);
        let state = self.items.entry(op.item).or_default();
        for scope in scopes.clone().filter(|_| op.reads) {
            if let Some((id, clock)) = self.channels.get(&keys[scope]) {
                let into = if acquires(op.order) {
                    &mut state.clock
                } else {
                    &mut state.observed[scope]
                };
                into.join(clock);
                into.note(*id, now);
            }
        }
        if releases(op.order) {
            release.clock.join(&state.clock);
            release.clock.join(&self.group.clock);
        }
        for scope in scopes.filter(|_| op.writes) {
            let fenced = state.fenced[scope]
                .as_ref()
                .or(self.group.fenced[scope].as_ref());
            let Some(release) = releases(op.order).then_some(&release).or(fenced) else {
                continue;
            };
            let new = ((now, scope as u8), Clock::default());
            let (id, clock) = self.channels.entry(keys[scope]).or_insert(new);
            clock.join(&release.clock);
            for (actor, until) in actors
                .into_iter()
                .zip(release.until)
                .filter(|&(_, until)| until > 0)
            {
                let known = &mut self.releases.entry((*id, actor)).or_insert((now, until)).1;
                *known = until.max(*known);
            }
        }
    }

    /// Without the space's flag, a barrier still passes on what the work-items' own fences did.
    pub fn group_barrier(&mut self, has_flag: bool, now: Time) {
        let mut is_fenced = [has_flag; 2];
        for (_, state) in self.items.drain() {
            self.group.clock.join(&state.clock);
            for scope in [GROUP, DEVICE] {
                self.group.observed[scope].join(&state.observed[scope]);
                is_fenced[scope] |= state.fenced[scope].is_some();
            }
        }
        let State {
            clock,
            observed,
            fenced,
        } = &mut self.group;
        if has_flag {
            observed.iter().for_each(|observed| clock.join(observed));
        }
        for scope in [GROUP, DEVICE]
            .into_iter()
            .filter(|&scope| is_fenced[scope])
        {
            fenced[scope] = Some(Release {
                until: [0, 0, now],
                clock: clock.clone(),
            });
        }
    }

    /// At a sub-group's barrier, each member learns what the others have acquired.
    pub fn share(&mut self, items: Range<u32>) {
        let mut shared = Clock::default();
        items
            .clone()
            .filter_map(|item| self.items.get(&item))
            .for_each(|s| shared.join(&s.clock));
        items.for_each(|item| self.items.entry(item).or_default().clock.join(&shared));
    }

    pub fn byte_size(&self) -> usize {
        self.items.len() * size_of::<State>() + self.channels.len() * 128 + self.releases.len() * 48
    }
}
