//! Pages of the host program that tell us when it touches them.
//!
//! A guard only lies on memory that a correct program leaves alone. Every other fault goes to the
//! handler that the program has set, before or after ours. Guards open when the process exits, and
//! in a forked child, whose copy of the memory is its own.

use std::ops::Range;

use crate::guard_slots as slots;
use crate::system::guards as system;

/// An access that a guard has caught. The guard is open by now, and the access is yet to be made.
#[derive(Clone, Copy)]
pub struct Trap {
    pub address: usize,
    pub is_write: bool,
}

/// What has become of a guard's pages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifted {
    Untouched,
    /// By a trap, a fork or the exit.
    Opened,
    /// The program has given them back to the system.
    Freed,
}

#[must_use]
pub struct Guard(usize);

impl Guard {
    /// How many guards there can be. The system limits how often protections may alternate.
    pub const MOST: usize = slots::MOST;

    /// `None` if the pages cannot be guarded, or there are too many guards. Every guard of a process
    /// must be given the same `on_trap`, which runs on the thread of the access, in its midst.
    ///
    /// # Safety
    /// `pages` must be whole pages of data that no other guard covers.
    pub unsafe fn new(pages: Range<usize>, allows_reads: bool, on_trap: fn(Trap)) -> Option<Guard> {
        // SAFETY: the caller vouches for the pages.
        unsafe { slots::arm(pages, allows_reads, on_trap) }.map(Guard)
    }

    pub fn lift(self) -> Lifted {
        slots::lift(self.0)
    }

    /// Keeps guards working after the program has set a handler of its own.
    pub fn renew_handler() {
        system::install_handler();
    }
}

pub fn page_size() -> usize {
    system::page_size()
}

/// Whether all of these addresses belong to the process.
pub fn is_mapped(range: Range<usize>) -> bool {
    system::is_mapped(range)
}

/// Whether data that can be read can also be written, as a constant cannot.
pub fn is_writable(address: usize) -> bool {
    system::is_accessible(address & !(page_size() - 1), true)
}
