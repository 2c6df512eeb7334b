//! Queues, fences and semaphores: what waits for which batch, and what the host has seen end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ash::vk;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::chain::{self, array};
use crate::device::Device;
use crate::objects::Table;
use crate::{BatchId, Stages, stream};

/// How many of a semaphore's signals are remembered.
const KEPT_SIGNALS: usize = 1024;

#[derive(Default)]
pub struct Synchronization {
    queues: Mutex<FxHashMap<vk::Queue, Queue>>,
    /// The batch after which each is signalled.
    fences: Mutex<FxHashMap<vk::Fence, BatchId>>,
    pub semaphores: Table<vk::Semaphore, Semaphore>,
}

struct Queue {
    last: BatchId,
    /// Whether the host has seen an event set since that batch.
    has_seen_event: bool,
}

/// A binary semaphore counts its signals, and so is a timeline too.
pub struct Semaphore {
    is_timeline: bool,
    state: Mutex<Signals>,
}

#[derive(Default)]
struct Signals {
    /// By value, from when each is submitted.
    all: BTreeMap<u64, Signal>,
    /// The value of a binary semaphore's signal that no wait has taken yet.
    pending: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Signal {
    Batch(BatchId, Stages),
    Host,
    /// By the presentation engine, or another process.
    Unknown,
}

/// A batch's wait for a semaphore, whose signal may be submitted later.
pub struct PendingWait {
    semaphore: Option<(Arc<Semaphore>, u64)>,
    pub stages: Stages,
}

impl PendingWait {
    pub fn signal(&self) -> Option<Signal> {
        match &self.semaphore {
            Some((semaphore, value)) => Some(*semaphore.state.lock().all.range(value..).next()?.1),
            None => Some(Signal::Unknown),
        }
    }
}

impl Semaphore {
    pub unsafe fn new(info: &vk::SemaphoreCreateInfo) -> Semaphore {
        let kind = chain::find::<vk::SemaphoreTypeCreateInfo>(info.p_next);
        let timeline = kind.filter(|it| it.semaphore_type == vk::SemaphoreType::TIMELINE);
        let signals = Signals {
            all: timeline
                .map(|it| (it.initial_value, Signal::Host))
                .into_iter()
                .collect(),
            pending: None,
        };
        Semaphore {
            is_timeline: timeline.is_some(),
            state: Mutex::new(signals),
        }
    }
}

impl Synchronization {
    /// Numbers a batch, and says whether an event may have ordered it after earlier ones.
    pub fn next_batch(&self, queue: vk::Queue) -> (BatchId, bool) {
        static QUEUES: AtomicU32 = AtomicU32::new(0);
        let mut queues = self.queues.lock();
        let queue = queues.entry(queue).or_insert_with(|| Queue {
            last: BatchId {
                queue: QUEUES.fetch_add(1, Relaxed) + 1,
                number: 0,
            },
            has_seen_event: false,
        });
        queue.last.number += 1;
        (queue.last, std::mem::take(&mut queue.has_seen_event))
    }

    pub fn last_batch(&self, queue: vk::Queue) -> Option<BatchId> {
        Some(self.queues.lock().get(&queue)?.last)
    }

    fn last_batches(&self) -> Vec<BatchId> {
        self.queues
            .lock()
            .values()
            .map(|queue| queue.last)
            .collect()
    }

    pub fn wait(&self, semaphore: vk::Semaphore, value: u64, stages: Stages) -> PendingWait {
        let semaphore = self.semaphores.get(semaphore).and_then(|it| {
            let value = match it.is_timeline {
                true => value,
                false => it.state.lock().pending.take()?,
            };
            Some((it, value))
        });
        PendingWait { semaphore, stages }
    }

    pub fn signal(&self, semaphore: vk::Semaphore, mut value: u64, signal: Signal) {
        let Some(semaphore) = self.semaphores.get(semaphore) else {
            return;
        };
        let mut signals = semaphore.state.lock();
        if !semaphore.is_timeline {
            value = signals.all.last_key_value().map_or(0, |(last, _)| last + 1);
            signals.pending = Some(value);
        }
        signals.all.insert(value, signal);
        if signals.all.len() > KEPT_SIGNALS {
            signals.all.pop_first();
        }
    }

