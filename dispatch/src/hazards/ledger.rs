//! For each byte, the last work of each queue that has used it in each way.
//!
//! If that work is ordered before a command, then so is all of its kind before it. A dispatch is
//! first entered with all that it is bound to. The bytes that it really reached take a dry run, so
//! they are asked for only when its bindings conflict with other work.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use clstep_findings::Lack;
use clstep_vulkan::{Command, Event, Place, QueueId, Storage};
use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use super::order::{Bounds, Grant, Order, Time};
use super::scopes::{Stage, Use};

/// Looking through more unresolved work than this, again and again, would cost more than to resolve it.
const MOST_SEARCHED: usize = 256;
/// A command gets a conflict with at most this many others.
const MOST_CONFLICTS: usize = 4;

/// A dispatch or a transfer.
pub trait Work {
    fn reaches(&self) -> &[Reach];

    /// The runs of a reach that it has used, plainly or atomically.
    fn runs(&self, reach: usize, is_atomic: bool) -> Vec<Range<u64>>;

    /// Whether it is harmless that both write these bytes.
    fn agrees_with(&self, earlier: &Self, place: &Place) -> bool;
}

/// Memory that some work may use in one way.
#[derive(Clone, Debug)]
pub struct Reach {
    pub place: Place,
    pub how: Use,
}

pub struct Conflict<W> {
    pub earlier: Rc<W>,
    /// Those of the earlier work and of the later.
    pub uses: [Use; 2],
    pub place: Place,
    pub lack: Lack,
    pub is_one_queue: bool,
}

pub struct Ledger<W> {
    order: Order,
    /// Each queue's work that something may still conflict with.
    works: BTreeMap<QueueId, BTreeMap<Time, Rc<W>>>,
    lanes: FxHashMap<Storage, BTreeMap<(QueueId, Use), Lane>>,
}

/// One queue's uses of one storage in one way.
#[derive(Default)]
struct Lane {
    latest: Time,
    possible: Times,
    /// Plain uses, and atomic ones.
    exact: [Times; 2],
    /// The work that is not among those yet, each with the index of its reach.
    unresolved: VecDeque<(Time, usize)>,
    /// What barriers for a part of the memory have done for its writes.
    available: Times,
    visible: BTreeMap<(QueueId, Use), Times>,
}

/// A time for each byte, which is 0 at first.
#[derive(Default)]
struct Times(RangeMap<u64, Time>);

impl Times {
    /// The parts of a range whose time is before this one.
    fn before<'a>(&'a self, range: &'a Range<u64>, time: Time) -> impl Iterator<Item = Range<u64>> {
        let earlier = self.within(range).filter(move |it| it.1 < time);
        earlier.map(|it| it.0).chain(self.0.gaps(range))
    }

    fn within(&self, range: &Range<u64>) -> impl Iterator<Item = (Range<u64>, Time)> {
        let parts = self.0.overlapping(range);
        parts.map(|(part, &time)| (part.start.max(range.start)..part.end.min(range.end), time))
    }

    fn raise(&mut self, range: &Range<u64>, time: Time) {
        let parts: Vec<_> = self.before(range, time).collect();
        self.0.extend(parts.into_iter().map(|part| (part, time)));
    }
}

impl Lane {
    /// The parts of a range in which some of `uses` is not ordered before a later use.
    fn unordered(
        &self,
        uses: &Times,
        range: &Range<u64>,
        later: (QueueId, Use),
        bounds: Bounds,
    ) -> impl Iterator<Item = (Range<u64>, Time, Lack)> {
        uses.within(range).filter_map(move |(part, time)| {
            let uncovered = |bound: Time, ranged: Option<&Times>| match ranged {
                _ if time <= bound => None,
                Some(ranged) => ranged.before(&part, time).next(),
                None => Some(part.clone()),
            };
            let needs = [
                (bounds.executed, None, Lack::Execution),
                (bounds.available, Some(&self.available), Lack::Availability),
                (bounds.visible, self.visible.get(&later), Lack::Visibility),
            ];
            let mut needs = needs.into_iter();
            needs.find_map(|(bound, ranged, lack)| Some((uncovered(bound, ranged)?, time, lack)))
        })
    }

    /// Finds the exact uses of the work after a time that may reach a range.
    fn resolve(&mut self, works: &BTreeMap<Time, Rc<impl Work>>, after: Time, place: &Place) {
        let first = self.unresolved.partition_point(|it| it.0 <= after);
        let suspects = self.unresolved.split_off(first);
        let takes_all = suspects.len() > MOST_SEARCHED;
        for (time, reach) in suspects {
            let Some(work) = works.get(&time) else {
                continue;
            };
            if !takes_all && !work.reaches()[reach].place.overlaps(place) {
                self.unresolved.push_back((time, reach));
                continue;
            }
            for (exact, is_atomic) in self.exact.iter_mut().zip([false, true]) {
                let runs = work.runs(reach, is_atomic);
                runs.iter().for_each(|run| exact.raise(run, time));
            }
        }
    }
}

impl<W> Default for Ledger<W> {
    fn default() -> Self {
        Ledger {
            order: Order::default(),
            works: BTreeMap::new(),
            lanes: FxHashMap::default(),
        }
    }
}

