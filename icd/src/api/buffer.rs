//! Buffers and sub-buffers, and the commands that read, write, copy and fill them.

use std::sync::Arc;

use super::Command;
use super::memory::{self, Direction, Part};
use crate::abi::*;
use crate::core::*;

/// Where a sub-buffer may start, in bytes: the size of the largest type.
pub const BASE_ALIGNMENT: usize = 128;

/// The origin of a rectangle, and its row and slice pitch, of which 0 means "packed".
type Placement<'call> = (In<'call, [usize; 3]>, [usize; 2]);

/// # Safety
/// `host` must be null, or valid as the specification of `clCreateBuffer` demands.
pub unsafe fn create(
    context: Id<Context>,
    properties: Properties<u64>,
    flags: u64,
    size: usize,
    host: HostPointer,
) -> Result<Id<Memory>> {
    let context = context.get()?;
    let properties = memory::check_creation(properties, flags, host)?;
    require!(size > 0, CL_INVALID_BUFFER_SIZE, "size is 0");
    memory::check_size(size as u64, CL_INVALID_BUFFER_SIZE)?;
    if flags & CL_MEM_USE_HOST_PTR != 0
        && let Some((storage, offset)) = super::shared::under_buffer(&context, host, size)?
    {
        return Ok(Memory::in_shared(
            context,
            flags,
            properties,
            storage,
            offset..offset + size as u64,
        ));
    }
    let contents = Contents::Bytes(size as u64);
    // SAFETY: the caller vouches for `host`.
    unsafe {
        Memory::create(
            context,
            flags,
            properties,
            contents,
            (host, Region::linear(0, size)),
        )
    }
}

pub fn create_sub_buffer(
    parent: Id<Memory>,
    flags: u64,
    create_type: u32,
    region: In<[usize; 2]>,
) -> Result<Id<Memory>> {
    let parent = parent.get()?;
    check_is_buffer(&parent)?;
    require!(
        parent.parent.is_none(),
        CL_INVALID_MEM_OBJECT,
        "the buffer is a sub-buffer itself"
    );
    let flags = memory::inherit(flags, &parent)?;
    let (CL_BUFFER_CREATE_TYPE_REGION, Some([origin, size])) = (create_type, region.get()) else {
        fail!(
            CL_INVALID_VALUE,
            "a sub-buffer needs CL_BUFFER_CREATE_TYPE_REGION and a region"
        );
    };
    require!(size > 0, CL_INVALID_BUFFER_SIZE, "the region's size is 0");
    check_within(&parent, Region::linear(origin, size), "buffer")?;
    require!(
        origin.is_multiple_of(BASE_ALIGNMENT),
        CL_MISALIGNED_SUB_BUFFER_OFFSET,
        "origin {origin} is no multiple of {BASE_ALIGNMENT} bytes (CL_DEVICE_MEM_BASE_ADDR_ALIGN)"
    );
    Ok(parent.create_view(flags, origin as u64, Contents::Bytes(size as u64)))
}

pub fn check_is_buffer(memory: &Memory) -> Result<()> {
    require!(
        memory.image.is_none(),
        CL_INVALID_MEM_OBJECT,
        "an image was given where a buffer belongs"
    );
    Ok(())
}

fn check_within(buffer: &Memory, region: Region, role: &str) -> Result<()> {
    let (span, size) = (region.span(), buffer.size);
    let length = Region {
        offset: 0,
        ..region
    }
    .span()
    .end;
    require!(
        span.end <= size,
        CL_INVALID_VALUE,
        "{} bytes from offset {} reach beyond the end of the {role}, which has {size} bytes",
        length,
        span.start
    );
    Ok(())
}

/// A region of a buffer that a command may use. `role` is what messages call the buffer.
pub fn part(command: &Command, id: Id<Memory>, region: Region, role: &str) -> Result<Part> {
    let buffer = command.memory(id)?;
    check_is_buffer(&buffer)?;
    check_within(&buffer, region, role)?;
    Ok((buffer, region))
}

/// # Safety
/// Unless `host` is null, it must be valid for `size` bytes until the command has ended.
pub unsafe fn transfer(
    command: Command,
    direction: Direction,
    buffer: Id<Memory>,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: HostPointer,
) -> Result<()> {
    let part = part(&command, buffer, Region::linear(offset, size), "buffer")?;
    let kind = direction.pick(CL_COMMAND_READ_BUFFER, CL_COMMAND_WRITE_BUFFER);
    let host = (host, Region::linear(0, size));
    // SAFETY: the caller vouches for `host`.
    unsafe { memory::transfer(command.blocking(blocking), kind, direction, part, host) }
}

