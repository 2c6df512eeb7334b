//! The IR as text, for people and for tests. `docs/ir.md` describes the syntax.
//!
//! ```text
//! kernel twice(data: *global int)
//! fn twice {
//! entry(data: ptr):
//!     id: i64 = global_id i32 0
//!     element: ptr = index 4 data, id
//!     old: i32 = load 4 element
//!     new: i32 = mul old, i32 2
//!     store 4 element, new
//!     return
//! }
//! ```
//!
//! What [`module`] prints, [`parse`] reads back to a module that prints the same. The operations
//! that the passes make are printed, but not parsed.

mod parse;
mod print;

pub use parse::{ParseError, parse};
pub use print::{function, inst, module, terminator};

use crate::Ty;
use crate::types::Permission;

const VALUE_TYPES: [(&str, Ty); 8] = [
    ("bool", Ty::Bool),
    ("i8", Ty::I8),
    ("i16", Ty::I16),
    ("i32", Ty::I32),
    ("i64", Ty::I64),
    ("f32", Ty::F32),
    ("f64", Ty::F64),
    ("ptr", Ty::Ptr),
];

const PERMISSIONS: [(&str, Permission); 3] = [
    ("read_only", Permission::ReadOnly),
    ("write_only", Permission::WriteOnly),
    ("read_write", Permission::ReadWrite),
];
