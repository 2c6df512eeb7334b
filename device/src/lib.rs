//! Real OpenCL devices, and comparison with them.

mod driver;
mod os;

pub use driver::{Api, Device, Inventory, NO_DEVICE};
pub use os::capture_stdout;

pub const NO_SOURCE: &str = "the launch has no source, because the program loaded a binary. Clear \
    the program's kernel cache and run it again, so that it builds from source";
