//! Memory for kernels.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ops::Range;
use std::ptr::NonNull;

use crate::system::memory::{self as system, Mapping};

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("cannot allocate {0} bytes")]
pub struct OutOfMemory(pub u64);

/// Zeroed memory, aligned for any OpenCL type, that kernels may write through a raw pointer.
#[derive(Debug)]
pub struct Pages {
    start: NonNull<u8>,
    size: usize,
    /// Large allocations are mapped, so that pages cost nothing until they are touched.
    mapping: Option<Mapping>,
}

// SAFETY: it owns its bytes, and any value of them is valid.
unsafe impl Send for Pages {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pages {}

impl Pages {
    const ALIGN: usize = 128;
    const MAPPED_FROM: usize = 128 << 10;

    pub fn zeroed(size: u64) -> Result<Pages, OutOfMemory> {
        let failure = OutOfMemory(size);
        let size = usize::try_from(size).map_err(|_| failure)?;
        if size < Self::MAPPED_FROM {
            // SAFETY: the layout is never empty.
            let start = NonNull::new(unsafe { alloc_zeroed(Self::layout(size)) });
            return Ok(Pages {
                start: start.ok_or(failure)?,
                size,
                mapping: None,
            });
        }
        let mut mapping = Mapping::zeroed(size).ok_or(failure)?;
        let start = NonNull::new(mapping.start()).ok_or(failure)?;
        Ok(Pages {
            start,
            size,
            mapping: Some(mapping),
        })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: it owns that many initialised bytes.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.size) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.size) }
    }

    fn layout(size: usize) -> Layout {
        Layout::from_size_align(size.max(1), Self::ALIGN).expect("the size is small")
    }
}

impl Clone for Pages {
    fn clone(&self) -> Pages {
        let mut copy = Pages::zeroed(self.size as u64).expect("memory for a copy");
        copy.bytes_mut().copy_from_slice(self.bytes());
        copy
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if self.mapping.is_none() {
            // SAFETY: `zeroed` allocated it with this layout.
            unsafe { dealloc(self.start.as_ptr(), Self::layout(self.size)) }
        }
    }
}

/// Addresses of whole pages that read as zeros, and take memory only once they are written.
#[derive(Debug)]
pub struct Reservation(Range<usize>);

impl Reservation {
    /// How many bytes of them a process can leave unused without harm.
    pub const SPARE: u64 = system::SPARE_ADDRESSES;

    /// `size` is a multiple of the page size.
    pub fn new(size: usize) -> Result<Reservation, OutOfMemory> {
        let start = system::reserve(size).ok_or(OutOfMemory(size as u64))?;
        Ok(Reservation(start..start + size))
    }

    pub fn addresses(&self) -> Range<usize> {
        self.0.clone()
    }

    /// Gives back the memory of some pages, whose contents are lost. They stay accessible.
    pub fn discard(&self, pages: Range<usize>) {
        assert!(self.0.start <= pages.start && pages.end <= self.0.end);
        if !pages.is_empty() {
            // SAFETY: they are ours, and are only ever reached through raw pointers.
            unsafe { system::discard(pages) }
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: `new` has reserved them.
        unsafe { system::release(self.addresses()) }
    }
}
