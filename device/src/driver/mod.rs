//! A real device: what it says of itself, and launches on it.

mod api;
mod inventory;
mod launch;
mod macros;
mod program;

use std::ptr::null;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use clstep_launch::{DeviceType, Profile};
use opencl3::device::*;
use parking_lot::Mutex;

pub use self::api::Api;
use self::api::{Handle, Owned, info, text};
pub use self::inventory::{Inventory, NO_DEVICE};
pub(crate) use self::launch::Placement;
pub(crate) use self::program::Built;

const CL_PLATFORM_NAME: u32 = 0x0902;

pub struct Device {
    api: Api,
    id: Handle,
    limits: Profile,
    /// Made when it is first needed, since that takes a GPU's driver a long time.
    queue: OnceLock<Result<Queue, String>>,
    macros: Mutex<macros::Known>,
}

// SAFETY: a device's id may be used from any thread.
unsafe impl Send for Device {}
// SAFETY: as for `Send`.
unsafe impl Sync for Device {}

struct Queue {
    queue: Owned,
    context: Owned,
}

impl Device {
    /// # Safety
    /// `id` must be a device that the functions of `api` take, for as long as the result lives.
    pub unsafe fn from_raw(api: Api, id: Handle) -> Result<Device> {
        let (device_info, platform_info) = (api.clGetDeviceInfo()?, api.clGetPlatformInfo()?);
        let ask = |name| {
            // SAFETY: the id is valid by the caller's promise, and `info` passes room of that size.
            info(|size, value, needed| unsafe { device_info(id, name, size, value, needed) })
        };
        let word = |bytes: &[u8]| {
            bytes
                .iter()
                .take(8)
                .rfold(0, |all, &byte| all << 8 | u64::from(byte))
        };
        let number = |name| word(&ask(name));
        let platform = number(CL_DEVICE_PLATFORM) as Handle;
        // SAFETY: the device named this platform.
        let platform = info(|size, value, needed| unsafe {
            platform_info(platform, CL_PLATFORM_NAME, size, value, needed)
        });
        let item_sizes: Vec<u64> = ask(CL_DEVICE_MAX_WORK_ITEM_SIZES)
            .chunks(size_of::<usize>())
            .map(word)
            .collect();
        let types = [
            (CL_DEVICE_TYPE_GPU, DeviceType::Gpu),
            (CL_DEVICE_TYPE_CPU, DeviceType::Cpu),
            (CL_DEVICE_TYPE_ACCELERATOR, DeviceType::Accelerator),
        ];
        let extensions: Vec<String> = text(&ask(CL_DEVICE_EXTENSIONS))
            .split_whitespace()
            .map(Into::into)
            .collect();
        // Only the vendors' own queries give the width that work-items run together in.
        let widths = [
            ("cl_nv_device_attribute_query", CL_DEVICE_WARP_SIZE_NV),
            (
                "cl_amd_device_attribute_query",
                CL_DEVICE_WAVEFRONT_WIDTH_AMD,
            ),
        ];
        let width = widths
            .into_iter()
            .find(|(name, _)| extensions.iter().any(|known| known == name));
        let limits = Profile {
            name: text(&ask(CL_DEVICE_NAME)),
            platform: text(&platform),
            vendor: text(&ask(CL_DEVICE_VENDOR)),
            version: text(&ask(CL_DEVICE_VERSION)),
            driver: text(&ask(CL_DRIVER_VERSION)),
            device_type: types
                .iter()
                .find(|(bit, _)| number(CL_DEVICE_TYPE) & bit != 0)
                .map(|t| t.1),
            compute_units: number(CL_DEVICE_MAX_COMPUTE_UNITS) as u32,
            max_work_group_size: number(CL_DEVICE_MAX_WORK_GROUP_SIZE),
            max_work_item_sizes: [0, 1, 2].map(|axis| *item_sizes.get(axis).unwrap_or(&1)),
            sub_group_size: width.map_or(Profile::default().sub_group_size, |(_, name)| {
                number(name) as u32
            }),
            local_mem_size: number(CL_DEVICE_LOCAL_MEM_SIZE),
            constant_mem_size: number(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
            global_mem_size: number(CL_DEVICE_GLOBAL_MEM_SIZE),
            max_mem_alloc_size: number(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            extensions,
            ..Profile::default()
        };
        Ok(Device {
            api,
            id,
            limits,
            queue: OnceLock::new(),
            macros: Mutex::default(),
        })
    }

    /// Its profile without macros, which cost a build to find out.
    pub fn limits(&self) -> &Profile {
        &self.limits
    }

    fn queue(&self) -> Result<&Queue> {
        let api = &self.api;
        let open = || -> Result<Queue> {
            let (new_context, new_queue) = (api.clCreateContext()?, api.clCreateCommandQueue()?);
            // SAFETY: the list holds one valid device.
            let context = Owned::new("make a context", api.clReleaseContext()?, |status| unsafe {
                new_context(null(), 1, &self.id, null(), null(), status)
            })?;
            // SAFETY: the context was made for this device.
            let queue = Owned::new(
                "make a queue",
                api.clReleaseCommandQueue()?,
                |status| unsafe { new_queue(context.handle, self.id, 0, status) },
            )?;
            Ok(Queue { queue, context })
        };
        let queue = self
            .queue
            .get_or_init(|| open().map_err(|error| error.to_string()));
        queue.as_ref().map_err(|error| anyhow!("{error}"))
    }
}
