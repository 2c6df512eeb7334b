//! The Vulkan layer as Android loads it. It traces and captures, and has no emulator.
//!
//! Android reads no manifest. It opens each `libVkLayer*.so` in the app's folder, and asks the four
//! `vkEnumerate…` functions what is inside, with no instance and no device.

#![allow(non_snake_case, reason = "the names are Android's and Vulkan's")]

use std::ffi::{CStr, c_char};
use std::sync::Once;

use ash::vk;
use clstep_host::app;

/// # Safety
/// The arguments must be valid for the Vulkan function of this name.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vkEnumerateInstanceLayerProperties(
    count: &mut u32,
    layers: *mut vk::LayerProperties,
) -> vk::Result {
    // SAFETY: a list that is given has room for `count` entries.
    unsafe { list_this_layer(count, layers) }
}

/// Android shows a layer the calls of a device only if this repeats the instance's list exactly.
///
/// # Safety
/// The arguments must be valid for the Vulkan function of this name, but for the device.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vkEnumerateDeviceLayerProperties(
    _: vk::PhysicalDevice,
    count: &mut u32,
    layers: *mut vk::LayerProperties,
) -> vk::Result {
    // SAFETY: a list that is given has room for `count` entries.
    unsafe { list_this_layer(count, layers) }
}

/// # Safety
/// The arguments must be valid for the Vulkan function of this name.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vkEnumerateInstanceExtensionProperties(
    layer: *const c_char,
    count: &mut u32,
    _: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the name is null or a C string.
    unsafe { list_no_extensions(layer, count) }
}

/// The driver's extensions are asked for through `vkGetInstanceProcAddr`, and not here.
///
/// # Safety
/// The arguments must be valid for the Vulkan function of this name, but for the device.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vkEnumerateDeviceExtensionProperties(
    _: vk::PhysicalDevice,
    layer: *const c_char,
    count: &mut u32,
    _: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the name is null or a C string.
    unsafe { list_no_extensions(layer, count) }
}

/// # Safety
/// The arguments must be valid for the Vulkan function of this name.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vkGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    static SETTINGS: Once = Once::new();
    SETTINGS.call_once(|| {
        let library = clstep_os::own_library().unwrap_or_default();
        app::adopt_settings(&library.with_file_name(app::FOLDER));
    });
    // SAFETY: the caller vouches for the arguments.
    unsafe { clstep_vulkan::get_instance_proc_addr(instance, name) }
}

/// # Safety
/// The arguments must be valid for the Vulkan function of this name.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vkGetDeviceProcAddr(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller vouches for the arguments.
    unsafe { clstep_vulkan::get_device_proc_addr(device, name) }
}

/// # Safety
/// `layers` is null, or has room for `count` entries.
unsafe fn list_this_layer(count: &mut u32, layers: *mut vk::LayerProperties) -> vk::Result {
    if !layers.is_null() {
        if *count == 0 {
            return vk::Result::INCOMPLETE;
        }
        let layer = vk::LayerProperties::default()
            .spec_version(vk::make_api_version(0, 1, 4, 0))
            .implementation_version(1)
            .layer_name(clstep_vulkan::LAYER_NAME)
            .and_then(|layer| layer.description(c"Traces and captures compute dispatches"));
        // SAFETY: there is room for one.
        unsafe { layers.write(layer.expect("the names fit")) };
    }
    *count = 1;
    vk::Result::SUCCESS
}

/// # Safety
/// `layer` is null or a C string.
unsafe fn list_no_extensions(layer: *const c_char, count: &mut u32) -> vk::Result {
    // SAFETY: the caller vouches for it.
    if layer.is_null() || unsafe { CStr::from_ptr(layer) } != clstep_vulkan::LAYER_NAME {
        return vk::Result::ERROR_LAYER_NOT_PRESENT;
    }
    *count = 0;
    vk::Result::SUCCESS
}
