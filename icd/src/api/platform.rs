//! The one platform.

use super::info::{Info, enumerate};
use crate::abi::*;
use crate::core::*;

pub const NAME: &str = "clstep";
pub const VERSION: &str = concat!("OpenCL 3.0 clstep ", env!("CARGO_PKG_VERSION"));

/// Extensions of the API. Those of the language come with the device's profile.
const EXTENSIONS: [&str; 1] = ["cl_khr_icd"];

pub fn ids(list: Room<Id<Platform>>, count: Out<u32>) -> Result<()> {
    require!(
        !list.is_null() || !count.is_null(),
        CL_INVALID_VALUE,
        "both platforms and num_platforms are null"
    );
    enumerate(&[singletons().platform], list, count)
}

/// Null stands for the default platform.
pub fn check(id: Id<Platform>) -> Result<()> {
    if id.is_null() {
        Ok(())
    } else {
        check_given(id)
    }
}

pub fn check_given(id: Id<Platform>) -> Result<()> {
    id.get().map(drop)
}

pub fn info(id: Id<Platform>, name: u32) -> Result<Info> {
    check(id)?;
    Ok(match name {
        CL_PLATFORM_PROFILE => Info::text("FULL_PROFILE"),
        CL_PLATFORM_VERSION => Info::text(VERSION),
        CL_PLATFORM_NUMERIC_VERSION => Info::of(make_version(3, 0, 0)),
        CL_PLATFORM_NAME | CL_PLATFORM_VENDOR | CL_PLATFORM_ICD_SUFFIX_KHR => Info::text(NAME),
        CL_PLATFORM_EXTENSIONS => Info::text(EXTENSIONS.join(" ")),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => {
            Info::versions(EXTENSIONS.map(|name| (name, make_version(1, 0, 0))))
        }
        CL_PLATFORM_HOST_TIMER_RESOLUTION => Info::of(1_u64),
        _ => return Err(Error::unknown_query()),
    })
}

pub fn extension_function(name: Text) -> Result<Opaque> {
    let table = crate::route::platform();
    let function = match name.bytes().unwrap_or_default() {
        // A loader asks for these two. They bypass the trace, which shows only the program's calls.
        b"clIcdGetPlatformIDsKHR" => super::PLATFORM.clGetPlatformIDs as usize,
        b"clGetPlatformInfo" => super::PLATFORM.clGetPlatformInfo as usize,
        b"clCreateProgramWithILKHR" => table.clCreateProgramWithIL as usize,
        b"clGetKernelSubGroupInfoKHR" => table.clGetKernelSubGroupInfoKHR as usize,
        name => super::usm_function(name).ok_or_else(Error::unknown_query)?,
    };
    Ok(Opaque(function))
}
