//! Asks a device for the size of a launch's sub-groups, which may depend on the kernel and on the
//! local size.

use std::ptr::null;

use clstep_launch::Profile;
use opencl3::kernel::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE;

use super::api::{Absent, Api, Handle};

#[derive(Clone, Copy)]
pub struct SubGroupQuery {
    ask: unsafe extern "C" fn(
        Handle,
        Handle,
        u32,
        usize,
        *const usize,
        usize,
        *mut usize,
        Absent,
    ) -> i32,
    device: Handle,
}

// SAFETY: a device's id may be used from any thread.
unsafe impl Send for SubGroupQuery {}
// SAFETY: as for `Send`.
unsafe impl Sync for SubGroupQuery {}

impl SubGroupQuery {
    /// `None` for a device without the function. A loader would call it all the same, and crash.
    pub(super) fn new(api: &Api, device: Handle, limits: &Profile) -> Option<SubGroupQuery> {
        let has_extension = limits
            .extensions
            .iter()
            .any(|it| it.ends_with("_subgroups"));
        let ask = match limits.version.as_str() >= "OpenCL 2.1" {
            true => api.clGetKernelSubGroupInfo(),
            false if has_extension => api.clGetKernelSubGroupInfoKHR(),
            false => return None,
        };
        Some(SubGroupQuery {
            ask: ask.ok()?,
            device,
        })
    }

    /// # Safety
    /// `kernel` must be one that was built for this device.
    pub unsafe fn size(self, kernel: Handle, local: &[u64]) -> Option<u32> {
        let local: Vec<usize> = local.iter().map(|&it| it as usize).collect();
        let (mut size, name) = (0, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE);
        let (given, room) = (size_of_val(&local[..]), size_of::<usize>());
        // SAFETY: the input and the room for the answer have the sizes that are given with them.
        let status = unsafe {
            (self.ask)(
                kernel,
                self.device,
                name,
                given,
                local.as_ptr(),
                room,
                &raw mut size,
                null(),
            )
        };
        (status == 0 && size > 0).then_some(size as u32)
    }
}
