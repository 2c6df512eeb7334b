//! Shared virtual memory, in coarse-grained and fine-grained buffers.

use clstep_emulator::shared::{self as heap, Freeing, HostAccess, Request};

use super::{Command, mapping, memory, shared};
use crate::abi::*;
use crate::core::*;

pub const CAPABILITIES: cl_device_svm_capabilities =
    CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS;

pub fn allocate(
    context: Id<Context>,
    flags: u64,
    size: usize,
    alignment: u32,
) -> Result<HostPointer> {
    context.get()?;
    let grain = flags & (CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS);
    let unknown = flags & !(grain | memory::KERNEL_ACCESS);
    require!(
        unknown == 0,
        CL_INVALID_VALUE,
        "{} is no flag of this call",
        names::flags(unknown, names::MEMORY_FLAGS)
    );
    memory::check_flags(flags & !grain)?;
    require!(
        grain != CL_MEM_SVM_ATOMICS,
        CL_INVALID_VALUE,
        "CL_MEM_SVM_ATOMICS needs CL_MEM_SVM_FINE_GRAIN_BUFFER"
    );
    let request = Request {
        size: size as u64,
        alignment: alignment.into(),
        host_access: if grain == 0 {
            HostAccess::WhileMapped
        } else {
            HostAccess::Always
        },
        permission: permission(flags),
        context: context.0,
        kind: CL_MEM_TYPE_UNKNOWN_INTEL,
        flags: 0,
        has_device: false,
    };
    shared::allocate("clSVMAlloc", request)
}

pub fn free(context: Id<Context>, pointer: HostPointer) -> Result<()> {
    if !pointer.0.is_null() {
        let found = shared::to_free(&*context.get()?, pointer, true)?;
        heap::free(&found, "clSVMFree", Freeing::AtOnce);
    }
    Ok(())
}

pub fn enqueue_free(
    command: Command,
    pointers: List<HostPointer>,
    callback: FreeCallback,
    user_data: Opaque,
) -> Result<()> {
    const FUNCTION: &str = "clEnqueueSVMFree";
    let count = pointers.count();
    require!(
        pointers.is_null() == (count == 0),
        CL_INVALID_VALUE,
        "num_svm_pointers is {count}, but the list is {}",
        if count == 0 { "not null" } else { "null" }
    );
    let (mut pointers, queue) = (pointers.values().to_vec(), command.queue());
    if let Some(callback) = callback {
        return command.submit(CL_COMMAND_SVM_FREE, move |command| {
            // It tells the program that the commands before it have ended.
            command.note_wait(FUNCTION);
            callback(queue, count as u32, pointers.as_mut_ptr(), user_data);
            Ok(())
        });
    }
    let given = pointers.into_iter().filter(|it| !it.0.is_null());
    let all = given.map(|it| shared::to_free(command.context(), it, true));
    let all = all.collect::<Result<Vec<_>>>()?;
    command.submit(CL_COMMAND_SVM_FREE, move |command| {
        for found in all {
            let (name, places) = (&found.allocation.name, || found.allocation.places());
            require!(
                found.storage().is_some(),
                CL_INVALID_VALUE,
                "`{name}` has been freed already{}",
                places()
            );
            heap::free(&found, FUNCTION, Freeing::Ordered(command));
        }
        Ok(())
    })
}

pub fn map(command: Command, flags: u64, pointer: HostPointer, size: usize) -> Result<()> {
    let (storage, region) = shared::part(&command, pointer, size, "svm_ptr")?;
    require!(size > 0, CL_INVALID_VALUE, "size is 0");
    let mapping = mapping::of(region, flags)?;
    let allocation = storage.allocation().expect("it is shared");
    require!(
        allocation.request.host_access != HostAccess::Never,
        CL_INVALID_VALUE,
        "`{}` is the device's own memory{}",
        allocation.name,
        allocation.places()
    );
    allocation
        .mappings
        .lock()
        .entry(region.offset)
        .or_default()
        .push(mapping);
    command.submit(CL_COMMAND_SVM_MAP, move |command| {
        storage.map(command, mapping);
        Ok(())
    })
}

pub fn unmap(command: Command, pointer: HostPointer) -> Result<()> {
    let (storage, region) = shared::part(&command, pointer, 0, "svm_ptr")?;
    let allocation = storage.allocation().expect("it is shared");
    let mut mappings = allocation.mappings.lock();
    let mut there = mappings.remove(&region.offset).unwrap_or_default();
    let mapping = there.pop();
    if !there.is_empty() {
        mappings.insert(region.offset, there);
    }
    drop(mappings);
    require!(
        mapping.is_some() || allocation.request.host_access == HostAccess::Always,
        CL_INVALID_VALUE,
        "no mapping starts at byte {} of `{}`{}",
        region.offset,
        allocation.name,
        allocation.places()
    );
    command.submit(CL_COMMAND_SVM_UNMAP, move |command| {
        mapping.inspect(|&mapping| storage.unmap(command, mapping));
        Ok(())
    })
}

pub fn migrate(
    command: Command,
    pointers: List<HostPointer>,
    sizes: List<usize>,
    flags: u64,
) -> Result<()> {
    require!(
        !pointers.values().is_empty(),
        CL_INVALID_VALUE,
        "the list of pointers is null or empty"
    );
    memory::check_migration(flags)?;
    let part = |(index, &pointer): (usize, &HostPointer)| {
        let size = sizes.values().get(index).copied().unwrap_or(0);
        let (storage, region) = shared::part(&command, pointer, size, &format!("pointer {index}"))?;
        // No size stands for the whole allocation.
        let region = if size == 0 {
            Region::of(0..storage.buffer().size())
        } else {
            region
        };
        Ok((storage, region))
    };
    let parts = pointers
        .values()
        .iter()
        .enumerate()
        .map(part)
        .collect::<Result<Vec<_>>>()?;
    command.submit(CL_COMMAND_SVM_MIGRATE_MEM, move |command| {
        if flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED != 0 {
            parts
                .iter()
                .for_each(|(storage, region)| storage.discard(command, *region));
        }
        Ok(())
    })
}
