//! The OpenCL C that a comparison has a device compile: the user's source with probes added, and
//! small kernels that ask the device's compiler a question.
//!
//! Nothing here runs a kernel. Each module says how to launch what it writes, and how to read the
//! result.

mod branches;
mod edits;
mod macros;
mod math;
mod options;
mod record;
mod statements;
mod trace;
mod written;

pub use self::branches::{BRANCH_KERNEL, Conditional, conditionals, report_branches};
pub use self::macros::{MACRO_KERNEL, MacroQuery, is_portable_macro};
pub use self::math::{MATH_KERNEL, math_kernel, reference_math_kernel};
pub use self::options::{PortableOptions, without_warnings};
pub use self::record::{Point, PointKind, Recorder, record_values};
pub use self::trace::{Record, Trace};