    pub fn arm_fence(&self, fence: vk::Fence, queue: vk::Queue) {
        if let Some(batch) = self
            .last_batch(queue)
            .filter(|_| fence != vk::Fence::null())
        {
            self.fences.lock().insert(fence, batch);
        }
    }

    pub fn reset_fences(&self, fences: &[vk::Fence]) {
        for fence in fences {
            self.fences.lock().remove(fence);
        }
    }

    /// Passes on what the result of a wait or a poll tells. `done` is asked after a success.
    fn observe(&self, result: vk::Result, done: impl FnOnce() -> Vec<BatchId>) -> vk::Result {
        match result {
            vk::Result::SUCCESS => stream::completed(&done()),
            vk::Result::ERROR_DEVICE_LOST => self.lose(),
            _ => {}
        }
        result
    }

    pub fn lose(&self) {
        stream::abandon(&self.last_batches(), "the device was lost");
    }

    /// Hands over all that is left, before the device is destroyed.
    pub fn close(&self) {
        stream::drain_queues(&self.last_batches());
        stream::abandon(
            &self.last_batches(),
            "the program destroyed its device before the dispatch ended",
        );
    }

    /// Another thread may submit during the wait, so the batches are listed before it.
    pub fn wait_idle(
        &self,
        queue: Option<vk::Queue>,
        wait: impl FnOnce() -> vk::Result,
    ) -> vk::Result {
        let batches = match queue {
            Some(queue) => Vec::from_iter(self.last_batch(queue)),
            None => self.last_batches(),
        };
        self.observe(wait(), || batches)
    }

    /// An event shows that some commands of some batch have run, and not which.
    pub fn saw_event(&self, result: vk::Result) -> vk::Result {
        if result == vk::Result::EVENT_SET {
            (self.queues.lock().values_mut()).for_each(|queue| queue.has_seen_event = true);
            stream::catch_up();
        }
        self.observe(result, Vec::new)
    }
}

/// Another thread may reset a fence and use it again, so their batches are looked up before the wait.
pub unsafe fn await_fences(
    device: &Device,
    fences: &[vk::Fence],
    are_all: bool,
    wait: impl FnOnce() -> vk::Result,
) -> vk::Result {
    let batch_of = |&fence: &vk::Fence| device.sync.fences.lock().get(&fence).copied();
    let before = Vec::from_iter(fences.iter().map(batch_of));
    device.sync.observe(wait(), || {
        let is_signalled = |fence| are_all || device.api.get_fence_status(fence) == Ok(true);
        let signalled = fences
            .iter()
            .zip(before)
            .filter(|(fence, _)| is_signalled(**fence));
        signalled
            .filter_map(|(fence, before)| before.or_else(|| batch_of(fence)))
            .collect()
    })
}

pub unsafe fn saw_semaphores(
    device: &Device,
    info: &vk::SemaphoreWaitInfo,
    result: vk::Result,
) -> vk::Result {
    device.sync.observe(result, || {
        let get = device.next::<vk::PFN_vkGetSemaphoreCounterValue>("vkGetSemaphoreCounterValue");
        let values = array(info.p_values, info.semaphore_count);
        let reached = array(info.p_semaphores, info.semaphore_count)
            .iter()
            .zip(values);
        let reached = reached.filter_map(|(&handle, &awaited)| {
            let mut value = 0;
            get?(device.api.handle(), handle, &mut value)
                .result()
                .ok()?;
            let semaphore = device.sync.semaphores.get(handle)?;
            // The program knows of the signal that it has awaited, and of no later one.
            let signals = semaphore.state.lock();
            match signals.all.range(awaited..).next()? {
                (&signalled, &Signal::Batch(batch, _)) if signalled <= value => Some(batch),
                _ => None,
            }
        });
        reached.collect()
    })
}

pub unsafe fn saw_value(
    device: &Device,
    handle: vk::Semaphore,
    value: *const u64,
    result: vk::Result,
) -> vk::Result {
    device.sync.observe(result, || {
        let semaphore = device.sync.semaphores.get(handle);
        let signal =
            semaphore.and_then(|it| Some(*it.state.lock().all.range(..=*value).next_back()?.1));
        match signal {
            Some(Signal::Batch(batch, _)) => vec![batch],
            _ => Vec::new(),
        }
    })
}
