//! Anonymous mappings.

use std::ops::Range;

use memmap2::MmapMut;

#[derive(Debug)]
pub struct Mapping(MmapMut);

impl Mapping {
    pub fn zeroed(size: usize) -> Option<Mapping> {
        let mapping = MmapMut::map_anon(size).ok()?;
        // Only advice: without huge pages, a launch is just slower.
        #[cfg(target_os = "linux")]
        let _ = mapping.advise(memmap2::Advice::HugePage);
        Some(Mapping(mapping))
    }

    pub fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr()
    }
}

pub const SPARE_ADDRESSES: u64 = 1 << (usize::BITS / 2 + 6);

pub fn reserve(size: usize) -> Option<usize> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the system chooses the address.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0) };
    #[cfg(target_os = "linux")]
    if start != libc::MAP_FAILED && size > 8 << 20 {
        // SAFETY: it is only advice, as for a mapping.
        unsafe { libc::madvise(start, size, libc::MADV_HUGEPAGE) };
    }
    (start != libc::MAP_FAILED).then_some(start as usize)
}

/// # Safety
/// The pages must be reserved, and nothing may rely on their contents.
pub unsafe fn discard(pages: Range<usize>) {
    // SAFETY: the caller vouches for the pages.
    unsafe { libc::madvise(pages.start as _, pages.len(), libc::MADV_DONTNEED) };
}

/// # Safety
/// The pages must be a whole reservation, which nothing uses any more.
pub unsafe fn release(pages: Range<usize>) {
    // SAFETY: the caller vouches for the pages.
    unsafe { libc::munmap(pages.start as _, pages.len()) };
}
