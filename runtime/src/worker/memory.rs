//! Turns a kernel's pointer into bytes of ours, with their shadow.

use std::marker::PhantomData;

use clstep_ir::address::{self, PRIVATE_ITEM_SHIFT};

use super::{GroupState, Turn, Worker};
use crate::reached::Reached;

/// A pointer, unpacked.
#[derive(Clone, Copy)]
pub(crate) struct Pointer {
    pub number: u64,
    pub offset: i64,
}

/// Bytes that lie within their allocation, which lives for `'a`.
///
/// Several of these may overlap, and other threads may be writing the same bytes if the kernel has
/// a race. So it lends no reference to them: its methods copy.
#[derive(Clone, Copy)]
pub(crate) struct Memory<'a> {
    pub region: usize,
    pub offset: u64,
    data: Span,
    /// Empty if there is none.
    shadow: Span,
    shadow_mask: u8,
    allocation: PhantomData<&'a ()>,
}

/// Valid for reads and writes while the [`Memory`] that holds it lives.
#[derive(Clone, Copy)]
struct Span {
    start: *mut u8,
    size: usize,
}

/// As `std::ptr::copy`, with no call for the sizes of most values and pixels.
#[inline]
unsafe fn copy(from: *const u8, to: *mut u8, size: usize) {
    // SAFETY: the caller vouches for both.
    unsafe {
        match size {
            0 => {}
            4 => from.copy_to(to, 4),
            8 => from.copy_to(to, 8),
            16 => from.copy_to(to, 16),
            _ => from.copy_to(to, size),
        }
    }
}

impl Span {
    #[inline]
    fn read(self, into: &mut [u8]) {
        assert_eq!(into.len(), self.size);
        // SAFETY: both are valid for that size.
        unsafe { copy(self.start, into.as_mut_ptr(), self.size) }
    }

    #[inline]
    fn write(self, bytes: &[u8]) {
        assert_eq!(bytes.len(), self.size);
        // SAFETY: as in `read`.
        unsafe { copy(bytes.as_ptr(), self.start, self.size) }
    }

    fn clear(self) {
        if self.size != 0 {
            // SAFETY: it is valid for its size.
            unsafe { self.start.write_bytes(0, self.size) }
        }
    }

    fn to_vec(self) -> Vec<u8> {
        let mut bytes = vec![0; self.size];
        self.read(&mut bytes);
        bytes
    }

    fn greatest(self) -> u8 {
        // SAFETY: each index is within its size.
        let bytes = (0..self.size).map(|index| unsafe { self.start.add(index).read() });
        bytes.max().unwrap_or(0)
    }

    /// Clipped to its own end, so a part of an empty span is empty.
    fn part(self, offset: usize, size: usize) -> Span {
        let offset = offset.min(self.size);
        Span {
            start: self.start.wrapping_add(offset),
            size: size.min(self.size - offset),
        }
    }
}

impl<'a> Memory<'a> {
    /// A shared allocation from an offset on, for a debugger. The caller keeps it alive for `'a`.
    pub fn of_shared(reached: &Reached, offset: u64) -> Option<Memory<'a>> {
        let view = Some(&reached.allocation.view).filter(|_| !reached.allocation.is_freed)?;
        let size = view.size.checked_sub(offset)? as usize;
        let span = |start: *mut u8, size| Span {
            start: start.wrapping_add((view.offset + offset) as usize),
            size,
        };
        let shadow = reached
            .shadow
            .as_ref()
            .map(|it| span(it.start().as_ptr(), size));
        Some(Memory {
            region: 0,
            offset,
            data: span(view.buffer.as_ptr(), size),
            shadow: shadow.unwrap_or(span(view.buffer.as_ptr(), 0)),
            shadow_mask: u8::MAX,
            allocation: PhantomData,
        })
    }

    pub fn size(self) -> usize {
        self.data.size
    }

    /// For atomic operations.
    pub fn as_ptr(self) -> *mut u8 {
        self.data.start
    }

    #[inline]
    pub fn part(self, offset: u64, size: u64) -> Memory<'a> {
        assert!(
            offset + size <= self.size() as u64,
            "a part lies within the whole"
        );
        Memory {
            offset: self.offset + offset,
            data: self.data.part(offset as usize, size as usize),
            shadow: self.shadow.part(offset as usize, size as usize),
            ..self
        }
    }

    pub fn read(self, into: &mut [u8]) {
        self.data.read(into);
    }

    /// Fills `into` from an offset on, and gives the mark of those bytes.
    #[inline(always)]
    pub fn read_part(&self, offset: u64, into: &mut [u8]) -> u8 {
        let (offset, size) = (offset as usize, into.len());
        assert!(
            offset + size <= self.data.size,
            "a part lies within the whole"
        );
        // SAFETY: both are valid for that size.
        unsafe { copy(self.data.start.add(offset), into.as_mut_ptr(), size) };
        match self.shadow.size {
            0 => 0,
            _ => self.shadow.part(offset, size).greatest() & self.shadow_mask,
        }
    }

    pub fn to_vec(self) -> Vec<u8> {
        self.data.to_vec()
    }

    /// As little-endian numbers: its bytes and its marks. It has at most eight bytes.
    #[inline]
    pub fn words(self) -> [u64; 2] {
        [self.data, self.shadow].map(|span| {
            let mut word = [0; 8];
            span.read(&mut word[..span.size]);
            u64::from_le_bytes(word)
        })
    }

    /// Writes as many of the numbers that [`Memory::words`] gives as there are.
    pub fn set_words(self, words: impl IntoIterator<Item = u64>) {
        for (span, word) in [self.data, self.shadow].into_iter().zip(words) {
            span.write(&word.to_le_bytes()[..span.size]);
        }
    }

    /// The bytes then count as initialised.
    #[inline]
    pub fn write(self, bytes: &[u8]) {
        self.data.write(bytes);
        self.mark_written();
    }

    pub fn write_zeros(self) {
        self.data.clear();
        self.mark_written();
    }

    /// Leaves the shadow as it is. The two may overlap.
    pub fn copy_from(self, source: Memory) {
        assert_eq!(source.size(), self.size());
        // SAFETY: both are valid for that size.
        unsafe { copy(source.data.start, self.data.start, self.size()) }
    }

    pub fn mark_written(self) {
        self.shadow.clear();
    }

    /// Its shadow as it is stored, which is empty if there is none.
    pub fn raw_marks(self) -> Vec<u8> {
        self.shadow.to_vec()
    }

    /// For each byte, the mark of where it came from uninitialised, or zero. Empty with no shadow.
    pub fn marks(self) -> Vec<u8> {
        let marks = self.raw_marks().into_iter();
        marks.map(|mark| mark & self.shadow_mask).collect()
    }

    /// The greatest of its marks.
    pub fn mark(self) -> u8 {
        self.shadow.greatest() & self.shadow_mask
    }

    /// Does nothing unless there is a shadow, and marks for it.
    pub fn set_marks(self, marks: &[u8]) {
        if self.shadow.size == marks.len() {
            self.shadow.write(marks);
        }
    }
}

