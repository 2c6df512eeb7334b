//! `clstep devices`: the real devices, and why a driver gives none.

use std::fmt::Write as _;
use std::io::{self, Write};

use anyhow::{Result, bail};
use clstep_device::{Device, Inventory, no_device};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<i32> {
    let inventory = Inventory::take()?;
    let mut text = format!("Loader: {}\n", inventory.loader);
    for (at, device) in inventory.devices.iter().enumerate() {
        let profile = device.limits();
        let kind = profile
            .device_type
            .map_or("custom".into(), |kind| format!("{kind:?}").to_lowercase());
        let default = if Some(at) == inventory.default_device() {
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
    for problem in inventory.problems() {
        writeln!(text, "\nMissing: {problem}")?;
    }
    io::stdout().write_all(clstep_ir::encoding::printable(&text).as_bytes())?;
    if inventory.devices.is_empty() {
        bail!(no_device());
    }
    Ok(0)
}