impl<W: Work> Ledger<W> {
    /// Takes every event but a transfer, which is work.
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::BatchBegins { batch, waits } => self.order.begin_batch(*batch, waits),
            Event::BatchEnds { batch } => self.order.end_batch(*batch),
            Event::Completed(batch) => self.order.complete(*batch),
            Event::Freed(storage) => drop(self.lanes.remove(storage)),
            &Event::Command { queue, ref command } => return self.synchronize(queue, command),
        }
        for (&queue, works) in &mut self.works {
            *works = works.split_off(&(self.order.horizon(queue) + 1));
        }
    }

    fn synchronize(&mut self, queue: QueueId, command: &Command) {
        let grants = match command {
            Command::Barrier(barriers) => self.order.add_barriers(queue, None, barriers),
            Command::WaitEvents { events, barriers } => {
                self.order.add_barriers(queue, Some(events), barriers)
            }
            &Command::SetEvent { event, stages } => {
                return self.order.set_event(queue, event, stages);
            }
            Command::Unseen {
                may_order: true, ..
            } => return self.order.settle(queue),
            Command::Unseen { .. } | Command::Transfer { .. } => return,
        };
        grants.iter().for_each(|grant| self.grant(queue, grant));
    }

    fn grant(&mut self, queue: QueueId, grant: &Grant) {
        for Place { storage, range } in grant.places.iter().filter(|it| it.size() > 0) {
            let lanes = self.lanes.get_mut(storage).into_iter().flatten();
            for (&(writer, how), lane) in lanes.filter(|(key, _)| key.1.is_write()) {
                let [available, visible] =
                    [&grant.available, &grant.visible].map(|it| it.get(writer, how.stage()));
                lane.available.raise(range, available);
                for &reader in &grant.readers {
                    let times = lane.visible.entry((queue, reader)).or_default();
                    times.raise(range, visible);
                }
            }
        }
    }

    /// Enters a queue's next work, and gives one conflict with each earlier work that it has any with.
    pub fn add(&mut self, queue: QueueId, work: &Rc<W>) -> Vec<Conflict<W>> {
        let reaches = work.reaches().iter().enumerate();
        let mut reaches: Vec<_> = reaches.filter(|(_, it)| it.place.size() > 0).collect();
        // A read of what is not there yet is the plainest way to tell a conflict.
        reaches.sort_by_key(|(_, it)| it.how.is_write());
        let mut conflicts = Vec::new();
        for &(index, _) in &reaches {
            self.find_conflicts(queue, work, index, &mut conflicts);
        }
        let (time, horizon) = (self.order.tick(), self.order.horizon(queue));
        for (index, Reach { place, how }) in reaches {
            let lanes = self.lanes.entry(place.storage).or_default();
            let lane = lanes.entry((queue, *how)).or_default();
            if lane.latest <= horizon {
                *lane = Lane::default();
            }
            while lane.unresolved.pop_front_if(|it| it.0 <= horizon).is_some() {}
            lane.latest = time;
            lane.possible.0.insert(place.range.clone(), time);
            lane.unresolved.push_back((time, index));
        }
        (self.works.entry(queue).or_default()).insert(time, work.clone());
        conflicts
    }

    fn find_conflicts(
        &mut self,
        queue: QueueId,
        work: &W,
        index: usize,
        found: &mut Vec<Conflict<W>>,
    ) {
        let Reach { ref place, how } = work.reaches()[index];
        for (&(other, earlier), lane) in self.lanes.get_mut(&place.storage).into_iter().flatten() {
            let (later, works) = ((queue, how), &self.works[&other]);
            let bounds = self.order.bounds(later, (other, earlier));
            let ordered = bounds.executed.min(bounds.available).min(bounds.visible);
            if !(how.is_write() || earlier.is_write())
                || [how, earlier].map(Use::stage) == [Stage::Transfer; 2]
                || lane.latest <= ordered
                || (lane
                    .unordered(&lane.possible, &place.range, later, bounds)
                    .next())
                .is_none()
            {
                continue;
            }
            lane.resolve(works, ordered, place);
            for (is_atomic, theirs) in [
                (false, &lane.exact[0]),
                (false, &lane.exact[1]),
                (true, &lane.exact[0]),
            ] {
                let runs = match theirs.0.is_empty() {
                    true => continue,
                    false => work.runs(index, is_atomic),
                };
                let parts = runs
                    .iter()
                    .flat_map(|run| lane.unordered(theirs, run, later, bounds));
                for (range, time, lack) in parts {
                    let place = Place { range, ..*place };
                    let Some(before) = works.get(&time) else {
                        continue;
                    };
                    if found.len() == MOST_CONFLICTS {
                        return;
                    }
                    if found.iter().any(|it| Rc::ptr_eq(&it.earlier, before))
                        || how.is_write() && earlier.is_write() && work.agrees_with(before, &place)
                    {
                        continue;
                    }
                    found.push(Conflict {
                        earlier: before.clone(),
                        uses: [earlier, how],
                        place,
                        lack,
                        is_one_queue: queue == other,
                    });
                }
            }
        }
    }
}
