//! Anonymous mappings.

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
