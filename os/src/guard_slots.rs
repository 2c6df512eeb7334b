//! The table of guards, which a handler of faults reads without a lock.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::system::guards::{self as system, is_accessible, page_size, protect};
use crate::{Lifted, Trap};

pub const MOST: usize = 8192;

const OPEN: u8 = 0;
const ARMED: u8 = 1;
const OPENING: u8 = 2;

/// What the program may do to a page.
pub enum Access {
    None,
    Read,
    All,
}

struct Slot {
    state: AtomicU8,
    start: AtomicUsize,
    end: AtomicUsize,
    allows_reads: AtomicBool,
    /// A thread may fault just before another opens the guard. It is sent back to try again, which
    /// does no harm to a fault of the program's own either, as long as it ends.
    retries: AtomicU32,
}

static SLOTS: [Slot; MOST] = [const {
    Slot {
        state: AtomicU8::new(OPEN),
        start: AtomicUsize::new(0),
        end: AtomicUsize::new(0),
        allows_reads: AtomicBool::new(false),
        retries: AtomicU32::new(0),
    }
}; MOST];
/// How many slots have ever been used.
static USED: AtomicUsize = AtomicUsize::new(0);
static SPARE: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static ON_TRAP: OnceLock<fn(Trap)> = OnceLock::new();

/// # Safety
/// As for [`Guard::new`](crate::Guard::new).
pub unsafe fn arm(pages: Range<usize>, allows_reads: bool, on_trap: fn(Trap)) -> Option<usize> {
    if !system::prepare(pages.clone()) {
        return None;
    }
    ON_TRAP.get_or_init(|| on_trap);
    let fresh = || USED.fetch_update(SeqCst, SeqCst, |used| (used < MOST).then_some(used + 1));
    let index = spare().pop().or_else(|| fresh().ok())?;
    let slot = &SLOTS[index];
    slot.start.store(pages.start, SeqCst);
    slot.end.store(pages.end, SeqCst);
    slot.allows_reads.store(allows_reads, SeqCst);
    slot.retries.store(1024, SeqCst);
    slot.state.store(ARMED, SeqCst);
    let access = match allows_reads {
        true => Access::Read,
        false => Access::None,
    };
    // SAFETY: the caller vouches for the pages.
    if unsafe { protect(pages, access) } {
        return Some(index);
    }
    lift(index);
    None
}

pub fn lift(index: usize) -> Lifted {
    let lifted = SLOTS[index].open();
    // A slot that another thread is opening cannot be used again, and waiting for that thread
    // would never end in a forked child.
    if SLOTS[index].state.load(SeqCst) == OPEN {
        spare().push(index);
    }
    lifted
}

fn spare() -> std::sync::MutexGuard<'static, Vec<usize>> {
    SPARE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn used() -> &'static [Slot] {
    &SLOTS[..USED.load(SeqCst)]
}

pub extern "C" fn open_all() {
    for slot in used() {
        slot.open();
    }
}

impl Slot {
    fn pages(&self) -> Range<usize> {
        self.start.load(SeqCst)..self.end.load(SeqCst)
    }

    fn open(&self) -> Lifted {
        let claimed = self.state.compare_exchange(ARMED, OPENING, SeqCst, SeqCst);
        if claimed.is_err() {
            return Lifted::Opened;
        }
        // Pages that were freed and mapped again have lost our protection, and are not ours.
        let (pages, stops_only_writes) = (self.pages(), self.allows_reads.load(SeqCst));
        let is_guarded = |page| !is_accessible(page, stops_only_writes);
        let is_ours = is_guarded(pages.start) || is_guarded(pages.end - page_size());
        // SAFETY: this gives back the protection that the pages had.
        let is_restored = is_ours && unsafe { protect(pages, Access::All) };
        self.state.store(OPEN, SeqCst);
        match is_restored {
            true => Lifted::Untouched,
            false => Lifted::Freed,
        }
    }
}

/// Whether the fault was a guard's, so that the access can be tried again.
pub fn trap(trap: Trap) -> bool {
    let covering = || {
        used()
            .iter()
            .filter(|it| it.pages().contains(&trap.address))
    };
    if covering().any(|slot| slot.open() == Lifted::Untouched) {
        ON_TRAP.get().inspect(|on_trap| on_trap(trap));
        return true;
    }
    covering().any(|slot| {
        let spend = |left: u32| left.checked_sub(1);
        let retries = slot.retries.fetch_update(SeqCst, SeqCst, spend).is_ok();
        if retries && slot.state.load(SeqCst) == OPENING {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        retries
    })
}
