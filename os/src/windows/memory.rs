//! Private pages, which cost less to touch than those of a mapping without a file.

use std::ptr;

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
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
