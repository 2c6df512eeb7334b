//! OpenCL's C interface: the list of its functions, the types of their arguments, the dispatch
//! table, and the symbols that the library exports.

mod exports;
pub(crate) mod functions;
mod handles;
pub(crate) mod names;
mod pointers;
mod table;

pub(crate) use handles::{Callback, EventCallback, FreeCallback, Id, Object, ObjectKind, Status};
pub(crate) use opencl_sys::*;
pub(crate) use pointers::{
    HostPointer, In, InArray, List, Opaque, Out, OutArray, Properties, Room, Text, join_source,
};
pub(crate) use table::{Returned, Table};
