//! The exported symbols: every OpenCL function, and the entry points of a layer.

#![allow(non_snake_case)]

use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100, CL_LAYER_NAME};

use super::functions::with_functions;
use super::*;
use crate::api::Info;
use crate::core::*;
use crate::route;

macro_rules! define_exports {
    ($(
        $([$reserved:ident: $slots:literal])?
        fn $name:ident(
            $($arg:ident: $type:ty $([$count:ident])? $(= $show:expr)?),* $(; $errcode:ident)?
        ) -> $returned:ty $body:block
    )*) => {$(
        #[unsafe(no_mangle)]
        #[allow(clippy::unused_unit)]
        unsafe extern "C" fn $name($($arg: $type,)* $($errcode: Out<i32>)?) -> $returned {
            // SAFETY: the arguments are the program's own.
            route::exported(|table| unsafe { (table.$name)($($arg,)* $($errcode)?) })
        }
    )*};
}

with_functions!(define_exports);

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    name: u32,
    size: usize,
    value: OutArray<u8>,
    size_ret: Out<usize>,
) -> i32 {
    let info = match name {
        CL_LAYER_API_VERSION => Info::of(CL_LAYER_API_VERSION_100),
        CL_LAYER_NAME => Info::text("clstep"),
        _ => return CL_INVALID_VALUE,
    };
    // SAFETY: the loader gives the size of its room.
    let value = unsafe { value.with_count(size) };
    info.answer(name, value, size_ret)
        .map_or_else(|error| error.code, |()| CL_SUCCESS)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    length: u32,
    target: InArray<usize>,
    length_ret: Out<u32>,
    layer_ret: Out<&'static Table>,
) -> i32 {
    // SAFETY: the loader gives the length of its table.
    let target = unsafe { target.with_count(length as usize) }.values();
    if target.is_empty() || length_ret.is_null() || layer_ret.is_null() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: a loader passes a dispatch table, which may be shorter than ours.
    let next = unsafe { Table::gather(|_, slot| target.get(slot).copied().unwrap_or(0)) };
    let Some(layer) = route::layer(next) else {
        return CL_INVALID_OPERATION;
    };
    length_ret.set(Table::LENGTH as u32);
    layer_ret.set(layer);
    CL_SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    length: u32,
    target: InArray<usize>,
    length_ret: Out<u32>,
    layer_ret: Out<&'static Table>,
    _properties: Opaque,
) -> i32 {
    // SAFETY: the arguments are the loader's own.
    unsafe { clInitLayer(length, target, length_ret, layer_ret) }
}
