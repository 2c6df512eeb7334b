//! Global memory: bytes, and which of them have never been written.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use clstep_ir::types::Permission;
use clstep_os::{OutOfMemory, Pages};
use parking_lot::{Mutex, MutexGuard};

/// In a buffer's shadow, the mark of a byte that was never written.
pub(crate) const UNWRITTEN: u8 = 0xff;

/// A root allocation. Sub-buffers and images are [`View`]s of one.
///
/// Like a device's memory it has no lock: whoever writes it while a launch uses it gets a mixture.
/// Its methods panic on a range that lies outside it.
#[derive(Debug)]
pub struct Buffer {
    start: NonNull<u8>,
    size: u64,
    /// Keeps the bytes alive, unless the host does.
    _owner: Option<Box<dyn std::any::Any + Send + Sync>>,
    written: Mutex<Written>,
}

// SAFETY: the bytes are only reached through raw pointers, and any value of them is valid.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

#[derive(Debug)]
enum Written {
    Nothing,
    /// Every byte before `settled` is known to be written.
    Some {
        shadow: Arc<Pages>,
        settled: u64,
    },
    All,
}

impl Buffer {
    /// Reads as zeros, and counts as never written.
    pub fn uninitialized(size: u64) -> Result<Arc<Buffer>, OutOfMemory> {
        let pages = Pages::zeroed(size)?;
        let written = Mutex::new(Written::Nothing);
        Ok(Arc::new(Buffer {
            start: pages.start(),
            size,
            _owner: Some(Box::new(pages)),
            written,
        }))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Arc<Buffer>, OutOfMemory> {
        let buffer = Buffer::uninitialized(bytes.len() as u64)?;
        buffer.write(0, bytes);
        Ok(buffer)
    }

    /// A buffer in the host's own memory, which counts as written.
    ///
    /// # Safety
    /// `size` bytes at `start` must be valid for reads and writes whenever the buffer is used.
    pub unsafe fn from_host(start: NonNull<u8>, size: u64) -> Arc<Buffer> {
        Arc::new(Buffer {
            start,
            size,
            _owner: None,
            written: Mutex::new(Written::All),
        })
    }

    /// Likewise, in memory that lasts as long as `owner`.
    ///
    /// # Safety
    /// `size` bytes at `start` must be valid for reads and writes until `owner` is dropped.
    pub unsafe fn owned_by(
        owner: impl Send + Sync + 'static,
        start: NonNull<u8>,
        size: u64,
    ) -> Arc<Buffer> {
        Arc::new(Buffer {
            start,
            size,
            _owner: Some(Box::new(owner)),
            written: Mutex::new(Written::All),
        })
    }

    /// A buffer of no bytes.
    pub fn empty() -> Arc<Buffer> {
        // SAFETY: no byte is reached.
        unsafe { Buffer::from_host(NonNull::dangling(), 0) }
    }

    /// Another buffer with the same bytes, which all count as written.
    pub fn duplicate(&self) -> Result<Arc<Buffer>, OutOfMemory> {
        // SAFETY: the buffer is that long, and any value of its bytes is valid.
        Buffer::from_bytes(unsafe { std::slice::from_raw_parts(self.as_ptr(), self.size as usize) })
    }

    /// Another buffer with the same bytes, of which the same ones count as written.
    pub fn copy(&self) -> Result<Arc<Buffer>, OutOfMemory> {
        let copy = Buffer::uninitialized(self.size)?;
        if !matches!(*self.written(), Written::Nothing) {
            copy.copy_from(0, self, 0, self.size);
        }
        Ok(copy)
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// For mapping. Memory of our own is aligned to 128 bytes at least.
    pub fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub fn read(&self, offset: u64, into: &mut [u8]) {
        let from = self.at(offset, into.len() as u64);
        // SAFETY: `at` checked the range, and `copy` allows a host pointer's overlap.
        unsafe { std::ptr::copy(from, into.as_mut_ptr(), into.len()) }
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) {
        let to = self.at(offset, bytes.len() as u64);
        // SAFETY: as in `read`.
        unsafe { std::ptr::copy(bytes.as_ptr(), to, bytes.len()) }
        self.mark_written(offset..offset + bytes.len() as u64);
    }

    /// Repeats `pattern` over a range.
    pub fn fill(&self, range: Range<u64>, pattern: &[u8]) {
        let length = (range.end - range.start) as usize;
        let to = self.at(range.start, length as u64);
        let mut done = pattern.len().min(length);
        // SAFETY: `at` checked the range; each copy doubles the part of it that is done.
        unsafe {
            std::ptr::copy(pattern.as_ptr(), to, done);
            while 0 < done && done < length {
                std::ptr::copy(to, to.add(done), done.min(length - done));
                done *= 2;
            }
        }
        self.mark_written(range);
    }

    /// Copies bytes together with whether they were written.
    pub fn copy_from(&self, offset: u64, source: &Buffer, source_offset: u64, length: u64) {
        let (to, from) = (self.at(offset, length), source.at(source_offset, length));
        // SAFETY: `at` checked both ranges.
        unsafe { std::ptr::copy(from, to, length as usize) }
        let gaps = source.unwritten(source_offset..source_offset + length);
        self.mark_written(offset..offset + length);
        for gap in gaps {
            self.mark_unwritten(
                gap.start - source_offset + offset..gap.end - source_offset + offset,
            );
        }
    }

    pub fn mark_written(&self, range: Range<u64>) {
        self.mark(range, 0);
    }

    pub fn mark_unwritten(&self, range: Range<u64>) {
        self.mark(range, UNWRITTEN);
    }

    /// Whether every byte is.
    pub fn is_written(&self) -> bool {
        matches!(*self.settled(), Written::All)
    }

    /// The runs of bytes within a range that were never written.
    pub fn unwritten(&self, within: Range<u64>) -> Vec<Range<u64>> {
        self.at(within.start, within.end - within.start);
        let shadow = match &*self.settled() {
            Written::Nothing if !within.is_empty() => return vec![within],
            Written::Some { shadow, .. } => shadow.clone(),
            _ => return Vec::new(),
        };
        let (mut gaps, mut from) = (Vec::new(), within.start);
        while let Some(start) = find(&shadow, from..within.end, true) {
            from = find(&shadow, start..within.end, false).unwrap_or(within.end);
            gaps.push(start..from);
        }
        gaps
    }

    /// One byte for each of the buffer's, zero where it is written; `None` if all of them are.
    pub(crate) fn shadow(&self) -> Option<Arc<Pages>> {
        let mut written = self.settled();
        match *written {
            Written::All => None,
            _ => self
                .ensure_shadow(&mut written)
                .map(|(shadow, _)| shadow.clone()),
        }
    }

    /// Drops the shadow once it marks no byte.
    fn settled(&self) -> MutexGuard<'_, Written> {
        let mut written = self.written();
        if let Written::Some { shadow, settled } = &mut *written {
            match find(shadow, *settled..self.size, true) {
                Some(first) => *settled = first,
                None => *written = Written::All,
            }
        }
        written
    }

    /// The shadow for a launch that may make written bytes count as unwritten again.
    pub(crate) fn shadow_for_unsetting(&self) -> Option<Arc<Pages>> {
        let mut written = self.written();
        let (shadow, settled) = self.ensure_shadow(&mut written)?;
        *settled = 0;
        Some(shadow.clone())
    }

    fn mark(&self, range: Range<u64>, mark: u8) {
        let length = range.end - range.start;
        self.at(range.start, length);
        let mut written = self.written();
        match (&*written, mark) {
            (Written::All, 0) | (Written::Nothing, UNWRITTEN) => {}
            (_, 0) if length == self.size => *written = Written::All,
            _ if length == self.size => *written = Written::Nothing,
            _ => {
                let Some((shadow, settled)) = self.ensure_shadow(&mut written) else {
                    return;
                };
                if mark == UNWRITTEN {
                    *settled = range.start.min(*settled);
                }
                let start = shadow.start().as_ptr().wrapping_add(range.start as usize);
                // SAFETY: the shadow is as long as the buffer, and `at` checked the range.
                unsafe { start.write_bytes(mark, length as usize) }
            }
        }
    }

    /// Where there is no memory for a shadow, all counts as written: no false report can follow.
    fn ensure_shadow<'a>(&self, written: &'a mut Written) -> Option<(&'a Arc<Pages>, &'a mut u64)> {
        if !matches!(written, Written::Some { .. }) {
            *written = Pages::zeroed(self.size).map_or(Written::All, |mut shadow| {
                if matches!(written, Written::Nothing) {
                    shadow.bytes_mut().fill(UNWRITTEN);
                }
                Written::Some {
                    shadow: Arc::new(shadow),
                    settled: 0,
                }
            });
        }
        match written {
            Written::Some { shadow, settled } => Some((shadow, settled)),
            _ => None,
        }
    }

