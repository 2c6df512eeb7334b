//! The extensions that a program is not offered, since its dispatches could then not be checked.

use std::ffi::{CStr, c_void};

use ash::vk;

use crate::chain;

/// Each with the `sType` of its features, and how many those are.
const HIDDEN: &[(&CStr, i32, usize)] = &[
    // They keep a shader's code, its descriptors or the dispatch itself from a layer.
    (c"VK_EXT_shader_module_identifier", 1000462000, 1),
    (c"VK_KHR_pipeline_binary", 1000483000, 1),
    (c"VK_EXT_descriptor_buffer", 1000316002, 4),
    (c"VK_EXT_descriptor_heap", 1000135009, 2),
    (c"VK_EXT_device_generated_commands", 1000572000, 2),
    (c"VK_NV_device_generated_commands_compute", 1000428000, 3),
    (c"VK_KHR_device_address_commands", 1000318006, 1),
    // The emulator lacks their instructions.
    (c"VK_KHR_cooperative_matrix", 1000506000, 2),
    (c"VK_EXT_cooperative_matrix_maintenance1", 1000659000, 5),
    (c"VK_NV_cooperative_matrix", 1000249000, 2),
    (c"VK_NV_cooperative_matrix2", 1000593000, 7),
    (c"VK_NV_cooperative_matrix_decode_vector", 1000689000, 1),
    (c"VK_QCOM_cooperative_matrix_conversion", 1000172000, 1),
    (c"VK_NV_cooperative_vector", 1000491000, 2),
    (c"VK_KHR_shader_bfloat16", 1000141000, 3),
    (c"VK_EXT_shader_float8", 1000567000, 2),
    (c"VK_KHR_shader_untyped_pointers", 1000387000, 1),
    (c"VK_EXT_shader_long_vector", 1000635000, 1),
];

/// Parts of the names of extensions whose commands write buffers, and which the layer does not watch.
const UNSEEN_WRITERS: &[&str] = &[
    "acceleration_structure",
    "binary_import",
    "buffer_marker",
    "cooperative_vector",
    "copy_memory_indirect",
    "cuda_kernel_launch",
    "data_graph",
    "decompression",
    "device_address_commands",
    "generated_commands",
    "micromap",
    "ray_tracing",
    "video_encode",
];

pub fn is_hidden(extension: &vk::ExtensionProperties) -> bool {
    let name = extension.extension_name_as_c_str();
    HIDDEN.iter().any(|(hidden, ..)| name == Ok(hidden))
}

pub fn writes_unseen(extension: &str) -> bool {
    UNSEEN_WRITERS.iter().any(|part| extension.contains(part))
}

/// Turns the hidden features off in a chain that the driver has filled.
pub unsafe fn clear_features(first: *const c_void) {
    for link in chain::links(first) {
        let kind = (*link).s_type.as_raw();
        if let Some((.., count)) = HIDDEN.iter().find(|(_, hidden, _)| *hidden == kind) {
            link.add(1).cast::<vk::Bool32>().write_bytes(0, *count);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_hidden_features_are_cleared() {
        let mut matrices = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default()
            .cooperative_matrix(true)
            .cooperative_matrix_robust_buffer_access(true);
        let mut objects = vk::PhysicalDeviceShaderObjectFeaturesEXT::default().shader_object(true);
        let all = vk::PhysicalDeviceFeatures2::default()
            .push_next(&mut objects)
            .push_next(&mut matrices);
        // SAFETY: the chain is valid.
        unsafe { clear_features(all.p_next) };
        assert_eq!(
            matrices.cooperative_matrix | matrices.cooperative_matrix_robust_buffer_access,
            0
        );
        assert_eq!(objects.shader_object, vk::TRUE);

        let named = |name| {
            vk::ExtensionProperties::default()
                .extension_name(name)
                .unwrap()
        };
        assert!(is_hidden(&named(ash::khr::cooperative_matrix::NAME)));
        assert!(!is_hidden(&named(ash::ext::shader_object::NAME)));
    }
}
