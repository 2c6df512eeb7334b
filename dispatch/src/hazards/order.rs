//! What a program's barriers, events, semaphores and waits have ordered so far.
//!
//! The source of a dependency is always all the earlier work of a queue in some stages. So a set of
//! work is a [`Clock`]: for each queue and stage, the time of the last command in it.

use std::collections::BTreeMap;

use clstep_vulkan::{Barrier, BatchId, Place, QueueId, Stages, Wait};
use rustc_hash::FxHashMap;

use super::scopes::{Stage, Use};

/// Counts the dispatches and transfers of all queues, from 1.
pub type Time = u64;

#[derive(Clone, Default)]
pub struct Clock(BTreeMap<(QueueId, Stage), Time>);

impl Clock {
    pub fn get(&self, queue: QueueId, stage: Stage) -> Time {
        self.0.get(&(queue, stage)).copied().unwrap_or(0)
    }

    fn join(&mut self, other: &Clock) {
        for (&key, &time) in &other.0 {
            let own = self.0.entry(key).or_default();
            *own = time.max(*own);
        }
    }

    fn meet(&self, other: &Clock) -> Clock {
        let both = |(&key @ (queue, stage), &time): (&(QueueId, Stage), &Time)| {
            (key, time.min(other.get(queue, stage)))
        };
        Clock(self.0.iter().map(both).collect())
    }
}

/// For each stage, the work that is over before a queue's later commands get there.
#[derive(Clone, Default)]
struct Executed([Clock; Stage::ALL.len()]);

impl Executed {
    /// The work that a dependency from these stages waits for, chains included.
    fn source(&self, queue: QueueId, stages: Stages, now: Time) -> Clock {
        let mut source = Clock::default();
        for stage in Stage::ALL.into_iter().filter(|it| it.is_before(stages)) {
            source.join(&self.0[stage as usize]);
            source.0.insert((queue, stage), now);
        }
        source
    }

    fn wait_for(&mut self, source: &Clock, stages: Stages) {
        for stage in Stage::ALL.into_iter().filter(|it| it.is_after(stages)) {
            self.0[stage as usize].join(source);
        }
    }
}

#[derive(Default)]
struct Queue {
    executed: Executed,
    /// For each use, the writes that it sees wherever they are available.
    visible: [Clock; Use::ALL.len()],
    /// The state at the end of each batch that the host has not waited for.
    batches: BTreeMap<u64, (Executed, Time)>,
    /// The number of the open batch, and what the host had waited for when that was submitted.
    open: Option<(u64, Clock)>,
}

#[derive(Default)]
pub struct Order {
    now: Time,
    queues: BTreeMap<QueueId, Queue>,
    /// The writes that are available in all of memory, and in any of it.
    available: Clock,
    partly_available: Clock,
    /// What the host has waited for.
    awaited: Clock,
    events: FxHashMap<u64, Clock>,
}

/// What a barrier does for some places only.
pub struct Grant<'a> {
    pub places: &'a [Place],
    pub available: Clock,
    pub visible: Clock,
    /// Those to which the writes are visible.
    pub readers: Vec<Use>,
}

/// The last of some queue's work that a command may rely on, in all of memory.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub executed: Time,
    pub available: Time,
    pub visible: Time,
}

impl Order {
    pub fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    /// For a use on one queue, after an earlier use on the same or another. What the pair has no need
    /// of is without bound.
    pub fn bounds(
        &self,
        (queue, later): (QueueId, Use),
        (other, earlier): (QueueId, Use),
    ) -> Bounds {
        let (own, get) = (self.queues.get(&queue), |it: &Clock| {
            it.get(other, earlier.stage())
        });
        Bounds {
            executed: own.map_or(0, |it| get(&it.executed.0[later.stage() as usize])),
            available: match earlier.is_write() {
                true => get(&self.available),
                false => Time::MAX,
            },
            visible: match earlier.is_write() && !later.is_write() {
                true => own.map_or(0, |it| get(&it.visible[later as usize])),
                false => Time::MAX,
            },
        }
    }

    /// A queue's work up to this time is ordered before all that is still to come.
    pub fn horizon(&self, queue: QueueId) -> Time {
        let open = self.queues.values().filter_map(|it| it.open.as_ref());
        let clocks = open.map(|(_, awaited)| awaited).chain([&self.awaited]);
        let times = clocks.flat_map(|clock| Stage::ALL.map(|stage| clock.get(queue, stage)));
        times.min().unwrap_or(0)
    }

