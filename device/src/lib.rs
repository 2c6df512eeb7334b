//! Real devices, and the comparison of the emulator with them.
//!
//! Each module uses only those below it in this list:
//!
//! - `comparer` takes a launch from its two results to a published verdict.
//! - `report` words a comparison as text, JSON and HTML.
//! - `emulated` runs the emulator's side.
//! - `explain` finds the causes of a difference. It names one only after an experiment: a run of
//!   the emulator, or of the device, with one thing changed.
//! - `experiment` makes such runs, and measures how far each is from the device.
//! - `opencl` and `vulkan` each have a [`Device`], and are the only modules that call a driver.
//! - `device` has that trait, which is all that the comparison knows of a driver.
//!
//! A kernel's meaning comes from its IR alone. Source text is written and rewritten by the
//! compiler. The crate knows nothing of host programs, and prints only through a session.

mod comparer;
mod device;
mod emulated;
mod experiment;
mod explain;
mod opencl;
mod report;
mod vulkan;

use clstep_launch::Source;
use clstep_spirv::Binary;

pub use comparer::Comparer;
pub use device::{Device, DeviceProgram, DeviceSide, MathCall, Placement};
pub use emulated::{Deadlocked, Emulated, NO_SOURCE};
pub use experiment::uses_sub_groups;
pub use opencl::{Api, Inventory, OpenClDevice, no_device};
pub use report::{Judgement, Verdict};
pub use vulkan::VulkanDevice;

/// The device with this text in its name, or else the default one, of the API that runs a source.
pub fn find(text: Option<&str>, source: Option<&Source>) -> anyhow::Result<Box<dyn Device>> {
    let spirv = source.and_then(|it| it.spirv.as_ref());
    let binary = spirv.and_then(|it| Binary::from_words(it.words.to_vec()).ok());
    Ok(match binary.is_some_and(|it| it.is_shader()) {
        true => Box::new(VulkanDevice::find(text)?),
        false => Box::new(OpenClDevice::find(text)?),
    })
}
