//! OpenCL C source text to IR.

mod ast;
mod diagnostics;
mod includes;
mod limits;
mod location;
mod names;
mod options;
mod target;

pub use diagnostics::{Diagnostic, Severity};
pub use includes::{IncludedFile, Includes, decode};
pub use options::{MacroOption, OptionError, Options, Standard};
pub use target::Target;
