//! Instances, and what their physical devices tell the program.

use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::{mem, ptr};

use ash::vk;
use clstep_host::process;

use crate::chain::{self, array, text};
use crate::loader::{self, dispatch_key};
use crate::objects::Table;
use crate::{LAYER_NAME, hidden, trace};

/// Ours, and the drivers of other APIs that lie on Vulkan, whose launches are seen above them.
const UNWATCHED_ENGINES: [&str; 3] = ["clstep", "clvk", "mesa zink"];

static INSTANCES: LazyLock<Table<usize, Instance>> = LazyLock::new(Table::default);

pub struct Instance {
    pub api: ash::Instance,
    pub get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub is_watched: bool,
    /// The one that the program has asked for.
    pub version: u32,
    get_features: Option<vk::PFN_vkGetPhysicalDeviceFeatures2>,
}

pub unsafe fn find(handle: impl vk::Handle) -> Option<Arc<Instance>> {
    INSTANCES.get(dispatch_key(handle))
}

pub unsafe extern "system" fn create(
    info: &vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    handle: *mut vk::Instance,
) -> vk::Result {
    let kind = vk::StructureType::LOADER_INSTANCE_CREATE_INFO;
    let Some(link) = loader::take_link(info.p_next, kind) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let get_proc_addr = link.get_instance_proc_addr;
    let next = get_proc_addr(vk::Instance::null(), c"vkCreateInstance".as_ptr());
    let Some(next): Option<vk::PFN_vkCreateInstance> = mem::transmute(next) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let application = info.p_application_info.as_ref();
    let names = application.map(|it| [it.p_application_name, it.p_engine_name]);
    let mut names = names.into_iter().flatten().filter_map(|name| text(name));
    let is_watched = !names.any(|name| UNWATCHED_ENGINES.contains(&&*name));
    let result = match is_watched {
        true => {
            process().shared.uses_vulkan.store(true, Relaxed);
            let made = trace::Out(handle);
            let args: &trace::Args = &[("info", &info), ("instance", &made)];
            trace::call("vkCreateInstance", args, || next(info, allocator, handle))
        }
        false => next(info, allocator, handle),
    };
    if result != vk::Result::SUCCESS {
        return result;
    }
    let load = |name: &CStr| get_proc_addr(*handle, name.as_ptr());
    let extensions = array(
        info.pp_enabled_extension_names,
        info.enabled_extension_count,
    );
    let has = |name| extensions.iter().any(|&it| CStr::from_ptr(it) == name);
    let get_features = load(match has(ash::khr::get_physical_device_properties2::NAME) {
        true => c"vkGetPhysicalDeviceFeatures2KHR",
        false => c"vkGetPhysicalDeviceFeatures2",
    });
    let instance = Instance {
        api: ash::Instance::load_with(|name| load(name).map_or(ptr::null(), |it| it as _), *handle),
        get_proc_addr,
        is_watched,
        version: application.map_or(0, |it| it.api_version),
        get_features: mem::transmute::<vk::PFN_vkVoidFunction, Option<_>>(get_features),
    };
    INSTANCES.add(dispatch_key(*handle), instance);
    result
}

pub unsafe extern "system" fn destroy(
    handle: vk::Instance,
    allocator: Option<&vk::AllocationCallbacks>,
) {
    if handle != vk::Instance::null()
        && let Some(instance) = INSTANCES.remove(dispatch_key(handle))
    {
        let destroy = || instance.api.destroy_instance(allocator);
        match instance.is_watched {
            true => trace::call("vkDestroyInstance", &[("instance", &handle)], destroy),
            false => destroy(),
        }
    }
}

pub unsafe extern "system" fn enumerate_extensions(
    physical: vk::PhysicalDevice,
    layer: *const c_char,
    count: *mut u32,
    room: *mut vk::ExtensionProperties,
) -> vk::Result {
    let layer_name = (!layer.is_null()).then(|| CStr::from_ptr(layer));
    if layer_name == Some(LAYER_NAME) {
        return chain::give_list(&[], count, room);
    }
    let Some(instance) = find(physical) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let api = &instance.api;
    if layer_name.is_some_and(|name| !name.is_empty()) {
        return (api.fp_v1_0().enumerate_device_extension_properties)(physical, layer, count, room);
    }
    match api.enumerate_device_extension_properties(physical) {
        Ok(mut all) => {
            all.retain(|extension| !hidden::is_hidden(extension));
            chain::give_list(&all, count, room)
        }
        Err(error) => error,
    }
}

pub unsafe extern "system" fn get_features(
    physical: vk::PhysicalDevice,
    features: *mut vk::PhysicalDeviceFeatures2,
) {
    if let Some(next) = find(physical).and_then(|instance| instance.get_features) {
        next(physical, features);
        hidden::clear_features((*features).p_next);
    }
}
