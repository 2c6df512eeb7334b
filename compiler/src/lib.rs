//! Turns programs into IR, whatever their language.
//!
//! This is the only crate that names a front end. A front end gives a verified module, a log, and a
//! way to compile an expression at a place in that module. Everything else takes a program's
//! meaning from the module. Another language is one more case of [`Input`] and of the private enums
//! behind [`Unit`], [`Linked`] and [`Expressions`].

mod expressions;
mod program;
mod spirv_input;

pub use clstep_frontend::{
    Expression, IncludedFile, Includes, Log, Message, Mode, OptionError, Options, Outcome, Place,
    Probe, ProbeError, Severity, Source, Target, decode, split_condition,
};
pub use clstep_spirv as spirv;
pub use expressions::Expressions;
pub use program::{Input, Linked, Recipe, Unit, build, compile, link};
pub use spirv_input::SpirV;

/// What only OpenCL C has: a preprocessor, and source text that can be rewritten for a device.
pub mod opencl_c {
    pub use clstep_frontend::{Standard, own_text, preprocess, rewrite};
}
