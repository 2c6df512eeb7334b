//! What atomics and fences release and acquire in one address space, by OpenCL's memory model.
//!
//! - A release synchronises with an acquire that reads from its release sequence, if the scope of
//!   each takes in the other's work-item. The sequence goes on through read-modify-writes, and ends
//!   at another work-item's store.
//! - A release fence lends its release to the work-item's later atomic writes. An acquire fence
//!   acquires what the work-item's earlier atomic reads have seen. A barrier is both, for its group.
//! - An atomic in the other address space counts only if it is sequentially consistent, or stands
//!   beside a fence that names both spaces.
//!
//! Two things count that the specification does not promise, since devices do them and kernels
//! rely on them. A barrier that lacks the space's flag still passes on what each work-item has
//! itself fenced. In OpenCL C 1.x, which has no scopes, a barrier's fences span the device.

use std::ops::Range;

use clstep_ir::memory;
use rustc_hash::FxHashMap;

use super::graph::{Acquired, Actor, Channel, Graph, Target, View};
use super::order::Time;

/// Scopes, as indices.
const SUB_GROUP: usize = 0;
const GROUP: usize = 1;
const DEVICE: usize = 2;

/// The scopes that one of the source's takes in.
fn scopes(scope: u32) -> Range<usize> {
    match scope {
        memory::SCOPE_WORK_ITEM => 0..0,
        memory::SCOPE_SUB_GROUP => 0..GROUP,
        memory::SCOPE_WORK_GROUP => 0..DEVICE,
        _ => 0..DEVICE + 1,
    }
}

fn acquires(order: u32) -> bool {
    matches!(order, memory::ACQUIRE | memory::ACQ_REL | memory::SEQ_CST)
}

fn releases(order: u32) -> bool {
    matches!(order, memory::RELEASE | memory::ACQ_REL | memory::SEQ_CST)
}

/// Indices for the atomics that a fence acts through: those in this space, and with both flags those
/// in the other too.
fn spaces(has_both_flags: bool) -> Range<usize> {
    0..1 + usize::from(has_both_flags)
}

/// A memory and an offset.
pub(super) type Location = (u32, u64);

#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub location: Location,
    pub is_local: bool,
    pub order: u32,
    pub scope: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Fence {
    pub order: u32,
    pub scope: u32,
    pub has_both_flags: bool,
}

/// A work-item at one moment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub item: u32,
    /// The work-item, its sub-group and its group.
    pub actors: [Actor; 3],
    /// For each actor, the time before which its accesses happen before this moment; 0 for none.
    pub until: [Time; 3],
    pub now: Time,
}

/// What a fence has set aside for later atomic writes to release.
#[derive(Clone, Debug, Default)]
struct Fenced {
    until: [Time; 3],
    view: View,
}

/// By space and by scope.
type PerScope<T> = [[T; 3]; 2];

/// Of one work-item, or what barriers have given to the whole group.
#[derive(Clone, Debug, Default)]
struct State {
    view: View,
    /// What atomic reads have seen without acquiring it.
    observed: PerScope<View>,
    fenced: PerScope<Option<Fenced>>,
    /// By scope: the last fence of any order, which a barrier without the flag passes on.
    last_fence: [Option<(Moment, View)>; 2],
}

/// The release sequences that are running on one location, for one scope.
#[derive(Clone, Copy, Debug)]
struct Sequence {
    channel: Channel,
    last_release: Time,
    last_releaser: Actor,
}

#[derive(Clone, Debug)]
pub(super) struct Synchronizer {
    is_local: bool,
    /// How many scopes a barrier's fences take in.
    barrier_scopes: usize,
    graph: Graph,
    group: State,
    items: FxHashMap<u32, State>,
    /// Where the group's barriers without the flag release what was fenced.
    group_channel: Option<Channel>,
    device_sequences: FxHashMap<Location, Sequence>,
    /// Those of the running group and of its sub-groups.
    group_sequences: FxHashMap<Location, Vec<(Actor, Sequence)>>,
}

