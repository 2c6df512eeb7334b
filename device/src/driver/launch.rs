//! Runs a launch on the device.

use std::borrow::Cow;
use std::ffi::CString;
use std::ptr::{null, null_mut};

use anyhow::Result;
use clstep_builtins::image::{Addressing, Filter, Image, Sampler};
use clstep_ir::types::ImageShape;
use clstep_launch::{Arg, Outcome, Snapshot};
use clstep_runtime::{Finding, Kind};
use opencl3::memory::*;

use super::api::{Owned, check};
use super::{Built, Device};

/// How buffers are laid out on the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    Plain,
    /// Between margins, so that a kernel that overruns meets those and not the driver's own data.
    Guarded,
}

impl Placement {
    pub fn for_findings(findings: &[Finding]) -> Placement {
        let overruns = findings
            .iter()
            .any(|finding| finding.kind == Kind::OutOfBounds);
        if overruns {
            Placement::Guarded
        } else {
            Placement::Plain
        }
    }
}

const MARGIN: usize = 1 << 20;
/// Not the zero that the emulator reads past an end, so that such a read shows.
const MARGIN_BYTE: u8 = 0x5a;
const FROM_HOST: u64 = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;

impl Device {
    /// Runs a launch, and collects its prints instead of showing them.
    pub(crate) fn outcome(
        &self,
        built: &Built,
        snapshot: &Snapshot,
        placement: Placement,
    ) -> Result<Outcome> {
        let (memories, printed) =
            clstep_os::capture_stdout(|| self.run(built, snapshot, placement))?;
        Ok(Outcome {
            memories: memories?,
            printed: Some(printed),
        })
    }

    /// Gives the memories as the launch leaves them.
    pub(crate) fn run(
        &self,
        built: &Built,
        snapshot: &Snapshot,
        placement: Placement,
    ) -> Result<Vec<Vec<u8>>> {
        let (api, queue) = (&self.api, self.queue()?.queue.handle);
        let (name, create) = (
            CString::new(snapshot.kernel.as_str())?,
            api.clCreateKernel()?,
        );
        // SAFETY: the program is built, and the name ends with a NUL.
        let kernel = Owned::new("make the kernel", api.clReleaseKernel()?, |status| unsafe {
            create(built.0.handle, name.as_ptr(), status)
        })?;

        let margin = if placement == Placement::Guarded {
            MARGIN
        } else {
            0
        };
        let mut buffers: Vec<Option<Owned>> = snapshot.memories.iter().map(|_| None).collect();
        let (mut images, mut others) = (Vec::new(), Vec::new());
        for (index, arg) in snapshot.args.iter().enumerate() {
            let handle = match *arg {
                Arg::Buffer {
                    memory, ref range, ..
                } if !range.is_empty() => {
                    let bytes = &snapshot.memories[memory].bytes;
                    let root = match &mut buffers[memory] {
                        Some(root) => root,
                        empty => empty.insert(self.buffer(bytes, margin)?),
                    };
                    let region = [
                        margin + range.start as usize,
                        (range.end - range.start) as usize,
                    ];
                    match region == [0, bytes.len()] {
                        true => root.handle,
                        false => others.push_mut(self.sub_buffer(root, region)?).handle,
                    }
                }
                Arg::Image { memory, image } => {
                    let (made, store) = self.image(&image, &snapshot.memories[memory].bytes)?;
                    others.extend(store);
                    images.push_mut((memory, image, made)).2.handle
                }
                Arg::Sampler(bits) => others.push_mut(self.sampler(bits)?).handle,
                _ => null_mut(),
            };
            let (size, value) = match arg {
                Arg::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
                Arg::Local(size) => (*size as usize, null()),
                _ => (size_of_val(&handle), (&raw const handle).cast()),
            };
            // SAFETY: the value is null or has that size.
            let status = unsafe { api.clSetKernelArg()?(kernel.handle, index as u32, size, value) };
            check(&format!("take argument {index}"), status)?;
        }

        let range = &snapshot.range;
        let sizes = |sizes: &[u64]| sizes.iter().map(|&size| size as usize).collect::<Vec<_>>();
        let (global, offset) = (sizes(&range.global), sizes(&range.offset));
        let local = sizes(range.local.as_deref().unwrap_or_default());
        let [offset_at, local_at] =
            [&offset, &local].map(|s| if s.is_empty() { null() } else { s.as_ptr() });
        // SAFETY: the lists are as long as `global` or null. What the kernel itself does to this
        // process on a CPU device is the user's request.
        unsafe {
            let (enqueue, count) = (api.clEnqueueNDRangeKernel()?, global.len() as u32);
            let status = enqueue(
                queue,
                kernel.handle,
                count,
                offset_at,
                global.as_ptr(),
                local_at,
                0,
                null(),
                null(),
            );
            check("start the kernel", status)?;
            check("finish the kernel", api.clFinish()?(queue))?;
        }

        let mut memories: Vec<Vec<u8>> =
            snapshot.memories.iter().map(|m| m.bytes.clone()).collect();
        for (memory, image, made) in &images {
            let (size, [row, slice]) = (sizes(&image.size), pitches(image));
            let (origin, into) = ([0; 3], memories[*memory].as_mut_ptr());
            // SAFETY: the memory holds an image of this size and these pitches, and the read blocks.
            let status = unsafe {
                let read = api.clEnqueueReadImage()?;
                read(
                    queue,
                    made.handle,
                    1,
                    origin.as_ptr(),
                    size.as_ptr(),
                    row,
                    slice,
                    into,
                    0,
                    null(),
                    null(),
                )
            };
            check("read an image back", status)?;
        }
        for (buffer, bytes) in buffers.iter().zip(&mut memories) {
            let Some(buffer) = buffer else { continue };
            // SAFETY: the memory has the length that is read, and the read blocks.
            let status = unsafe {
                let read = api.clEnqueueReadBuffer()?;
                read(
                    queue,
                    buffer.handle,
                    1,
                    margin,
                    bytes.len(),
                    bytes.as_mut_ptr(),
                    0,
                    null(),
                    null(),
                )
            };
            check("read a buffer back", status)?;
        }
        Ok(memories)
    }

