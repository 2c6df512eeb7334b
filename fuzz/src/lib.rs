//! What must hold for any input, however broken: one function for each reader.
//!
//! - Each function tells whether the input was accepted, and panics if the reader misbehaves.
//! - No input reaches a file outside the function's own temporary folder.
//!
//! `tests/seeded.rs` runs them on mutations of the files in `seeds/`. The files in `targets/` hand
//! them to cargo-fuzz, as `docs/fuzzing.md` describes.

mod compiler;
mod debugger;
mod files;
mod ir;
mod spirv;

pub use compiler::{preprocessor, source};
pub use debugger::packets;
pub use files::{launch, numbers, sim};
pub use ir::ir;
pub use spirv::spirv;
