//! Hands a [`Snapshot`] to the emulator.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clstep_ir::Binding;
use clstep_launch::{Addressed, Arg, Memory, Snapshot};
use clstep_runtime::{Argument, Buffer, Launch, NdRange, Program, SharedAllocation, View};

/// A launch that is ready to run, and the views that stand for its snapshot's memories.
pub struct Prepared {
    pub launch: Launch,
    memories: Vec<View>,
}

impl Prepared {
    /// What one of the memories holds now.
    pub fn memory(&self, index: usize) -> Vec<u8> {
        self.memories[index].to_vec()
    }

    /// Some bytes of one of the memories.
    pub fn view(&self, index: usize, bytes: std::ops::Range<usize>) -> View {
        View {
            offset: self.memories[index].offset + bytes.start as u64,
            size: bytes.len() as u64,
            ..self.memories[index].clone()
        }
    }

    pub fn memories(&self) -> Vec<Vec<u8>> {
        self.memories.iter().map(View::to_vec).collect()
    }

    /// A launch on copies of the memories. Without a local size, it gets one of at most
    /// `max_group_size` work-items.
    pub fn new(
        snapshot: &Snapshot,
        program: &Arc<Program>,
        max_group_size: u64,
    ) -> Result<Prepared> {
        let buffers = snapshot
            .memories
            .iter()
            .map(|memory| Ok(with_unwritten(Buffer::from_bytes(&memory.bytes)?, memory)));
        Self::over(
            snapshot,
            buffers.collect::<Result<_>>()?,
            program,
            max_group_size,
        )
    }

    /// The same, but it empties the memories as it goes, so that nothing is held twice.
    pub fn draining(
        snapshot: &mut Snapshot,
        program: &Arc<Program>,
        max_group_size: u64,
    ) -> Result<Prepared> {
        const PIECE: usize = 16 << 20;
        let buffers = snapshot.memories.iter_mut().map(|memory| {
            let buffer = Buffer::uninitialized(memory.bytes.len() as u64)?;
            buffer.mark_written(0..buffer.size());
            while !memory.bytes.is_empty() {
                let start = memory.bytes.len().saturating_sub(PIECE);
                buffer.write(start as u64, &memory.bytes[start..]);
                memory.bytes.truncate(start);
                memory.bytes.shrink_to_fit();
            }
            Ok(with_unwritten(buffer, memory))
        });
        let buffers = buffers.collect::<Result<_>>()?;
        Self::over(snapshot, buffers, program, max_group_size)
    }

    /// The same on these views, one for each memory.
    pub fn over(
        snapshot: &Snapshot,
        memories: Vec<View>,
        program: &Arc<Program>,
        max_group_size: u64,
    ) -> Result<Prepared> {
        let kernel = program.find_kernel(&snapshot.kernel);
        let kernel =
            kernel.with_context(|| format!("the source has no kernel '{}'", snapshot.kernel))?;
        let part = |memory: usize, start: u64, size: u64| View {
            offset: memories[memory].offset + start,
            size,
            ..memories[memory].clone()
        };
        let params = &program.module().kernels[kernel].params;
        let address = |index: usize, memory: usize, offset: u64| {
            let is_pointer = params.get(index)?.binding == Binding::Argument;
            snapshot.address_of(memory, offset).filter(|_| is_pointer)
        };
        let args = snapshot
            .args
            .iter()
            .enumerate()
            .map(|(index, arg)| match arg {
                Arg::Value(bytes) => Argument::Value(bytes.clone()),
                Arg::Buffer {
                    memory,
                    range,
                    access,
                } => Argument::Buffer(View {
                    permission: *access,
                    address: address(index, *memory, range.start),
                    ..part(*memory, range.start, range.end - range.start)
                }),
                Arg::Null => Argument::Null,
                Arg::Local(size) => Argument::Local(*size),
                Arg::Image {
                    memory,
                    offset,
                    image,
                } => Argument::Image(part(*memory, *offset, image.byte_size()), *image),
                Arg::VulkanSampler(sampler) => Argument::VulkanSampler(*sampler),
                Arg::Sampler(bits) => Argument::Sampler(*bits),
            });
        let padded = |sizes: &[u64], unused| [0, 1, 2].map(|at| *sizes.get(at).unwrap_or(&unused));
        let global = padded(&snapshot.range.global, 1);
        let local = match &snapshot.range.local {
            Some(local) => padded(local, 1),
            None => {
                NdRange::choose_local(&program.module().kernels[kernel], global, max_group_size)
            }
        };
        let dimensions = snapshot.range.global.len() as u32;
        let range = NdRange {
            dimensions,
            global,
            local,
            offset: padded(&snapshot.range.offset, 0),
            is_local_open: snapshot.range.local.is_none(),
        };
        let launch = Launch {
            shared: Default::default(),
            program: program.clone(),
            kernel,
            args: args.collect(),
            range,
        };
        let allocation = |(index, it): (usize, &Addressed)| SharedAllocation {
            name: it.name_at(index).into(),
            address: it.address,
            view: part(it.memory, it.range.start, it.range.end - it.range.start),
            is_freed: false,
        };
        let fits = |it: &Addressed| {
            it.range.start <= it.range.end
                && memories
                    .get(it.memory)
                    .is_some_and(|view| it.range.end <= view.size)
        };
        ensure!(
            snapshot.addressed.iter().all(fits),
            "an allocation with an address lies outside its memory"
        );
        let launch = launch.with_allocations(
            snapshot
                .addressed
                .iter()
                .enumerate()
                .map(allocation)
                .collect(),
        );
        launch.validate()?;
        Ok(Prepared { launch, memories })
    }
}

fn with_unwritten(buffer: Arc<Buffer>, memory: &Memory) -> View {
    for range in &memory.unwritten {
        buffer.mark_unwritten(range.clone());
    }
    View::whole(buffer)
}