    fn buffer(&self, bytes: &[u8], margin: usize) -> Result<Owned> {
        let (create, context) = (self.api.clCreateBuffer()?, self.queue()?.context.handle);
        let edge = vec![MARGIN_BYTE; margin];
        let bytes: Cow<[u8]> = if margin == 0 {
            bytes.into()
        } else {
            [&edge, bytes, &edge].concat().into()
        };
        // SAFETY: the driver copies that many bytes before it returns.
        Owned::new(
            "make a buffer",
            self.api.clReleaseMemObject()?,
            |status| unsafe {
                create(
                    context,
                    FROM_HOST,
                    bytes.len(),
                    bytes.as_ptr().cast(),
                    status,
                )
            },
        )
    }

    fn sub_buffer(&self, root: &Owned, region: [usize; 2]) -> Result<Owned> {
        let create = self.api.clCreateSubBuffer()?;
        // SAFETY: a region is an origin and a size.
        Owned::new(
            "make a sub-buffer at that offset",
            self.api.clReleaseMemObject()?,
            |status| unsafe {
                create(
                    root.handle,
                    CL_MEM_READ_WRITE,
                    CL_BUFFER_CREATE_TYPE_REGION,
                    &region,
                    status,
                )
            },
        )
    }

    /// The image, and the buffer behind it if it needs one.
    fn image(&self, image: &Image, bytes: &[u8]) -> Result<(Owned, Option<Owned>)> {
        let (create, context) = (self.api.clCreateImage()?, self.queue()?.context.handle);
        let [width, height, depth, layers] = image.extents().map(|length| length as usize);
        let image_type = match image.shape {
            ImageShape::D1 => CL_MEM_OBJECT_IMAGE1D,
            ImageShape::D1Buffer => CL_MEM_OBJECT_IMAGE1D_BUFFER,
            ImageShape::D1Array => CL_MEM_OBJECT_IMAGE1D_ARRAY,
            ImageShape::D2 => CL_MEM_OBJECT_IMAGE2D,
            ImageShape::D2Array => CL_MEM_OBJECT_IMAGE2D_ARRAY,
            ImageShape::D3 => CL_MEM_OBJECT_IMAGE3D,
        };
        let store = (image.shape == ImageShape::D1Buffer)
            .then(|| self.buffer(bytes, 0))
            .transpose()?;
        let (flags, host, [row, slice]) = match store {
            Some(_) => (CL_MEM_READ_WRITE, null(), [0, 0]),
            None => (FROM_HOST, bytes.as_ptr().cast(), pitches(image)),
        };
        let format = cl_image_format {
            image_channel_order: image.format.order.code(),
            image_channel_data_type: image.format.ty.code(),
        };
        let description = cl_image_desc {
            image_type,
            image_width: width,
            image_height: height,
            image_depth: depth,
            image_array_size: layers,
            image_row_pitch: row,
            image_slice_pitch: slice,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: store.as_ref().map_or(null_mut(), |store| store.handle),
        };
        // SAFETY: the bytes hold an image of this size and these pitches.
        let made = Owned::new(
            "make an image",
            self.api.clReleaseMemObject()?,
            |status| unsafe { create(context, flags, &format, &description, host, status) },
        )?;
        Ok((made, store))
    }

    fn sampler(&self, bits: u32) -> Result<Owned> {
        let (create, context) = (self.api.clCreateSampler()?, self.queue()?.context.handle);
        let sampler = Sampler::from_bits(bits);
        let addressing = match sampler.addressing {
            Addressing::None => CL_ADDRESS_NONE,
            Addressing::ClampToEdge => CL_ADDRESS_CLAMP_TO_EDGE,
            Addressing::Clamp => CL_ADDRESS_CLAMP,
            Addressing::Repeat => CL_ADDRESS_REPEAT,
            Addressing::MirroredRepeat => CL_ADDRESS_MIRRORED_REPEAT,
        };
        let filter = match sampler.filter {
            Filter::Nearest => CL_FILTER_NEAREST,
            Filter::Linear => CL_FILTER_LINEAR,
        };
        // SAFETY: the context is valid, and the rest are plain numbers.
        Owned::new(
            "make a sampler",
            self.api.clReleaseSampler()?,
            |status| unsafe {
                create(
                    context,
                    sampler.is_normalized.into(),
                    addressing,
                    filter,
                    status,
                )
            },
        )
    }
}

/// The pitches as the API wants them: an image with no slices must give 0 for the second.
fn pitches(image: &Image) -> [usize; 2] {
    let slice = if image.shape.has_slices() {
        image.slice_pitch
    } else {
        0
    };
    [image.row_pitch as usize, slice as usize]
}