    pub fn begin_batch(&mut self, batch: BatchId, waits: &[Wait]) {
        let awaited = self.awaited.clone();
        self.depend(batch.queue, &awaited, Stages::ALL_COMMANDS);
        for wait in waits {
            if let Some(source) = self.source_of(wait.batch, wait.from) {
                self.depend(batch.queue, &source, wait.to);
            }
        }
        self.queue(batch.queue).open = Some((batch.number, awaited));
    }

    pub fn end_batch(&mut self, batch: BatchId) {
        let (now, queue) = (self.now, self.queue(batch.queue));
        queue.open = None;
        (queue.batches).insert(batch.number, (queue.executed.clone(), now));
    }

    pub fn complete(&mut self, batch: BatchId) {
        if let Some(source) = self.source_of(batch, Stages::ALL_COMMANDS) {
            self.awaited.join(&source);
        }
        let batches = &mut self.queue(batch.queue).batches;
        *batches = batches.split_off(&(batch.number + 1));
    }

    pub fn set_event(&mut self, queue: QueueId, event: u64, stages: Stages) {
        let now = self.now;
        let source = self.queue(queue).executed.source(queue, stages, now);
        self.events.insert(event, source);
    }

    /// The barriers of one command, which do not chain with each other. They wait for these events,
    /// or else for the queue's earlier work.
    pub fn add_barriers<'a>(
        &mut self,
        id: QueueId,
        events: Option<&[u64]>,
        barriers: &'a [Barrier],
    ) -> Vec<Grant<'a>> {
        let (now, executed) = (self.now, self.queue(id).executed.clone());
        let signalled = events.map(|events| {
            let mut all = Clock::default();
            let sources = events.iter().filter_map(|it| self.events.get(it));
            sources.for_each(|it| all.join(it));
            all
        });
        let mut grants = Vec::new();
        for Barrier { from, to, places } in barriers {
            let source =
                (signalled.clone()).unwrap_or_else(|| executed.source(id, from.stages, now));
            let mut available = source.clone();
            available.0.retain(|&(_, stage), _| {
                let mut writes = [Use::ShaderWrite, Use::TransferWrite].into_iter();
                writes.any(|it| it.stage() == stage && it.is_in(*from))
            });
            self.partly_available.join(&available);
            let visible = source.meet(&self.partly_available);
            let readers = Use::ALL
                .into_iter()
                .filter(|it| !it.is_write() && it.is_in(*to));
            let queue = self.queues.entry(id).or_default();
            queue.executed.wait_for(&source, to.stages);
            match places {
                Some(places) => grants.push(Grant {
                    places,
                    available,
                    visible,
                    readers: readers.collect(),
                }),
                None => {
                    self.available.join(&available);
                    readers.for_each(|it| queue.visible[it as usize].join(&visible));
                }
            }
        }
        grants
    }

    /// Orders all work so far before this queue's later commands.
    pub fn settle(&mut self, queue: QueueId) {
        let keys = self
            .queues
            .keys()
            .flat_map(|&id| Stage::ALL.map(|stage| (id, stage)));
        let all = Clock(keys.map(|key| (key, self.now)).collect());
        self.depend(queue, &all, Stages::ALL_COMMANDS);
    }

    /// A dependency with every access in both of its scopes.
    fn depend(&mut self, queue: QueueId, source: &Clock, stages: Stages) {
        self.available.join(source);
        self.partly_available.join(source);
        let queue = self.queue(queue);
        queue.executed.wait_for(source, stages);
        for reader in Use::ALL
            .into_iter()
            .filter(|it| it.stage().is_after(stages))
        {
            queue.visible[reader as usize].join(source);
        }
    }

    /// What a signal at the end of a batch stands for. `None` if the host has waited for more.
    fn source_of(&self, batch: BatchId, stages: Stages) -> Option<Clock> {
        let queue = self.queues.get(&batch.queue)?;
        let (executed, time) = match &queue.open {
            Some((number, _)) if *number <= batch.number => (&queue.executed, self.now),
            _ => {
                let (_, (executed, time)) = queue.batches.range(..=batch.number).next_back()?;
                (executed, *time)
            }
        };
        Some(executed.source(batch.queue, stages, time))
    }

    fn queue(&mut self, id: QueueId) -> &mut Queue {
        self.queues.entry(id).or_default()
    }
}
