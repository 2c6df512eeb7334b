//! Runs launches on a pool of threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use clstep_findings::Log;
use clstep_os::IeeeMode;
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::footprint::Recorder;
use crate::print::{Records, Stream};
use crate::program::Compiled;
use crate::race::SpareChunks;
use crate::schedule::{Order, nth_group};
use crate::setup::Setup;
use crate::worker::{GroupState, Sink, Turn, Worker};
use crate::{Checks, Counts, Findings, Footprint, Kind, Launch, LaunchError, Schedule, Settings};

/// Why a launch is being stopped.
const INTERRUPTED: u32 = 1;
pub(crate) const TIMED_OUT: u32 = 2;
pub(crate) const GIVEN_UP: u32 = 3;

/// A launch is given up when one group has made this many bad accesses.
pub const MAX_BAD_ACCESSES: u64 = 1 << 23;

/// How often prints are flushed and the time is looked at.
const TICK: Duration = Duration::from_millis(20);
/// A worker claims groups with about this many work-items at once, or fewer to share the work.
const CHUNK_ITEMS: u64 = 16_384;
const CHUNKS_FOR_EACH_WORKER: u64 = 32;

/// Where a launch's prints go, in their fixed order. Any thread may call it, one at a time.
pub trait Output: Sync {
    /// Text that should reach the user now; it comes in large pieces.
    fn text(&self, bytes: &[u8]);
    /// What else the prints have given.
    fn records(&self, _records: &Records) {}
}

pub(crate) struct Discard;

impl Output for Discard {
    fn text(&self, _: &[u8]) {}
}

/// Lets another thread, or a signal handler, watch and stop a launch.
#[derive(Debug, Default)]
pub struct Control {
    pub(crate) stop: AtomicU32,
    pub(crate) groups_done: AtomicU64,
}

impl Control {
    pub const fn new() -> Control {
        Control {
            stop: AtomicU32::new(0),
            groups_done: AtomicU64::new(0),
        }
    }

    /// Stops the launch that runs, and every later one that is given this control.
    pub fn interrupt(&self) {
        self.stop.store(INTERRUPTED, Ordering::Relaxed);
    }

    pub fn is_interrupted(&self) -> bool {
        self.stop.load(Ordering::Relaxed) == INTERRUPTED
    }

