//! OpenCL C source text to IR: preprocessor, parser, type checker, lowering and linker.
//!
//! - It knows nothing of how kernels run. What it gives has passed the IR's verifier.
//! - Faulty input is normal: every step gives a log, with as many errors as it could find.
//! - All input is bounded (`limits.rs`), and the work is done on a thread whose stack suits those
//!   bounds, so no source can overflow the caller's.
//! - A [`Unit`] holds every file that was read, and compiles again with no disk.

mod ast;
mod builds;
mod context;
mod diagnostics;
mod expression;
mod foreign;
mod includes;
mod lexer;
mod limits;
mod literal;
mod location;
mod names;
mod options;
mod parser;
mod preprocessor;
mod probe;
mod program;
pub mod rewrite;
mod sema;
mod source;
mod stack;
mod target;
mod windows_paths;

pub use diagnostics::{Message, Place, Severity};
pub use expression::{Expression, Expressions, Mode};
pub use foreign::{ForeignExpressions, add_probes};
pub use includes::{IncludedFile, Includes, decode};
pub use options::{MacroOption, OptionError, Options, Standard};
pub use preprocessor::preprocess;
pub use probe::{Probe, ProbeError, split_condition};
pub use program::{Linked, Log, Outcome, build, compile, link};
pub use source::{Source, Unit, own_text};
pub use stack::with_large_stack;
pub use target::Target;
