//! Devices: their creation, and all that the layer keeps for one.

use std::ffi::{CStr, CString};
use std::mem::{self, offset_of};
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use ash::vk;
use clstep_ir::Robustness;
use clstep_launch::Profile;
use rustc_hash::FxHashMap;

use crate::chain::{self, array, text};
use crate::instance::{self, Instance};
use crate::loader::{self, dispatch_key};
use crate::objects::{Objects, Table};
use crate::record::CommandBuffers;
use crate::staging::Staging;
use crate::sync::Synchronization;
use crate::{calls, guarded, hidden, is_checking, profile, trace};

static DEVICES: LazyLock<Table<usize, Device>> = LazyLock::new(Table::default);

pub struct Device {
    pub instance: Arc<Instance>,
    pub physical: vk::PhysicalDevice,
    /// For the layer's own calls, which are all of Vulkan 1.0.
    pub api: ash::Device,
    pub get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    /// The functions beneath our hooks, by their names in the core.
    next: FxHashMap<&'static str, unsafe extern "system" fn()>,
    pub profile: Arc<Profile>,
    pub families: Vec<vk::QueueFamilyProperties>,
    /// Nanoseconds in a tick.
    pub timestamp_period: f32,
    /// What the program has asked for.
    pub robustness: Robustness,
    pub has_imageless_framebuffers: bool,
    /// Whether commands that the layer does not see may write buffers.
    pub has_unseen_writers: bool,
    /// Whether it has begun one of those that change layouts with no barrier.
    pub has_render_passes: AtomicBool,
    pub objects: Objects,
    pub command_buffers: CommandBuffers,
    pub sync: Synchronization,
    pub staging: Staging,
}

impl Device {
    /// `F` must be the function's type.
    pub unsafe fn next<F: Copy>(&self, name: &str) -> Option<F> {
        Some(mem::transmute_copy(self.next.get(name)?))
    }
}

/// The device of a device, a queue or a command buffer.
pub unsafe fn find(handle: impl vk::Handle) -> Option<Arc<Device>> {
    DEVICES.get(dispatch_key(handle))
}

pub unsafe extern "system" fn create(
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    handle: *mut vk::Device,
) -> vk::Result {
    let link = loader::take_link(info.p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO);
    let (Some(link), Some(instance)) = (link, instance::find(physical)) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let next = (link.get_instance_proc_addr)(instance.api.handle(), c"vkCreateDevice".as_ptr());
    let next: Option<vk::PFN_vkCreateDevice> = mem::transmute(next);
    let (Some(next), Some(get_proc_addr)) = (next, link.get_device_proc_addr) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let next = |info: &vk::DeviceCreateInfo| next(physical, info, allocator, handle);
    let profile = profile(&instance.api, instance.version, physical);
    let result = match instance.is_watched {
        true => {
            let made = trace::Out(handle);
            let args: &trace::Args = &[
                ("physical_device", &profile.name),
                ("info", &info),
                ("device", &made),
            ];
            trace::call("vkCreateDevice", args, || {
                match is_checking() && may_be_robust(&instance, physical, info) {
                    true => create_robust(info, next),
                    false => next(info),
                }
            })
        }
        false => next(info),
    };
    if result != vk::Result::SUCCESS {
        return result;
    }
    let load = |name: &CStr| get_proc_addr(*handle, name.as_ptr());
    let api = ash::Device::load_with(|name| load(name).map_or(ptr::null(), |it| it as _), *handle);
    // An extension's name goes first: a driver may give the core's to a program that must not use it.
    let next = calls::all().iter().filter_map(|hook| {
        let mut names = hook.names.iter().rev().flat_map(|&name| CString::new(name));
        let next = names.find_map(|name| match calls::is_of_instance(name.to_bytes()) {
            true => load(&name)
                .or_else(|| (instance.get_proc_addr)(instance.api.handle(), name.as_ptr())),
            false => load(&name),
        });
        Some((hook.names[0], next?))
    });
    let extensions = array(
        info.pp_enabled_extension_names,
        info.enabled_extension_count,
    );
    let extensions = Vec::from_iter(extensions.iter().filter_map(|&name| text(name)));
    let properties = instance.api.get_physical_device_properties(physical);
    let memory = instance.api.get_physical_device_memory_properties(physical);
    let device = Device {
        physical,
        api,
        get_proc_addr,
        next: next.collect(),
        profile: Arc::new(profile),
        families: (instance.api).get_physical_device_queue_family_properties(physical),
        timestamp_period: properties.limits.timestamp_period,
        robustness: robustness(info),
        has_imageless_framebuffers: has(info, |it: &vk::PhysicalDeviceVulkan12Features| {
            it.imageless_framebuffer
        }) || has(
            info,
            |it: &vk::PhysicalDeviceImagelessFramebufferFeatures| it.imageless_framebuffer,
        ),
        has_unseen_writers: extensions.iter().any(|name| hidden::writes_unseen(name)),
        has_render_passes: AtomicBool::new(false),
        objects: Objects::default(),
        command_buffers: CommandBuffers::default(),
        sync: Synchronization::default(),
        staging: Staging::new(memory),
        instance,
    };
    DEVICES.add(dispatch_key(*handle), device);
    result
}

