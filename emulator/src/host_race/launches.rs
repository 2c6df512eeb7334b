//! Launches, kept so that the bytes which they reached can be found later.
//!
//! Noting every access would slow every launch. So a launch is run again, dry, only when another
//! command may race with it. That gives the same bytes as long as the buffers that steer the kernel
//! are as they were. Those that the launch itself changes are saved, within a budget. If any other
//! has changed, its bytes count as unknown, and it races with nothing.
//!
//! A dry run is many times slower than a launch. A program that shares a buffer among its queues
//! needs one for each launch, so after a kernel's first ones only a sample is made.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use clstep_runtime::{Argument, ArgumentUse, Buffer, Footprint, Launch, View};

use crate::{Command, Storage, session};

/// A launch may save this many bytes, or a few for each work-item if that is more.
const SAVED_FREELY: u64 = 1 << 20;
const SAVED_FOR_EACH_ITEM: u64 = 16;
/// For all launches together.
const MOST_SAVED: u64 = 256 << 20;
static SAVED: AtomicU64 = AtomicU64::new(0);

/// What a dry run has reached by then is enough to go on with.
const DRY_RUN_LIMIT: Duration = Duration::from_secs(30);

/// A kernel gets this many dry runs, or as many as make up that many work-items.
const FREE_DRY_RUNS: u64 = 16;
const FREE_DRY_ITEMS: u64 = 4 << 20;
/// From then on it gets a few in a row, since it takes two to show a race, in each period.
const DRY_RUNS_IN_A_ROW: u64 = 4;
const DRY_RUN_PERIOD: u64 = 1024;

pub(crate) struct RecordedLaunch {
    /// Its views are of stand-ins, since it must keep no buffer alive.
    launch: Launch,
    command: Arc<Command>,
    inputs: Vec<Input>,
    /// For each argument, a copy of its buffer if that is feedback; and their size.
    saved: Option<(Vec<Option<Arc<Buffer>>>, u64)>,
    uses: OnceLock<Vec<ArgumentUse>>,
    footprint: OnceLock<Option<Footprint>>,
}

struct Input {
    index: usize,
    storage: Weak<Storage>,
    /// The storage's version before the launch, and once the launch has counted as a change.
    versions: [u64; 2],
}

impl RecordedLaunch {
    /// `storages` are those of the arguments with these indices. The launch has not run yet.
    pub fn new(
        command: &Arc<Command>,
        launch: &Launch,
        storages: &[(usize, &Arc<Storage>)],
    ) -> Self {
        let input = |&(index, storage): &(usize, &Arc<Storage>)| Input {
            index,
            storage: Arc::downgrade(storage),
            versions: [storage.version(); 2],
        };
        let mut recorded = RecordedLaunch {
            launch: launch.clone(),
            command: command.clone(),
            inputs: storages.iter().map(input).collect(),
            saved: None,
            uses: OnceLock::new(),
            footprint: OnceLock::new(),
        };
        if command.call.is_concurrent {
            let uses = recorded.uses.get_or_init(|| launch.uses());
            recorded.saved = command.is_sampled().then(|| save(launch, uses)).flatten();
        }
        let is_written = |index: usize| recorded.uses.get().is_none_or(|it| it[index].is_written);
        for (input, (_, storage)) in recorded.inputs.iter_mut().zip(storages) {
            let mut aliases = storages.iter().filter(|it| Arc::ptr_eq(it.1, storage));
            input.versions[1] += u64::from(aliases.any(|it| is_written(it.0)));
        }
        // Arguments that share a buffer still do, which `uses` needs to know.
        for &(index, storage) in storages {
            if let Some(view) = view_mut(&mut recorded.launch.args[index]) {
                view.buffer = storage.stand_in().clone();
                view.mapped = None;
            }
        }
        recorded
    }

    pub fn uses(&self) -> &[ArgumentUse] {
        self.uses.get_or_init(|| self.launch.uses())
    }

    /// From now on, the buffers that it may write count as changed.
    pub fn start(&self, storages: &[(usize, &Arc<Storage>)]) {
        for (input, (_, storage)) in self.inputs.iter().zip(storages) {
            storage.advance_to(input.versions[1]);
        }
    }

    pub fn footprint(&self) -> Option<&Footprint> {
        let find = || {
            let launch = self.restored().filter(|_| self.is_due())?;
            let session = session();
            let width = session.settings().sub_group_size;
            session.engine().footprint(&launch, width, DRY_RUN_LIMIT)
        };
        self.footprint.get_or_init(find).as_ref()
    }

    fn is_due(&self) -> bool {
        let made = u64::from(self.command.call.counts().dry_runs.fetch_add(1, Relaxed));
        let items: u64 = self.launch.range.global.iter().product();
        made < FREE_DRY_RUNS.max(FREE_DRY_ITEMS / items)
            || made % DRY_RUN_PERIOD < DRY_RUNS_IN_A_ROW
    }

    fn restored(&self) -> Option<Launch> {
        let mut launch = self.launch.clone();
        for input in &self.inputs {
            let used = self.uses()[input.index];
            let view = view_mut(&mut launch.args[input.index])?;
            let saved = self.saved.as_ref().and_then(|it| it.0[input.index].clone());
            let latest = input.versions[usize::from(!used.is_feedback)];
            let is_intact = |storage: &Arc<Storage>| !used.steers || storage.version() <= latest;
            view.buffer = match (saved, input.storage.upgrade().filter(is_intact)) {
                (Some(copy), _) => copy,
                (None, Some(storage)) => storage.buffer().clone(),
                (None, None) if used.steers => return None,
                (None, None) => Buffer::uninitialized(view.offset + view.size).ok()?,
            };
        }
        Some(launch)
    }
}

fn save(launch: &Launch, uses: &[ArgumentUse]) -> Option<(Vec<Option<Arc<Buffer>>>, u64)> {
    let buffers = |launch: &Launch| -> Vec<_> {
        let buffer = |(arg, used): (&Argument, &ArgumentUse)| {
            Some(arg.view().filter(|_| used.is_feedback)?.buffer.clone())
        };
        launch.args.iter().zip(uses).map(buffer).collect()
    };
    let size: u64 = buffers(launch).iter().flatten().map(|it| it.size()).sum();
    let items: u64 = launch.range.global.iter().product();
    if size == 0
        || size > SAVED_FREELY.max(items * SAVED_FOR_EACH_ITEM)
        || SAVED.load(Relaxed) + size > MOST_SAVED
    {
        return None;
    }
    let copies = buffers(&launch.detached().ok()?);
    SAVED.fetch_add(size, Relaxed);
    Some((copies, size))
}

impl Drop for RecordedLaunch {
    fn drop(&mut self) {
        if let Some((_, size)) = self.saved {
            SAVED.fetch_sub(size, Relaxed);
        }
    }
}

fn view_mut(argument: &mut Argument) -> Option<&mut View> {
    match argument {
        Argument::Buffer(view) | Argument::Image(view, _) => Some(view),
        _ => None,
    }
}
