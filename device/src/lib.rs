//! Real OpenCL devices, and the comparison of the emulator with them.
//!
//! - Only `driver` calls a driver, and only through an [`Api`] that it was given or found.
//! - `compare` says where two results differ, and `explain` why. A cause is named only after an
//!   experiment: a run of the emulator, or of the device, with one thing changed.
//! - It knows nothing of host programs, and writes only through a session.

mod compare;
mod driver;
mod explain;

pub use compare::{Comparer, Emulated, Verdict, Witness};
pub use driver::{Api, Device, Inventory, NO_DEVICE};

pub const NO_SOURCE: &str = "the launch has no source, because the program loaded a binary. Clear \
    the program's kernel cache and run it again, so that it builds from source";
