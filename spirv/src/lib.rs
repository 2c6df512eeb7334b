//! SPIR-V modules to IR, for OpenCL's kernels and Vulkan's compute shaders.
//!
//! | step | gives |
//! |---|---|
//! | [`Binary`] | instructions, names and decorations |
//! | [`Declarations`] | types with their layout, and constants after specialisation |
//! | [`Listing`] | the disassembly, in which each instruction has its place |
//!
//! - It knows nothing of how kernels run.
//! - A malformed module gives an error, in time and memory that its size bounds (`limits.rs`).

mod binary;
mod declarations;
mod error;
mod limits;
mod listing;
mod scalar;
pub mod shader;

/// Khronos' names for opcodes and for the values of operands.
pub use rspirv::spirv as names;

pub use binary::{Binary, EntryPoint, Extended, Function, Id, Inst, Set, is_spirv, words};
pub use declarations::{
    Constant, Declarations, Image, Kind, Member, Number, Specializable, Specialization, Type,
};
pub use error::{Error, Result};
pub use listing::{LISTING_SUFFIX, Listing, disassemble};