    fn written(&self) -> MutexGuard<'_, Written> {
        self.written.lock()
    }

    fn at(&self, offset: u64, length: u64) -> *mut u8 {
        let fits = offset
            .checked_add(length)
            .is_some_and(|end| end <= self.size);
        assert!(
            fits,
            "{length} bytes at {offset} lie outside a buffer of {}",
            self.size
        );
        self.as_ptr().wrapping_add(offset as usize)
    }
}

/// The first byte of a range that is unwritten, or the first that is not.
fn find(shadow: &Pages, range: Range<u64>, is_unwritten: bool) -> Option<u64> {
    let bytes = &shadow.bytes()[range.start as usize..range.end as usize];
    let boring = [if is_unwritten { 0 } else { UNWRITTEN }; 256];
    let skipped = bytes
        .chunks_exact(boring.len())
        .take_while(|&chunk| chunk == boring)
        .count();
    let skipped = skipped * boring.len();
    let found = bytes[skipped..]
        .iter()
        .position(|&mark| (mark != 0) == is_unwritten)?;
    Some(range.start + (skipped + found) as u64)
}

/// The part of a buffer that a kernel's argument stands for.
#[derive(Clone, Debug)]
pub struct View {
    pub buffer: Arc<Buffer>,
    pub offset: u64,
    pub size: u64,
    pub permission: Permission,
    /// Bytes of the root buffer that the host has mapped, if there are any.
    pub mapped: Option<Arc<crate::Mapped>>,
    /// The host released it after making it an argument.
    pub is_released: bool,
    /// Set in an argument that is a pointer to shared memory. The view then runs from there to the
    /// end of the allocation, but the kernel can reach all of that.
    pub address: Option<u64>,
}