pub unsafe extern "system" fn destroy(
    handle: vk::Device,
    allocator: Option<&vk::AllocationCallbacks>,
) {
    if handle == vk::Device::null() {
        return;
    }
    let Some(device) = DEVICES.remove(dispatch_key(handle)) else {
        return;
    };
    if !device.instance.is_watched {
        return device.api.destroy_device(allocator);
    }
    guarded(|| {
        device.sync.close();
        device.command_buffers.free_all(&device);
        device.objects.destroy_deferred(&device, true);
        device.staging.free_all(&device.api);
    });
    trace::call("vkDestroyDevice", &[("device", &handle)], || {
        device.api.destroy_device(allocator)
    });
}

/// Whether the program has enabled a feature of a chained structure.
unsafe fn has<T: vk::TaggedStructure>(
    info: &vk::DeviceCreateInfo,
    feature: impl Fn(&T) -> vk::Bool32,
) -> bool {
    chain::find(info.p_next).is_some_and(|features| feature(features) != 0)
}

unsafe fn robustness(info: &vk::DeviceCreateInfo) -> Robustness {
    let buffers = (info.p_enabled_features.as_ref()).is_some_and(|it| it.robust_buffer_access != 0)
        || has(info, |it: &vk::PhysicalDeviceFeatures2| {
            it.features.robust_buffer_access
        });
    Robustness {
        storage_buffers: buffers,
        uniform_buffers: buffers,
        images: has(info, |it: &vk::PhysicalDeviceVulkan13Features| {
            it.robust_image_access
        }) || has(info, |it: &vk::PhysicalDeviceImageRobustnessFeatures| {
            it.robust_image_access
        }) || has(info, |it: &vk::PhysicalDeviceRobustness2FeaturesEXT| {
            it.robust_image_access2
        }),
    }
}

/// Some devices cannot have robust access together with buffers that are updated after binding.
unsafe fn may_be_robust(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
) -> bool {
    macro_rules! updates_buffers {
        ($features:ty) => {
            has(info, |it: &$features| {
                it.descriptor_binding_uniform_buffer_update_after_bind
                    | it.descriptor_binding_storage_buffer_update_after_bind
                    | it.descriptor_binding_uniform_texel_buffer_update_after_bind
                    | it.descriptor_binding_storage_texel_buffer_update_after_bind
            })
        };
    }
    let api = &instance.api;
    let is_supported = api
        .get_physical_device_features(physical)
        .robust_buffer_access
        != 0;
    if !updates_buffers!(vk::PhysicalDeviceVulkan12Features)
        && !updates_buffers!(vk::PhysicalDeviceDescriptorIndexingFeatures)
    {
        return is_supported;
    }
    let mut indexing = vk::PhysicalDeviceDescriptorIndexingProperties::default();
    if instance.version >= vk::API_VERSION_1_1 {
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut indexing);
        api.get_physical_device_properties2(physical, &mut all);
    }
    is_supported && indexing.robust_buffer_access_update_after_bind != 0
}

/// A shader's wild store reaches the driver before it is reported, and must not crash it.
unsafe fn create_robust(
    info: &vk::DeviceCreateInfo,
    next: impl Fn(&vk::DeviceCreateInfo) -> vk::Result,
) -> vk::Result {
    let offset = offset_of!(vk::PhysicalDeviceFeatures2, features.robust_buffer_access);
    if let Some(field) = chain::field::<vk::PhysicalDeviceFeatures2, _>(info.p_next, offset) {
        return chain::with_patch(field, vk::TRUE, || next(info)).unwrap_or_else(|| next(info));
    }
    let features = info
        .p_enabled_features
        .as_ref()
        .copied()
        .unwrap_or_default();
    let features = features.robust_buffer_access(true);
    next(&vk::DeviceCreateInfo {
        p_enabled_features: &features,
        ..*info
    })
}
