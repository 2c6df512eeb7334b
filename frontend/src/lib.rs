//! OpenCL C source text to IR.

mod ast;
mod context;
mod diagnostics;
mod includes;
mod lexer;
mod limits;
mod literal;
mod location;
mod names;
mod options;
mod parser;
mod preprocessor;
mod sema;
mod target;

pub use diagnostics::{Diagnostic, Severity};
pub use includes::{IncludedFile, Includes, decode};
pub use options::{MacroOption, OptionError, Options, Standard};
pub use preprocessor::preprocess;
pub use target::Target;
