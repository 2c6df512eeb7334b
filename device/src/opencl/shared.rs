//! Puts a launch's shared allocations on the device.
//!
//! The device chooses their addresses. So every aligned word that holds an address of the launch is
//! moved to the device's on the way there, and back afterwards.

use std::collections::BTreeMap;
use std::ptr::null;

use anyhow::{Result, ensure};
use clstep_launch::Snapshot;
use opencl3::device::CL_DEVICE_SVM_CAPABILITIES;
use opencl3::kernel::CL_KERNEL_EXEC_INFO_SVM_PTRS;
use opencl3::memory::CL_MEM_READ_WRITE;

use super::api::{Owned, check};
use super::memory::MARGIN_BYTE;
use super::queue::Queue;

/// That of the widest vector.
const ALIGNMENT: usize = 128;
/// What the margins between allocations may take together.
const MAX_MARGINS: usize = 64 << 20;

/// One allocation of the device that holds all memories with addresses.
pub(super) struct Block<'a> {
    queue: &'a Queue,
    start: *mut u8,
    size: usize,
    /// Where each of those memories lies in it.
    offsets: BTreeMap<usize, usize>,
    pub to_device: Moves,
    to_launch: Moves,
}

/// By the address of each allocation, its size and its other address.
#[derive(Default)]
pub(super) struct Moves(BTreeMap<u64, (u64, u64)>);

impl Moves {
    pub fn apply(&self, bytes: &mut [u8]) {
        for word in bytes.as_chunks_mut().0 {
            let address = u64::from_le_bytes(*word);
            if let Some((start, &(size, other))) = self.0.range(..=address).next_back()
                && address - start <= size
            {
                *word = other.wrapping_add(address - start).to_le_bytes();
            }
        }
    }
}

impl<'a> Block<'a> {
    /// `None` if the launch has no shared memory.
    pub fn new(queue: &'a Queue, snapshot: &Snapshot, margin: usize) -> Result<Option<Block<'a>>> {
        let Some(most) = MAX_MARGINS.checked_div(snapshot.addressed.len()) else {
            return Ok(None);
        };
        ensure!(
            queue.has(CL_DEVICE_SVM_CAPABILITIES)?,
            "the device has no shared virtual memory"
        );
        let (mut offsets, mut size) = (BTreeMap::new(), margin);
        for it in &snapshot.addressed {
            offsets.entry(it.memory).or_insert_with(|| {
                let skew = it.address.wrapping_sub(it.range.start) as usize % ALIGNMENT;
                let offset = size.next_multiple_of(ALIGNMENT) + skew;
                // The gap tells an allocation's end from its neighbour's start.
                size = offset + snapshot.memories[it.memory].bytes.len() + margin.min(most).max(1);
                offset
            });
        }
        size += margin;
        // SAFETY: the context is valid, and the rest are plain numbers.
        let start =
            unsafe { queue.api.clSVMAlloc()?(queue.context.handle, CL_MEM_READ_WRITE, size, 0) };
        ensure!(
            !start.is_null(),
            "the device could not allocate {size} bytes of shared memory"
        );
        let (to_device, to_launch) = Default::default();
        let mut block = Block {
            queue,
            start,
            size,
            offsets,
            to_device,
            to_launch,
        };
        for it in &snapshot.addressed {
            let size = it.range.end - it.range.start;
            let there = (start.addr() + block.offsets[&it.memory]) as u64 + it.range.start;
            block.to_device.0.insert(it.address, (size, there));
            block.to_launch.0.insert(there, (size, it.address));
        }
        let mut bytes = vec![MARGIN_BYTE; size];
        for (&memory, &offset) in &block.offsets {
            let own = &snapshot.memories[memory].bytes;
            let place = &mut bytes[offset..][..own.len()];
            place.copy_from_slice(own);
            block.to_device.apply(place);
        }
        block.copy(start, bytes.as_ptr())?;
        Ok(Some(block))
    }

    /// Copies between the block and as many bytes of ours.
    fn copy(&self, to: *mut u8, from: *const u8) -> Result<()> {
        let (copy, queue) = (
            self.queue.api.clEnqueueSVMMemcpy()?,
            self.queue.queue.handle,
        );
        // SAFETY: both sides have that size, and the copy blocks.
        check("copy shared memory", unsafe {
            copy(queue, 1, to, from, self.size, 0, null(), null())
        })
    }

    /// Lets a kernel reach it.
    pub fn declare(&self, kernel: &Owned) -> Result<()> {
        let (set, list) = (self.queue.api.clSetKernelExecInfo()?, [self.start]);
        // SAFETY: the list has that size.
        let status = unsafe {
            set(
                kernel.handle,
                CL_KERNEL_EXEC_INFO_SVM_PTRS,
                size_of_val(&list),
                list.as_ptr().cast(),
            )
        };
        check("let the kernel reach shared memory", status)
    }

    /// Points an argument to a byte of a memory. False if the block does not hold that memory.
    pub fn set_arg(&self, kernel: &Owned, index: u32, memory: usize, offset: u64) -> Result<bool> {
        let Some(start) = self.offsets.get(&memory) else {
            return Ok(false);
        };
        let pointer = self.start.wrapping_add(start + offset as usize);
        // SAFETY: the pointer lies in an allocation of the kernel's context.
        let status =
            unsafe { self.queue.api.clSetKernelArgSVMPointer()?(kernel.handle, index, pointer) };
        check(&format!("take argument {index}"), status).map(|()| true)
    }

    /// Fills in its memories, and gives all of them the launch's addresses again.
    pub fn read_back(&self, memories: &mut [Vec<u8>]) -> Result<()> {
        let mut bytes = vec![0; self.size];
        self.copy(bytes.as_mut_ptr(), self.start)?;
        for (&memory, &offset) in &self.offsets {
            let own = &mut memories[memory][..];
            own.copy_from_slice(&bytes[offset..][..own.len()]);
        }
        memories.iter_mut().for_each(|it| self.to_launch.apply(it));
        Ok(())
    }
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        if let Ok(free) = self.queue.api.clSVMFree() {
            // SAFETY: it is ours, and every command that uses it has been waited for.
            unsafe { free(self.queue.context.handle, self.start) };
        }
    }
}
