//! Chooses what is handed over next: the earliest item whose turn has come on its queue.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Item, Run};
use crate::sync::{PendingWait, Signal};
use crate::{BatchId, Command, Event, QueueId, Wait};

/// A semaphore can be signalled a little before the marker that follows the batch's last dispatch.
const MARKER_DELAY: Duration = Duration::from_secs(5);

pub enum Task {
    Events(Vec<Event>),
    /// Its inputs are copied.
    Begin(Arc<Run>),
    /// Its outputs are, or it has no markers to wait for.
    End(Arc<Run>),
    Abandon(Arc<Run>, &'static str),
}

#[derive(Default)]
pub struct Order {
    queues: BTreeMap<QueueId, Queue>,
    /// What the host has done or seen. Nothing that it did later is handed over before.
    host: VecDeque<(u64, Event)>,
    /// The sequence number of the last item.
    count: u64,
    /// Whether a task has been taken, and is not yet done.
    is_busy: bool,
}

/// The numbers are those of batches.
#[derive(Default)]
struct Queue {
    items: VecDeque<(u64, Item)>,
    /// Whether the first item is a dispatch that has begun.
    is_running: bool,
    ended: u64,
    /// The last that the host has seen end, and when.
    completed: Option<(u64, Instant)>,
    /// The last of which the consumer knows that.
    reported: u64,
    /// Those up to it wait for nothing any more.
    abandoned: u64,
}

impl Queue {
    fn runs(&self) -> impl Iterator<Item = &Arc<Run>> {
        self.items.iter().filter_map(|(_, item)| match item {
            Item::Dispatch(run) => Some(run),
            _ => None,
        })
    }

    /// Whether the batch that comes next has evidently stopped waiting.
    fn has_started(&self, batch: u64) -> bool {
        let first = self.runs().find_map(|run| Some((run, run.plan()?)));
        self.abandoned >= batch
            || self.completed.is_some_and(|(last, _)| last >= batch)
            || first.is_some_and(|(run, plan)| plan.has_begun() || run.abandoned.get().is_some())
    }

    fn task_of(&self, run: &Arc<Run>) -> Option<Task> {
        let Some(plan) = run.plan() else {
            return Some(Task::End(run.clone()));
        };
        let is_overdue = self
            .completed
            .is_some_and(|(last, at)| last >= run.batch && at.elapsed() > MARKER_DELAY);
        let overdue = is_overdue.then_some("the device has not run the copies around it");
        match self.is_running {
            false if plan.has_begun() => Some(Task::Begin(run.clone())),
            true if plan.has_ended() => Some(Task::End(run.clone())),
            _ => Some(Task::Abandon(
                run.clone(),
                run.abandoned.get().copied().or(overdue)?,
            )),
        }
    }
}

impl Order {
    pub fn push(&mut self, queue: QueueId, item: Item) {
        self.count += 1;
        (self.queues.entry(queue).or_default().items).push_back((self.count, item));
    }

    pub fn push_host(&mut self, event: Event) {
        self.count += 1;
        self.host.push_back((self.count, event));
    }

    /// Whether that is news.
    pub fn complete(&mut self, batch: BatchId) -> bool {
        let queue = self.queues.entry(batch.queue).or_default();
        let is_news = queue.completed.is_none_or(|(last, _)| last < batch.number);
        if is_news {
            queue.completed = Some((batch.number, Instant::now()));
            self.push_host(Event::Completed(batch));
        }
        is_news
    }

    pub fn abandon(&mut self, batch: BatchId, reason: &'static str) {
        let queue = self.queues.entry(batch.queue).or_default();
        queue.abandoned = queue.abandoned.max(batch.number);
        (queue.runs().filter(|run| run.batch <= batch.number)).for_each(|run| run.abandon(reason));
    }

    /// Stands for all that has been submitted.
    pub fn all_batches(&self) -> Vec<BatchId> {
        let number = u64::MAX;
        self.queues
            .keys()
            .map(|&queue| BatchId { queue, number })
            .collect()
    }

    pub fn is_empty(&self) -> bool {
        !self.is_busy && self.host.is_empty() && self.queues.values().all(|it| it.items.is_empty())
    }

    pub fn has_ended(&self, batch: BatchId) -> bool {
        (self.queues.get(&batch.queue)).is_none_or(|queue| queue.ended >= batch.number)
    }

