//! Programs that are made from SPIR-V.

use clstep_compiler::spirv::{self, Binary, Code, Declarations, Number, Specialization};

use super::Info;
use crate::abi::*;
use crate::core::*;

/// The minor versions of SPIR-V 1.
const VERSIONS: [u32; 7] = [0, 1, 2, 3, 4, 5, 6];

pub fn device_info(name: u32) -> Option<Info> {
    Some(match name {
        CL_DEVICE_IL_VERSION => Info::text(VERSIONS.map(|it| format!("SPIR-V_1.{it}")).join(" ")),
        CL_DEVICE_ILS_WITH_VERSION => {
            Info::versions(VERSIONS.map(|minor| ("SPIR-V", make_version(1, minor, 0))))
        }
        _ => return None,
    })
}

pub fn create(context: Id<Context>, il: &[u8]) -> Result<Id<ProgramObject>> {
    let context = context.get()?;
    require!(
        !il.is_empty(),
        CL_INVALID_VALUE,
        "il is null, or length is 0"
    );
    let words = spirv::words(il).map_err(invalid)?;
    let binary = Binary::from_words(words.clone()).map_err(invalid)?;
    require!(
        !binary.is_shader(),
        CL_INVALID_VALUE,
        "the module is a shader for Vulkan, and has no kernels for OpenCL"
    );
    let declarations = Declarations::new(&binary, &Specialization::new()).map_err(invalid)?;
    let size = |number: Number| number.bits().div_ceil(8) as usize;
    let constants = declarations.specializable().into_iter();
    let il = Il {
        bytes: il.to_vec(),
        sizes: constants.map(|it| (it.id, size(it.number))).collect(),
        code: Code::new(words).into(),
    };
    Ok(ProgramObject::create_with_il(context, il))
}

fn invalid(error: spirv::Error) -> Error {
    Error::new(CL_INVALID_VALUE, error.to_string())
}

/// The value holds from the next build on.
pub fn specialize(program: Id<ProgramObject>, id: u32, value: &[u8]) -> Result<()> {
    let program = program.get()?;
    let Some(il) = &program.il else {
        fail!(CL_INVALID_PROGRAM, "the program was not made from SPIR-V");
    };
    // SYCL and others set every constant that they know of, whether or not this module kept it.
    let Some(&size) = il.sizes.get(&id) else {
        return Err(Error::silent(CL_INVALID_SPEC_ID));
    };
    require!(
        value.len() == size,
        CL_INVALID_VALUE,
        "specialisation constant {id} takes {size} bytes, but is given {}",
        value.len()
    );
    il.code.lock().constants.insert(id, value.to_vec());
    Ok(())
}
