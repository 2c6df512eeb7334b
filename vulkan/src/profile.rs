//! What a physical device says of itself.

use ash::vk;
use clstep_launch::{DeviceType, Profile};

/// `version` is the one that the instance was made for.
///
/// # Safety
/// The physical device must be one of the instance's.
pub unsafe fn profile(api: &ash::Instance, version: u32, physical: vk::PhysicalDevice) -> Profile {
    let properties = api.get_physical_device_properties(physical);
    let version = version.min(properties.api_version);
    let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    if version >= vk::API_VERSION_1_1 {
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
        if version >= vk::API_VERSION_1_2 {
            all = all.push_next(&mut driver);
        }
        api.get_physical_device_properties2(physical, &mut all);
    }
    let memory = api.get_physical_device_memory_properties(physical);
    let largest_heap = memory
        .memory_heaps_as_slice()
        .iter()
        .map(|it| it.size)
        .max();
    let text = |name: Result<&std::ffi::CStr, _>| name.unwrap_or_default().to_string_lossy().into();
    let (limits, defaults) = (&properties.limits, Profile::vulkan());
    Profile {
        name: text(properties.device_name_as_c_str()),
        platform: text(driver.driver_name_as_c_str()),
        vendor: format!("{:#06x}", properties.vendor_id),
        version: format!("Vulkan {}", version_text(properties.api_version)),
        driver: match text(driver.driver_info_as_c_str()) {
            text if String::is_empty(&text) => format!("{:#x}", properties.driver_version),
            text => text,
        },
        device_type: Some(match properties.device_type {
            vk::PhysicalDeviceType::CPU => DeviceType::Cpu,
            vk::PhysicalDeviceType::OTHER => DeviceType::Accelerator,
            _ => DeviceType::Gpu,
        }),
        max_work_group_size: limits.max_compute_work_group_invocations.into(),
        max_work_item_sizes: limits.max_compute_work_group_size.map(u64::from),
        // Vulkan 1.0 has no subgroup operations.
        sub_group_size: match subgroups.subgroup_size {
            0 => defaults.sub_group_size,
            size => size,
        },
        local_mem_size: limits.max_compute_shared_memory_size.into(),
        constant_mem_size: limits.max_uniform_buffer_range.into(),
        global_mem_size: largest_heap.unwrap_or(defaults.global_mem_size),
        max_mem_alloc_size: limits.max_storage_buffer_range.into(),
        ..defaults
    }
}

pub fn version_text(version: u32) -> String {
    let parts = [
        vk::api_version_major,
        vk::api_version_minor,
        vk::api_version_patch,
    ];
    parts.map(|part| part(version).to_string()).join(".")
}