impl Worker {
    /// `None` if the bytes are out of bounds. In the wide flavour, private bytes must lie within
    /// one granule.
    pub fn memory<'a>(
        &'a self,
        group: &'a GroupState,
        item: u32,
        Pointer { number, offset }: Pointer,
        size: u64,
    ) -> Option<Memory<'a>> {
        let index = self.compiled.code.layout.region(number);
        let object = &self.objects.objects[index];
        let region = self.objects.region_in(index, group.local.start().as_ptr());
        let offset = u64::try_from(offset).ok()?;
        if object.space.is_none() || offset.checked_add(size)? > object.size {
            return None;
        }
        let mut place = offset as usize;
        if region.private != 0 {
            let (batch, lane) = group.lane_of(item);
            let (lanes, granule) = (u64::from(self.compiled.code.layout.lanes), object.granule);
            let within = (offset / granule * lanes + u64::from(lane)) * granule + offset % granule;
            place = group.frame_address(batch) + within as usize;
        }
        let span = |start: usize, size| Span {
            start: start as *mut u8,
            size,
        };
        Some(Memory {
            region: index,
            offset,
            data: span(region.start + place, size as usize),
            shadow: match region.shadow_reach {
                0 => span(region.start + place, 0),
                _ => span(region.shadow + place, size as usize),
            },
            shadow_mask: region.shadow_mask as u8,
            allocation: PhantomData,
        })
    }

    /// As generated code does it.
    pub fn unpack(&self, item: u32, pointer: u64) -> Pointer {
        if let Some(shared) = self.unpack_shared(pointer) {
            return shared;
        }
        let (tag, offset) = address::tag_and_offset(pointer);
        let region = &self.objects.regions[self.compiled.code.layout.region(tag.into())];
        let own = if region.address_shift == 0 {
            tag
        } else {
            tag + address::FOREIGN
        };
        self.pointer_of(
            item,
            self.objects.tag_index.number(tag).unwrap_or(own),
            offset,
        )
    }

    /// `offset` is as in an address, where each work-item's private variables lie apart.
    pub fn pointer_of(&self, item: u32, number: u32, offset: i64) -> Pointer {
        let number = number.into();
        let is_private =
            self.objects.regions[self.compiled.code.layout.region(number)].private != 0;
        Pointer {
            number,
            offset: offset
                - if is_private {
                    i64::from(item) << PRIVATE_ITEM_SHIFT
                } else {
                    0
                },
        }
    }
}

impl<'a> Turn<'a, '_> {
    /// Whether so many lanes, from that of `lowest` on, have the same in a private word and in its
    /// shadow. The batch must have them.
    pub(super) fn are_copies_alike(&self, lowest: Memory, lanes: usize) -> bool {
        let granule = self.worker.objects.objects[lowest.region].granule as usize;
        assert!(self.worker.objects.regions[lowest.region].private != 0 && lowest.size() == 8);
        let is_alike = |span: Span| {
            let word = |lane: usize| {
                // SAFETY: the frame has each lane's granule after that of the lane before.
                unsafe {
                    span.start
                        .add(lane * granule)
                        .cast::<u64>()
                        .read_unaligned()
                }
            };
            span.size == 0 || (1..lanes).fold(0, |all, lane| all | (word(lane) ^ word(0))) == 0
        };
        is_alike(lowest.data) && is_alike(lowest.shadow)
    }

    /// As [`Worker::memory`], but the turn stays free to report faults.
    pub(super) fn memory(&self, item: u32, pointer: Pointer, size: u64) -> Option<Memory<'a>> {
        // The turn borrows the launch, the worker and the group for `'a`, and replaces none of
        // their memory.
        let found = self.worker.memory(self.group, item, pointer, size)?;
        Some(Memory {
            region: found.region,
            offset: found.offset,
            data: found.data,
            shadow: found.shadow,
            shadow_mask: found.shadow_mask,
            allocation: PhantomData,
        })
    }
}