    pub fn has_reported(&self, batch: BatchId) -> bool {
        (self.queues.get(&batch.queue)).is_none_or(|queue| queue.reported >= batch.number)
    }

    /// Whether the device can go on without the program.
    pub fn awaits_device(&self) -> bool {
        (self.queues.values())
            .any(|queue| matches!(queue.items.front(), Some((_, Item::Dispatch(_)))))
    }

    /// The dispatch that the device is in, or else the next that it will come to.
    pub fn current_run(&self) -> Option<&Arc<Run>> {
        let runs = self
            .queues
            .values()
            .filter_map(|queue| Some((queue.runs().next()?, queue.is_running)));
        Some(
            runs.min_by_key(|(run, is_running)| (!is_running, run.launch.numbered.number))?
                .0,
        )
    }

    /// The task before must be done.
    pub fn take(&mut self) -> Option<Task> {
        let task = (self.take_host_event())
            .or_else(|| self.take_item(false))
            .or_else(|| self.take_item(true));
        self.is_busy = task.is_some();
        task
    }

    fn take_host_event(&mut self) -> Option<Task> {
        let (sequence, event) = self.host.front()?;
        let is_ready = match event {
            Event::Completed(batch) => {
                let queue = &self.queues[&batch.queue];
                self.has_ended(*batch) || queue.items.is_empty()
            }
            _ => self.first_task(*sequence, false).is_none(),
        };
        let (_, event) = self.host.pop_front_if(|_| is_ready)?;
        if let Event::Completed(batch) = event {
            self.queues.entry(batch.queue).or_default().reported = batch.number;
        }
        Some(Task::Events(vec![event]))
    }

    /// With `by_evidence`, a batch also begins if it has plainly done so, whatever it waits for.
    fn take_item(&mut self, by_evidence: bool) -> Option<Task> {
        let limit = self
            .host
            .front()
            .map_or(u64::MAX, |(sequence, _)| *sequence);
        let (id, task) = self.first_task(limit, by_evidence)?;
        let queue = self.queues.get_mut(&id)?;
        queue.is_running = matches!(task, Task::Begin(_));
        if !queue.is_running
            && let Some((_, Item::End(batch))) = queue.items.pop_front()
        {
            queue.ended = batch.number;
        }
        Some(task)
    }

    /// Among the items before a sequence number.
    fn first_task(&self, limit: u64, by_evidence: bool) -> Option<(QueueId, Task)> {
        let heads = self
            .queues
            .iter()
            .filter_map(|(&id, queue)| Some((id, queue, queue.items.front()?)));
        let mut heads = Vec::from_iter(heads.filter(|(.., (sequence, _))| *sequence < limit));
        heads.sort_by_key(|(.., (sequence, _))| *sequence);
        heads.into_iter().find_map(|(id, queue, (_, item))| {
            let task = match item {
                Item::Begin(batch, waits) => {
                    let is_forced = by_evidence && queue.has_started(batch.number);
                    Task::Events(self.begin(*batch, waits, is_forced)?)
                }
                Item::Command(command) => Task::Events(vec![Event::Command {
                    queue: id,
                    command: command.clone(),
                }]),
                Item::Dispatch(run) => queue.task_of(run)?,
                Item::End(batch) => Task::Events(vec![Event::BatchEnds { batch: *batch }]),
            };
            Some((id, task))
        })
    }

    fn begin(
        &self,
        batch: BatchId,
        pending: &[PendingWait],
        is_forced: bool,
    ) -> Option<Vec<Event>> {
        let (mut waits, mut waits_for_unknown) = (Vec::new(), false);
        for wait in pending {
            match wait.signal() {
                Some(Signal::Batch(batch, from)) if self.has_ended(batch) => {
                    let to = wait.stages;
                    waits.push(Wait { batch, from, to });
                }
                Some(Signal::Host) => {}
                Some(Signal::Unknown) => waits_for_unknown = true,
                _ if is_forced => waits_for_unknown = true,
                _ => return None,
            }
        }
        let unseen = waits_for_unknown.then_some(Event::Command {
            queue: batch.queue,
            command: Command::Unseen {
                name: "a semaphore",
                may_order: true,
            },
        });
        Some(
            [Event::BatchBegins { batch, waits }]
                .into_iter()
                .chain(unseen)
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests;