impl View {
    pub fn whole(buffer: Arc<Buffer>) -> View {
        View {
            offset: 0,
            size: buffer.size(),
            permission: Permission::ReadWrite,
            mapped: None,
            is_released: false,
            address: None,
            buffer,
        }
    }

    /// What a kernel's load would give, unless it might be a fault.
    pub(crate) fn peek(&self, offset: u64, size: u32) -> Option<Vec<u8>> {
        let is_withheld = self.is_released || self.permission == Permission::WriteOnly;
        let is_plain = !is_withheld && self.address.is_none() && self.mapped.is_none();
        (is_plain && offset.checked_add(size.into())? <= self.size).then(|| {
            let mut bytes = vec![0; size as usize];
            self.buffer.read(self.offset + offset, &mut bytes);
            bytes
        })
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.size as usize];
        self.buffer.read(self.offset, &mut bytes);
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_carry_unwritten_bytes() {
        let source = Buffer::uninitialized(1000).unwrap();
        source.write(10, &[1; 600]);
        let target = Buffer::from_bytes(&[2; 2000]).unwrap();
        target.copy_from(500, &source, 0, 1000);
        assert_eq!(target.unwritten(0..2000), [500..510, 1110..1500]);
        target.fill(500..1500, &[1, 2, 3]);
        assert!(target.shadow().is_none());
        assert_eq!(View::whole(target).to_vec()[1497..1501], [2, 3, 1, 2]);
    }
}
