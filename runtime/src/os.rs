//! All that depends on the operating system or the processor.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;

use memmap2::MmapMut;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("cannot allocate {0} bytes")]
pub struct OutOfMemory(pub u64);

/// Zeroed memory, aligned for any OpenCL type, that kernels may write through a raw pointer.
#[derive(Debug)]
pub(crate) struct Pages {
    start: NonNull<u8>,
    size: usize,
    /// Large allocations are mapped, so that pages cost nothing until they are touched.
    mapping: Option<MmapMut>,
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
        let mut mapping = MmapMut::map_anon(size).map_err(|_| failure)?;
        // Only advice: without huge pages, a launch is just slower.
        #[cfg(target_os = "linux")]
        let _ = mapping.advise(memmap2::Advice::HugePage);
        let start = NonNull::new(mapping.as_mut_ptr()).ok_or(failure)?;
        Ok(Pages {
            start,
            size,
            mapping: Some(mapping),
        })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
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

/// Gives this thread IEEE arithmetic until it is dropped: a host program built with `-ffast-math`
/// flushes denormals, and its threads pass that on to ours.
pub(crate) struct IeeeMode(u64);

impl IeeeMode {
    pub fn enter() -> IeeeMode {
        IeeeMode(swap_float_control(IEEE_CONTROL))
    }
}

impl Drop for IeeeMode {
    fn drop(&mut self) {
        swap_float_control(self.0);
    }
}

const IEEE_CONTROL: u64 = if cfg!(target_arch = "x86_64") {
    0x1f80
} else {
    0
};

#[cfg(target_arch = "x86_64")]
fn swap_float_control(new: u64) -> u64 {
    let (mut old, new) = (0u32, new as u32);
    // SAFETY: both point to a local, and `new` is the default or what the register held before.
    unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new) }
    old.into()
}

#[cfg(target_arch = "aarch64")]
fn swap_float_control(new: u64) -> u64 {
    let old;
    // SAFETY: `new` is the default or what the register held before.
    unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) new) }
    old
}

/// No kernel runs on other processors.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn swap_float_control(new: u64) -> u64 {
    new
}
