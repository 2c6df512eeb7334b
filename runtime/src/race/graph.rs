//! The happens-before relation that releases and acquires make, as a graph that is searched.
//!
//! A vector clock for each of a million work-items would not fit, so nothing is propagated when a
//! work-item acquires. Instead each release sequence is a *channel*. A release records, on its
//! channel, which accesses it covers and which other channels its work-item had acquired. An access
//! happens before a work-item's present if a path leads from a channel that the work-item has
//! acquired, back in time, to a release that covers the access.
//!
//! Nothing is ever dropped, so the answer is exact, and memory grows with the number of releases.
//! The usual patterns, such as a lock or a counter of finished groups, need a path of one step.

use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::order::Time;

/// A view that grows longer is folded into a channel of its own, so that copying one stays cheap.
const MAX_VIEW_LENGTH: usize = 8;
/// How many of an actor's releases a quick answer looks at.
const QUICK_RELEASES: usize = 8;
/// A path that took more steps to find gets a shortcut.
const LONG_SEARCH: usize = 32;

pub(super) type Channel = u32;

/// Who can release accesses. Each has the number of its group first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Actor {
    Item(u64, u32),
    SubGroup(u64, u32),
    Group(u64),
}

/// All that was released on a channel up to a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Acquired {
    pub channel: Channel,
    pub time: Time,
}

/// What a work-item or a group has acquired, with each channel once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct View(SmallVec<[Acquired; 2]>);

impl View {
    pub fn as_slice(&self) -> &[Acquired] {
        &self.0
    }

    pub fn has(&self, channel: Channel, time: Time) -> bool {
        self.0
            .iter()
            .any(|it| it.channel == channel && it.time >= time)
    }
}

/// A release covers an actor's accesses before these times: its plain ones, and its atomic ones.
pub(super) type Until = [Time; 2];

#[derive(Clone, Copy, Debug)]
struct Release {
    time: Time,
    channel: Channel,
    until: Until,
}

/// An earlier access that is asked about.
#[derive(Clone, Copy)]
pub(super) struct Target {
    /// Its work-item, its sub-group and its group.
    pub actors: [Actor; 3],
    pub time: Time,
    pub is_atomic: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Graph {
    /// For each channel, in order of time: what those who released on it had acquired.
    inputs: Vec<Vec<(Time, Acquired)>>,
    input_count: usize,
    /// In order of time.
    releases: FxHashMap<Actor, SmallVec<[Release; 1]>>,
    /// The last searches from a work-item's view and from its group's, which the next may continue.
    searches: [Search; 2],
}

/// A walk back in time from one view.
#[derive(Clone, Debug, Default)]
struct Search {
    start: View,
    reached: FxHashMap<Channel, Time>,
    /// Ranges of inputs that are still to be followed, latest first, as
    /// `(time of the last, channel, first, last)`.
    pending: BinaryHeap<(Time, Channel, usize, usize)>,
}

impl Graph {
    pub fn new_channel(&mut self) -> Channel {
        self.inputs.push(Vec::new());
        self.inputs.len() as Channel - 1
    }

    pub fn acquire(&mut self, view: &mut View, more: &[Acquired], now: Time) {
        for &new in more {
            match view.0.iter_mut().find(|it| it.channel == new.channel) {
                Some(known) => known.time = known.time.max(new.time),
                None => view.0.push(new),
            }
        }
        if view.0.len() > MAX_VIEW_LENGTH {
            // The newest channels stay, since the next access is likely to depend on them.
            view.0.sort_unstable_by_key(|it| it.time);
            let older: Vec<_> = view.0.drain(..view.0.len() - MAX_VIEW_LENGTH / 2).collect();
            let channel = self.new_channel();
            self.pass_on(channel, &older, now);
            view.0.push(Acquired { channel, time: now });
        }
    }

    /// Makes whoever acquires `channel` from now on acquire these too.
    pub fn pass_on(&mut self, channel: Channel, acquired: &[Acquired], now: Time) {
        let inputs = &mut self.inputs[channel as usize];
        for &input in acquired.iter().filter(|it| it.channel != channel) {
            let mut recent = inputs.iter().rev().take(2 * MAX_VIEW_LENGTH);
            if !recent.any(|(_, it)| it.channel == input.channel && it.time >= input.time) {
                inputs.push((now, input));
                self.input_count += 1;
            }
        }
    }