impl Synchronizer {
    pub fn new(is_local: bool, barriers_span_device: bool) -> Synchronizer {
        Synchronizer {
            is_local,
            barrier_scopes: DEVICE + usize::from(barriers_span_device),
            graph: Graph::default(),
            group: State::default(),
            items: FxHashMap::default(),
            group_channel: None,
            device_sequences: FxHashMap::default(),
            group_sequences: FxHashMap::default(),
        }
    }

    /// `remembers` says whether the accesses of earlier groups will still be asked about.
    pub fn begin_group(&mut self, remembers: bool) {
        (self.group, self.group_channel) = (State::default(), None);
        self.items.clear();
        self.group_sequences.clear();
        if !remembers {
            self.graph = Graph::default();
            self.device_sequences.clear();
        }
    }

    pub fn has_release_after(&self, actor: Actor, time: Time) -> bool {
        self.graph.has_release_after(actor, time)
    }

    /// Whether the target happens before what `item` does now. `None` if that needs a search.
    pub fn orders_directly(&self, item: u32, target: Target) -> Option<bool> {
        let own = self.items.get(&item).unwrap_or(&self.group);
        self.graph
            .orders_directly([&own.view, &self.group.view], target)
    }

    pub fn search(&mut self, item: u32, target: Target, now: Time) -> bool {
        let own = self.items.get_mut(&item);
        own.is_some_and(|own| self.graph.search(0, &mut own.view, target, now))
            || self.graph.search(1, &mut self.group.view, target, now)
    }

    pub fn fence(&mut self, at: Moment, fence: Fence) {
        let (graph, group) = (&mut self.graph, &self.group);
        let state = self.items.entry(at.item).or_default();
        let reached = spaces(fence.has_both_flags)
            .flat_map(|space| scopes(fence.scope).map(move |scope| (space, scope)));
        for (space, scope) in reached.clone().filter(|_| acquires(fence.order)) {
            for observed in [&state.observed, &group.observed] {
                graph.acquire(&mut state.view, observed[space][scope].as_slice(), at.now);
            }
        }
        let mut view = state.view.clone();
        graph.acquire(&mut view, group.view.as_slice(), at.now);
        for (space, scope) in reached.filter(|_| releases(fence.order)) {
            let (until, view) = (at.until, view.clone());
            state.fenced[space][scope] = Some(Fenced { until, view });
        }
        for scope in scopes(fence.scope).take(DEVICE) {
            // An acquire fence passes on what it acquired, but not the work-item's own writes.
            let earlier = state.last_fence[scope].take().map(|(it, _)| it.until);
            let until = match releases(fence.order) {
                true => at.until,
                false => earlier.unwrap_or_default(),
            };
            state.last_fence[scope] = Some((Moment { until, ..at }, view.clone()));
        }
    }

    /// The reading half of an atomic.
    pub fn read(&mut self, at: Moment, op: Operation) {
        let (space, order) = self.space_and_order(op);
        for scope in Self::scopes_of(op) {
            let Some(sequence) = self.sequence(at, op.location, scope) else {
                continue;
            };
            let seen = Acquired {
                channel: sequence.channel,
                time: sequence.last_release,
            };
            let state = self.items.entry(at.item).or_default();
            let view = match acquires(order) {
                true => &mut state.view,
                false => &mut state.observed[space][scope],
            };
            self.graph.acquire(view, &[seen], at.now);
        }
    }

