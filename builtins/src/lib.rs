//! The built-in functions of OpenCL C: their overloads, their code, and the parts of `printf` and
//! of images that need no running kernel.
//!
//! - There is no header to parse: a name's overloads are expanded from a table when it is called.
//! - A function that has a bound on its error is one IR function for each type, named like
//!   `exp.f32` and called once for each lane, so that it can be found and replaced. All others are
//!   emitted in place, without branches.
//! - No result depends on the host's C library, nor on a lane that the function does not use.
//! - The operations that checks watch are used only where the source made the promise.

mod emit;
pub mod image;
mod lane;
mod math;
pub mod precision;
pub mod printf;
mod resolve;
mod signature;
mod table;
pub mod text;

pub use emit::Emitter;
pub use resolve::{Call, ResolveError, is_builtin, resolve};
pub use signature::{ArgType, Pointee};
