//! The layer's thread, which alone calls the consumer.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use clstep_host::process;
use clstep_host::settings::or_exit;
use rustc_hash::FxHashMap;

use super::order::Task;
use super::{Run, STREAM, ending};
use crate::record::{Content, Copies};
use crate::{Command, Consumer, Dispatch, Event, QueueId, guarded, is_checking, setup, trace};

const STACK_SIZE: usize = 16 << 20;

/// The process that has the thread. A forked child has none.
static PROCESS: OnceLock<u32> = OnceLock::new();
/// Asks the thread to tell the consumer that the process ends. It clears this when it has.
pub static MUST_FINISH: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

pub fn start() {
    PROCESS.get_or_init(|| {
        let thread = std::thread::Builder::new()
            .name("clstep vulkan".into())
            .stack_size(STACK_SIZE);
        or_exit(thread.spawn(work).context("cannot start a thread"));
        ending::watch();
        std::process::id()
    });
}

/// Whether the thread runs, and is not this one.
pub fn is_another_thread() -> bool {
    PROCESS.get() == Some(&std::process::id()) && !IS_WORKER.get()
}

struct Worker {
    /// `None` under a trace, and once it has finished.
    consumer: Option<Box<dyn Consumer>>,
    /// The dispatch that has begun on each queue, or why it was not handed over.
    running: FxHashMap<QueueId, Result<Dispatch>>,
    clocks: trace::Clocks,
}

fn work() {
    IS_WORKER.set(true);
    let mut worker = Worker {
        consumer: is_checking().then(|| guarded(setup().make)).flatten(),
        running: FxHashMap::default(),
        clocks: trace::Clocks::default(),
    };
    ending::set_interactive(
        worker
            .consumer
            .as_ref()
            .is_some_and(|it| it.is_interactive()),
    );
    let mut state = STREAM.state.lock();
    loop {
        let task = state.order.take();
        if task.is_some() || MUST_FINISH.load(Relaxed) {
            if let Some(Task::Begin(_) | Task::End(_)) = task {
                ending::name(state.order.current_run().map(|run| &**run));
            }
            STREAM.has_progress.notify_all();
            drop(state);
            match task {
                Some(task) => worker.perform(task),
                None => worker.finish(),
            }
            ending::note_progress(false);
            state = STREAM.state.lock();
            state.last_progress = Instant::now();
            continue;
        }
        state.idle_passes += 1;
        ending::note_progress(true);
        STREAM.has_progress.notify_all();
        if state.order.is_empty() {
            STREAM.has_news.wait(&mut state);
        } else {
            let pause = state.last_progress.elapsed() / 4;
            let pause = pause.clamp(Duration::from_micros(200), Duration::from_millis(20));
            STREAM.has_news.wait_for(&mut state, pause);
        }
    }
}

impl Worker {
    fn tell(&mut self, call: impl FnOnce(&mut dyn Consumer)) {
        if let Some(consumer) = &mut self.consumer {
            guarded(|| call(&mut **consumer));
        }
    }

    fn perform(&mut self, task: Task) {
        match task {
            Task::Events(events) => {
                self.tell(|consumer| events.iter().for_each(|it| consumer.event(it)))
            }
            Task::Begin(run) => self.begin(&run),
            Task::End(run) => self.end(&run, None),
            Task::Abandon(run, reason) => self.end(&run, Some(reason)),
        }
    }

    fn is_needed(&self, run: &Run) -> bool {
        self.consumer.is_some() && (run.launch.numbered.is_selected || setup().needs.unselected)
    }

    fn begin(&mut self, run: &Run) {
        if !self.is_needed(run) {
            return;
        }
        let inputs = read(run, |copies| {
            copies.read_inputs(&run.launch, &run.late_buffers)
        });
        if let Ok(dispatch) = &inputs {
            self.tell(|consumer| consumer.begin(dispatch));
        }
        self.running.insert(run.launch.queue, inputs);
    }

    fn end(&mut self, run: &Run, abandoned: Option<&str>) {
        let (launch, begun) = (&run.launch, self.running.remove(&run.launch.queue));
        let times =
            run.plan()
                .filter(|_| abandoned.is_none())
                .and_then(|plan| match &plan.content {
                    Content::Times(times, period) => Some((times.bytes(), *period)),
                    Content::Copies(_) => None,
                });
        guarded(|| self.clocks.log(launch, run.submitted, times));
        let ended = self.is_needed(run).then(|| {
            if let Some(reason) = abandoned {
                bail!("{reason}");
            }
            let dispatch = begun.unwrap_or_else(|| read(run, |_| bail!("it was not copied")))?;
            let outcome = setup()
                .needs
                .outputs
                .then(|| read(run, Copies::read_outputs));
            Ok((dispatch, outcome.transpose()?))
        });
        self.tell(|consumer| {
            match &ended {
                Some(Ok((dispatch, outcome))) => return consumer.end(dispatch, outcome.as_ref()),
                Some(Err(reason)) => consumer.skip(launch, reason),
                None => {}
            }
            let command = Command::Unseen {
                name: "vkCmdDispatch",
                may_order: false,
            };
            let queue = launch.queue;
            consumer.event(&Event::Command { queue, command });
        });
        if let Some(plan) = run.recorded.plan() {
            plan.runs.fetch_sub(1, Relaxed);
        }
        if launch.numbered.is_last {
            self.finish();
            process().stop();
        }
        ending::retire(run);
    }

    fn finish(&mut self) {
        self.tell(|consumer| consumer.finish());
        // Its destructor could take long, for nothing.
        std::mem::forget(self.consumer.take());
        MUST_FINISH.store(false, Relaxed);
    }
}

/// Reads from a run's staging, unless that does not hold what the dispatch has used.
fn read<T>(run: &Run, read: impl FnOnce(&Copies) -> Result<T>) -> Result<T> {
    if let Some(reason) = &run.refusal {
        bail!("{reason}");
    }
    let Some(Content::Copies(copies)) = run.recorded.plan().map(|plan| &plan.content) else {
        bail!("it was not copied");
    };
    let result = guarded(|| read(copies)).ok_or_else(|| anyhow!("an internal error"))?;
    match run.plan() {
        Some(_) => result,
        None => bail!("its command buffer was submitted again while it was waiting to run"),
    }
}
