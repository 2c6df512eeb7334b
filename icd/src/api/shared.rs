//! What shared virtual memory and Intel's unified shared memory have in common.
//!
//! Pointers of either kind serve in the commands and the arguments of both, as on Intel's drivers.

use std::sync::Arc;

use clstep_emulator::shared::{self, Found, Request};
use clstep_emulator::{Place, Storage};

use super::{Command, memory};
use crate::abi::*;
use crate::core::*;

/// `request.alignment` is as the program gave it.
pub fn allocate(function: &'static str, request: Request) -> Result<HostPointer> {
    let Request {
        size, alignment, ..
    } = request;
    require!(size > 0, CL_INVALID_BUFFER_SIZE, "size is 0");
    memory::check_size(size, CL_INVALID_BUFFER_SIZE)?;
    require!(
        alignment == 0 || alignment.is_power_of_two() && alignment <= Request::MAX_ALIGNMENT,
        CL_INVALID_VALUE,
        "alignment is {alignment}, but must be 0 or a power of two up to {}",
        Request::MAX_ALIGNMENT
    );
    let failed = |error| Error {
        code: CL_OUT_OF_RESOURCES,
        ..Error::from(error)
    };
    Ok(HostPointer(
        shared::allocate(request, function).map_err(failed)? as *mut u8,
    ))
}

/// The allocation that a call is to free. `is_svm` tells which kind the call frees.
pub fn to_free(context: &Context, pointer: HostPointer, is_svm: bool) -> Result<Found> {
    let address = pointer.0 as u64;
    let Some(found) = shared::find(address) else {
        fail!(
            CL_INVALID_VALUE,
            "the pointer is to no allocation of shared memory"
        );
    };
    let name = &found.allocation.name;
    require!(
        found.storage().is_some(),
        CL_INVALID_VALUE,
        "`{name}` has been freed already{}",
        found.allocation.places()
    );
    let offset = address.wrapping_sub(found.allocation.address) as i64;
    require!(
        offset == 0,
        CL_INVALID_VALUE,
        "the pointer is to byte {offset} of `{name}`, and not to its start{}",
        found.allocation.places()
    );
    require!(
        is_svm == (found.allocation.request.kind == CL_MEM_TYPE_UNKNOWN_INTEL),
        CL_INVALID_VALUE,
        "`{name}` must be freed with {}{}",
        if is_svm {
            "clMemFreeINTEL"
        } else {
            "clSVMFree"
        },
        found.allocation.places()
    );
    check_context(context, &found)?;
    Ok(found)
}

fn check_context(context: &Context, found: &Found) -> Result<()> {
    require!(
        found.allocation.request.context == context.handle.id().0,
        CL_INVALID_VALUE,
        "`{}` belongs to another context{}",
        found.allocation.name,
        found.allocation.places()
    );
    Ok(())
}

/// Where a region from a pointer lies in shared memory; `None` if that is the host's own. `role` is
/// what the call names the pointer.
fn locate(
    context: &Context,
    pointer: HostPointer,
    region: Region,
    role: &str,
) -> Result<Option<(Arc<Storage>, Region)>> {
    require!(!pointer.0.is_null(), CL_INVALID_VALUE, "{role} is null");
    let Some(found) = shared::find(pointer.0 as u64) else {
        return Ok(None);
    };
    let allocation = &found.allocation;
    let (name, size) = (&allocation.name, allocation.size());
    let Some(storage) = found.storage() else {
        fail!(
            CL_INVALID_VALUE,
            "{role} points into `{name}`, which has been freed{}",
            allocation.places()
        );
    };
    // To another context, what the host can always use is the host's memory like any other.
    if allocation.request.host_access != shared::HostAccess::Always {
        check_context(context, &found)?;
    }
    let (offset, length) = (
        (pointer.0 as u64).wrapping_sub(allocation.address),
        region.span().end,
    );
    require!(
        offset.checked_add(length).is_some_and(|end| end <= size),
        CL_INVALID_VALUE,
        "{length} bytes at {role} start at byte {} of `{name}`, which has {size} bytes{}",
        offset as i64,
        allocation.places()
    );
    Ok(Some((storage.clone(), region.shifted(offset))))
}