/// # Safety
/// Unless `host` is null, it must be valid for its rectangle until the command has ended.
pub unsafe fn transfer_rectangle(
    command: Command,
    direction: Direction,
    (buffer, in_buffer): (Id<Memory>, Placement),
    blocking: cl_bool,
    extent: In<[usize; 3]>,
    (host, in_host): (HostPointer, Placement),
) -> Result<()> {
    let part = part(
        &command,
        buffer,
        rectangle(in_buffer, extent, "buffer")?,
        "buffer",
    )?;
    let kind = direction.pick(CL_COMMAND_READ_BUFFER_RECT, CL_COMMAND_WRITE_BUFFER_RECT);
    let host = (host, rectangle(in_host, extent, "host")?);
    // SAFETY: the caller vouches for `host`.
    unsafe { memory::transfer(command.blocking(blocking), kind, direction, part, host) }
}

pub fn copy(
    command: Command,
    (source, source_offset): (Id<Memory>, usize),
    (target, target_offset): (Id<Memory>, usize),
    size: usize,
) -> Result<()> {
    let source = part(
        &command,
        source,
        Region::linear(source_offset, size),
        "source",
    )?;
    let target = part(
        &command,
        target,
        Region::linear(target_offset, size),
        "destination",
    )?;
    memory::copy(command, CL_COMMAND_COPY_BUFFER, source, target)
}

pub fn copy_rectangle(
    command: Command,
    (source, in_source): (Id<Memory>, Placement),
    (target, in_target): (Id<Memory>, Placement),
    extent: In<[usize; 3]>,
) -> Result<()> {
    let source = part(
        &command,
        source,
        rectangle(in_source, extent, "src")?,
        "source",
    )?;
    let target = part(
        &command,
        target,
        rectangle(in_target, extent, "dst")?,
        "destination",
    )?;
    let (ours, theirs) = (source.1.pitches, target.1.pitches);
    require!(
        !Arc::ptr_eq(&source.0, &target.0) || ours[0] == theirs[0] || ours[1] == theirs[1],
        CL_INVALID_VALUE,
        "a copy within one buffer has pitches {ours:?} in the source, {theirs:?} in the destination"
    );
    memory::copy(command, CL_COMMAND_COPY_BUFFER_RECT, source, target)
}

/// `side` is what the names of the arguments start with.
fn rectangle((origin, pitches): Placement, extent: In<[usize; 3]>, side: &str) -> Result<Region> {
    let origin = super::triple(origin, format_args!("{side}_origin"))?;
    let extent = super::extent(extent)?;
    let row = super::pitch(pitches[0], extent[0], 1, format_args!("{side}_row_pitch"))?;
    let least = row.saturating_mul(extent[1]);
    let slice = super::pitch(pitches[1], least, row, format_args!("{side}_slice_pitch"))?;
    let steps = [
        origin[0],
        origin[1].saturating_mul(row),
        origin[2].saturating_mul(slice),
    ];
    let offset = steps.into_iter().fold(0, u64::saturating_add);
    Ok(Region {
        offset,
        extent,
        pitches: [row, slice],
    })
}

pub fn fill(
    command: Command,
    buffer: Id<Memory>,
    pattern: List<u8>,
    offset: usize,
    size: usize,
) -> Result<()> {
    let part = part(&command, buffer, Region::linear(offset, size), "buffer")?;
    memory::fill(
        command,
        CL_COMMAND_FILL_BUFFER,
        part,
        checked_pattern(pattern, offset, size)?,
    )
}

pub fn checked_pattern(pattern: List<u8>, offset: usize, size: usize) -> Result<Vec<u8>> {
    let pattern_size = pattern.count();
    require!(!pattern.is_null(), CL_INVALID_VALUE, "pattern is null");
    require!(
        pattern_size.is_power_of_two() && pattern_size <= 128,
        CL_INVALID_VALUE,
        "pattern_size is {pattern_size}, but must be a power of two up to 128"
    );
    require!(
        offset.is_multiple_of(pattern_size) && size.is_multiple_of(pattern_size),
        CL_INVALID_VALUE,
        "offset {offset} and size {size} must be multiples of pattern_size, {pattern_size}"
    );
    Ok(pattern.values().to_vec())
}
