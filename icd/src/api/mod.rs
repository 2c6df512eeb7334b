//! The emulator's side of each entry point, one file for each kind of object.
//!
//! These functions check arguments in the specification's terms, and leave the work to `core`.
//! Every error carries the sentence that its `api` finding says.

mod absent;
mod argument;
mod buffer;
mod build;
mod command;
mod context;
mod device;
mod event;
mod global_variable;
mod il;
pub mod image;
mod info;
mod kernel;
mod launch;
mod mapping;
mod memory;
mod pixels;
mod platform;
mod program;
mod queue;
pub mod sampler;
mod shared;
mod svm;
mod usm;

use std::fmt::Display;

use self::build::Request;
use self::command::Command;
pub use self::info::Info;
use self::memory::Direction;
use crate::abi::functions::{with_functions, with_usm_functions};
use crate::abi::*;
use crate::core::*;

/// The platform's function for one entry of a list.
macro_rules! entry {
    (
        $name:ident($($arg:ident: $type:ty $([$count:ident])?),* $(; $errcode:ident)?)
        -> $returned:ty $body:block
    ) => {{
        unsafe extern "C" fn entry($($arg: $type,)* $($errcode: Out<i32>)?) -> $returned {
            // SAFETY: the specification has the caller give each array's count.
            $($(let $arg = unsafe { $arg.with_count($count as usize) };)?)*
            // SAFETY: a body asks no more than the specification does.
            let result = guard(stringify!($name), || unsafe { $body });
            $($errcode.set(result.as_ref().map_or_else(|e| e.code, |_| CL_SUCCESS));)?
            result.map_or_else(
                |error| Returned::failure(error.code, error.object),
                Returned::success,
            )
        }
        entry
    }};
}

macro_rules! define_platform {
    ($(
        $([$reserved:ident: $slots:literal])?
        fn $name:ident(
            $($arg:ident: $type:ty $([$count:ident])? $(= $show:expr)?),* $(; $errcode:ident)?
        ) -> $returned:ty $body:block
    )*) => {
        #[allow(unused_variables, unused_unsafe, clippy::unused_unit)]
        pub static PLATFORM: Table = Table {$(
            $($reserved: [0; $slots],)?
            $name: entry!($name($($arg: $type $([$count])?),* $(; $errcode)?) -> $returned $body),
        )*};
    };
}

with_functions!(define_platform);

macro_rules! define_usm {
    ($(
        fn $name:ident(
            $($arg:ident: $type:ty $([$count:ident])? $(= $show:expr)?),* $(; $errcode:ident)?
        ) -> $returned:ty $body:block
    )*) => {
        /// The address of one of the functions of unified shared memory.
        #[allow(unused_variables, unused_unsafe)]
        fn usm_function(name: &[u8]) -> Option<usize> {
            $(if name == stringify!($name).as_bytes() {
                let entry =
                    entry!($name($($arg: $type $([$count])?),* $(; $errcode)?) -> $returned $body);
                return Some(entry as *const () as usize);
            })*
            None
        }
    };
}

with_usm_functions!(define_usm);

fn check_callback(has_callback: bool, user_data: Opaque) -> Result<()> {
    require!(
        has_callback || user_data.0 == 0,
        CL_INVALID_VALUE,
        "user_data is given, but no callback"
    );
    Ok(())
}

/// The names and values of a list of properties. A name that comes twice gets `code`.
fn pairs<T: Copy + PartialEq + std::fmt::LowerHex>(list: &[T], code: i32) -> Result<Vec<(T, T)>> {
    let mut pairs: Vec<(T, T)> = Vec::new();
    for &[name, value] in list.as_chunks().0 {
        let is_new = pairs.iter().all(|&(seen, _)| seen != name);
        require!(is_new, code, "property {name:#x} is given twice");
        pairs.push((name, value));
    }
    Ok(pairs)
}

fn triple(values: In<[usize; 3]>, name: impl Display) -> Result<[u64; 3]> {
    match values.get() {
        Some(values) => Ok(values.map(|value| value as u64)),
        None => fail!(CL_INVALID_VALUE, "{name} is null"),
    }
}

/// The `region` argument of a rectangular transfer.
fn extent(region: In<[usize; 3]>) -> Result<[u64; 3]> {
    let extent = triple(region, "region")?;
    require!(
        !extent.contains(&0),
        CL_INVALID_VALUE,
        "region {extent:?} is empty"
    );
    Ok(extent)
}

/// A pitch in bytes, where 0 asks for the least that is possible.
fn pitch(given: usize, least: u64, unit: u64, name: impl Display) -> Result<u64> {
    let pitch = if given == 0 { least } else { given as u64 };
    require!(
        pitch >= least,
        CL_INVALID_VALUE,
        "{name} is {pitch}, but must be at least {least}"
    );
    require!(
        pitch.is_multiple_of(unit),
        CL_INVALID_VALUE,
        "{name} is {pitch}, but must be a multiple of {unit}"
    );
    Ok(pitch)
}
