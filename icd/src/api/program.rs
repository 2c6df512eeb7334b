//! Making program objects, and asking about them.

use clstep_runtime as runtime;

use super::{Info, device};
use crate::abi::*;
use crate::binary;
use crate::core::*;

pub fn create_with_source(
    context: Id<Context>,
    pieces: &[Text],
    lengths: In<usize>,
) -> Result<Id<Program>> {
    let context = context.get()?;
    require!(
        !pieces.is_empty(),
        CL_INVALID_VALUE,
        "count is 0, or strings is null"
    );
    let Some(text) = Text::join(pieces, lengths) else {
        fail!(CL_INVALID_VALUE, "one of the strings is null");
    };
    Ok(Program::create(context, Some(text), Build::default()))
}

pub fn create_with_binary(
    context: Id<Context>,
    devices: &[Id<Device>],
    lengths: In<usize>,
    binaries: In<In<u8>>,
    status: Out<i32>,
) -> Result<Id<Program>> {
    let context = context.get()?;
    device::check_list(devices)?;
    // The list can only name our one device, however often.
    let bytes = binaries
        .get()
        .zip(lengths.get())
        .map_or(&[][..], |(bytes, length)| bytes.list(length));
    let decoded = match binary::decode(bytes) {
        Some(decoded) => Ok(decoded),
        None if bytes.is_empty() => {
            Err(Error::new(CL_INVALID_VALUE, "the binary is null or empty"))
        }
        // Programs offer what their cache holds, and build from source if it is another driver's.
        None => Err(Error::probe(CL_INVALID_BINARY)),
    };
    let code = decoded
        .as_ref()
        .map_or_else(|error| error.code, |_| CL_SUCCESS);
    status.set_list(&vec![code; devices.len()]);
    let (binary_type, sources) = decoded?;
    let build = Build {
        product: Some(Product::new(binary_type, sources)),
        ..Build::default()
    };
    Ok(Program::create(context, None, build))
}

pub fn create_with_built_in_kernels(
    context: Id<Context>,
    devices: &[Id<Device>],
) -> Result<Id<Program>> {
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
pub fn answer(
    id: Id<Program>,
    name: u32,
    size: usize,
    value: Out<u8>,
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
            .map_err(|error| Error::probe(error.code))
    };
    let info = match name {
        CL_PROGRAM_REFERENCE_COUNT => Info::of(program.handle.count()),
        CL_PROGRAM_CONTEXT => Info::of(program.context.handle.id()),
        CL_PROGRAM_NUM_DEVICES => Info::of(1_u32),
        CL_PROGRAM_DEVICES => Info::of(emulator().device),
        CL_PROGRAM_SOURCE => Info::text(program.text.as_deref().unwrap_or_default()),
        CL_PROGRAM_IL => Info::list(&[0_u8; 0]),
        CL_PROGRAM_BINARY_SIZES => Info::of(binary().len()),
        CL_PROGRAM_BINARIES => {
            let given = value
                .written()
                .cast::<Out<u8>>()
                .get()
                .filter(|_| size >= size_of::<usize>());
            let room = given.unwrap_or(Out::NULL);
            room.set_list(&binary());
            Info::of(room.written().address())
        }
        CL_PROGRAM_NUM_KERNELS => Info::of(executable()?.module().kernels.len()),
        CL_PROGRAM_KERNEL_NAMES => Info::text(kernel_names(&*executable()?).join(";")),
        CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
            Info::boolean(false)
        }
        _ => return Err(Error::unknown_query()),
    };
    info.answer(name, size, value, size_ret)
}
