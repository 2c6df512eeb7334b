//! A kernel's arguments: setting them, and asking about its parameters.

use std::sync::Arc;

use bytemuck::Pod;
use clstep_ir::types::{ImageShape, Permission};
use clstep_ir::{Parameter, Space, Type};
use clstep_runtime::Argument;

use super::{Info, buffer, image};
use crate::abi::*;
use crate::core::*;

fn parameter(kernel: &Kernel, index: u32) -> Result<&Parameter> {
    let clstep_ir::Kernel { name, params, .. } = kernel.signature();
    params.get(index as usize).ok_or_else(|| {
        let reason = format!(
            "arg_index is {index}, but `{name}` has {} arguments",
            params.len()
        );
        Error::new(CL_INVALID_ARG_INDEX, reason)
    })
}

pub fn set(id: Id<Kernel>, index: u32, value: List<u8>) -> Result<()> {
    let kernel = id.get()?;
    let setting = setting(&kernel, parameter(&kernel, index)?, value);
    let setting = setting.map_err(|error| error.about(kernel.describe(index as usize)))?;
    kernel.arguments.lock()[index as usize] = Some(setting);
    Ok(())
}

/// Any address is accepted, since a kernel need not follow it.
pub fn set_address(id: Id<Kernel>, index: u32, pointer: HostPointer) -> Result<()> {
    let kernel = id.get()?;
    let ty = kernel.types().resolve(parameter(&kernel, index)?.ty);
    require!(
        matches!(ty, Type::Pointer { space, .. } if *space != Space::Local),
        CL_INVALID_ARG_VALUE,
        "{}, is no pointer to global or constant memory",
        kernel.describe(index as usize)
    );
    kernel.arguments.lock()[index as usize] = Some(KernelArgument::Address(pointer.0 as u64));
    Ok(())
}

fn setting(kernel: &Kernel, parameter: &Parameter, value: List<u8>) -> Result<KernelArgument> {
    let size = value.count();
    let plain = match *kernel.types().resolve(parameter.ty) {
        Type::Pointer {
            space: Space::Local,
            ..
        } => {
            require!(
                value.is_null(),
                CL_INVALID_ARG_VALUE,
                "arg_value must be null for local memory"
            );
            require!(size > 0, CL_INVALID_ARG_SIZE, "arg_size is 0");
            Argument::Local(size as u64)
        }
        Type::Pointer { .. } => {
            check_size(size, size_of::<cl_mem>(), "a cl_mem")?;
            match given::<Id<Memory>>(value).ok().filter(|id| !id.is_null()) {
                Some(id) => {
                    let buffer = memory(kernel, id)?;
                    buffer::check_is_buffer(&buffer)?;
                    return Ok(KernelArgument::memory(&buffer));
                }
                None => Argument::Null,
            }
        }
        Type::Image(shape, access) => {
            check_size(size, size_of::<cl_mem>(), "a cl_mem")?;
            let image = memory(kernel, given(value)?)?;
            check_image(&image, shape, access)?;
            return Ok(KernelArgument::memory(&image));
        }
        Type::Sampler => {
            check_size(size, size_of::<cl_sampler>(), "a cl_sampler")?;
            require!(!value.is_null(), CL_INVALID_SAMPLER, "arg_value is null");
            Argument::Sampler(given::<Id<Sampler>>(value)?.get()?.bits)
        }
        _ => {
            require!(!value.is_null(), CL_INVALID_ARG_VALUE, "arg_value is null");
            check_size(size, kernel.types().size(parameter.ty) as usize, "its type")?;
            Argument::Value(value.values().to_vec())
        }
    };
    Ok(KernelArgument::Plain(plain))
}

/// The handle in a value whose size has been checked.
fn given<T: Pod>(value: List<u8>) -> Result<T> {
    bytemuck::try_pod_read_unaligned(value.values())
        .map_err(|_| Error::new(CL_INVALID_ARG_VALUE, "arg_value is null"))
}

fn check_size(size: usize, wanted: usize, what: &str) -> Result<()> {
    require!(
        size == wanted,
        CL_INVALID_ARG_SIZE,
        "arg_size is {size}, but {what} has {wanted} bytes"
    );
    Ok(())
}

fn memory(kernel: &Kernel, id: Id<Memory>) -> Result<Arc<Memory>> {
    let memory = id.get()?;
    require!(
        Arc::ptr_eq(&memory.context, &kernel.program.context),
        CL_INVALID_MEM_OBJECT,
        "the memory object belongs to another context than the kernel"
    );
    Ok(memory)
}

fn check_image(image: &Memory, shape: ImageShape, access: Permission) -> Result<()> {
    let given = image::layout(image)?.shape;
    require!(
        given == shape,
        CL_INVALID_ARG_VALUE,
        "the image is an {}",
        given.type_name()
    );
    match (access, permission(image.flags)) {
        (Permission::ReadOnly, Permission::WriteOnly) => {
            fail!(
                CL_INVALID_ARG_VALUE,
                "it is read_only, but the image has CL_MEM_WRITE_ONLY"
            )
        }
        (Permission::WriteOnly, Permission::ReadOnly) => {
            fail!(
                CL_INVALID_ARG_VALUE,
                "it is write_only, but the image has CL_MEM_READ_ONLY"
            )
        }
        _ => Ok(()),
    }
}

pub fn info(id: Id<Kernel>, index: u32, name: u32) -> Result<Info> {
    let kernel = id.get()?;
    let (parameter, types) = (parameter(&kernel, index)?, kernel.types());
    if !kernel.program.has_argument_info() {
        return Err(Error::silent(CL_KERNEL_ARG_INFO_NOT_AVAILABLE));
    }
    let ty = types.resolve(parameter.ty);
    Ok(match name {
        CL_KERNEL_ARG_NAME => Info::text(&parameter.name),
        CL_KERNEL_ARG_TYPE_NAME => Info::text(match types[parameter.ty] {
            Type::Pointer { pointee, .. } => types.name(pointee) + "*",
            _ => types.name(parameter.ty),
        }),
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => Info::of(match ty {
            Type::Pointer {
                space: Space::Local,
                ..
            } => CL_KERNEL_ARG_ADDRESS_LOCAL,
            Type::Pointer {
                space: Space::Constant,
                ..
            } => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            Type::Pointer { .. } | Type::Image(..) => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            _ => CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => Info::of(match ty {
            Type::Image(_, Permission::ReadOnly) => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            Type::Image(_, Permission::WriteOnly) => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            Type::Image(_, Permission::ReadWrite) => CL_KERNEL_ARG_ACCESS_READ_WRITE,
            _ => CL_KERNEL_ARG_ACCESS_NONE,
        }),
        CL_KERNEL_ARG_TYPE_QUALIFIER => Info::of(cl_bitfield::from(match ty {
            Type::Pointer {
                space, qualifiers, ..
            } => {
                let is_const = qualifiers.is_const || *space == Space::Constant;
                (u32::from(is_const) * CL_KERNEL_ARG_TYPE_CONST)
                    | (u32::from(qualifiers.is_volatile) * CL_KERNEL_ARG_TYPE_VOLATILE)
                    | (u32::from(parameter.is_restrict) * CL_KERNEL_ARG_TYPE_RESTRICT)
            }
            _ => CL_KERNEL_ARG_TYPE_NONE,
        })),
        _ => return Err(Error::unknown_query()),
    })
}
