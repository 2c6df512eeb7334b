//! The built-in functions of OpenCL C and GLSL: their overloads, their code, and the parts of `printf` and
//! of images that need no running kernel.
//!
//! - There is no header to parse: a name's overloads are expanded from a table when it is called.
//! - A math function that has a bound on its error is one IR function for each type, called once
//!   for each lane. All others are emitted in place, without branches.
//! - Where a device may give another result, the instructions carry a [`clstep_ir::Freedom`].
//! - No result depends on the host's C library, nor on a lane that the function does not use.
//! - A built-in's code wraps and saturates, so that no check reports it. The exceptions are calls
//!   whose result is undefined, such as `convert_int` out of range.

mod emit;
mod glsl;
pub mod image;
pub mod json;
mod lane;
mod math;
pub mod precision;
pub mod printf;
mod resolve;
mod signature;
mod site;
mod table;
pub mod text;

pub use emit::Emitter;
pub use resolve::{ResolveError, is_builtin, resolve, resolve_glsl};
pub use signature::{ArgType, Pointee};
pub use site::Call;