    /// A store ends the release sequences of other work-items, unless it comes after all of them.
    pub fn end_sequences(&mut self, at: Moment, op: Operation) {
        let view = &self.items.get(&at.item).unwrap_or(&self.group).view;
        let passes_on = releases(self.space_and_order(op).1);
        let goes_on = |sequence: &Sequence, scope| {
            sequence.last_releaser == at.actors[0]
                || passes_on
                    && Self::scopes_of(op).contains(&scope)
                    && view.has(sequence.channel, sequence.last_release)
        };
        if self
            .device_sequences
            .get(&op.location)
            .is_some_and(|it| !goes_on(it, DEVICE))
        {
            self.device_sequences.remove(&op.location);
        }
        if let Some(sequences) = self.group_sequences.get_mut(&op.location) {
            let scope = |team| at.actors[1..].iter().position(|&own| own == team);
            sequences.retain(|(team, it)| goes_on(it, scope(*team).unwrap_or(usize::MAX)));
        }
    }

    /// The writing half of an atomic.
    pub fn write(&mut self, at: Moment, op: Operation) {
        let (space, order) = self.space_and_order(op);
        for scope in Self::scopes_of(op) {
            let states = || self.items.get(&at.item).into_iter().chain([&self.group]);
            let is_fenced = states().any(|state| state.fenced[space][scope].is_some());
            if !releases(order) && !is_fenced {
                continue;
            }
            let known = self.sequence(at, op.location, scope).map(|it| it.channel);
            let channel = known.unwrap_or_else(|| self.graph.new_channel());
            let mut until = if releases(order) { at.until } else { [0; 3] };
            for state in self.items.get(&at.item).into_iter().chain([&self.group]) {
                let fenced = state.fenced[space][scope]
                    .as_ref()
                    .filter(|_| !releases(order));
                let view = releases(order)
                    .then_some(&state.view)
                    .or(fenced.map(|it| &it.view));
                self.graph
                    .pass_on(channel, view.map_or(&[], View::as_slice), at.now);
                until =
                    [0, 1, 2].map(|actor| until[actor].max(fenced.map_or(0, |it| it.until[actor])));
            }
            release(
                &mut self.graph,
                channel,
                Moment { until, ..at },
                at.until[0],
            );
            let sequence = Sequence {
                channel,
                last_release: at.now,
                last_releaser: at.actors[0],
            };
            self.set_sequence(at, op.location, scope, sequence);
        }
    }

    /// A barrier of the whole group, with this space's flag.
    pub fn group_barrier(&mut self, has_both_flags: bool, now: Time) {
        let (graph, group) = (&mut self.graph, &mut self.group);
        let reached = spaces(has_both_flags)
            .flat_map(|space| (0..self.barrier_scopes).map(move |scope| (space, scope)));
        for (_, mut state) in self.items.drain() {
            graph.acquire(&mut group.view, state.view.as_slice(), now);
            reached
                .clone()
                .for_each(|(space, scope)| state.fenced[space][scope] = None);
            share_fences(graph, group, &mut state, now);
        }
        for (space, scope) in reached.clone() {
            let observed = std::mem::take(&mut group.observed[space][scope]);
            graph.acquire(&mut group.view, observed.as_slice(), now);
        }
        for (space, scope) in reached {
            let (until, view) = ([0, 0, now], group.view.clone());
            group.fenced[space][scope] = Some(Fenced { until, view });
        }
    }

    /// A barrier of the whole group, without this space's flag.
    pub fn unflagged_group_barrier(&mut self, now: Time) {
        let (graph, group) = (&mut self.graph, &mut self.group);
        for state in self.items.values_mut() {
            share_fences(graph, group, state, now);
            let Some((fence, view)) = state.last_fence[GROUP].take() else {
                continue;
            };
            let channel = *self
                .group_channel
                .get_or_insert_with(|| graph.new_channel());
            graph.pass_on(channel, view.as_slice(), now);
            release(graph, channel, Moment { now, ..fence }, 0);
            graph.acquire(&mut group.view, &[Acquired { channel, time: now }], now);
        }
    }

