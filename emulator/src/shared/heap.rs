//! Every shared allocation of the process, by address.
//!
//! One that is freed keeps its addresses until many others have been, so that a stale pointer is
//! known for what it is.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

use clstep_findings::Held;
use clstep_os::{OutOfMemory, Reservation};
use clstep_runtime::margin;
use parking_lot::Mutex;

use super::addresses::{Addresses, Area};
use super::{Allocation, HostAccess, Lease, Request};
use crate::{Command, Storage, host_race};

const MOST_FREED: usize = 1 << 16;
/// Guards are few, so only the latest of those have one.
const MOST_FREED_GUARDED: usize = 1024;
/// Taking a stack costs more than a small allocation, so only this many calls have theirs taken,
/// and those for a large one.
const SAMPLES: u64 = 8192;
const ALWAYS_SAMPLED: u64 = 64 << 10;

/// Nothing that takes another lock is dropped while it is held.
static HEAP: LazyLock<Mutex<Heap>> = LazyLock::new(Mutex::default);
static ADDRESSES: LazyLock<Mutex<Addresses>> = LazyLock::new(Mutex::default);
static MADE: AtomicU64 = AtomicU64::new(0);
static HAS_UNWRITTEN: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct Heap {
    /// By the first address of each one's margin.
    entries: BTreeMap<u64, Found>,
    /// Oldest first, with the bytes of addresses that they take.
    freed: VecDeque<(Arc<Allocation>, Arc<Area>)>,
    freed_bytes: u64,
    /// How many launches have been enqueued, and have not ended.
    pending: usize,
    /// Freed by calls that wait for those launches.
    waiting: Vec<Arc<Allocation>>,
}

#[derive(Clone)]
pub struct Found {
    pub allocation: Arc<Allocation>,
    /// `None` once no command can use it any more.
    pub(crate) storage: Option<Arc<Storage>>,
}

/// How a call that frees stands to the commands that use the allocation.
pub enum Freeing<'a> {
    /// They must have been waited for.
    AtOnce,
    /// It waits for them.
    Blocking,
    /// It is a command itself.
    Ordered(&'a Arc<Command>),
}

/// Stands for a launch from its call to its end.
pub struct Pending(());

impl Found {
    /// `None` if the program has freed it.
    pub fn storage(&self) -> Option<&Arc<Storage>> {
        self.storage
            .as_ref()
            .filter(|_| self.allocation.freed.get().is_none())
    }
}

impl Allocation {
    fn first_address(&self) -> u64 {
        self.address - margin(self.size())
    }

    fn address_count(&self) -> u64 {
        self.size() + 2 * margin(self.size())
    }
}

pub(super) fn is_used() -> bool {
    MADE.load(Relaxed) > 0
}

/// Whether an allocation has ever started unwritten.
pub(super) fn has_unwritten() -> bool {
    HAS_UNWRITTEN.load(Relaxed)
}

fn call(function: &'static str, size: u64) -> Arc<Command> {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    Command::immediate(
        function,
        CALLS.fetch_add(1, Relaxed) < SAMPLES || size >= ALWAYS_SAMPLED,
    )
}

/// Gives its address.
pub fn allocate(request: Request, function: &'static str) -> Result<u64, OutOfMemory> {
    let take = || ADDRESSES.lock().take(&request);
    let place = take().or_else(|_| {
        forget(|_| true);
        take()
    })?;
    let allocation = Arc::new(Allocation {
        name: format!("shared{}", MADE.fetch_add(1, Relaxed) + 1).into(),
        address: place.address,
        request,
        mappings: Mutex::default(),
        own_pages: place.own_pages,
        made: call(function, request.size),
        freed: OnceLock::new(),
    });
    HAS_UNWRITTEN.fetch_or(request.host_access != HostAccess::Always, Relaxed);
    let storage = Some(Storage::shared(Lease {
        area: place.area,
        allocation: allocation.clone(),
    })?);
    HEAP.lock().entries.insert(
        allocation.first_address(),
        Found {
            allocation,
            storage,
        },
    );
    Ok(place.address)
}

/// The allocation that holds an address, or has it in its margin.
pub fn find(address: u64) -> Option<Found> {
    let heap = is_used().then(|| HEAP.lock())?;
    let (first, found) = heap.entries.range(..=address).next_back()?;
    (address - first < found.allocation.address_count()).then(|| found.clone())
}

/// Does nothing if the program has freed it before.
pub fn free(found: &Found, function: &'static str, freeing: Freeing) {
    let (allocation, Some(storage)) = (&found.allocation, found.storage()) else {
        return;
    };
    let command = match freeing {
        Freeing::Ordered(command) => command.clone(),
        _ => call(function, allocation.size()),
    };
    storage.check_freeing(&command, &freeing);
    if allocation.freed.set(command).is_err() {
        return;
    }
    let mut heap = HEAP.lock();
    // The calling thread may be the one that those launches wait for, so it cannot wait for them.
    if matches!(freeing, Freeing::Blocking) && heap.pending > 0 {
        return heap.waiting.push(allocation.clone());
    }
    drop(heap);
    retire(allocation);
}

fn retire(allocation: &Arc<Allocation>) {
    let mut heap = HEAP.lock();
    let entry = heap.entries.get_mut(&allocation.first_address());
    let Some(storage) = entry.and_then(|it| it.storage.take()) else {
        return;
    };
    let area = storage.lease().expect("it is shared").area.clone();
    heap.freed.push_back((allocation.clone(), area));
    heap.freed_bytes += allocation.address_count();
    let older = heap.freed.iter().rev().nth(MOST_FREED_GUARDED).cloned();
    drop(heap);
    if let Some(pages) = older.as_ref().and_then(|it| it.0.own_pages.clone()) {
        host_race::release(pages, |it| it == Held::Freed);
    }
    forget(|heap| {
        heap.freed.len() > MOST_FREED
            || heap.freed.len() > 1 && heap.freed_bytes > Reservation::SPARE
    });
}

/// Lets go of the oldest freed allocations, for as long as `is_full` says so.
fn forget(is_full: impl Fn(&Heap) -> bool) {
    let mut forgotten = Vec::new();
    let heap = &mut *HEAP.lock();
    while is_full(heap)
        && let Some((allocation, area)) = heap.freed.pop_front()
    {
        heap.entries.remove(&allocation.first_address());
        heap.freed_bytes -= allocation.address_count();
        forgotten.push(area);
    }
}

impl Pending {
    pub fn begin() -> Pending {
        HEAP.lock().pending += 1;
        Pending(())
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let mut heap = HEAP.lock();
        heap.pending -= 1;
        if heap.pending == 0 {
            let waiting = std::mem::take(&mut heap.waiting);
            drop(heap);
            waiting.iter().for_each(retire);
        }
    }
}
