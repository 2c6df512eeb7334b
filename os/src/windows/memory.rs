//! Private pages, which cost less to touch than those of a mapping without a file.

use std::ops::Range;
use std::ptr;

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, MEM_RESET, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};

#[derive(Debug)]
pub struct Mapping(*mut u8);

impl Mapping {
    pub fn zeroed(size: usize) -> Option<Mapping> {
        // SAFETY: the system chooses the address.
        let start =
            unsafe { VirtualAlloc(ptr::null(), size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
        (!start.is_null()).then(|| Mapping(start.cast()))
    }

    pub fn start(&mut self) -> *mut u8 {
        self.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `zeroed` has allocated it.
        unsafe { VirtualFree(self.0.cast(), 0, MEM_RELEASE) };
    }
}

/// Pages that can be guarded count against the system's limit, even if they are never touched.
pub const SPARE_ADDRESSES: u64 = 1 << 30;

pub fn reserve(size: usize) -> Option<usize> {
    Some(std::mem::ManuallyDrop::new(Mapping::zeroed(size)?).0 as usize)
}

/// # Safety
/// The pages must be reserved, and nothing may rely on their contents.
pub unsafe fn discard(pages: Range<usize>) {
    // SAFETY: the caller vouches for the pages.
    unsafe { VirtualAlloc(pages.start as _, pages.len(), MEM_RESET, PAGE_READWRITE) };
}

/// # Safety
/// The pages must be a whole reservation, which nothing uses any more.
pub unsafe fn release(pages: Range<usize>) {
    drop(Mapping(pages.start as _));
}
