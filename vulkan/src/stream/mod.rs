//! The one stream of a process's work, between the program's threads and the layer's.
//!
//! The device's markers alone tell how far it has come. Whenever the program learns that work is
//! done, its call waits until that work is handed over.

mod ending;
mod order;
mod worker;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use self::order::Order;
use crate::record::{Plan, Recorded};
use crate::sync::PendingWait;
use crate::{BatchId, Command, Event, Launch, QueueId, Storage};

/// How long the program is kept waiting for a device that shows no progress. Past that, the device
/// may well be waiting for the program.
const PATIENCE: Duration = Duration::from_secs(30);

pub enum Item {
    Begin(BatchId, Vec<PendingWait>),
    Command(Command),
    Dispatch(Arc<Run>),
    End(BatchId),
}

/// One submit of a recorded dispatch.
pub struct Run {
    launch: Launch,
    recorded: Arc<Recorded>,
    batch: u64,
    /// By the host's clock.
    submitted: u64,
    /// Why it cannot be handed over.
    pub refusal: Option<String>,
    /// The addresses of buffers that were made after it was recorded.
    pub late_buffers: Vec<Range<u64>>,
    /// Why the device will not end it.
    abandoned: OnceLock<&'static str>,
}

impl Run {
    pub fn new(launch: Launch, recorded: Arc<Recorded>, batch: u64, submitted: u64) -> Run {
        Run {
            launch,
            recorded,
            batch,
            submitted,
            refusal: None,
            late_buffers: Vec::new(),
            abandoned: OnceLock::new(),
        }
    }

    pub fn abandon(&self, reason: &'static str) {
        self.abandoned.get_or_init(|| reason);
    }

    /// Its plan, if that has markers to go by.
    fn plan(&self) -> Option<&Plan> {
        (self.recorded.plan()).filter(|plan| !plan.is_spoiled.load(Relaxed))
    }
}

struct Stream {
    state: Mutex<State>,
    /// Wakes the layer's thread.
    has_news: Condvar,
    /// Wakes those that wait for it.
    has_progress: Condvar,
}

struct State {
    order: Order,
    /// How often the thread has found nothing to do.
    idle_passes: u64,
    last_progress: Instant,
}

static STREAM: LazyLock<Stream> = LazyLock::new(|| Stream {
    state: Mutex::new(State {
        order: Order::default(),
        idle_passes: 0,
        last_progress: Instant::now(),
    }),
    has_news: Condvar::new(),
    has_progress: Condvar::new(),
});

pub fn push(queue: QueueId, items: Vec<Item>) {
    worker::start();
    let mut state = STREAM.state.lock();
    if state.order.is_empty() {
        state.last_progress = Instant::now();
    }
    for item in items {
        if let Item::Dispatch(run) = &item {
            ending::expect(run);
        }
        state.order.push(queue, item);
    }
    STREAM.has_news.notify_one();
}

pub fn freed(storage: Storage) {
    if let Some(mut state) = lock() {
        state.order.push_host(Event::Freed(storage));
        STREAM.has_news.notify_one();
    }
}

/// The host has seen these batches end. Returns once they are handed over.
pub fn completed(batches: &[BatchId]) {
    let Some(mut state) = lock() else {
        return;
    };
    for &batch in batches {
        if state.order.complete(batch) {
            STREAM.has_news.notify_one();
        }
    }
    while ending::has_unfinished() && !batches.iter().all(|&it| state.order.has_reported(it)) {
        STREAM.has_progress.wait(&mut state);
    }
}

/// Returns once all that the device has done by now is handed over.
pub fn catch_up() {
    if let Some(mut state) = lock().filter(|_| ending::has_unfinished()) {
        await_idle_pass(&mut state);
    }
}

/// Waits for something that the device's progress brings about, while progress can be expected.
pub fn wait_until(is_done: impl Fn() -> bool) {
    wait(|_| is_done());
}

pub fn drain() {
    wait(Order::is_empty);
}

/// Waits likewise for these batches, which are the last of their queues.
pub fn drain_queues(batches: &[BatchId]) {
    wait(|order| batches.iter().all(|&batch| order.has_ended(batch)));
}

/// Hands over what the device has done of these batches and those before them, and gives up the rest.
pub fn abandon(batches: &[BatchId], reason: &'static str) {
    if let Some(mut state) = lock() {
        batches
            .iter()
            .for_each(|&batch| state.order.abandon(batch, reason));
        await_idle_pass(&mut state);
    }
}

/// `None` where there is no thread to wait for.
fn lock() -> Option<MutexGuard<'static, State>> {
    worker::is_another_thread().then(|| STREAM.state.lock())
}

fn wait(is_done: impl Fn(&Order) -> bool) {
    let Some(mut state) = lock() else {
        return;
    };
    while !is_done(&state.order) {
        await_idle_pass(&mut state);
        if is_done(&state.order)
            || !state.order.awaits_device()
            || state.last_progress.elapsed() > PATIENCE
        {
            return;
        }
        STREAM
            .has_progress
            .wait_for(&mut state, Duration::from_millis(50));
    }
}

fn await_idle_pass(state: &mut MutexGuard<State>) {
    let before = state.idle_passes;
    STREAM.has_news.notify_one();
    while state.idle_passes == before {
        STREAM.has_progress.wait(state);
    }
}
