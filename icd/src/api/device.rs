//! The one device.

use std::sync::atomic::Ordering;

use clstep_compiler::Target;
use clstep_launch::DeviceType;

use super::info::{Info, enumerate};
use super::{buffer, image, platform, queue, svm, usm};
use crate::abi::*;
use crate::core::*;

const SPECIFIC_TYPES: [cl_device_type; 3] = [
    CL_DEVICE_TYPE_GPU,
    CL_DEVICE_TYPE_CPU,
    CL_DEVICE_TYPE_ACCELERATOR,
];

const FLOATS: cl_device_fp_config = CL_FP_DENORM
    | CL_FP_INF_NAN
    | CL_FP_ROUND_TO_NEAREST
    | CL_FP_ROUND_TO_ZERO
    | CL_FP_ROUND_TO_INF
    | CL_FP_FMA;

const ATOMICS: cl_device_atomic_capabilities = CL_DEVICE_ATOMIC_ORDER_RELAXED
    | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
    | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
    | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
    | CL_DEVICE_ATOMIC_SCOPE_DEVICE
    | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;

const DOT_PRODUCT: &str = "cl_khr_integer_dot_product";

pub fn ids(
    platform: Id<Platform>,
    types: cl_device_type,
    list: Room<Id<Device>>,
    count: Out<u32>,
) -> Result<()> {
    platform::check(platform)?;
    require!(
        !list.is_null() || !count.is_null(),
        CL_INVALID_VALUE,
        "both devices and num_devices are null"
    );
    request(types).inspect_err(|_| count.set(0))?;
    enumerate(&[singletons().device], list, count)
}

/// Fails unless the device is of one of these types. Unless the user chose a type, the device
/// takes the one that is asked for.
pub fn request(types: cl_device_type) -> Result<()> {
    let known = CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CUSTOM | SPECIFIC_TYPES.iter().sum::<u64>();
    require!(
        types & known != 0,
        CL_INVALID_DEVICE_TYPE,
        "{types:#x} is no type of device"
    );
    if types & (CL_DEVICE_TYPE_DEFAULT | own_type()) != 0 {
        return Ok(());
    }
    match SPECIFIC_TYPES
        .into_iter()
        .find(|specific| types & specific != 0)
    {
        Some(asked) if emulator().profile().device_type.is_none() => {
            singletons().requested_type.store(asked, Ordering::Relaxed);
            Ok(())
        }
        _ => Err(Error::silent(CL_DEVICE_NOT_FOUND)),
    }
}

fn own_type() -> cl_device_type {
    match emulator().profile().device_type {
        Some(DeviceType::Cpu) => CL_DEVICE_TYPE_CPU,
        Some(DeviceType::Gpu) => CL_DEVICE_TYPE_GPU,
        Some(DeviceType::Accelerator) => CL_DEVICE_TYPE_ACCELERATOR,
        None => singletons().requested_type.load(Ordering::Relaxed),
    }
}

pub fn check(id: Id<Device>) -> Result<()> {
    id.get().map(drop)
}

/// Null stands for the only device.
pub fn check_optional(id: Id<Device>) -> Result<()> {
    if id.is_null() { Ok(()) } else { check(id) }
}

pub fn check_list(ids: &[Id<Device>]) -> Result<()> {
    require!(
        !ids.is_empty(),
        CL_INVALID_VALUE,
        "the list of devices is null or empty"
    );
    ids.iter().copied().try_for_each(check)
}

pub fn partition(id: Id<Device>) -> Result<()> {
    check(id)?;
    Err(Error::silent(CL_INVALID_VALUE))
}

pub fn read_clock(id: Id<Device>, readings: &[Out<u64>]) -> Result<()> {
    check(id)?;
    require!(
        !readings.iter().any(|it| it.is_null()),
        CL_INVALID_VALUE,
        "a timestamp is null"
    );
    let now = clock();
    readings.iter().for_each(|reading| reading.set(now));
    Ok(())
}

