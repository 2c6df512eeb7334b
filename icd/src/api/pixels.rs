//! The commands that read, write, copy and fill images.

use clstep_builtins::image::Image;

use super::memory::{self, Direction, Part};
use super::{Command, buffer, image};
use crate::abi::*;
use crate::core::*;

/// An image, and the origin of a region in it.
pub type ImageOrigin<'call> = (Id<Memory>, In<'call, [usize; 3]>);

/// A region of an image that a command may use, and the same region as a packed image of its own.
pub fn part(
    command: &Command,
    place: ImageOrigin,
    region: In<[usize; 3]>,
) -> Result<(Part, Image)> {
    let memory = command.memory(place.0)?;
    let image = image::layout(&memory)?;
    let (origin, size) = (super::triple(place.1, "origin")?, super::extent(region)?);
    require!(
        (0..3).all(|axis| origin[axis].saturating_add(size[axis]) <= image.size[axis]),
        CL_INVALID_VALUE,
        "region {size:?} at origin {origin:?} reaches beyond the image, whose size is {:?}",
        image.size
    );
    let region = Region::of_image(&image, origin, size);
    Ok((
        (memory, region),
        Image::packed(image.shape, image.format, size),
    ))
}

/// # Safety
/// Unless `host` is null, it must be valid for the region until the command has ended.
pub unsafe fn transfer(
    command: Command,
    direction: Direction,
    place: ImageOrigin,
    blocking: cl_bool,
    region: In<[usize; 3]>,
    pitches: [usize; 2],
    host: HostPointer,
) -> Result<()> {
    let (part, packed) = part(&command, place, region)?;
    let in_host = Region::of_image(&image::with_pitches(packed, pitches)?, [0; 3], packed.size);
    let kind = direction.pick(CL_COMMAND_READ_IMAGE, CL_COMMAND_WRITE_IMAGE);
    // SAFETY: the caller vouches for `host`.
    unsafe {
        memory::transfer(
            command.blocking(blocking),
            kind,
            direction,
            part,
            (host, in_host),
        )
    }
}

pub fn copy(
    command: Command,
    source: ImageOrigin,
    target: ImageOrigin,
    region: In<[usize; 3]>,
) -> Result<()> {
    let side = |place, role| part(&command, place, region).map_err(|error| error.about(role));
    let (source, Image { format: from, .. }) = side(source, "src_image")?;
    let (target, Image { format: to, .. }) = side(target, "dst_image")?;
    require!(
        from == to,
        CL_IMAGE_FORMAT_MISMATCH,
        "the source is {from}, the destination {to}"
    );
    memory::copy(command, CL_COMMAND_COPY_IMAGE, source, target)
}

/// `direction` is what happens to the image.
pub fn copy_with_buffer(
    command: Command,
    direction: Direction,
    place: ImageOrigin,
    (buffer, offset): (Id<Memory>, usize),
    region: In<[usize; 3]>,
) -> Result<()> {
    let (pixels, _) = part(&command, place, region)?;
    let packed = Region::packed(offset as u64, pixels.1.extent);
    let bytes = buffer::part(&command, buffer, packed, "buffer")?;
    match direction {
        Direction::Read => memory::copy(command, CL_COMMAND_COPY_IMAGE_TO_BUFFER, pixels, bytes),
        Direction::Write => memory::copy(command, CL_COMMAND_COPY_BUFFER_TO_IMAGE, bytes, pixels),
    }
}

pub fn fill(
    command: Command,
    place: ImageOrigin,
    color: In<[u32; 4]>,
    region: In<[usize; 3]>,
) -> Result<()> {
    let (part, Image { format, .. }) = part(&command, place, region)?;
    let Some(color) = color.get() else {
        fail!(CL_INVALID_VALUE, "fill_color is null");
    };
    let mut pixel = vec![0; format.pixel_size()];
    format.encode(color, &mut pixel);
    memory::fill(command, CL_COMMAND_FILL_IMAGE, part, pixel)
}
