//! Advice about mapped memory.

use memmap2::MmapMut;

pub fn prefer_huge_pages(_mapping: &MmapMut) {
    // Only advice: without huge pages, a launch is just slower.
    #[cfg(target_os = "linux")]
    let _ = _mapping.advise(memmap2::Advice::HugePage);
}
