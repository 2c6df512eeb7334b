//! Launches, kept so that the bytes which they reached can be found later.
//!
//! Noting every access would slow every launch. So a launch is run again, dry, only when another
//! command may race with it. That gives the same bytes as long as the buffers that steer the kernel
//! are as they were. Those that the launch itself changes are saved, within a budget. If any other
//! has changed, its bytes count as unknown, and it races with nothing.
//!
//! A dry run is many times slower than a launch. A program that shares a buffer among its queues
//! needs one for each launch, so after a kernel's first ones only a sample is made.

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use clstep_ir::address::Allocation;
use clstep_runtime::{ArgumentUse, Buffer, Footprint, Launch};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Command, Region, Storage, session};

/// A launch may save this many bytes, or a few for each work-item if that is more.
const SAVED_FREELY: u64 = 1 << 20;
const SAVED_FOR_EACH_ITEM: u64 = 16;
/// What a copy takes, however small it is.
const LEAST_SAVED: u64 = 256;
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
    /// Counts the copies that its inputs hold.
    _saved: Option<Saved>,
    uses: OnceLock<Vec<ArgumentUse>>,
    footprint: OnceLock<Option<Footprint>>,
}

struct Input {
    index: usize,
    storage: Weak<Storage>,
    /// The storage's version before the launch, and once the launch has counted as a change.
    versions: [u64; 2],
    /// Its bytes before the launch, if they are feedback and there was room.
    copy: Option<Arc<Buffer>>,
}

/// Copies of the buffers that steer a launch, and that it may change.
pub(crate) struct Saved {
    /// By the address of each original.
    copies: FxHashMap<usize, Arc<Buffer>>,
    size: u64,
    limit: u64,
}

impl RecordedLaunch {
    /// `storages` are those of the launch's memories with these indices.
    pub fn new(
        command: &Arc<Command>,
        launch: &Launch,
        storages: &[(usize, Arc<Storage>)],
        mut saved: Option<Saved>,
    ) -> Self {
        let uses = OnceLock::new();
        if command.call.is_concurrent {
            uses.get_or_init(|| launch.uses());
        }
        let is_written = |index: usize| {
            uses.get()
                .is_none_or(|it: &Vec<ArgumentUse>| it[index].is_written)
        };
        let written = storages.iter().filter(|it| is_written(it.0));
        let written: FxHashSet<_> = written.map(|it| Arc::as_ptr(&it.1)).collect();
        let copies = saved
            .as_mut()
            .map(|it| std::mem::take(&mut it.copies))
            .unwrap_or_default();
        let input = |(index, storage): &(usize, Arc<Storage>)| {
            let (version, changes) = (storage.version(), written.contains(&Arc::as_ptr(storage)));
            Input {
                index: *index,
                storage: Arc::downgrade(storage),
                versions: [version, version + u64::from(changes)],
                copy: copies.get(&Arc::as_ptr(storage.buffer()).addr()).cloned(),
            }
        };
        // Arguments that share a buffer still do, which `uses` needs to know.
        let stand_in =
            |(_, it): &(usize, Arc<Storage>)| (Arc::as_ptr(it.buffer()), it.stand_in().clone());
        let stand_ins: FxHashMap<_, _> = storages.iter().map(stand_in).collect();
        let launch = launch.with_views(|_, view| {
            if let Some(stand_in) = stand_ins.get(&Arc::as_ptr(&view.buffer)) {
                (view.buffer, view.mapped) = (stand_in.clone(), None);
            }
        });
        let inputs = storages.iter().map(input).collect();
        RecordedLaunch {
            launch,
            command: command.clone(),
            inputs,
            _saved: saved,
            uses,
            footprint: OnceLock::new(),
        }
    }

    /// All that it can reach of one of its memories.
    pub fn region(&self, index: usize) -> Region {
        let allocation = match index.checked_sub(self.launch.args.len()) {
            Some(shared) => Allocation::Shared(shared as u32),
            None => Allocation::Parameter(index as u32),
        };
        let view = self.launch.view_of(allocation).expect("it has a storage");
        Region::of(view.offset..view.offset + view.size)
    }

    pub fn uses(&self) -> &[ArgumentUse] {
        self.uses.get_or_init(|| self.launch.uses())
    }

    /// From now on, the buffers that it may write count as changed.
    pub fn start(&self, storages: &[(usize, Arc<Storage>)]) {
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
        let mut buffers = FxHashMap::default();
        for input in &self.inputs {
            let used = self.uses()[input.index];
            let latest = input.versions[usize::from(!used.is_feedback)];
            let is_intact = |storage: &Arc<Storage>| !used.steers || storage.version() <= latest;
            let buffer = match (
                input.copy.clone(),
                input.storage.upgrade().filter(is_intact),
            ) {
                (Some(copy), _) => copy,
                (None, Some(storage)) => {
                    storage.stop_awaiting();
                    storage.buffer().clone()
                }
                (None, None) if used.steers => return None,
                (None, None) => Buffer::uninitialized(self.region(input.index).span().end).ok()?,
            };
            buffers.insert(input.index, buffer);
        }
        Some(
            self.launch
                .with_views(|index, view| match buffers.get(&index) {
                    Some(buffer) => view.buffer = buffer.clone(),
                    // The kernel reaches such a parameter's bytes as those of its shared allocation.
                    None if view.address.is_some() => (view.offset, view.size) = (0, 0),
                    None => {}
                }),
        )
    }
}

impl Saved {
    /// `None` if the launch is not to have any. It has not run yet.
    pub fn of(command: &Command, launch: &Launch) -> Option<Saved> {
        if !command.call.is_concurrent || !command.is_sampled() {
            return None;
        }
        let items: u64 = launch.range.global.iter().product();
        let limit = SAVED_FREELY.max(items * SAVED_FOR_EACH_ITEM);
        let mut saved = Saved {
            copies: FxHashMap::default(),
            size: 0,
            limit,
        };
        for ((_, view), used) in launch.memories().zip(launch.uses()) {
            view.filter(|_| used.is_feedback)
                .inspect(|view| saved.add(&view.buffer));
        }
        Some(saved)
    }

    /// Does nothing if there is no room.
    pub fn add(&mut self, buffer: &Arc<Buffer>) {
        let size = buffer.size().max(LEAST_SAVED);
        if self.size + size <= self.limit
            && SAVED.load(Relaxed) + size <= MOST_SAVED
            && let Entry::Vacant(entry) = self.copies.entry(Arc::as_ptr(buffer).addr())
            && let Ok(copy) = buffer.duplicate()
        {
            entry.insert(copy);
            self.size += size;
            SAVED.fetch_add(size, Relaxed);
        }
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        SAVED.fetch_sub(self.size, Relaxed);
    }
}
