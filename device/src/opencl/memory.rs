//! Makes a launch's buffers, images and samplers on the device, and reads them back.

use std::borrow::Cow;
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use clstep_builtins::image::{Addressing, Filter, Image, Sampler};
use clstep_ir::types::ImageShape;
use opencl3::memory::*;

use super::api::{Owned, check};
use super::queue::Queue;

/// What fills a margin. It is not the zero that the emulator reads past an end, so such a read
/// shows.
pub(super) const MARGIN_BYTE: u8 = 0x5a;
const FROM_HOST: u64 = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;

impl Queue {
    pub fn read_buffer(&self, buffer: &Owned, start: usize, bytes: &mut [u8]) -> Result<()> {
        let (read, queue) = (self.api.clEnqueueReadBuffer()?, self.queue.handle);
        let (size, into) = (bytes.len(), bytes.as_mut_ptr());
        // SAFETY: there is room for that many bytes, and the read blocks.
        let status = unsafe {
            read(
                queue,
                buffer.handle,
                1,
                start,
                size,
                into,
                0,
                null(),
                null(),
            )
        };
        check("read a buffer back", status)
    }

    pub fn read_image(&self, made: &Owned, image: &Image, bytes: &mut [u8]) -> Result<()> {
        check_fits(image, bytes)?;
        let (read, queue) = (self.api.clEnqueueReadImage()?, self.queue.handle);
        let (origin, size) = ([0; 3], image.size.map(|length| length as usize));
        let (origin, size, into) = (origin.as_ptr(), size.as_ptr(), bytes.as_mut_ptr());
        let [row, slice] = pitches(image);
        // SAFETY: there is room for an image of this size and these pitches, and the read blocks.
        let status = unsafe {
            read(
                queue,
                made.handle,
                1,
                origin,
                size,
                row,
                slice,
                into,
                0,
                null(),
                null(),
            )
        };
        check("read an image back", status)
    }

    pub fn buffer(&self, bytes: &[u8], margin: usize) -> Result<Owned> {
        let (create, context) = (self.api.clCreateBuffer()?, self.context.handle);
        let edge = vec![MARGIN_BYTE; margin];
        let bytes: Cow<[u8]> = if margin == 0 {
            bytes.into()
        } else {
            [&edge, bytes, &edge].concat().into()
        };
        // SAFETY: the driver copies that many bytes before it returns.
        let create = |status| unsafe {
            create(
                context,
                FROM_HOST,
                bytes.len(),
                bytes.as_ptr().cast(),
                status,
            )
        };
        Owned::new("make a buffer", self.api.clReleaseMemObject()?, create)
    }

    pub fn sub_buffer(&self, root: &Owned, region: [usize; 2]) -> Result<Owned> {
        let create = self.api.clCreateSubBuffer()?;
        // SAFETY: a region is an origin and a size.
        let create = |status| unsafe {
            create(
                root.handle,
                CL_MEM_READ_WRITE,
                CL_BUFFER_CREATE_TYPE_REGION,
                &region,
                status,
            )
        };
        Owned::new(
            "make a sub-buffer at that offset",
            self.api.clReleaseMemObject()?,
            create,
        )
    }

    /// The image, and the buffer behind it if it needs one.
    pub fn image(&self, image: &Image, bytes: &[u8]) -> Result<(Owned, Option<Owned>)> {
        check_fits(image, bytes)?;
        let (create, context) = (self.api.clCreateImage()?, self.context.handle);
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
        let (image_channel_order, image_channel_data_type) = (image.format.opencl_codes())
            .ok_or_else(|| anyhow::anyhow!("OpenCL has no image format {}", image.format))?;
        let format = cl_image_format {
            image_channel_order,
            image_channel_data_type,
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
        let create =
            |status| unsafe { create(context, flags, &format, &description, host, status) };
        let made = Owned::new("make an image", self.api.clReleaseMemObject()?, create)?;
        Ok((made, store))
    }

    pub fn sampler(&self, bits: u32) -> Result<Owned> {
        let (create, context) = (self.api.clCreateSampler()?, self.context.handle);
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
        let create = |status| unsafe {
            create(
                context,
                sampler.is_normalized.into(),
                addressing,
                filter,
                status,
            )
        };
        Owned::new("make a sampler", self.api.clReleaseSampler()?, create)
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

fn check_fits(image: &Image, bytes: &[u8]) -> Result<()> {
    ensure!(
        image.byte_size() <= bytes.len() as u64,
        "an image is larger than its memory"
    );
    Ok(())
}
