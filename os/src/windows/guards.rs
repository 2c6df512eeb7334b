//! Guards as page protections, with a vectored exception handler.

use std::cell::Cell;
use std::ops::Range;
use std::sync::LazyLock;
use std::{iter, mem};

use windows_sys::Win32::Foundation::{EXCEPTION_ACCESS_VIOLATION, GetLastError, SetLastError};
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_EXECUTION, EXCEPTION_CONTINUE_SEARCH,
    EXCEPTION_POINTERS,
};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEMORY_BASIC_INFORMATION, PAGE_GUARD, PAGE_NOACCESS, PAGE_READONLY, PAGE_READWRITE,
    PAGE_WRITECOPY, VirtualProtect, VirtualQuery,
};

use crate::Trap;
use crate::guard_slots::{Access, open_all, trap};

thread_local! {
    /// The instruction whose trap this thread is handling.
    pub(super) static TRAPPED_AT: Cell<usize> = const { Cell::new(0) };
}

pub fn page_size() -> usize {
    4096
}

/// The run of alike pages that starts with the one at an address.
pub(super) fn region(address: usize) -> Option<MEMORY_BASIC_INFORMATION> {
    // SAFETY: zeros are a valid description, and the call takes any address.
    unsafe {
        let mut found = mem::zeroed();
        let size = size_of::<MEMORY_BASIC_INFORMATION>();
        (VirtualQuery(address as _, &mut found, size) != 0).then_some(found)
    }
}

fn regions(start: usize) -> impl Iterator<Item = MEMORY_BASIC_INFORMATION> {
    iter::successors(region(start), |last| region(end_of(last)))
}

fn end_of(region: &MEMORY_BASIC_INFORMATION) -> usize {
    region.BaseAddress as usize + region.RegionSize
}

pub fn is_mapped(range: Range<usize>) -> bool {
    let mut committed = regions(range.start).take_while(|it| it.State == MEM_COMMIT);
    committed.any(|it| end_of(&it) >= range.end)
}

fn is_writable(region: &MEMORY_BASIC_INFORMATION) -> bool {
    region.State == MEM_COMMIT && [PAGE_READWRITE, PAGE_WRITECOPY].contains(&region.Protect)
}

/// False only for the protections that a guard sets, so that a page that was freed is left alone.
pub fn is_accessible(page: usize, is_write: bool) -> bool {
    let guarded = match is_write {
        true => PAGE_READONLY,
        false => PAGE_NOACCESS,
    };
    !region(page).is_some_and(|it| it.State == MEM_COMMIT && it.Protect == guarded)
}

/// # Safety
/// The pages must hold data, and be ours to protect.
pub unsafe fn protect(pages: Range<usize>, access: Access) -> bool {
    let protection = match access {
        Access::None => PAGE_NOACCESS,
        Access::Read => PAGE_READONLY,
        Access::All => PAGE_READWRITE,
    };
    // SAFETY: the caller vouches for the pages.
    unsafe { VirtualProtect(pages.start as _, pages.len(), protection, &mut 0) != 0 }
}

/// Whether a guard could lie on these pages. If so, all is ready for its trap.
///
/// A handler has no stack of its own, so a thread whose stack grew into a guard would die.
pub fn prepare(pages: Range<usize>) -> bool {
    let is_stack = |base| {
        let lowest = regions(base as usize).take(3);
        let mut lowest = lowest.take_while(|it| it.AllocationBase == base);
        lowest.any(|it| it.State == MEM_COMMIT && it.Protect & PAGE_GUARD != 0)
    };
    region(pages.start).is_some_and(|it| is_writable(&it) && !is_stack(it.AllocationBase))
        && install_handler()
}

/// Vectored handlers do not displace each other, so once is enough.
pub fn install_handler() -> bool {
    static IS_INSTALLED: LazyLock<bool> = LazyLock::new(|| {
        super::process::at_exit(open_all);
        // SAFETY: the library is never unloaded.
        !unsafe { AddVectoredExceptionHandler(1, Some(handle)) }.is_null()
    });
    *IS_INSTALLED
}

unsafe extern "system" fn handle(exception: *mut EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system gives a valid record, and the other calls have no preconditions.
    unsafe {
        let record = &*(*exception).ExceptionRecord;
        let [kind @ (0 | 1), address, ..] = record.ExceptionInformation else {
            return EXCEPTION_CONTINUE_SEARCH;
        };
        if record.ExceptionCode != EXCEPTION_ACCESS_VIOLATION {
            return EXCEPTION_CONTINUE_SEARCH;
        }
        let (error, is_write) = (GetLastError(), kind == 1);
        let outer = TRAPPED_AT.replace(record.ExceptionAddress as usize);
        let is_handled = trap(Trap { address, is_write });
        TRAPPED_AT.set(outer);
        SetLastError(error);
        match is_handled {
            true => EXCEPTION_CONTINUE_EXECUTION,
            false => EXCEPTION_CONTINUE_SEARCH,
        }
    }
}