pub fn info(id: Id<Device>, name: u32) -> Result<Info> {
    check(id)?;
    let answer = identity(name)
        .or_else(|| limits(name))
        .or_else(|| features(name))
        .or_else(|| super::il::device_info(name));
    answer
        .or_else(|| absent_features(name))
        .ok_or_else(Error::unknown_query)
}

fn identity(name: u32) -> Option<Info> {
    Some(match name {
        CL_DEVICE_TYPE => Info::of(own_type()),
        CL_DEVICE_NAME | CL_DEVICE_VENDOR => Info::text(platform::NAME),
        CL_DEVICE_VENDOR_ID => Info::of(0_u32),
        CL_DEVICE_PLATFORM => Info::of(singletons().platform),
        CL_DEVICE_PROFILE => Info::text("FULL_PROFILE"),
        CL_DEVICE_VERSION => Info::text(platform::VERSION),
        CL_DEVICE_NUMERIC_VERSION => Info::of(make_version(3, 0, 0)),
        CL_DRIVER_VERSION => Info::text(env!("CARGO_PKG_VERSION")),
        // Version 2.0 builds too, but to claim it would be to claim pipes and device-side queues.
        CL_DEVICE_OPENCL_C_VERSION => Info::text("OpenCL C 1.2 clstep"),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => Info::versions(
            [(1, 0), (1, 1), (1, 2), (3, 0)].map(|(x, y)| ("OpenCL C", make_version(x, y, 0))),
        ),
        // Only a full run that Khronos has accepted would count.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => Info::text("v0000-01-01-00"),
        CL_DEVICE_REFERENCE_COUNT => Info::of(1_u32),
        _ => return None,
    })
}

fn limits(name: u32) -> Option<Info> {
    let profile = emulator().profile();
    Some(match name {
        CL_DEVICE_MAX_COMPUTE_UNITS => Info::of(profile.compute_units),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => Info::of(1000_u32),
        CL_DEVICE_ADDRESS_BITS => Info::of(64_u32),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => Info::of(3_u32),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => {
            Info::list(&profile.max_work_item_sizes.map(|n| n as usize))
        }
        CL_DEVICE_MAX_WORK_GROUP_SIZE => Info::size(profile.max_work_group_size),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => Info::size(emulator().sub_group_size()),
        // A kernel may require sub-groups of one work-item.
        CL_DEVICE_MAX_NUM_SUB_GROUPS => Info::of(profile.max_work_group_size as u32),
        CL_DEVICE_SUB_GROUP_SIZES_INTEL => {
            let sizes = Target::SUB_GROUP_SIZES.iter().map(|&size| size as usize);
            Info::list(&sizes.collect::<Vec<_>>())
        }
        CL_DEVICE_GLOBAL_MEM_SIZE => Info::of(profile.global_mem_size),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => Info::of(profile.max_mem_alloc_size),
        CL_DEVICE_LOCAL_MEM_SIZE => Info::of(profile.local_mem_size),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => Info::of(profile.constant_mem_size),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            Info::size(1 << 24)
        }
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => Info::of(CL_READ_WRITE_CACHE),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => Info::of(64_u32),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => Info::of(1_u64 << 20),
        CL_DEVICE_LOCAL_MEM_TYPE => Info::of(CL_LOCAL),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => Info::of(buffer::BASE_ALIGNMENT as u32 * 8),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => Info::of(buffer::BASE_ALIGNMENT as u32),
        CL_DEVICE_MAX_PARAMETER_SIZE => Info::size(4096),
        CL_DEVICE_MAX_CONSTANT_ARGS
        | CL_DEVICE_MAX_READ_IMAGE_ARGS
        | CL_DEVICE_MAX_WRITE_IMAGE_ARGS
        | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS
        | CL_DEVICE_MAX_SAMPLERS => Info::of(128_u32),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => {
            Info::size(image::MAX_2D_SIDE)
        }
        CL_DEVICE_IMAGE3D_MAX_WIDTH
        | CL_DEVICE_IMAGE3D_MAX_HEIGHT
        | CL_DEVICE_IMAGE3D_MAX_DEPTH => Info::size(image::MAX_3D_SIDE),
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => Info::size(image::MAX_BUFFER_PIXELS),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => Info::size(image::MAX_LAYERS),
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => Info::of(1_u32),
        CL_DEVICE_PRINTF_BUFFER_SIZE => Info::size(1 << 30),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => Info::size(1),
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => Info::of(0_u32),
        _ => return None,
    })
}

