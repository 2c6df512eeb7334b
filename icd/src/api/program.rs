//! Making program objects, and asking about them.

use clstep_runtime as runtime;

use super::{Info, device};
use crate::abi::*;
use crate::binary;
use crate::core::*;

/// # Safety
/// As for [`join_source`].
pub unsafe fn create_with_source(
    context: Id<Context>,
    pieces: &[InArray<u8>],
    lengths: &[usize],
) -> Result<Id<ProgramObject>> {
    let context = context.get()?;
    require!(
        !pieces.is_empty(),
        CL_INVALID_VALUE,
        "count is 0, or strings is null"
    );
    // SAFETY: the caller vouches for the pieces.
    let Some(text) = (unsafe { join_source(pieces, lengths) }) else {
        fail!(CL_INVALID_VALUE, "one of the strings is null");
    };
    Ok(ProgramObject::create(context, Some(text), Build::default()))
}

/// # Safety
/// Each binary must be null or have its length.
pub unsafe fn create_with_binary(
    context: Id<Context>,
    devices: &[Id<Device>],
    lengths: &[usize],
    binaries: &[InArray<u8>],
    status: Room<i32>,
) -> Result<Id<ProgramObject>> {
    let context = context.get()?;
    device::check_list(devices)?;
    // The list can only name our one device, however often.
    let bytes = match binaries.first().zip(lengths.first()) {
        // SAFETY: the caller vouches for the length.
        Some((binary, &length)) => unsafe { binary.with_count(length) }.values(),
        None => &[],
    };
    let decoded = match binary::decode(bytes) {
        Some(decoded) => Ok(decoded),
        None if bytes.is_empty() => {
            Err(Error::new(CL_INVALID_VALUE, "the binary is null or empty"))
        }
        // Programs offer what their cache holds, and build from source if it is another driver's.
        None => Err(Error::silent(CL_INVALID_BINARY)),
    };
    let code = decoded
        .as_ref()
        .map_or_else(|error| error.code, |_| CL_SUCCESS);
    status.fill(&vec![code; devices.len()]);
    let (binary_type, sources) = decoded?;
    let build = Build {
        product: Some(Product::new(binary_type, sources)),
        ..Build::default()
    };
    Ok(ProgramObject::create(context, None, build))
}

pub fn create_with_built_in_kernels(
    context: Id<Context>,
    devices: &[Id<Device>],
) -> Result<Id<ProgramObject>> {
    context.get()?;
    device::check_list(devices)?;
    fail!(CL_INVALID_VALUE, "the device has no built-in kernels");
}

pub fn kernel_names(executable: &runtime::Program) -> Vec<&str> {
    executable
        .module()
        .kernels
        .iter()
        .map(|kernel| kernel.name.as_str())
        .collect()
}

/// `clGetProgramInfo`, where the room for the answer can be an input too.
///
/// # Safety
/// For `CL_PROGRAM_BINARIES`, the room must hold a pointer to room for the binary, or a null one.
pub unsafe fn answer(
    id: Id<ProgramObject>,
    name: u32,
    value: Room<u8>,
    size_ret: Out<usize>,
) -> Result<()> {
    let program = id.get()?;
    let binary = || {
        program
            .state
            .lock()
            .product
            .as_ref()
            .map(Product::binary)
            .unwrap_or_default()
    };
    // Libraries ask these of any program, to learn whether it has been built.
    let executable = || {
        program
            .executable()
            .map_err(|error| Error::silent(error.code))
    };
    let info = match name {
        CL_PROGRAM_REFERENCE_COUNT => Info::of(program.handle.count()),
        CL_PROGRAM_CONTEXT => Info::of(program.context.handle.id()),
        CL_PROGRAM_NUM_DEVICES => Info::of(1_u32),
        CL_PROGRAM_DEVICES => Info::of(singletons().device),
        CL_PROGRAM_SOURCE => Info::text(program.text.as_deref().unwrap_or_default()),
        CL_PROGRAM_IL => Info::list(program.il.as_ref().map_or(&[][..], |il| &il.bytes)),
        CL_PROGRAM_BINARY_SIZES => Info::of(binary().len()),
        CL_PROGRAM_BINARIES => {
            let binary = binary();
            // SAFETY: the caller vouches for the pointer, and for the room at it.
            let room = unsafe {
                value
                    .binaries()
                    .next()
                    .map_or(Room::NULL, |it| it.with_count(binary.len()))
            };
            room.fill(&binary);
            Info::of(room.start().address())
        }
        CL_PROGRAM_NUM_KERNELS => Info::of(executable()?.module().kernels.len()),
        CL_PROGRAM_KERNEL_NAMES => Info::text(kernel_names(&*executable()?).join(";")),
        CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT => Info::boolean(
            executable().is_ok_and(|it| it.module().kernels.iter().any(|it| it.is_constructor())),
        ),
        CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => Info::boolean(false),
        _ => return Err(Error::unknown_query()),
    };
    info.answer(name, value, size_ret)
}
