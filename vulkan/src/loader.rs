//! The interface between a loader and a layer, which `ash` does not declare.

use std::ffi::{CStr, c_char, c_void};
use std::mem;

use ash::vk;

use crate::{calls, chain, device, instance};

/// `VkNegotiateLayerInterface`
#[repr(C)]
pub struct Negotiation {
    kind: u32,
    next: *mut c_void,
    version: u32,
    get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
    get_physical_device_proc_addr: vk::PFN_vkVoidFunction,
}

/// Tells a desktop's loader of the layer's entry points.
pub fn negotiate(negotiation: &mut Negotiation) -> vk::Result {
    const VERSION: u32 = 2;
    if negotiation.version < VERSION {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    negotiation.version = VERSION;
    negotiation.get_instance_proc_addr = Some(get_instance_proc_addr);
    negotiation.get_device_proc_addr = Some(get_device_proc_addr);
    negotiation.get_physical_device_proc_addr = None;
    vk::Result::SUCCESS
}

/// `VkLayerInstanceLink`, or `VkLayerDeviceLink`: the next layer, or the driver.
#[repr(C)]
pub struct Link {
    next: *const Link,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// Something else in an instance's link.
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// `VkLayerInstanceCreateInfo`, or `VkLayerDeviceCreateInfo`.
#[repr(C)]
struct CreateInfo {
    kind: vk::StructureType,
    next: *const c_void,
    function: u32,
    link: *const Link,
}

/// Takes our link off the loader's list, so that the next layer finds its own.
pub unsafe fn take_link<'a>(first: *const c_void, kind: vk::StructureType) -> Option<&'a Link> {
    const LAYER_LINK_INFO: u32 = 0;
    let mut infos = chain::links(first).map(|link| link.cast::<CreateInfo>());
    let info = infos.find(|&info| (*info).kind == kind && (*info).function == LAYER_LINK_INFO)?;
    let link = (*info).link.as_ref()?;
    (*info).link = link.next;
    Some(link)
}

/// The loader's table, whose address an instance shares with its physical devices, and a device with
/// its queues and command buffers.
pub unsafe fn dispatch_key(handle: impl vk::Handle) -> usize {
    *(handle.as_raw() as *const usize)
}

/// The layer's `vkGetInstanceProcAddr`.
///
/// # Safety
/// The arguments must be valid for that function.
pub unsafe extern "system" fn get_instance_proc_addr(
    handle: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let own = match CStr::from_ptr(name).to_bytes() {
        b"vkGetInstanceProcAddr" => return erased(get_instance_proc_addr as _),
        b"vkGetDeviceProcAddr" => return erased(get_device_proc_addr as _),
        b"vkCreateInstance" => return erased(instance::create as _),
        b"vkCreateDevice" => return erased(device::create as _),
        b"vkDestroyInstance" => return erased(instance::destroy as _),
        _ if handle == vk::Instance::null() => return None,
        name => name,
    };
    let instance = instance::find(handle)?;
    let next = (instance.get_proc_addr)(handle, name)?;
    if !instance.is_watched {
        return Some(next);
    }
    let hook = match own {
        b"vkEnumerateDeviceExtensionProperties" if crate::is_checking() => {
            erased(instance::enumerate_extensions as _)
        }
        b"vkGetPhysicalDeviceFeatures2" | b"vkGetPhysicalDeviceFeatures2KHR"
            if crate::is_checking() =>
        {
            erased(instance::get_features as _)
        }
        _ => calls::find(own).filter(|_| calls::is_of_instance(own)),
    };
    hook.or(Some(next))
}

/// The layer's `vkGetDeviceProcAddr`.
///
/// # Safety
/// The arguments must be valid for that function.
pub unsafe extern "system" fn get_device_proc_addr(
    handle: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let own = match CStr::from_ptr(name).to_bytes() {
        b"vkGetDeviceProcAddr" => return erased(get_device_proc_addr as _),
        b"vkDestroyDevice" => return erased(device::destroy as _),
        _ if handle == vk::Device::null() => return None,
        name => name,
    };
    let device = device::find(handle)?;
    let next = (device.get_proc_addr)(handle, name)?;
    let hook = calls::find(own).filter(|_| device.instance.is_watched);
    hook.or(Some(next))
}

pub unsafe fn erased(function: *const ()) -> vk::PFN_vkVoidFunction {
    mem::transmute(function)
}
