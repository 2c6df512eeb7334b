//! OpenCL's C interface: the list of its functions, the types of their arguments, the dispatch
//! table, and the symbols that the library exports.

mod exports;
pub(crate) mod functions;
pub(crate) mod names;
mod pointers;
mod table;

pub(crate) use opencl_sys::*;
pub(crate) use pointers::{
    Callback, EventCallback, HostPointer, Id, In, Kind, Object, Opaque, Out, Status, Text,
};
pub(crate) use table::{Returned, Table};