    pub fn groups_done(&self) -> u64 {
        self.groups_done.load(Ordering::Relaxed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Finished,
    /// A `timeout` finding says where.
    TimedOut,
    /// A group reached [`MAX_BAD_ACCESSES`], most likely in a loop that its fault keeps from ending.
    GivenUp,
    /// A `deadlock` finding says where. Later groups have not run.
    Deadlocked,
    Interrupted,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub end: End,
    pub findings: Findings,
    pub counts: Counts,
    /// How many work-items ran side by side in vectors.
    pub lanes: u32,
    /// Whether the race check had to watch accesses, for lack of a proof that none races.
    pub is_watched: bool,
}

/// Several threads may run launches on one engine at once. Its own start with the first large one.
#[derive(Debug)]
pub struct Engine {
    threads: usize,
    /// With the id of the process that started it: a forked child has none of its threads.
    pool: Mutex<Option<(u32, Arc<ThreadPool>)>>,
    spare: SpareChunks,
}

impl Engine {
    /// By default, one thread for each processor.
    pub fn new(threads: Option<usize>) -> Engine {
        let processors = || std::thread::available_parallelism().map_or(1, usize::from);
        Engine {
            threads: threads.unwrap_or_else(processors).max(1),
            pool: Mutex::default(),
            spare: SpareChunks::default(),
        }
    }

    /// The calling thread is one of the workers.
    pub fn run(
        &self,
        launch: &Launch,
        settings: &Settings,
        output: &dyn Output,
        control: &Control,
    ) -> Result<Outcome, LaunchError> {
        let mut setup = Setup::new(launch, settings)?;
        if self.is_order_irrelevant(launch, settings, control)? {
            setup.settings.schedule = Schedule::Forward;
        }
        self.execute(launch, &mut setup, settings, output, control)
    }

    /// Which bytes a launch would read and write, or `None` if that cannot be told. After
    /// `timeout`, it gives those that were reached so far.
    pub fn footprint(
        &self,
        launch: &Launch,
        sub_group_size: u32,
        timeout: Duration,
    ) -> Option<Footprint> {
        if launch.is_steered_by_variable() {
            return None;
        }
        let settings = Settings {
            checks: Checks::BOUNDS.with(Kind::Deadlock),
            timeout: Some(timeout),
            sub_group_size,
            ..Settings::default()
        };
        let launch = launch.detached().ok()?;
        let mut setup = Setup::new(&launch, &settings).ok()?;
        setup.recorder = Some(Recorder::new(&launch).ok()?);
        let control = Control::new();
        self.execute(&launch, &mut setup, &settings, &Discard, &control)
            .ok()?;
        Some(setup.recorder?.footprint())
    }

    fn execute(
        &self,
        launch: &Launch,
        setup: &mut Setup,
        settings: &Settings,
        output: &dyn Output,
        control: &Control,
    ) -> Result<Outcome, LaunchError> {
        setup.spare = self.spare.clone();
        let compiled = setup.compile_for_launch()?;
        let groups = launch.range.group_count();
        // Whether a wait for another group ends must not depend on the number of threads.
        let is_ordered = compiled.unit.synchronizes && setup.detector.is_some()
            || compiled.unit.may_deadlock && settings.checks.has(Kind::Deadlock);
        let workers = if settings.is_serial || setup.settings.is_repeatable || is_ordered {
            1
        } else {
            groups.clamp(1, self.threads as u64)
        };
        let group_size: u64 = launch.range.local.iter().product();
        let needs_ticks = compiled.summary.prints || settings.timeout.is_some();
        let own_stop = AtomicU32::new(control.stop.load(Ordering::Relaxed));
        control.groups_done.store(0, Ordering::Relaxed);
        let job = Job {
            setup,
            compiled: &compiled,
            stream: Stream::new(output),
            control,
            stop: if needs_ticks {
                &own_stop
            } else {
                &control.stop
            },
            chunk: (groups / (workers * CHUNKS_FOR_EACH_WORKER))
                .clamp(1, CHUNK_ITEMS.div_ceil(group_size))
                .next_multiple_of(match compiled.is_packed() {
                    true => compiled.code.layout.lanes.into(),
                    false => 1,
                }),
            next: AtomicU64::new(0),
            totals: Mutex::default(),
        };
        match needs_ticks {
            true => job.with_ticks(|| self.share(workers, || job.work())),
            false => self.share(workers, || job.work()),
        }
        job.stream.finish();
        setup.assume_written(&compiled);
        setup.check()?;
        Ok(job.outcome())
    }

    /// `None` if no thread can be started.
    fn pool(&self) -> Option<Arc<ThreadPool>> {
        let (mut pool, process) = (self.pool.lock(), std::process::id());
        std::mem::forget(pool.take_if(|(owner, _)| *owner != process));
        if pool.is_none() {
            let builder = ThreadPoolBuilder::new()
                .num_threads(self.threads - 1)
                .thread_name(|_| "clstep".into());
            *pool = Some((process, Arc::new(builder.build().ok()?)));
        }
        pool.as_ref().map(|(_, pool)| pool.clone())
    }

    fn share(&self, workers: u64, work: impl Fn() + Sync) {
        let Some(pool) = (workers > 1).then(|| self.pool()).flatten() else {
            return work();
        };
        pool.in_place_scope(|scope| {
            (1..workers).for_each(|_| scope.spawn(|_| work()));
            work();
        });
    }
}

/// One launch, while it runs.
struct Job<'a> {
    setup: &'a Setup,
    compiled: &'a Arc<Compiled>,
    stream: Stream<'a>,
    control: &'a Control,
    stop: &'a AtomicU32,
    chunk: u64,
    /// Groups are claimed in order, so that prints can stream.
    next: AtomicU64,
    totals: Mutex<Totals>,
}

#[derive(Default)]
struct Totals {
    log: Log,
    counts: Counts,
    groups: u64,
}

impl Job<'_> {
    fn with_ticks(&self, run: impl FnOnce()) {
        let (finished, is_finished) = mpsc::channel::<()>();
        let start = Instant::now();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while is_finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    if self.control.stop.load(Ordering::Relaxed) != 0
                        || self.setup.failure.get().is_some()
                    {
                        self.stop.store(INTERRUPTED, Ordering::Relaxed);
                    } else if self
                        .setup
                        .settings
                        .timeout
                        .is_some_and(|timeout| start.elapsed() >= timeout)
                    {
                        self.stop.store(TIMED_OUT, Ordering::Relaxed);
                    }
                    self.stream.flush();
                }
            });
            run();
            drop(finished);
        });
    }

    fn work(&self) {
        if let Err(error) = self.try_work() {
            self.setup.failure.get_or_init(|| error);
        }
    }

    fn try_work(&self) -> Result<(), LaunchError> {
        let (setup, groups) = (self.setup, self.setup.launch.range.group_count());
        if self.next.load(Ordering::Relaxed) >= groups {
            return Ok(());
        }
        let _mode = IeeeMode::enter();
        let schedule = setup.settings.schedule;
        // Prints come in the order of their groups, whatever the schedule, and a group may wait for
        // an earlier one.
        let group_schedule = if self.compiled.summary.prints || self.compiled.unit.may_deadlock {
            Schedule::Forward
        } else {
            schedule
        };
        let mut worker = Worker::new(setup, setup.launch.program.clone(), self.compiled.clone())?;
        let mut group = GroupState::new(setup, &worker)?;
        let (mut log, mut order, mut done) = (Log::default(), Order::default(), 0);
        let Compiled { unit, summary, .. } = &**self.compiled;
        let may_split = unit.wide.as_ref().is_some_and(|wide| wide.may_split);
        let reorders = schedule != Schedule::Forward || summary.has_sub_group_waits || may_split;
        let mut pending = self.stream.pending(reorders);
        let mut goes_on = true;
        while goes_on
            && let first = self.next.fetch_add(self.chunk, Ordering::Relaxed)
            && first < groups
        {
            let chunk = first..groups.min(first + self.chunk);
            if self.compiled.summary.prints {
                pending.begin(chunk.clone());
            }
            let before = done;
            while goes_on
                && let ordinal = first + done - before
                && ordinal < chunk.end
            {
                group.start(
                    setup,
                    &worker,
                    ordinal,
                    nth_group(group_schedule, ordinal, groups),
                );
                let count = group.pack(chunk.end - ordinal);
                let mut turn = Turn::new(
                    setup,
                    &mut worker,
                    &mut group,
                    Some(&mut log),
                    Sink::Stream(&mut pending),
                    self.stop,
                );
                goes_on =
                    self.stop.load(Ordering::Relaxed) == 0 && order.run_group(&mut turn, schedule);
                done += if goes_on { count } else { 0 };
            }
            pending.end();
            self.control
                .groups_done
                .fetch_add(done - before, Ordering::Relaxed);
        }
        group.retire(setup);
        let mut totals = self.totals.lock();
        totals.log.merge(log);
        totals.counts.merge(worker.take_counts());
        totals.groups += done;
        Ok(())
    }

    fn outcome(self) -> Outcome {
        let Totals {
            mut log,
            counts,
            groups,
        } = self.totals.into_inner();
        let (launch, module) = (&self.setup.launch, self.setup.module());
        let end = match self.stop.load(Ordering::Relaxed) {
            _ if groups == launch.range.group_count() => End::Finished,
            _ if log.has(Kind::Deadlock) => End::Deadlocked,
            TIMED_OUT => End::TimedOut,
            GIVEN_UP => End::GivenUp,
            _ => End::Interrupted,
        };
        // The control serves later launches too.
        let _ = self
            .stop
            .compare_exchange(GIVEN_UP, 0, Ordering::Relaxed, Ordering::Relaxed);
        if end == End::TimedOut && !log.has(Kind::Timeout) {
            let (kernel, item) = (launch.kernel().function, launch.range.global_id(groups, 0));
            let span = module.functions[kernel].span;
            let fault = self.setup.timeout();
            log.record(
                fault.key(span),
                Default::default(),
                fault,
                (item, 1),
                || vec![(kernel, span)],
            );
        }
        Outcome {
            end,
            findings: self.setup.findings(module, log),
            lanes: self.compiled.code.layout.lanes,
            is_watched: self.setup.detector.is_some(),
            counts,
        }
    }
}
