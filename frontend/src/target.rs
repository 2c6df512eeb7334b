//! What the source can find out about the device that it is compiled for.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Target {
    /// The device's extensions, such as `cl_khr_fp64`. Each is a macro with the value 1.
    pub extensions: Vec<String>,
    /// The optional features of OpenCL C 3.0, such as `__opencl_c_images`: macros from 2.0 on.
    pub features: Vec<String>,
    /// Macros that take precedence over all that is predefined. `None` leaves one undefined.
    pub macros: BTreeMap<String, Option<String>>,
}

impl Target {
    /// The extensions that the emulator implements.
    pub const EXTENSIONS: &[&str] = &[
        "cl_khr_byte_addressable_store",
        "cl_khr_global_int32_base_atomics",
        "cl_khr_global_int32_extended_atomics",
        "cl_khr_local_int32_base_atomics",
        "cl_khr_local_int32_extended_atomics",
        "cl_khr_int64_base_atomics",
        "cl_khr_int64_extended_atomics",
        "cl_khr_fp16",
        "cl_khr_fp64",
        "cl_khr_3d_image_writes",
        "cl_khr_image2d_from_buffer",
        "cl_khr_expect_assume",
        "cl_khr_il_program",
        "cl_khr_integer_dot_product",
        "cl_khr_spirv_linkonce_odr",
        "cl_khr_spirv_no_integer_wrap_decoration",
        "cl_khr_subgroups",
        "cl_khr_subgroup_ballot",
        "cl_khr_subgroup_clustered_reduce",
        "cl_khr_subgroup_extended_types",
        "cl_khr_subgroup_non_uniform_arithmetic",
        "cl_khr_subgroup_non_uniform_vote",
        "cl_khr_subgroup_rotate",
        "cl_khr_subgroup_shuffle",
        "cl_khr_subgroup_shuffle_relative",
        "cl_intel_required_subgroup_size",
        "cl_intel_subgroups",
        "cl_intel_subgroups_char",
        "cl_intel_subgroups_long",
        "cl_intel_subgroups_short",
        "cl_intel_unified_shared_memory",
        "cl_amd_media_ops",
        "cl_amd_media_ops2",
    ];

    /// The optional features that the emulator implements.
    pub const FEATURES: &[&str] = &[
        "__opencl_c_3d_image_writes",
        "__opencl_c_atomic_order_acq_rel",
        "__opencl_c_atomic_order_seq_cst",
        "__opencl_c_atomic_scope_all_devices",
        "__opencl_c_atomic_scope_device",
        "__opencl_c_fp64",
        "__opencl_c_generic_address_space",
        "__opencl_c_images",
        "__opencl_c_int64",
        "__opencl_c_integer_dot_product_input_4x8bit",
        "__opencl_c_integer_dot_product_input_4x8bit_packed",
        "__opencl_c_program_scope_global_variables",
        "__opencl_c_read_write_images",
        "__opencl_c_subgroups",
        "__opencl_c_work_group_collective_functions",
    ];

    /// The sizes of sub-groups that a kernel may require.
    pub const SUB_GROUP_SIZES: &[u32] = &[1, 2, 4, 8, 16, 32, 64, 128];

    /// A device with these extensions, and the emulator's features but for those that need another.
    pub fn with_extensions(extensions: Vec<String>) -> Target {
        let mut target = Target {
            extensions,
            ..Target::default()
        };
        if !target.has("cl_khr_integer_dot_product") {
            (target.features).retain(|name| !name.contains("integer_dot_product"));
        }
        target
    }

    /// Whether the device has this extension or feature.
    pub fn has(&self, name: &str) -> bool {
        let mut all = self.extensions.iter().chain(&self.features);
        all.any(|known| known == name)
    }
}

/// The emulator itself.
impl Default for Target {
    fn default() -> Target {
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        Target {
            extensions: owned(Target::EXTENSIONS),
            features: owned(Target::FEATURES),
            macros: BTreeMap::new(),
        }
    }
}
