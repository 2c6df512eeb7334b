//! The loader, its physical devices, and one of them opened with all that a shader may need.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use anyhow::{Context as _, Result, anyhow, ensure};
use ash::vk::{self, StructureType as Type};
use clstep_launch::Profile;
use clstep_os as os;
use parking_lot::Mutex;

const VERSION: u32 = vk::make_api_version(0, 1, 4, 0);

/// The features of each version of Vulkan since 1.2.
const CORE_FEATURES: [(u32, Type); 4] = [
    (
        vk::API_VERSION_1_2,
        Type::PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
    ),
    (
        vk::API_VERSION_1_2,
        Type::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
    ),
    (
        vk::API_VERSION_1_3,
        Type::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
    ),
    (VERSION, Type::from_raw(55)),
];

/// The extensions that shaders may use, each with its features, if it has any.
const EXTENSIONS: [(&CStr, Option<Type>); 16] = [
    (
        c"VK_EXT_custom_border_color",
        Some(Type::PHYSICAL_DEVICE_CUSTOM_BORDER_COLOR_FEATURES_EXT),
    ),
    (
        c"VK_EXT_robustness2",
        Some(Type::PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT),
    ),
    (
        c"VK_EXT_shader_atomic_float",
        Some(Type::PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT),
    ),
    (
        c"VK_EXT_shader_atomic_float2",
        Some(Type::PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_2_FEATURES_EXT),
    ),
    (c"VK_EXT_shader_subgroup_ballot", None),
    (c"VK_EXT_shader_subgroup_vote", None),
    (
        c"VK_KHR_portability_subset",
        Some(Type::PHYSICAL_DEVICE_PORTABILITY_SUBSET_FEATURES_KHR),
    ),
    (
        c"VK_KHR_shader_clock",
        Some(Type::PHYSICAL_DEVICE_SHADER_CLOCK_FEATURES_KHR),
    ),
    (
        c"VK_KHR_shader_maximal_reconvergence",
        Some(Type::PHYSICAL_DEVICE_SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR),
    ),
    (c"VK_KHR_shader_non_semantic_info", None),
    (
        c"VK_KHR_shader_subgroup_uniform_control_flow",
        Some(Type::PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR),
    ),
    (
        c"VK_KHR_workgroup_memory_explicit_layout",
        Some(Type::PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR),
    ),
    // Vulkan 1.4 has the features of these.
    (
        c"VK_KHR_shader_expect_assume",
        Some(Type::PHYSICAL_DEVICE_SHADER_EXPECT_ASSUME_FEATURES_KHR),
    ),
    (
        c"VK_KHR_shader_float_controls2",
        Some(Type::PHYSICAL_DEVICE_SHADER_FLOAT_CONTROLS_2_FEATURES_KHR),
    ),
    (
        c"VK_KHR_shader_subgroup_rotate",
        Some(Type::PHYSICAL_DEVICE_SHADER_SUBGROUP_ROTATE_FEATURES_KHR),
    ),
    (
        c"VK_KHR_maintenance5",
        Some(Type::PHYSICAL_DEVICE_MAINTENANCE_5_FEATURES_KHR),
    ),
];
const BEFORE_1_4: usize = 4;

/// Any structure of features. They are only asked for, and handed back.
#[repr(C)]
struct Features {
    kind: Type,
    next: *mut c_void,
    flags: [vk::Bool32; 64],
}

/// It lasts as long as the process.
fn instance() -> Result<&'static ash::Instance> {
    // SAFETY: the loader's functions have the types that Vulkan gives them.
    static INSTANCE: LazyLock<Result<ash::Instance, String>> =
        LazyLock::new(|| unsafe { create_instance() }.map_err(|it| format!("{it:#}")));
    INSTANCE.as_ref().map_err(|reason| anyhow!("{reason}"))
}

unsafe fn create_instance() -> Result<ash::Instance> {
    let loader = os::Library::load(os::VULKAN_LOADER);
    let loader = loader.map_err(|error| {
        anyhow!(
            "there is no Vulkan loader ({error}); install {}",
            os::VULKAN_CPU_DRIVER
        )
    })?;
    let address = loader.find("vkGetInstanceProcAddr");
    ensure!(address != 0, "{} is no Vulkan loader", os::VULKAN_LOADER);
    let entry = ash::Entry::from_static_fn(ash::StaticFn {
        get_instance_proc_addr: std::mem::transmute::<usize, vk::PFN_vkGetInstanceProcAddr>(
            address,
        ),
    });
    // The layer leaves this engine alone.
    let application = vk::ApplicationInfo::default()
        .engine_name(c"clstep")
        .api_version(VERSION);
    let info = vk::InstanceCreateInfo::default().application_info(&application);
    entry
        .create_instance(&info, None)
        .map_err(|error| match error {
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => no_driver(),
            error => anyhow!("Vulkan does not start: {error}"),
        })
}

fn no_driver() -> anyhow::Error {
    anyhow!(
        "there is no Vulkan device; install {}",
        os::VULKAN_CPU_DRIVER
    )
}

pub(super) struct Physical {
    handle: vk::PhysicalDevice,
    pub profile: Profile,
}

impl Physical {
    pub fn all() -> Result<Vec<Physical>> {
        let instance = instance()?;
        // SAFETY: the instance is alive.
        let handles = unsafe { instance.enumerate_physical_devices() }.unwrap_or_default();
        ensure!(!handles.is_empty(), no_driver());
        let physical = |handle| Physical {
            handle,
            // SAFETY: it is one of that instance's.
            profile: unsafe { clstep_vulkan::profile(instance, VERSION, handle) },
        };
        Ok(handles.into_iter().map(physical).collect())
    }
}

