//! The fields that the trace shows of each structure.

use ash::vk;

use super::show::{Line, Many, Show, Words};
use crate::chain::{self, array};
use crate::objects::descriptors::Source;

/// `field[count]` is an array. A count that is also listed by itself holds for the call's outputs.
macro_rules! structures {
    ($($type:ty { $($field:ident $([$count:ident])?),* } $(+ $more:ident)?;)*) => {$(
        impl Show for $type {
            unsafe fn show(&self, line: &mut Line) {
                line.add('{');
                $(structures!(@field self line $field $($count)?);)*
                $($more(self, line);)?
                line.add('}');
            }
        }
    )*};
    (@field $it:ident $line:ident $field:ident) => { $line.field(stringify!($field), &$it.$field) };
    (@field $it:ident $line:ident $field:ident $count:ident) => {
        $line.array(stringify!($field), &Many($it.$field), $it.$count)
    };
}

structures! {
    vk::InstanceCreateInfo<'_> {
        pp_enabled_extension_names[enabled_extension_count]
    } + application;
    vk::DeviceCreateInfo<'_> {
        p_queue_create_infos[queue_create_info_count],
        pp_enabled_extension_names[enabled_extension_count]
    };
    vk::DeviceQueueCreateInfo<'_> { queue_family_index, queue_count };
    vk::DeviceQueueInfo2<'_> { queue_family_index, queue_index };

    vk::MemoryAllocateInfo<'_> { allocation_size, memory_type_index };
    vk::MappedMemoryRange<'_> { memory, offset, size };
    vk::BufferCreateInfo<'_> { flags, size, usage };
    vk::DeviceBufferMemoryRequirements<'_> {};
    vk::BindBufferMemoryInfo<'_> { buffer, memory, memory_offset };
    vk::BufferDeviceAddressInfo<'_> { buffer };
    vk::BufferViewCreateInfo<'_> { buffer, format, offset, range };
    vk::ImageCreateInfo<'_> {
        flags, image_type, format, extent, mip_levels, array_layers, tiling, usage
    };
    vk::DeviceImageMemoryRequirements<'_> {};
    vk::BindImageMemoryInfo<'_> { image, memory, memory_offset };
    vk::ImageViewCreateInfo<'_> { image, view_type, format, subresource_range };
    vk::SwapchainCreateInfoKHR<'_> { image_format, image_extent, image_usage };
    vk::SamplerCreateInfo<'_> {
        mag_filter, min_filter, mipmap_mode, address_mode_u, address_mode_v, address_mode_w,
        unnormalized_coordinates
    };
    vk::Extent2D { width, height };
    vk::Extent3D { width, height, depth };
    vk::Offset3D { x, y, z };
    vk::ImageSubresourceRange {
        aspect_mask, base_mip_level, level_count, base_array_layer, layer_count
    };
    vk::ImageSubresourceLayers { aspect_mask, mip_level, base_array_layer, layer_count };

    vk::DescriptorSetLayoutCreateInfo<'_> { flags, p_bindings[binding_count] };
    vk::DescriptorSetLayoutBinding<'_> { binding, descriptor_type, descriptor_count };
    vk::PipelineLayoutCreateInfo<'_> {
        p_set_layouts[set_layout_count], p_push_constant_ranges[push_constant_range_count]
    };
    vk::PushConstantRange { stage_flags, offset, size };
    vk::DescriptorUpdateTemplateCreateInfo<'_> {
        template_type, p_descriptor_update_entries[descriptor_update_entry_count]
    };
    vk::DescriptorUpdateTemplateEntry {
        dst_binding, dst_array_element, descriptor_count, descriptor_type, offset, stride
    };
    vk::DescriptorPoolCreateInfo<'_> { max_sets };
    vk::DescriptorSetAllocateInfo<'_> {
        descriptor_pool, descriptor_set_count, p_set_layouts[descriptor_set_count]
    };
    vk::WriteDescriptorSet<'_> {
        dst_set, dst_binding, dst_array_element, descriptor_type
    } + descriptors;
    vk::DescriptorBufferInfo { buffer, offset, range };
    vk::DescriptorImageInfo { sampler, image_view, image_layout };
    vk::CopyDescriptorSet<'_> {
        src_set, src_binding, src_array_element, dst_set, dst_binding, dst_array_element,
        descriptor_count
    };

    vk::ShaderModuleCreateInfo<'_> { code_size };
    vk::ComputePipelineCreateInfo<'_> { flags, stage, layout };
    vk::PipelineShaderStageCreateInfo<'_> { module, p_name } + constants;
    vk::ShaderCreateInfoEXT<'_> {
        stage, code_type, code_size, p_name, p_set_layouts[set_layout_count]
    };
    vk::DebugUtilsObjectNameInfoEXT<'_> { object_type, p_object_name } + named_object;

    vk::CommandPoolCreateInfo<'_> { flags, queue_family_index };
    vk::CommandBufferAllocateInfo<'_> { command_pool, level, command_buffer_count };
    vk::CommandBufferBeginInfo<'_> { flags };
    vk::BindDescriptorSetsInfoKHR<'_> {
        stage_flags, layout, first_set, p_descriptor_sets[descriptor_set_count],
        p_dynamic_offsets[dynamic_offset_count]
    };
    vk::PushDescriptorSetInfoKHR<'_> {
        stage_flags, layout, set, p_descriptor_writes[descriptor_write_count]
    };
    vk::PushDescriptorSetWithTemplateInfoKHR<'_> { descriptor_update_template, layout, set };
    vk::PushConstantsInfoKHR<'_> { layout, stage_flags, offset } + values;
    vk::ConditionalRenderingBeginInfoEXT<'_> { buffer, offset, flags };

    vk::MemoryBarrier<'_> { src_access_mask, dst_access_mask };
    vk::BufferMemoryBarrier<'_> { src_access_mask, dst_access_mask, buffer, offset, size };
    vk::ImageMemoryBarrier<'_> { src_access_mask, dst_access_mask, old_layout, new_layout, image };
    vk::DependencyInfo<'_> {
        p_memory_barriers[memory_barrier_count], p_buffer_memory_barriers[buffer_memory_barrier_count],
        p_image_memory_barriers[image_memory_barrier_count]
    };
    vk::MemoryBarrier2<'_> { src_stage_mask, src_access_mask, dst_stage_mask, dst_access_mask };
    vk::BufferMemoryBarrier2<'_> {
        src_stage_mask, src_access_mask, dst_stage_mask, dst_access_mask, buffer, offset, size
    };
    vk::ImageMemoryBarrier2<'_> {
        src_stage_mask, src_access_mask, dst_stage_mask, dst_access_mask, old_layout, new_layout,
        image
    };

    vk::BufferCopy { src_offset, dst_offset, size };
    vk::BufferCopy2<'_> { src_offset, dst_offset, size };
    vk::BufferImageCopy { buffer_offset, image_subresource, image_offset, image_extent };
    vk::BufferImageCopy2<'_> { buffer_offset, image_subresource, image_offset, image_extent };
    vk::ImageCopy { src_offset, dst_offset, extent };
    vk::ImageCopy2<'_> { src_offset, dst_offset, extent };
    vk::ImageBlit { src_offsets, dst_offsets };
    vk::ImageBlit2<'_> { src_offsets, dst_offsets };
    vk::ImageResolve { src_offset, dst_offset, extent };
    vk::CopyBufferInfo2<'_> { src_buffer, dst_buffer, p_regions[region_count] };
    vk::CopyImageInfo2<'_> { src_image, dst_image, p_regions[region_count] };
    vk::CopyBufferToImageInfo2<'_> { src_buffer, dst_image, p_regions[region_count] };
    vk::CopyImageToBufferInfo2<'_> { src_image, dst_buffer, p_regions[region_count] };
    vk::BlitImageInfo2<'_> { src_image, dst_image, p_regions[region_count], filter };
    vk::ResolveImageInfo2<'_> { src_image, dst_image };

    vk::SubmitInfo<'_> {
        p_wait_semaphores[wait_semaphore_count], p_wait_dst_stage_mask[wait_semaphore_count],
        p_command_buffers[command_buffer_count], p_signal_semaphores[signal_semaphore_count]
    } + timeline_values;
    vk::SubmitInfo2<'_> {
        p_wait_semaphore_infos[wait_semaphore_info_count], p_command_buffer_infos[command_buffer_info_count],
        p_signal_semaphore_infos[signal_semaphore_info_count]
    };
    vk::SemaphoreSubmitInfo<'_> { semaphore, value, stage_mask };
    vk::CommandBufferSubmitInfo<'_> { command_buffer };
    vk::FenceCreateInfo<'_> { flags };
    vk::EventCreateInfo<'_> { flags };
    vk::SemaphoreCreateInfo<'_> {} + semaphore_type;
    vk::SemaphoreSignalInfo<'_> { semaphore, value };
    vk::SemaphoreWaitInfo<'_> { flags, p_semaphores[semaphore_count], p_values[semaphore_count] };
}

