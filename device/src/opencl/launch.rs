//! Runs a launch on the device.

use std::borrow::Cow;
use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use anyhow::Result;
use clstep_launch::{Arg, Outcome, Range, Snapshot};

use super::api::{Handle, Owned, check};
use super::queue::Queue;
use super::shared::Block;
use super::sub_groups::SubGroupQuery;
use crate::device::{DeviceProgram, Placement};

/// The bytes on each side of a guarded buffer.
const MARGIN: usize = 1 << 20;

pub(super) struct BuiltProgram {
    pub program: Owned,
    pub queue: Arc<Queue>,
    pub has_prints: bool,
    pub sub_groups: Option<SubGroupQuery>,
}

impl DeviceProgram for BuiltProgram {
    fn run(&self, snapshot: &Snapshot, placement: Placement) -> Result<Vec<Vec<u8>>> {
        let (queue, kernel) = (&*self.queue, self.kernel(&snapshot.kernel)?);
        let margin = match placement {
            Placement::Plain => 0,
            Placement::Guarded => MARGIN,
        };
        let block = Block::new(queue, snapshot, margin)?;
        block.iter().try_for_each(|it| it.declare(&kernel))?;
        let moved = |bytes| {
            let mut bytes = Cow::<[u8]>::Borrowed(bytes);
            block
                .iter()
                .for_each(|it| it.to_device.apply(bytes.to_mut()));
            bytes
        };
        // One buffer for each memory, which the arguments that overlap share.
        let mut buffers: Vec<Option<Owned>> = snapshot.memories.iter().map(|_| None).collect();
        let (mut images, mut others) = (Vec::new(), Vec::new());
        for (index, arg) in snapshot.args.iter().enumerate() {
            if let (Some(block), Arg::Buffer { memory, range, .. }) = (&block, arg)
                && block.set_arg(&kernel, index as u32, *memory, range.start)?
            {
                continue;
            }
            let handle = match *arg {
                Arg::Buffer {
                    memory, ref range, ..
                } if !range.is_empty() => {
                    let bytes = &snapshot.memories[memory].bytes;
                    let root = match &mut buffers[memory] {
                        Some(root) => root,
                        empty => empty.insert(queue.buffer(&moved(bytes), margin)?),
                    };
                    let size = (range.end - range.start) as usize;
                    let region = [margin + range.start as usize, size];
                    match region == [0, bytes.len()] {
                        true => root.handle,
                        false => others.push_mut(queue.sub_buffer(root, region)?).handle,
                    }
                }
                Arg::Image { memory, image, .. } => {
                    let (made, store) = queue.image(&image, &snapshot.memories[memory].bytes)?;
                    others.extend(store);
                    images.push_mut((memory, image, made)).2.handle
                }
                Arg::Sampler(bits) => others.push_mut(queue.sampler(bits)?).handle,
                _ => null_mut(),
            };
            let arg = match arg {
                Arg::Value(bytes) => &Arg::Value(moved(bytes).into()),
                other => other,
            };
            self.set_arg(&kernel, index as u32, arg, handle)?;
        }
        self.enqueue_and_wait(&kernel, &snapshot.range)?;

        let before = snapshot.memories.iter().map(|memory| memory.bytes.clone());
        let mut memories: Vec<Vec<u8>> = before.collect();
        for (memory, image, made) in &images {
            queue.read_image(made, image, &mut memories[*memory])?;
        }
        for (buffer, bytes) in buffers.iter().zip(&mut memories) {
            if let Some(buffer) = buffer {
                queue.read_buffer(buffer, margin, bytes)?;
            }
        }
        block
            .iter()
            .try_for_each(|it| it.read_back(&mut memories))?;
        Ok(memories)
    }

    fn run_with_prints(&self, snapshot: &Snapshot, placement: Placement) -> Result<Outcome> {
        if !self.has_prints {
            return Ok(Outcome {
                memories: self.run(snapshot, placement)?,
                printed: None,
            });
        }
        let (memories, printed) = clstep_os::capture_stdout(|| self.run(snapshot, placement))?;
        Ok(Outcome {
            memories: memories?,
            printed: Some(printed),
        })
    }

    fn sub_group_size(&self, kernel: &str, local: &[u64]) -> Option<u32> {
        let (query, kernel) = (self.sub_groups?, self.kernel(kernel).ok()?);
        // SAFETY: the kernel was made for this device.
        unsafe { query.size(kernel.handle, local) }
    }
}

impl BuiltProgram {
    fn kernel(&self, name: &str) -> Result<Owned> {
        let (api, name) = (&self.queue.api, CString::new(name)?);
        let create = api.clCreateKernel()?;
        // SAFETY: the program is built, and the name ends with a NUL.
        let create = |status| unsafe { create(self.program.handle, name.as_ptr(), status) };
        Owned::new("make the kernel", api.clReleaseKernel()?, create)
    }

    /// `object` is the buffer, image or sampler that was made for the argument, or else null.
    fn set_arg(&self, kernel: &Owned, index: u32, arg: &Arg, object: Handle) -> Result<()> {
        let (size, value) = match arg {
            Arg::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            Arg::Local(size) => (*size as usize, null()),
            _ => (size_of_val(&object), (&raw const object).cast()),
        };
        let set = self.queue.api.clSetKernelArg()?;
        // SAFETY: the value is null or has that size.
        let status = unsafe { set(kernel.handle, index, size, value) };
        check(&format!("take argument {index}"), status)
    }

    fn enqueue_and_wait(&self, kernel: &Owned, range: &Range) -> Result<()> {
        let (api, queue) = (&self.queue.api, self.queue.queue.handle);
        let lists = [
            &range.offset,
            &range.global,
            range.local.as_deref().unwrap_or_default(),
        ];
        let lists = lists.map(|list| list.iter().map(|&it| it as usize).collect::<Vec<_>>());
        let pointer = |list: &Vec<usize>| {
            if list.is_empty() {
                null()
            } else {
                list.as_ptr()
            }
        };
        let ([offset, global, local], count) =
            (lists.each_ref().map(pointer), lists[1].len() as u32);
        let (enqueue, kernel) = (api.clEnqueueNDRangeKernel()?, kernel.handle);
        // SAFETY: each list is null or has that length. What the kernel itself does to this process
        // on a CPU device is the user's request.
        let status = unsafe {
            enqueue(
                queue,
                kernel,
                count,
                offset,
                global,
                local,
                0,
                null(),
                null(),
            )
        };
        check("start the kernel", status)?;
        // SAFETY: the queue is valid.
        check("finish the kernel", unsafe { api.clFinish()?(queue) })
    }
}
