//! `clstep devices`: the real devices, and why a driver gives none.

use std::fmt::Write as _;
use std::io::{self, Write};

use anyhow::{Result, ensure};
use clstep_device::{Device, Inventory, VulkanDevice, no_device};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<i32> {
    let mut text = String::new();
    let opencl = Inventory::take();
    if let Ok(inventory) = &opencl {
        writeln!(text, "Loader: {}", inventory.loader)?;
        describe(&mut text, &inventory.devices, inventory.default_device())?;
        for problem in inventory.problems() {
            writeln!(text, "\nMissing: {problem}")?;
        }
        text.push('\n');
    }
    match VulkanDevice::all() {
        Ok(devices) => {
            writeln!(text, "Vulkan:")?;
            describe(
                &mut text,
                &devices,
                Some(VulkanDevice::default_of(&devices)),
            )?;
        }
        Err(reason) => writeln!(text, "Vulkan: {reason:#}")?,
    }
    io::stdout().write_all(clstep_ir::encoding::printable(&text).as_bytes())?;
    ensure!(!opencl?.devices.is_empty(), no_device());
    Ok(0)
}

fn describe(text: &mut String, devices: &[impl Device], default: Option<usize>) -> Result<()> {
    for (at, device) in devices.iter().enumerate() {
        let profile = device.limits();
        let kind = profile
            .device_type
            .map_or("custom".into(), |kind| format!("{kind:?}").to_lowercase());
        let default = if Some(at) == default {
            ", the default"
        } else {
            ""
        };
        writeln!(text, "\n{} ({kind}{default})", profile.name)?;
        writeln!(text, "  platform  {}", profile.platform)?;
        writeln!(
            text,
            "  version   {}, driver {}",
            profile.version, profile.driver
        )?;
        writeln!(
            text,
            "  limits    {} work-items in a group, {} KiB local memory, {} MiB global memory",
            profile.max_work_group_size,
            profile.local_mem_size >> 10,
            profile.global_mem_size >> 20
        )?;
    }
    Ok(())
}