unsafe fn application(info: &vk::InstanceCreateInfo, line: &mut Line) {
    if let Some(application) = info.p_application_info.as_ref() {
        line.field("application_name", &application.p_application_name);
        line.field(
            "api_version",
            &crate::profile::version_text(application.api_version),
        );
    }
}

/// The arrays that its type ignores may be anything.
unsafe fn descriptors(write: &vk::WriteDescriptorSet, line: &mut Line) {
    let count = write.descriptor_count;
    match Source::of(write.descriptor_type) {
        Source::Buffer => line.array("buffer_info", &Many(write.p_buffer_info), count),
        Source::Image => line.array("image_info", &Many(write.p_image_info), count),
        Source::Texels => line.array("texel_buffer_view", &Many(write.p_texel_buffer_view), count),
        Source::Bytes | Source::Other => line.field("descriptor_count", &count),
    }
}

unsafe fn constants(stage: &vk::PipelineShaderStageCreateInfo, line: &mut Line) {
    let Some(info) = stage.p_specialization_info.as_ref() else {
        return;
    };
    for entry in array(info.p_map_entries, info.map_entry_count) {
        let words = Words(info.p_data.wrapping_byte_add(entry.offset as usize));
        line.array(
            &format!("constant{}", entry.constant_id),
            &words,
            entry.size as u32,
        );
    }
}

unsafe fn values(info: &vk::PushConstantsInfoKHR, line: &mut Line) {
    line.array("values", &Words(info.p_values), info.size);
}

fn named_object(info: &vk::DebugUtilsObjectNameInfoEXT, line: &mut Line) {
    line.add(", object_handle=");
    line.add_name(info.object_handle);
}

unsafe fn timeline_values(submit: &vk::SubmitInfo, line: &mut Line) {
    if let Some(it) = chain::find::<vk::TimelineSemaphoreSubmitInfo>(submit.p_next) {
        line.array(
            "wait_values",
            &Many(it.p_wait_semaphore_values),
            it.wait_semaphore_value_count,
        );
        line.array(
            "signal_values",
            &Many(it.p_signal_semaphore_values),
            it.signal_semaphore_value_count,
        );
    }
}

unsafe fn semaphore_type(info: &vk::SemaphoreCreateInfo, line: &mut Line) {
    if let Some(kind) = chain::find::<vk::SemaphoreTypeCreateInfo>(info.p_next) {
        line.field("semaphore_type", &kind.semaphore_type);
        line.field("initial_value", &kind.initial_value);
    }
}
