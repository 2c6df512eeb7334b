//! Intel's unified shared memory, which SYCL's runtime uses.

use clstep_emulator::shared::{self as heap, Freeing, HostAccess, Request};
use clstep_ir::types::Permission;

use super::{Command, Info, device, memory, shared};
use crate::abi::*;
use crate::core::*;

pub const EXTENSION: &str = "cl_intel_unified_shared_memory";
pub const CAPABILITIES: cl_bitfield = CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL
    | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL
    | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL
    | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL;
const PLACEMENTS: u64 =
    CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;

pub fn allocate(
    context: Id<Context>,
    kind: u32,
    device: Id<Device>,
    properties: Properties<u64>,
    size: usize,
    alignment: u32,
) -> Result<HostPointer> {
    context.get()?;
    let (function, host_access) = match kind {
        CL_MEM_TYPE_HOST_INTEL => ("clHostMemAllocINTEL", HostAccess::Always),
        CL_MEM_TYPE_SHARED_INTEL => ("clSharedMemAllocINTEL", HostAccess::Always),
        _ => ("clDeviceMemAllocINTEL", HostAccess::Never),
    };
    match kind {
        CL_MEM_TYPE_DEVICE_INTEL => device::check(device)?,
        _ => device::check_optional(device)?,
    }
    if !emulator().target().has(EXTENSION) {
        return Err(super::absent::lacking("unified shared memory"));
    }
    let mut flags = 0;
    for (name, value) in super::pairs(properties.values(), CL_INVALID_PROPERTY)? {
        require!(
            name == CL_MEM_ALLOC_FLAGS_INTEL,
            CL_INVALID_PROPERTY,
            "{name:#x} is no property of an allocation here"
        );
        flags = value;
    }
    let placements = if kind == CL_MEM_TYPE_SHARED_INTEL {
        PLACEMENTS
    } else {
        0
    };
    require!(
        flags & !(CL_MEM_ALLOC_WRITE_COMBINED_INTEL | placements) == 0
            && flags & PLACEMENTS != PLACEMENTS,
        CL_INVALID_PROPERTY,
        "{flags:#x} is no value of CL_MEM_ALLOC_FLAGS_INTEL for this call"
    );
    let request = Request {
        size: size as u64,
        alignment: alignment.into(),
        host_access,
        permission: Permission::ReadWrite,
        context: context.0,
        kind,
        flags,
        has_device: !device.is_null(),
    };
    shared::allocate(function, request)
}

pub fn free(context: Id<Context>, pointer: HostPointer, is_blocking: bool) -> Result<()> {
    let context = context.get()?;
    if !pointer.0.is_null() {
        let found = shared::to_free(&context, pointer, false)?;
        match is_blocking {
            true => heap::free(&found, "clMemBlockingFreeINTEL", Freeing::Blocking),
            false => heap::free(&found, "clMemFreeINTEL", Freeing::AtOnce),
        }
    }
    Ok(())
}

/// Any pointer may be asked about.
pub fn info(context: Id<Context>, pointer: HostPointer, name: u32) -> Result<Info> {
    context.get()?;
    let address = pointer.0 as u64;
    let found = heap::find(address).filter(|it| it.storage().is_some());
    let found = found.map(|it| (it.allocation.address, it.allocation.request));
    let (start, request) = found
        .filter(|(start, it)| (*start..start + it.size).contains(&address))
        .filter(|(_, it)| it.context == context.0 && it.kind != CL_MEM_TYPE_UNKNOWN_INTEL)
        .unzip();
    Ok(match name {
        CL_MEM_ALLOC_TYPE_INTEL => {
            Info::of(request.map_or(CL_MEM_TYPE_UNKNOWN_INTEL, |it| it.kind))
        }
        CL_MEM_ALLOC_BASE_PTR_INTEL => Info::size(start.unwrap_or(0)),
        CL_MEM_ALLOC_SIZE_INTEL => Info::size(request.map_or(0, |it| it.size)),
        CL_MEM_ALLOC_DEVICE_INTEL if request.is_some_and(|it| it.has_device) => {
            Info::of(singletons().device)
        }
        CL_MEM_ALLOC_DEVICE_INTEL => Info::size(0),
        _ if u64::from(name) == CL_MEM_ALLOC_FLAGS_INTEL => {
            Info::of(request.map_or(0, |it| it.flags))
        }
        _ => return Err(Error::unknown_query()),
    })
}

pub fn migrate(command: Command, pointer: HostPointer, size: usize, flags: u64) -> Result<()> {
    memory::check_migration(flags)?;
    check_hinted(&command, pointer, size)?;
    command.synchronise(CL_COMMAND_MIGRATEMEM_INTEL)
}

/// What advice means is left to each device, and this one needs none.
pub fn advise(command: Command, pointer: HostPointer, size: usize) -> Result<()> {
    check_hinted(&command, pointer, size)?;
    command.synchronise(CL_COMMAND_MEMADVISE_INTEL)
}

/// A hint about the host's own memory is ignored.
fn check_hinted(command: &Command, pointer: HostPointer, size: usize) -> Result<()> {
    match size {
        0 => Ok(()),
        _ => shared::place(command, pointer, Region::linear(0, size), "ptr").map(drop),
    }
}
