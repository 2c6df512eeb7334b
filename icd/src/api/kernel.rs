//! Making kernel objects, and asking about them.

use clstep_ir::Space;

use super::{Info, device};
use crate::abi::*;
use crate::core::*;

pub fn create(program: Id<ProgramObject>, name: Text) -> Result<Id<Kernel>> {
    let program = program.get()?;
    let executable = program.executable()?;
    let Some(name) = name.string() else {
        fail!(CL_INVALID_VALUE, "kernel_name is null");
    };
    let Some(index) = executable.find_kernel(&name) else {
        if name.starts_with('_') {
            // pyopencl makes a kernel of any attribute, such as those that Python looks for.
            return Err(Error::silent(CL_INVALID_KERNEL_NAME));
        }
        let known = super::program::kernel_names(&executable).join(", ");
        let known = if known.is_empty() { "none" } else { &known };
        fail!(
            CL_INVALID_KERNEL_NAME,
            "the program has no kernel `{name}`; it has {known}"
        );
    };
    Ok(Kernel::create(program, executable, index, None))
}

pub fn create_all(
    program: Id<ProgramObject>,
    list: Room<Id<Kernel>>,
    count: Out<u32>,
) -> Result<()> {
    let program = program.get()?;
    let executable = program.executable()?;
    let total = executable.module().kernels.len();
    if !list.is_null() {
        let room = list.capacity();
        require!(
            room >= total,
            CL_INVALID_VALUE,
            "num_kernels is {room}, but the program has {total}"
        );
        let create = |index| Kernel::create(program.clone(), executable.clone(), index, None);
        list.fill(&(0..total).map(create).collect::<Vec<_>>());
    }
    count.set(total as u32);
    Ok(())
}

pub fn clone(id: Id<Kernel>) -> Result<Id<Kernel>> {
    let kernel = id.get()?;
    let arguments = Some(kernel.arguments.lock().clone());
    Ok(Kernel::create(
        kernel.program.clone(),
        kernel.executable.clone(),
        kernel.index,
        arguments,
    ))
}

pub fn info(id: Id<Kernel>, name: u32) -> Result<Info> {
    let kernel = id.get()?;
    Ok(match name {
        CL_KERNEL_FUNCTION_NAME => Info::text(&kernel.signature().name),
        CL_KERNEL_NUM_ARGS => Info::of(kernel.signature().params.len() as u32),
        CL_KERNEL_REFERENCE_COUNT => Info::of(kernel.handle.count()),
        CL_KERNEL_CONTEXT => Info::of(kernel.program.context.handle.id()),
        CL_KERNEL_PROGRAM => Info::of(kernel.program.handle.id()),
        CL_KERNEL_ATTRIBUTES => Info::text(&kernel.signature().attributes),
        _ => return Err(Error::unknown_query()),
    })
}

pub fn work_group_info(id: Id<Kernel>, device: Id<Device>, name: u32) -> Result<Info> {
    let kernel = id.get()?;
    device::check_optional(device)?;
    let required = kernel.signature().required_group_size.unwrap_or_default();
    Ok(match name {
        CL_KERNEL_WORK_GROUP_SIZE => Info::size(emulator().profile().max_work_group_size),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => Info::list(&required.map(|size| size as usize)),
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => Info::size(sub_group_size(&kernel)),
        CL_KERNEL_SPILL_MEM_SIZE_INTEL => Info::of(0_u64),
        CL_KERNEL_LOCAL_MEM_SIZE => Info::of(kernel.local_memory()),
        CL_KERNEL_PRIVATE_MEM_SIZE => {
            Info::of(kernel.executable.memory_used(kernel.index, Space::Private))
        }
        _ => return Err(Error::unknown_query()),
    })
}

fn sub_group_size(kernel: &Kernel) -> u64 {
    let required = kernel.signature().required_sub_group_size;
    required.map_or(emulator().sub_group_size(), u64::from)
}

/// `room` is the size of the answer, which says how many dimensions a local size is to have.
pub fn sub_group_info(
    id: Id<Kernel>,
    device: Id<Device>,
    name: u32,
    input: &[u8],
    room: usize,
) -> Result<Info> {
    let kernel = id.get()?;
    device::check_optional(device)?;
    let required = kernel.signature().required_sub_group_size.map(u64::from);
    let (width, limit) = (
        sub_group_size(&kernel),
        emulator().profile().max_work_group_size,
    );
    let product = || {
        let (sizes @ [_, ..], []) = input.as_chunks() else {
            fail!(
                CL_INVALID_VALUE,
                "input_value must hold one to three values of size_t"
            );
        };
        Ok(sizes
            .iter()
            .map(|&size| usize::from_ne_bytes(size) as u64)
            .fold(1, u64::saturating_mul))
    };
    Ok(match name {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => {
            Info::size(required.unwrap_or(product()?.min(width)))
        }
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => Info::size(product()?.div_ceil(width)),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let size = product()?.saturating_mul(width);
            let local = if size <= limit {
                [size as usize, 1, 1]
            } else {
                [0; 3]
            };
            Info::list(&local[..(room / size_of::<usize>()).clamp(1, 3)])
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => Info::size(limit.div_ceil(width)),
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => Info::size(required.unwrap_or(0)),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => Info::size(0),
        _ => return Err(Error::unknown_query()),
    })
}
