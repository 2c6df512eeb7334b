//! SPIR-V modules to IR, for OpenCL's kernels and Vulkan's compute shaders.
//!
//! | step | gives |
//! |---|---|
//! | [`Binary`] | instructions, names and decorations |
//! | [`Declarations`] | types with their layout, and constants after specialisation |
//! | [`Listing`] | the disassembly, in which each instruction has its place |
//! | [`translate`] | the IR of all that the entry points reach |
//!
//! - It knows nothing of how kernels run.
//! - What it lacks fails only a launch that reaches it.
//! - A malformed module gives an error, in time and memory that its size bounds (`limits.rs`).

mod binary;
mod code;
mod debug;
mod declarations;
mod error;
mod limits;
mod listing;
mod scalar;
pub mod shader;
mod translate;

/// Khronos' names for opcodes and for the values of operands.
pub use rspirv::spirv as names;

pub use binary::{Binary, EntryPoint, Extended, Function, Id, Inst, Set, is_spirv, words};
pub use code::Code;
pub use declarations::{
    Constant, Declarations, Image, Kind, Member, Number, Specializable, Specialization, Type,
};
pub use error::{Error, Result};
pub use listing::{LISTING_SUFFIX, Listing, disassemble};
pub use translate::{Unit, translate};