    pub fn release(&mut self, channel: Channel, actor: Actor, until: Until, now: Time) {
        let releases = self.releases.entry(actor).or_default();
        if releases
            .last()
            .is_none_or(|last| (last.channel, last.until) != (channel, until))
        {
            releases.push(Release {
                time: now,
                channel,
                until,
            });
        }
    }

    pub fn has_release_after(&self, actor: Actor, time: Time) -> bool {
        !self.releases_after(actor, time).is_empty()
    }

    /// Whether the target happens before whoever has these views. `None` if that needs a search.
    pub fn orders_directly(&self, views: [&View; 2], target: Target) -> Option<bool> {
        let mut is_released = false;
        for actor in target.actors {
            let releases = self.releases_after(actor, target.time);
            is_released |= !releases.is_empty();
            let mut first = releases
                .iter()
                .take(QUICK_RELEASES)
                .filter(|it| it.covers(target));
            if first.any(|it| views.iter().any(|view| view.has(it.channel, it.time))) {
                return Some(true);
            }
        }
        let mut acquired = views.iter().flat_map(|view| &view.0);
        (!is_released || acquired.all(|it| it.time <= target.time)).then_some(false)
    }

    /// As [`Graph::orders_directly`], for one view and however long the path. `which` chooses the
    /// search to continue. A long path leaves a shortcut in the view, for those who acquire from it.
    pub fn search(&mut self, which: usize, view: &mut View, target: Target, now: Time) -> bool {
        let mut goals = FxHashMap::<Channel, Time>::default();
        for actor in target.actors {
            let releases = self.releases_after(actor, target.time).iter();
            for release in releases.filter(|it| it.covers(target)) {
                let first = goals.entry(release.channel).or_insert(release.time);
                *first = release.time.min(*first);
            }
        }
        let (search, inputs) = (&mut self.searches[which], &self.inputs[..]);
        if search.start != *view {
            *search = Search {
                start: view.clone(),
                ..Search::default()
            };
            view.0
                .iter()
                .for_each(|&acquired| search.reach(acquired, inputs));
        }
        let is_reached = |(channel, time)| search.reached.get(channel).is_some_and(|it| it >= time);
        if goals.iter().any(is_reached) {
            return true;
        }
        for steps in 0.. {
            let Some(next) = search.step(target.time, inputs) else {
                break;
            };
            if goals
                .get(&next.channel)
                .is_some_and(|&time| time <= next.time)
            {
                // Many questions from one view share its search; only the first pays for the way.
                if steps > LONG_SEARCH {
                    self.acquire(view, &[next], now);
                    self.searches[which].start = view.clone();
                }
                return true;
            }
        }
        false
    }

    fn releases_after(&self, actor: Actor, time: Time) -> &[Release] {
        let all = self.releases.get(&actor).map_or(&[][..], |all| all);
        &all[all.partition_point(|release| release.time <= time)..]
    }

    /// An estimate of the memory that it takes.
    pub fn byte_size(&self) -> usize {
        (self.inputs.len() + self.input_count) * 24 + self.releases.len() * 64
    }
}

impl Release {
    fn covers(&self, target: Target) -> bool {
        target.time < self.until[usize::from(target.is_atomic)]
    }
}

impl Search {
    fn reach(&mut self, Acquired { channel, time }: Acquired, inputs: &[Vec<(Time, Acquired)>]) {
        let known = self.reached.entry(channel).or_default();
        if time > *known {
            let inputs = &inputs[channel as usize];
            let [first, end] = [*known, time].map(|at| inputs.partition_point(|it| it.0 <= at));
            *known = time;
            if first < end {
                self.pending
                    .push((inputs[end - 1].0, channel, first, end - 1));
            }
        }
    }

    /// Follows the latest input, unless it is too old to know of an access at `time`.
    fn step(&mut self, time: Time, inputs: &[Vec<(Time, Acquired)>]) -> Option<Acquired> {
        self.pending.peek().filter(|next| next.0 > time)?;
        let (_, channel, first, last) = self.pending.pop()?;
        let own = &inputs[channel as usize];
        if first < last {
            self.pending
                .push((own[last - 1].0, channel, first, last - 1));
        }
        self.reach(own[last].1, inputs);
        Some(own[last].1)
    }
}