fn features(name: u32) -> Option<Info> {
    let target = emulator().target();
    let if_has = |extension, value: u64| if target.has(extension) { value } else { 0 };
    let versioned = |names: &[String], major: fn(&str) -> u32| {
        let names = names.iter().map(String::as_str);
        Info::versions(names.map(|name| (name, make_version(major(name), 0, 0))))
    };
    let has_dot_product = target.has(DOT_PRODUCT);
    Some(match name {
        CL_DEVICE_EXTENSIONS => Info::text(target.extensions.join(" ")),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            versioned(
                &target.extensions,
                |name| if name == DOT_PRODUCT { 2 } else { 1 },
            )
        }
        CL_DEVICE_OPENCL_C_FEATURES => versioned(&target.features, |_| 3),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR if has_dot_product => Info::of(
            CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_KHR
                | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED_KHR,
        ),
        #[expect(non_upper_case_globals)]
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT_KHR
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR
            if has_dot_product =>
        {
            // None of the six kinds is faster than its formula.
            Info::list(&[CL_FALSE; 6])
        }
        CL_DEVICE_AVAILABLE
        | CL_DEVICE_COMPILER_AVAILABLE
        | CL_DEVICE_LINKER_AVAILABLE
        | CL_DEVICE_ENDIAN_LITTLE
        | CL_DEVICE_IMAGE_SUPPORT
        | CL_DEVICE_HOST_UNIFIED_MEMORY
        | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC
        | CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT
        | CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT
        | CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        | CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => Info::boolean(true),
        CL_DEVICE_SINGLE_FP_CONFIG => Info::of(FLOATS | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
        CL_DEVICE_DOUBLE_FP_CONFIG => Info::of(if_has("cl_khr_fp64", FLOATS)),
        CL_DEVICE_HALF_FP_CONFIG => Info::of(if_has("cl_khr_fp16", FLOATS)),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => {
            Info::of(1_u32)
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
            Info::of(if_has("cl_khr_fp64", 1) as u32)
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => {
            Info::of(if_has("cl_khr_fp16", 1) as u32)
        }
        CL_DEVICE_SVM_CAPABILITIES => Info::of(svm::CAPABILITIES),
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
            ..=CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => {
            Info::of(if_has(usm::EXTENSION, usm::CAPABILITIES))
        }
        CL_DEVICE_EXECUTION_CAPABILITIES => Info::of(CL_EXEC_KERNEL),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => Info::of(queue::SUPPORTED),
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => Info::of(ATOMICS),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => Info::of(ATOMICS | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM),
        _ => return None,
    })
}

fn absent_features(name: u32) -> Option<Info> {
    Some(match name {
        CL_DEVICE_ERROR_CORRECTION_SUPPORT | CL_DEVICE_PIPE_SUPPORT => Info::boolean(false),
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES
        | CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE
        | CL_DEVICE_MAX_ON_DEVICE_QUEUES
        | CL_DEVICE_MAX_ON_DEVICE_EVENTS
        | CL_DEVICE_MAX_PIPE_ARGS
        | CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS
        | CL_DEVICE_PIPE_MAX_PACKET_SIZE => Info::of(0_u32),
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN
        | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES
        | CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES
        | CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => Info::of(0_u64),
        CL_DEVICE_PARENT_DEVICE | CL_DEVICE_PARTITION_PROPERTIES | CL_DEVICE_PARTITION_TYPE => {
            Info::size(0)
        }
        CL_DEVICE_BUILT_IN_KERNELS => Info::text(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => Info::versions([]),
        _ => return None,
    })
}
