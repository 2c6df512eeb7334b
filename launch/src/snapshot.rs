//! One launch as plain bytes, which the emulator, a device and a capture can all take.

use std::ops::Range as Span;

use anyhow::{Result, anyhow};
use clstep_builtins::image::{Image, VulkanSampler};
use clstep_ir::types::Permission;

use crate::{Dispatch, Source};

/// Everything that decides what a launch does.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// `None` where the program came from a binary whose source was never seen.
    pub source: Option<Source>,
    pub kernel: String,
    pub range: Range,
    pub memories: Vec<Memory>,
    /// One for each parameter; in a dispatch, once it is [arranged](Snapshot::arrange).
    pub args: Vec<Arg>,
    pub addressed: Vec<Addressed>,
    /// `None` in OpenCL.
    pub dispatch: Option<Dispatch>,
}

impl Snapshot {
    /// A launch in one dimension, of a kernel whose parameters are all buffers.
    pub fn of_buffers(
        kernel: &str,
        items: u64,
        buffers: impl IntoIterator<Item = Vec<u8>>,
    ) -> Snapshot {
        let range = Range {
            global: vec![items],
            ..Range::default()
        };
        let mut snapshot = Snapshot {
            kernel: kernel.into(),
            range,
            ..Snapshot::default()
        };
        buffers
            .into_iter()
            .for_each(|bytes| snapshot.add_buffer(bytes));
        snapshot
    }

    /// Appends an argument.
    pub fn add_buffer(&mut self, bytes: Vec<u8>) {
        let range = 0..bytes.len() as u64;
        let memory = self.add_memory(bytes);
        self.args.push(Arg::Buffer {
            memory,
            range,
            access: Permission::ReadWrite,
        });
    }

    /// Gives the index of a new memory, which is all written.
    pub fn add_memory(&mut self, bytes: Vec<u8>) -> usize {
        self.memories.push(Memory::of(bytes));
        self.memories.len() - 1
    }
}

/// Bytes of a memory that a kernel reaches through their address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Addressed {
    /// If it is empty, the allocations are `shared1`, `shared2` and so on.
    pub name: String,
    pub address: u64,
    pub memory: usize,
    pub range: Span<u64>,
}

impl Addressed {
    /// Its name, given its position among a launch's.
    pub fn name_at(&self, index: usize) -> String {
        match self.name.as_str() {
            "" => format!("shared{}", index + 1),
            name => name.into(),
        }
    }
}

impl Snapshot {
    /// The address of a memory's byte, or of its end, if it has one.
    pub fn address_of(&self, memory: usize, offset: u64) -> Option<u64> {
        let holds = |it: &&Addressed| {
            it.memory == memory && (it.range.start..=it.range.end).contains(&offset)
        };
        let found = self
            .addressed
            .iter()
            .filter(holds)
            .max_by_key(|it| it.range.end)?;
        Some(found.address.wrapping_add(offset - found.range.start))
    }
}

/// The work-items of a launch. `local`, and `offset` unless it is empty, are as long as `global`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Range {
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
    pub offset: Vec<u64>,
}

/// The storage behind buffers and images, before the launch. Arguments that overlap share one.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub bytes: Vec<u8>,
    /// The bytes that nothing has written yet.
    pub unwritten: Vec<Span<u64>>,
}

impl Memory {
    /// All written.
    pub fn of(bytes: Vec<u8>) -> Memory {
        Memory {
            bytes,
            unwritten: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    /// A scalar, a vector or a struct.
    Value(Vec<u8>),
    /// These bytes of one of the launch's memories.
    Buffer {
        memory: usize,
        range: Span<u64>,
        access: Permission,
    },
    Null,
    /// This many bytes of local memory.
    Local(u64),
    Image {
        memory: usize,
        /// Its first byte in that memory.
        offset: u64,
        image: Image,
    },
    /// `CLK_` bits.
    Sampler(u32),
    VulkanSampler(VulkanSampler),
}

impl Arg {
    /// The memory of a buffer or an image, and the bytes of it that the argument covers.
    pub fn window(&self) -> Option<(usize, Span<usize>)> {
        match self {
            Arg::Buffer { memory, range, .. } => {
                Some((*memory, range.start as usize..range.end as usize))
            }
            Arg::Image {
                memory,
                offset,
                image,
            } => Some((
                *memory,
                *offset as usize..(offset + image.byte_size()) as usize,
            )),
            _ => None,
        }
    }
}

/// What a launch left behind.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// One for each of the launch's memories.
    pub memories: Vec<Vec<u8>>,
    /// What printf wrote, if it was collected.
    pub printed: Option<Vec<u8>>,
}

/// The largest buffer that a launch file can ask for.
const MAX_BUFFER_BYTES: u64 = 64 << 30;

/// `count` elements of zero bytes, or an error where they do not fit.
pub(crate) fn zeroed(count: u64, element_size: u64) -> Result<Vec<u8>> {
    let size = count
        .checked_mul(element_size)
        .filter(|&size| size <= MAX_BUFFER_BYTES);
    let size = size.ok_or_else(|| anyhow!("the buffer is larger than the limit of 64 GiB"))?;
    bytemuck::allocation::try_zeroed_vec(usize::try_from(size)?)
        .map_err(|()| anyhow!("there is not enough memory for a buffer of {size} bytes"))
}
