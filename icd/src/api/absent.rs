//! The optional features that the device reports as absent.

use crate::abi::*;
use crate::core::{Error, Memory, Result, fail};

pub fn lacking(feature: &str) -> Error {
    Error::new(
        CL_INVALID_OPERATION,
        format!("the device has no support for {feature}"),
    )
}

/// Refuses a call, once its object has proved valid.
pub fn feature<T>(object: Id<impl Object>, feature: &str) -> Result<T> {
    object.get()?;
    Err(lacking(feature))
}

pub fn pipe_info<T>(memory: Id<Memory>) -> Result<T> {
    memory.get()?;
    fail!(
        CL_INVALID_MEM_OBJECT,
        "the memory object is no pipe: the device has no support for pipes"
    )
}

pub fn sharing<T>() -> Result<T> {
    Err(lacking("sharing with OpenGL or EGL"))
}
