//! A Vulkan driver as a [`Device`].
//!
//! # Safety
//! Each `unsafe fn` here calls the driver with handles that it is given. They must be alive, and
//! belong to the one device.

#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "they all have the one condition above"
)]

mod addresses;
mod context;
mod images;
mod job;
mod math;
mod shader;

use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use clstep_launch::{DeviceType, Profile, Source};

use self::context::{Context, Physical};
use self::shader::Shader;
use crate::device::{Device, DeviceProgram, MathCall};

/// In a host program, another thread may hold the loader's lock while it waits for us.
const PATIENCE: Duration = Duration::from_secs(30);

/// It is opened only when it is first asked to build something.
pub struct VulkanDevice {
    profile: Profile,
    context: OnceLock<Result<Arc<Context>, String>>,
}

impl VulkanDevice {
    /// There is at least one.
    pub fn all() -> Result<Vec<VulkanDevice>> {
        let all = Physical::all()?.into_iter();
        Ok(all.map(|it| VulkanDevice::like(it.profile)).collect())
    }

    /// The position of the first GPU, or else of the first.
    pub fn default_of(all: &[VulkanDevice]) -> usize {
        let is_gpu = |it: &VulkanDevice| it.profile.device_type == Some(DeviceType::Gpu);
        all.iter().position(is_gpu).unwrap_or(0)
    }

    /// The first device with this text in its or its driver's name, or else the default one.
    pub fn find(text: Option<&str>) -> Result<VulkanDevice> {
        let mut all = VulkanDevice::all()?;
        let position = match text {
            None => VulkanDevice::default_of(&all),
            Some(text) => all
                .iter()
                .position(|it| it.is_named(text))
                .with_context(|| {
                    let line = |it: &VulkanDevice| {
                        format!("\n  {} ({})", it.profile.name, it.profile.platform)
                    };
                    let names: String = all.iter().map(line).collect();
                    format!("no Vulkan device has '{text}' in its name; there is:{names}")
                })?,
        };
        Ok(all.swap_remove(position))
    }

    /// The device of that name, such as the one that a host program has chosen.
    pub fn like(profile: Profile) -> VulkanDevice {
        let context = OnceLock::new();
        VulkanDevice { profile, context }
    }

    fn context(&self) -> Result<Arc<Context>> {
        let open = || {
            let (name, (sender, opened)) = (self.profile.name.clone(), mpsc::channel());
            std::thread::Builder::new().spawn(move || drop(sender.send(Context::open(&name))))?;
            let opened = opened.recv_timeout(PATIENCE);
            opened.context("the device could not be opened in time")?
        };
        let context =
            (self.context).get_or_init(|| open().map(Arc::new).map_err(|it| format!("{it:#}")));
        context.clone().map_err(|reason| anyhow!(reason))
    }
}

impl Device for VulkanDevice {
    fn limits(&self) -> &Profile {
        &self.profile
    }

    fn profile(&self, _: Option<&Source>) -> Result<Profile> {
        Ok(self.profile.clone())
    }

    fn build(&self, source: &Source) -> Result<Box<dyn DeviceProgram>> {
        let spirv = source.spirv.clone().context("Vulkan takes only SPIR-V")?;
        Ok(Box::new(Shader::new(self.context()?, spirv)?))
    }

    fn build_math(
        &self,
        call: &MathCall,
        _: &Source,
    ) -> Result<(Box<dyn DeviceProgram>, &'static str)> {
        let shader = Shader::new(self.context()?, math::module(call)?)?;
        Ok((Box::new(math::MathShader(shader)), math::ENTRY))
    }
}
