//! The typed intermediate representation of kernels.
//!
//! - The IR knows no C syntax and no Cranelift.
//! - It is scalar SSA with block parameters. OpenCL's vectors are lists of values; only a load or
//!   a store holds several lanes, so that checks see one access where the source has one.
//! - Every instruction has the span of the source that it came from.
//! - A module holds all that a program means: its places, inlined calls, source types, named
//!   variables, bindings and builds. No later stage reads the source's text but to show it.
//! - Every operation has a defined result, which [`eval`] gives.
//! - Only a [`Verified`] module can be run.

pub mod address;
mod builder;
mod builds;
pub mod demangle;
pub mod encoding;
pub mod eval;
mod freedom;
mod function;
mod graph;
mod inlined;
pub mod machine;
mod module;
mod op;
mod source;
pub mod text;
pub mod types;
mod verify;

pub use builder::Builder;
pub use builds::{Build, Builds, Language};
pub use freedom::{Freedom, FreedomId, MathFunction};
pub use function::{Block, BlockData, Edge, Function, Inst, Terminator, Ty, Value, Values};
pub use graph::Graph;
pub use inlined::{Inlined, InlinedCall, InlinedCalls};
pub use module::*;
pub use op::*;
pub use source::{FileId, FileRole, LineMark, Position, SourceFile, Sources, Span};
pub use types::{Scalar, Space, Type, TypeId, Types};
pub use verify::{Verified, VerifyError};