    /// `members` are at a barrier of their sub-group.
    pub fn sub_group_barrier(&mut self, members: Range<u32>, has_flag: bool, now: Time) {
        let mut shared = View::default();
        for item in members.clone() {
            let Some(state) = self.items.get_mut(&item) else {
                continue;
            };
            if has_flag {
                for view in [&state.view, &state.observed[0][SUB_GROUP]] {
                    self.graph.acquire(&mut shared, view.as_slice(), now);
                }
            } else if let Some((fence, view)) = state.last_fence[SUB_GROUP].take() {
                let channel = self.graph.new_channel();
                self.graph.pass_on(channel, view.as_slice(), now);
                release(&mut self.graph, channel, Moment { now, ..fence }, 0);
                self.graph
                    .acquire(&mut shared, &[Acquired { channel, time: now }], now);
            }
        }
        for item in members.filter(|_| !shared.as_slice().is_empty()) {
            let view = &mut self.items.entry(item).or_default().view;
            self.graph.acquire(view, shared.as_slice(), now);
        }
    }

    /// An estimate of the memory that it takes.
    pub fn byte_size(&self) -> usize {
        self.items.len() * size_of::<State>()
            + self.device_sequences.len() * 64
            + self.graph.byte_size()
    }

    /// The index of an atomic's space, and the order that it has for this one.
    fn space_and_order(&self, op: Operation) -> (usize, u32) {
        match (op.is_local == self.is_local, op.order) {
            (true, order) => (0, order),
            (false, memory::SEQ_CST) => (1, memory::SEQ_CST),
            (false, _) => (1, memory::RELAXED),
        }
    }

    /// No other group can reach local memory.
    fn scopes_of(op: Operation) -> Range<usize> {
        0..scopes(op.scope).end.min(DEVICE + usize::from(!op.is_local))
    }

    fn sequence(&self, at: Moment, location: Location, scope: usize) -> Option<Sequence> {
        if scope == DEVICE {
            return self.device_sequences.get(&location).copied();
        }
        let mut sequences = self.group_sequences.get(&location)?.iter();
        sequences
            .find(|(team, _)| *team == at.actors[1 + scope])
            .map(|&(_, sequence)| sequence)
    }

    fn set_sequence(&mut self, at: Moment, location: Location, scope: usize, sequence: Sequence) {
        if scope == DEVICE {
            self.device_sequences.insert(location, sequence);
            return;
        }
        let (team, sequences) = (
            at.actors[1 + scope],
            self.group_sequences.entry(location).or_default(),
        );
        sequences.retain(|(known, _)| *known != team);
        sequences.push((team, sequence));
    }
}

/// Covers what the moment's actors did. The work-item's atomics are covered up to `atomics_until`:
/// the write that makes a release belongs to it, although its fence came first.
fn release(graph: &mut Graph, channel: Channel, at: Moment, atomics_until: Time) {
    let atomics = [atomics_until, 0, 0];
    for ((actor, until), atomics) in at.actors.into_iter().zip(at.until).zip(atomics) {
        if until.max(atomics) > 0 {
            graph.release(channel, actor, [until, until.max(atomics)], at.now);
        }
    }
}

/// After a barrier, any work-item's atomic write releases what this one has fenced, and any one's
/// acquire fence acquires what this one has seen.
fn share_fences(graph: &mut Graph, group: &mut State, own: &mut State, now: Time) {
    for (space, scope) in [(0, GROUP), (0, DEVICE), (1, GROUP), (1, DEVICE)] {
        let observed = own.observed[space][scope].as_slice();
        graph.acquire(&mut group.observed[space][scope], observed, now);
        let fence = own.fenced[space][scope]
            .take()
            .zip(own.last_fence[GROUP].as_ref());
        if let Some((Fenced { until, view }, &(fence, _))) = fence {
            let channel = graph.new_channel();
            graph.pass_on(channel, view.as_slice(), now);
            release(
                graph,
                channel,
                Moment {
                    until,
                    now,
                    ..fence
                },
                0,
            );
            let all = group.fenced[space][scope].get_or_insert_default();
            graph.acquire(&mut all.view, &[Acquired { channel, time: now }], now);
        }
    }
}