/// An open device. It lasts as long as the process, since a driver may be gone when that ends.
pub(super) struct Context {
    pub api: ash::Device,
    pub queue: Mutex<vk::Queue>,
    pub family: u32,
    pub limits: vk::PhysicalDeviceLimits,
    pub version: u32,
    pub sub_group_size: u32,
    /// Those that a pipeline may require.
    pub sub_group_sizes: Range<u32>,
    pub has_null_descriptors: bool,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    physical: vk::PhysicalDevice,
}

impl Context {
    pub fn open(name: &str) -> Result<Context> {
        let physical = Physical::all()?
            .into_iter()
            .find(|it| it.profile.name == name);
        let physical = physical.with_context(|| format!("the device {name} is gone"))?;
        // SAFETY: it is one of the instance's.
        unsafe { Context::create(instance()?, &physical) }
            .with_context(|| format!("cannot open {name}"))
    }

    unsafe fn create(instance: &ash::Instance, physical: &Physical) -> Result<Context> {
        let (sub_group_size, physical) = (physical.profile.sub_group_size, physical.handle);
        let properties = instance.get_physical_device_properties(physical);
        let version = properties.api_version;
        ensure!(version >= vk::API_VERSION_1_1, "it has only Vulkan 1.0");
        let offered = instance.enumerate_device_extension_properties(physical)?;
        let is_offered = |name| {
            offered
                .iter()
                .any(|it| it.extension_name_as_c_str() == Ok(name))
        };
        let wanted =
            &EXTENSIONS[..EXTENSIONS.len() - if version >= VERSION { BEFORE_1_4 } else { 0 }];
        let extensions: Vec<_> = wanted.iter().filter(|it| is_offered(it.0)).collect();

        let core = CORE_FEATURES.iter().filter(|it| version >= it.0);
        let kinds = core
            .map(|it| it.1)
            .chain(extensions.iter().filter_map(|it| it.1));
        let blank = |kind| Features {
            kind,
            next: std::ptr::null_mut(),
            flags: [0; 64],
        };
        let mut chain: Vec<_> = kinds.map(blank).collect();
        let mut features = vk::PhysicalDeviceFeatures2::default();
        for link in &mut chain {
            link.next = std::mem::replace(&mut features.p_next, (&raw mut *link).cast());
        }
        instance.get_physical_device_features2(physical, &mut features);

        let families = instance.get_physical_device_queue_family_properties(physical);
        let family = families
            .iter()
            .position(|it| it.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let family = family.context("it has no queue for compute shaders")? as u32;
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family)
            .queue_priorities(&[1.0])];
        let names: Vec<_> = extensions.iter().map(|it| it.0.as_ptr()).collect();
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names);
        info.p_next = (&raw const features).cast();
        let api = instance.create_device(physical, &info, None)?;
        let robustness = chain
            .iter()
            .find(|it| it.kind == Type::PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT);
        let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        if version >= vk::API_VERSION_1_3 {
            let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut sizes);
            instance.get_physical_device_properties2(physical, &mut all);
        }
        Ok(Context {
            sub_group_sizes: sizes.min_subgroup_size..sizes.max_subgroup_size + 1,
            queue: Mutex::new(api.get_device_queue(family, 0)),
            api,
            family,
            limits: properties.limits,
            version,
            sub_group_size,
            // It is the third of that extension's features.
            has_null_descriptors: robustness.is_some_and(|it| it.flags[2] == vk::TRUE),
            memory: instance.get_physical_device_memory_properties(physical),
            physical,
        })
    }

    /// Fails where the image would be past the device's limits.
    pub unsafe fn check_image(&self, info: &vk::ImageCreateInfo) -> Result<()> {
        let most = instance()?.get_physical_device_image_format_properties(
            self.physical,
            info.format,
            info.image_type,
            info.tiling,
            info.usage,
            info.flags,
        );
        let most = most.context("the device has no such image")?;
        let sizes = |it: vk::Extent3D, layers| [it.width, it.height, it.depth, layers];
        let (sizes, most) = (
            sizes(info.extent, info.array_layers),
            sizes(most.max_extent, most.max_array_layers),
        );
        ensure!(
            (0..4).all(|at| sizes[at] <= most[at]),
            "the image is too large for the device"
        );
        Ok(())
    }

    pub unsafe fn format_properties(&self, format: vk::Format) -> Result<vk::FormatProperties> {
        Ok(instance()?.get_physical_device_format_properties(self.physical, format))
    }
}

type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>);

/// Objects of a device, which are destroyed with it, the last first.
#[derive(Default)]
pub(super) struct Objects(Vec<Box<dyn FnOnce() + Send + Sync>>);

impl Objects {
    /// The device must have done with the object when this is dropped.
    pub unsafe fn keep<T: Copy + Send + Sync + 'static>(
        &mut self,
        context: &Arc<Context>,
        created: ash::prelude::VkResult<T>,
        destroy: Destroy<T>,
    ) -> Result<T> {
        let kind = std::any::type_name::<T>()
            .rsplit(':')
            .next()
            .unwrap_or_default();
        let object = created.with_context(|| format!("the driver makes no Vk{kind}"))?;
        let context = context.clone();
        self.0
            .push(Box::new(move || destroy(&context.api, object, None)));
        Ok(object)
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        self.0.drain(..).rev().for_each(|destroy| destroy());
    }
}
