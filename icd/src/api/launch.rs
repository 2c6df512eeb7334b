//! Enqueuing a kernel.

use clstep_emulator::Storage;
use clstep_emulator::shared::Pending;
use clstep_findings::Misuse;
use clstep_host::process;
use clstep_ir::{Space, Type};
use clstep_runtime::{Launch, MAX_LAUNCH_SIZE, NdRange};

use super::Command;
use crate::abi::*;
use crate::core::*;

pub fn task(command: Command, kernel: Id<Kernel>) -> Result<()> {
    let one = List::of(&[1]);
    enqueue(command, CL_COMMAND_TASK, kernel, [List::NULL, one, one])
}

/// `sizes` are the offset, the global size and the local size.
pub fn range(command: Command, id: Id<Kernel>, sizes: [List<usize>; 3]) -> Result<()> {
    enqueue(command, CL_COMMAND_NDRANGE_KERNEL, id, sizes)
}

fn enqueue(
    command: Command,
    kind: cl_command_type,
    id: Id<Kernel>,
    sizes: [List<usize>; 3],
) -> Result<()> {
    let kernel = id.get()?;
    command.check_context(&kernel.program.context, "the kernel")?;
    let bound = kernel.bind()?;
    let in_kernel = |error: Error| error.about(format_args!("`{}`", kernel.signature().title()));
    let range = checked_range(kernel.signature(), sizes).map_err(in_kernel)?;
    if range.global.contains(&0) {
        return command.synchronise(kind);
    }
    check_resources(&kernel, &bound)?;
    let (program, index) = (kernel.executable.clone(), kernel.index);
    let numbered = process().number_launch((program.module(), kernel.signature()));
    let aliased = aliased_images(&kernel, &bound);
    let pending = Pending::begin();
    command
        .launching(numbered, &kernel)
        .submit(kind, move |command| {
            let _pending = pending;
            if let Some(parameters) = aliased {
                command.report(Misuse::SameImage { parameters }, None);
            }
            let args = bound.iter().map(BoundArgument::argument).collect();
            let launch = Launch {
                program,
                kernel: index,
                args,
                range,
                shared: Default::default(),
            };
            let memories = bound.iter().map(BoundArgument::memory).enumerate();
            let storages = memories.filter_map(|(index, memory)| Some((index, &memory?.storage)));
            let run = |launch: &Launch| emulator().run(launch, numbered);
            Ok(Storage::launch(
                command,
                launch,
                &Vec::from_iter(storages),
                run,
            )?)
        })
}

/// The names of two parameters that are one image, although their access qualifiers differ.
fn aliased_images(kernel: &Kernel, bound: &[BoundArgument]) -> Option<[String; 2]> {
    let parameters = kernel.signature().params.iter().zip(bound);
    let images = parameters.filter_map(|(parameter, argument)| {
        let Type::Image(_, permission) = kernel.types().resolve(parameter.ty) else {
            return None;
        };
        Some((
            &parameter.name,
            permission,
            argument.memory()?.handle.id().0,
        ))
    });
    images.clone().find_map(|(first, permission, image)| {
        let (second, ..) = images
            .clone()
            .find(|it| it.2 == image && it.1 != permission)?;
        Some([first.clone(), second.clone()])
    })
}

fn checked_range(
    kernel: &clstep_ir::Kernel,
    [offset, global, local]: [List<usize>; 3],
) -> Result<NdRange> {
    let dimensions = global.count() as u32;
    require!(
        (1..=3).contains(&dimensions),
        CL_INVALID_WORK_DIMENSION,
        "work_dim is {dimensions}, but must be 1, 2 or 3"
    );
    let padded = |sizes: List<usize>, unused| {
        [0, 1, 2].map(|axis| sizes.values().get(axis).map_or(unused, |&size| size as u64))
    };
    let used = ..dimensions as usize;
    let profile = emulator().profile();
    // Since OpenCL 2.1, a launch with no size is an empty one.
    let global = if global.is_null() {
        [0; 3]
    } else {
        padded(global, 1)
    };
    let offset = padded(offset, 0);
    let is_local_open = local.is_null();
    let local = match is_local_open {
        true => NdRange::choose_local(kernel, global, profile.max_work_group_size),
        false => padded(local, 1),
    };
    let range = NdRange {
        dimensions,
        global,
        local,
        offset,
        is_local_open,
    };
    if global.contains(&0) {
        return Ok(range);
    }
    let count = |sizes: [u64; 3]| sizes.into_iter().fold(1, u64::saturating_mul);
    require!(
        count(global) <= MAX_LAUNCH_SIZE,
        CL_INVALID_GLOBAL_WORK_SIZE,
        "the global size {:?} exceeds the limit of {MAX_LAUNCH_SIZE} work-items",
        &global[used]
    );
    require!(
        (0..3).all(|axis| offset[axis].checked_add(global[axis]).is_some()),
        CL_INVALID_GLOBAL_OFFSET,
        "the offset {:?} takes global ids past 64 bits",
        &offset[used]
    );
    check_local_size(kernel, &range)?;
    Ok(range)
}

fn check_local_size(kernel: &clstep_ir::Kernel, range: &NdRange) -> Result<()> {
    const INVALID: i32 = CL_INVALID_WORK_GROUP_SIZE;
    let profile = emulator().profile();
    let used = ..range.dimensions as usize;
    let (local, global) = (&range.local[used], &range.global[used]);
    let (items, limit) = (
        local.iter().copied().fold(1, u64::saturating_mul),
        profile.max_work_group_size,
    );
    require!(items > 0, INVALID, "the local size {local:?} holds a zero");
    require!(
        items <= limit,
        INVALID,
        "the local size {local:?} makes {items} work-items, but CL_DEVICE_MAX_WORK_GROUP_SIZE is {limit}"
    );
    let limits = profile.max_work_item_sizes;
    require!(
        local.iter().zip(limits).all(|(&size, limit)| size <= limit),
        CL_INVALID_WORK_ITEM_SIZE,
        "the local size {local:?} exceeds CL_DEVICE_MAX_WORK_ITEM_SIZES, {limits:?}"
    );
    if let Some(required) = kernel
        .required_group_size
        .filter(|&required| required != range.local)
    {
        fail!(
            INVALID,
            "the local size is {local:?}, but reqd_work_group_size is {required:?}"
        );
    }
    require!(
        kernel.allows_non_uniform_groups
            || global
                .iter()
                .zip(local)
                .all(|(global, &local)| global.is_multiple_of(local)),
        INVALID,
        "the local size {local:?} does not divide the global size {global:?}"
    );
    Ok(())
}

fn check_resources(kernel: &Kernel, bound: &[BoundArgument]) -> Result<()> {
    let (profile, signature) = (emulator().profile(), kernel.signature());
    let (needed, limit) = (kernel.local_memory(), profile.local_mem_size);
    require!(
        needed <= limit,
        CL_OUT_OF_RESOURCES,
        "`{}` needs {needed} bytes of local memory, but CL_DEVICE_LOCAL_MEM_SIZE is {limit}",
        signature.name
    );
    for (index, (parameter, argument)) in signature.params.iter().zip(bound).enumerate() {
        if let Type::Pointer {
            space: Space::Constant,
            ..
        } = kernel.types().resolve(parameter.ty)
            && let BoundArgument::Memory(buffer) = argument
        {
            let (size, limit) = (buffer.size, profile.constant_mem_size);
            require!(
                size <= limit,
                CL_OUT_OF_RESOURCES,
                "{}, has {size} bytes, but CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE is {limit}",
                kernel.describe(index)
            );
        }
    }
    Ok(())
}
