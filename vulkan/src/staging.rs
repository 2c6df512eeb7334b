//! The host's memory into which the device copies, within one budget for the process.
//!
//! It is taken in chunks, since a device may allow as few as 4,096 allocations. A chunk is free again
//! once nothing refers to any part of it.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail};
use ash::vk::{self, MemoryPropertyFlags as Property};
use clstep_host::StagingFlags;
use clstep_host::settings::{from_environment, or_exit};
use parking_lot::Mutex;

/// A multiple of 4, and of the size of every texel.
const ALIGNMENT: u64 = 96;
const LARGEST_SHARED_CHUNK: u64 = 8 << 20;
/// Free chunks past this size in all go back to the driver.
const KEPT_BYTES: u64 = 256 << 20;

static BUDGET: LazyLock<u64> =
    LazyLock::new(|| or_exit(from_environment::<StagingFlags>()).max_staging);
/// The bytes of all chunks.
static TAKEN: AtomicU64 = AtomicU64::new(0);

#[derive(Debug)]
pub struct OverBudget;

impl std::fmt::Display for OverBudget {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            out,
            "the copies of what the recorded dispatches bind would pass {} KiB; raise --max-staging, \
             or pick fewer launches with --launch",
            *BUDGET >> 10
        )
    }
}

pub struct Staging {
    memory: vk::PhysicalDeviceMemoryProperties,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    chunks: Vec<Arc<Chunk>>,
    /// The chunk that small requests share, and how much of it they have.
    open: Option<(Arc<Chunk>, u64)>,
}

struct Chunk {
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    /// The address of its coherent mapping.
    start: usize,
    size: u64,
}

/// A part of a chunk.
#[derive(Clone)]
pub struct Staged {
    chunk: Arc<Chunk>,
    pub offset: u64,
    pub size: u64,
}

impl Staged {
    pub fn buffer(&self) -> vk::Buffer {
        self.chunk.buffer
    }

    pub fn part(&self, range: Range<u64>) -> Staged {
        Staged {
            chunk: self.chunk.clone(),
            offset: self.offset + range.start,
            size: range.end - range.start,
        }
    }

    fn address(&self) -> usize {
        self.chunk.start + self.offset as usize
    }

    /// The device must have ended its copy.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the part lies in a mapping, which lasts until its device's work is handed over.
        unsafe { std::slice::from_raw_parts(self.address() as *const u8, self.size as usize) }
    }

    /// Its first word, which the device may write at any time.
    pub fn word(&self) -> &AtomicU32 {
        // SAFETY: as above, and a part that was allocated is aligned.
        unsafe { AtomicU32::from_ptr(self.address() as *mut u32) }
    }
}

impl Staging {
    pub fn new(memory: vk::PhysicalDeviceMemoryProperties) -> Staging {
        let state = Mutex::default();
        Staging { memory, state }
    }

    /// A request that is not `is_urgent` leaves half of the budget to those that are.
    pub unsafe fn allocate(&self, api: &ash::Device, size: u64, is_urgent: bool) -> Result<Staged> {
        let state = &mut *self.state.lock();
        let shared_size = (*BUDGET / 16).clamp(4096, LARGEST_SHARED_CHUNK);
        if size > shared_size / 2 {
            let chunk = self.take_chunk(state, api, size, is_urgent)?;
            return Ok(Staged {
                chunk,
                offset: 0,
                size,
            });
        }
        let (chunk, offset) = match state.open.take() {
            // Nothing else refers to it but the list.
            Some((chunk, _)) if Arc::strong_count(&chunk) == 2 => (chunk, 0),
            Some((chunk, used)) if used + size <= chunk.size => (chunk, used),
            _ => (self.take_chunk(state, api, shared_size, is_urgent)?, 0),
        };
        state.open = Some((chunk.clone(), (offset + size).next_multiple_of(ALIGNMENT)));
        Ok(Staged {
            chunk,
            offset,
            size,
        })
    }

