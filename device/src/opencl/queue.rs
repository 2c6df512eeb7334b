//! A context and a queue of our own on a device, apart from any that a host program has.

use std::ptr::null;

use anyhow::Result;

use super::api::{Api, Handle, Owned, info};

pub(super) struct Queue {
    pub api: Api,
    pub device: Handle,
    pub queue: Owned,
    pub context: Owned,
}

// SAFETY: a device's id may be used from any thread.
unsafe impl Send for Queue {}
// SAFETY: as for `Send`.
unsafe impl Sync for Queue {}

impl Queue {
    /// Whether the device answers a query with anything but zeros. An older driver lacks the
    /// functions of a feature that it does not know.
    pub fn has(&self, name: u32) -> Result<bool> {
        let ask = self.api.clGetDeviceInfo()?;
        // SAFETY: `info` passes room of that size.
        let answer =
            info(|size, value, needed| unsafe { ask(self.device, name, size, value, needed) });
        Ok(answer.iter().any(|&byte| byte != 0))
    }

    /// # Safety
    /// `device` must be one that the functions of `api` take, for as long as the result lives.
    pub unsafe fn open(api: Api, device: Handle) -> Result<Queue> {
        let (new_context, new_queue) = (api.clCreateContext()?, api.clCreateCommandQueue()?);
        // SAFETY: the list holds one valid device.
        let create = |status| unsafe { new_context(null(), 1, &device, null(), null(), status) };
        let context = Owned::new("make a context", api.clReleaseContext()?, create)?;
        // SAFETY: the context was made for this device.
        let create = |status| unsafe { new_queue(context.handle, device, 0, status) };
        let queue = Owned::new("make a queue", api.clReleaseCommandQueue()?, create)?;
        Ok(Queue {
            api,
            device,
            queue,
            context,
        })
    }
}
