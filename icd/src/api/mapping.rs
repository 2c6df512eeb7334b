//! Mapping buffers and images into the host's memory.

use super::memory::{self, Direction, Part};
use super::pixels::{self, ImageOrigin};
use super::{Command, buffer, image};
use crate::abi::*;
use crate::core::*;

pub fn map_buffer(
    command: Command,
    buffer: Id<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
) -> Result<HostPointer> {
    let part = buffer::part(&command, buffer, Region::linear(offset, size), "buffer")?;
    require!(size > 0, CL_INVALID_VALUE, "size is 0");
    map(
        command.blocking(blocking),
        CL_COMMAND_MAP_BUFFER,
        part,
        flags,
    )
}

pub fn map_image(
    command: Command,
    place: ImageOrigin,
    blocking: cl_bool,
    flags: cl_map_flags,
    region: In<[usize; 3]>,
    [row_pitch, slice_pitch]: [Out<usize>; 2],
) -> Result<HostPointer> {
    let (part, _) = pixels::part(&command, place, region)?;
    let layout = image::layout(&part.0)?;
    let has_slices = layout.shape.has_slices();
    require!(
        !row_pitch.is_null(),
        CL_INVALID_VALUE,
        "image_row_pitch is null"
    );
    require!(
        !has_slices || !slice_pitch.is_null(),
        CL_INVALID_VALUE,
        "image_slice_pitch is null"
    );
    row_pitch.set(layout.row_pitch as usize);
    slice_pitch.set(if has_slices {
        layout.slice_pitch as usize
    } else {
        0
    });
    map(
        command.blocking(blocking),
        CL_COMMAND_MAP_IMAGE,
        part,
        flags,
    )
}

/// `region` is of the storage.
pub fn of(region: Region, flags: u64) -> Result<Mapping> {
    let read_write = CL_MAP_READ | CL_MAP_WRITE;
    require!(
        flags & !read_write == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION,
        CL_INVALID_VALUE,
        "{} is not a valid value of map_flags",
        names::flags(flags, names::MAP_FLAGS)
    );
    // Drivers take no flags at all to mean both reading and writing.
    Ok(Mapping {
        region,
        is_writable: flags != CL_MAP_READ,
        discards: flags == CL_MAP_WRITE_INVALIDATE_REGION,
    })
}

fn map(command: Command, kind: u32, (memory, region): Part, flags: u64) -> Result<HostPointer> {
    let mapping = of(memory.in_storage(region).1, flags)?;
    if flags & CL_MAP_READ != 0 {
        memory::check_host_access(&memory, Direction::Read)?;
    }
    if flags & !CL_MAP_READ != 0 {
        memory::check_host_access(&memory, Direction::Write)?;
    }

    let address = memory.address(region.offset)?;
    memory.add_mapping(address, mapping)?;
    let mapped = memory.clone();
    let submitted = command.submit(kind, move |command| {
        mapped.storage.map(command, mapping);
        Ok(())
    });
    submitted
        .map(|()| address)
        .inspect_err(|_| _ = memory.take_mapping(address))
}

pub fn unmap(command: Command, id: Id<Memory>, address: HostPointer) -> Result<()> {
    let memory = command.memory(id)?;
    let Some(mapping) = memory.take_mapping(address) else {
        fail!(
            CL_INVALID_VALUE,
            "mapped_ptr is not the start of a mapping of this memory object"
        );
    };
    command.submit(CL_COMMAND_UNMAP_MEM_OBJECT, move |command| {
        memory.storage.unmap(command, mapping);
        Ok(())
    })
}