    unsafe fn take_chunk(
        &self,
        state: &mut State,
        api: &ash::Device,
        size: u64,
        is_urgent: bool,
    ) -> Result<Arc<Chunk>> {
        let limit = if is_urgent { *BUDGET } else { *BUDGET / 2 };
        let free = || {
            state
                .chunks
                .iter()
                .filter(|chunk| Arc::strong_count(chunk) == 1)
        };
        let in_use = TAKEN.load(Ordering::Relaxed) - free().map(|chunk| chunk.size).sum::<u64>();
        if in_use + size > limit {
            bail!(OverBudget);
        }
        let fitting = free().filter(|chunk| (size..=size + size / 4).contains(&chunk.size));
        if let Some(chunk) = fitting.min_by_key(|chunk| chunk.size) {
            return Ok(chunk.clone());
        }
        state.trim(api, KEPT_BYTES.min(*BUDGET - in_use - size));
        let chunk = self.make_chunk(api, size);
        let chunk = Arc::new(
            chunk.with_context(|| format!("the driver gave no {size} bytes to copy into"))?,
        );
        TAKEN.fetch_add(size, Ordering::Relaxed);
        state.chunks.push(chunk.clone());
        Ok(chunk)
    }

    unsafe fn make_chunk(&self, api: &ash::Device, size: u64) -> Result<Chunk> {
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let mut chunk = Chunk {
            buffer: api.create_buffer(
                &vk::BufferCreateInfo::default().size(size).usage(usage),
                None,
            )?,
            memory: vk::DeviceMemory::null(),
            start: 0,
            size,
        };
        match self.give_memory(api, &mut chunk) {
            Ok(()) => Ok(chunk),
            Err(error) => {
                chunk.destroy(api);
                Err(error)
            }
        }
    }

    unsafe fn give_memory(&self, api: &ash::Device, chunk: &mut Chunk) -> Result<()> {
        let needs = api.get_buffer_memory_requirements(chunk.buffer);
        let types = (0..)
            .zip(self.memory.memory_types_as_slice())
            .filter(|(index, it)| {
                needs.memory_type_bits >> index & 1 != 0
                    && it
                        .property_flags
                        .contains(Property::HOST_VISIBLE | Property::HOST_COHERENT)
                    && !it.property_flags.contains(Property::DEVICE_COHERENT_AMD)
                    && self.memory.memory_heaps[it.heap_index as usize].size >= needs.size
            });
        // Reads from memory that is not cached are many times slower.
        let best = types.min_by_key(|(_, it)| {
            let has = |property| it.property_flags.contains(property);
            (!has(Property::HOST_CACHED), has(Property::DEVICE_LOCAL))
        });
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(
                best.context("no heap that the host can read is large enough")?
                    .0,
            );
        chunk.memory = api.allocate_memory(&info, None)?;
        api.bind_buffer_memory(chunk.buffer, chunk.memory, 0)?;
        chunk.start = api.map_memory(chunk.memory, 0, vk::WHOLE_SIZE, Default::default())? as usize;
        Ok(())
    }

    /// Nothing may be read from it afterwards.
    pub unsafe fn free_all(&self, api: &ash::Device) {
        for chunk in std::mem::take(&mut *self.state.lock()).chunks {
            TAKEN.fetch_sub(chunk.size, Ordering::Relaxed);
            chunk.destroy(api);
        }
    }
}

impl State {
    /// Destroys free chunks, but for at most `kept` bytes of them.
    unsafe fn trim(&mut self, api: &ash::Device, mut kept: u64) {
        self.chunks.retain(|chunk| {
            if Arc::strong_count(chunk) > 1 {
                return true;
            }
            if let Some(rest) = kept.checked_sub(chunk.size) {
                kept = rest;
                return true;
            }
            TAKEN.fetch_sub(chunk.size, Ordering::Relaxed);
            chunk.destroy(api);
            false
        });
    }
}

impl Chunk {
    unsafe fn destroy(&self, api: &ash::Device) {
        api.destroy_buffer(self.buffer, None);
        api.free_memory(self.memory, None);
    }
}