/// One side of a transfer, which may be the host's own memory or shared memory.
pub fn place(command: &Command, pointer: HostPointer, region: Region, role: &str) -> Result<Place> {
    Ok(match locate(command.context(), pointer, region, role)? {
        Some((storage, region)) => Place::Addressed(storage, region),
        None => Place::Host(region.shifted(pointer.0 as u64)),
    })
}

/// Bytes that must lie in shared memory.
pub fn part(
    command: &Command,
    pointer: HostPointer,
    size: usize,
    role: &str,
) -> Result<(Arc<Storage>, Region)> {
    let found = locate(command.context(), pointer, Region::linear(0, size), role)?;
    found.ok_or_else(|| {
        Error::new(
            CL_INVALID_VALUE,
            format!("{role} points into no allocation of shared memory"),
        )
    })
}

/// The storage that a `CL_MEM_USE_HOST_PTR` buffer is to lie in, if its array is shared memory.
pub fn under_buffer(
    context: &Context,
    host: HostPointer,
    size: usize,
) -> Result<Option<(Arc<Storage>, u64)>> {
    locate(context, host, Region::linear(0, 0), "host_ptr")?;
    let too_large = |error| Error {
        code: CL_INVALID_BUFFER_SIZE,
        ..error
    };
    let found = locate(context, host, Region::linear(0, size), "host_ptr").map_err(too_large)?;
    Ok(found.map(|(storage, region)| (storage, region.offset)))
}

/// # Safety
/// A pointer to the host's own memory must be valid for `size` bytes until the command has ended.
pub unsafe fn copy(
    command: Command,
    kind: cl_command_type,
    target: HostPointer,
    source: HostPointer,
    size: usize,
) -> Result<()> {
    if size == 0 && !target.0.is_null() && !source.0.is_null() {
        return command.synchronise(kind);
    }
    let region = Region::linear(0, size);
    let (to, from) = (
        place(&command, target, region, "dst_ptr")?,
        place(&command, source, region, "src_ptr")?,
    );
    require!(
        target.0.addr().abs_diff(source.0.addr()) >= size,
        CL_MEM_COPY_OVERLAP,
        "the source and the destination overlap"
    );
    command.submit(kind, move |command| {
        // SAFETY: the caller vouches for the host's memory.
        Ok(unsafe { Storage::transfer(command, to, from) }?)
    })
}

pub fn fill(
    command: Command,
    kind: cl_command_type,
    pointer: HostPointer,
    pattern: List<u8>,
    size: usize,
) -> Result<()> {
    let (storage, region) = part(&command, pointer, size, "the pointer")?;
    let pattern = super::buffer::checked_pattern(pattern, region.offset as usize, size)?;
    command.submit(kind, move |command| {
        storage.fill(command, region, &pattern);
        Ok(())
    })
}

/// Every kernel can reach all shared memory, so nothing that this call says is needed.
pub fn set_exec_info(kernel: Id<Kernel>, name: u32, value: List<u8>) -> Result<()> {
    kernel.get()?;
    let (size, shown) = (value.count(), names::constant(name));
    let is_valid = match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS | CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => {
            size.is_multiple_of(size_of::<usize>())
        }
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM
        | CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL
        | CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL
        | CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => size == size_of::<cl_bool>(),
        _ => return Err(Error::unknown_query()),
    };
    require!(
        is_valid,
        CL_INVALID_VALUE,
        "{size} bytes are no value of {shown}"
    );
    require!(
        size == 0 || !value.is_null(),
        CL_INVALID_VALUE,
        "param_value is null"
    );
    if name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM && value.values() != [0; 4] {
        return Err(super::absent::lacking("sharing all of the host's memory"));
    }
    Ok(())
}
