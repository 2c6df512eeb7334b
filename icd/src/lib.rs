//! OpenCL's C API inside a host program: the emulator's platform, and a layer and interposer that
//! watch a real one.
//!
//! - Only this crate exports OpenCL's symbols. All are generated from one list, in `abi`.
//! - The platform looks every handle up before it uses it, and no panic leaves it.
//! - It starts no thread, and does nothing until the first OpenCL call: it is loaded into every
//!   process of a program, whether that uses OpenCL or not.
//! - It holds only what is particular to OpenCL. Settings, launch numbers, the trace's files and
//!   saving captures are in `clstep_host`; running and comparing launches is in `clstep_emulator`.

mod abi;
mod api;
mod binary;
mod core;
mod intercept;
mod route;
mod source_name;

pub use route::{LOADER_VARIABLE, Loader};
