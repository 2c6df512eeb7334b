//! The functions that make, change and destroy objects.

use std::ffi::c_void;

use ash::vk;
use parking_lot::Mutex;

use super::{Allocator, hooks};
use crate::chain::text;
use crate::objects::layouts::{PipelineLayout, SetLayout, Template};
use crate::objects::pipelines::{self, Module};
use crate::objects::{buffers, descriptors, images, samplers};
use crate::trace::{self, Many, Out, OutMany};

hooks! {
    it, next;

    vkAllocateMemory(
        device: vk::Device, info: &vk::MemoryAllocateInfo, allocator: Allocator,
        memory: Out<vk::DeviceMemory>
    ) -> vk::Result => after buffers::add_memory(it, *memory.0, info.allocation_size);
    vkFreeMemory(device: vk::Device, memory: vk::DeviceMemory, allocator: Allocator)
        => instead buffers::free_memory(it, memory, allocator);
    vkMapMemory(
        device: vk::Device, memory: vk::DeviceMemory, offset: u64, size: u64,
        flags: vk::MemoryMapFlags, data: *mut *mut c_void
    ) -> vk::Result => after trace::count_mapping(it, memory, offset, size);
    vkUnmapMemory(device: vk::Device, memory: vk::DeviceMemory);
    vkFlushMappedMemoryRanges(
        device: vk::Device, count: u32, ranges: Many<vk::MappedMemoryRange>
    ) -> vk::Result;
    vkInvalidateMappedMemoryRanges(
        device: vk::Device, count: u32, ranges: Many<vk::MappedMemoryRange>
    ) -> vk::Result;

    vkCreateBuffer(
        device: vk::Device, info: &vk::BufferCreateInfo, allocator: Allocator,
        buffer: Out<vk::Buffer>
    ) -> vk::Result
        => instead buffers::create(it, info, buffer.0, |info| {
            next(device, info, allocator, buffer)
        });
    vkDestroyBuffer(device: vk::Device, buffer: vk::Buffer, allocator: Allocator)
        => instead buffers::destroy(it, buffer, allocator);
    vkGetDeviceBufferMemoryRequirements | vkGetDeviceBufferMemoryRequirementsKHR(
        device: vk::Device, info: &vk::DeviceBufferMemoryRequirements, requirements: *mut c_void
    )
        => instead buffers::with_copying(&*info.p_create_info, |buffer| {
            next(device, &info.create_info(buffer), requirements)
        });
    vkBindBufferMemory(
        device: vk::Device, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64
    ) -> vk::Result => after buffers::bind(it, buffer, memory, offset);
    vkBindBufferMemory2 | vkBindBufferMemory2KHR(
        device: vk::Device, count: u32, infos: Many<vk::BindBufferMemoryInfo>
    ) -> vk::Result
        => after infos.take(count).iter().for_each(|info| {
            buffers::bind(it, info.buffer, info.memory, info.memory_offset)
        });
    vkGetBufferDeviceAddress | vkGetBufferDeviceAddressEXT | vkGetBufferDeviceAddressKHR(
        device: vk::Device, info: &vk::BufferDeviceAddressInfo
    ) -> vk::DeviceAddress;
    vkCreateBufferView(
        device: vk::Device, info: &vk::BufferViewCreateInfo, allocator: Allocator,
        view: Out<vk::BufferView>
    ) -> vk::Result => after buffers::add_view(it, info, *view.0);
    vkDestroyBufferView(device: vk::Device, view: vk::BufferView, allocator: Allocator)
        => before it.objects.buffer_views.remove(view).map(|view| view.life.end());

    vkCreateImage(
        device: vk::Device, info: &vk::ImageCreateInfo, allocator: Allocator,
        image: Out<vk::Image>
    ) -> vk::Result
        => instead images::create(it, info, image.0, |info| next(device, info, allocator, image));
    vkDestroyImage(device: vk::Device, image: vk::Image, allocator: Allocator)
        => instead images::destroy(it, image, allocator);
    vkGetDeviceImageMemoryRequirements | vkGetDeviceImageMemoryRequirementsKHR(
        device: vk::Device, info: &vk::DeviceImageMemoryRequirements, requirements: *mut c_void
    )
        => instead next(device, &info.create_info(&images::with_copying(it, &*info.p_create_info)), requirements);
    vkBindImageMemory(
        device: vk::Device, image: vk::Image, memory: vk::DeviceMemory, offset: u64
    ) -> vk::Result => after images::bind(it, image, memory);
    vkBindImageMemory2 | vkBindImageMemory2KHR(
        device: vk::Device, count: u32, infos: Many<vk::BindImageMemoryInfo>
    ) -> vk::Result
        => after infos.take(count).iter().for_each(|info| {
            images::bind(it, info.image, info.memory)
        });
    vkCreateImageView(
        device: vk::Device, info: &vk::ImageViewCreateInfo, allocator: Allocator,
        view: Out<vk::ImageView>
    ) -> vk::Result
        => instead images::create_view(it, info, view.0, |info| {
            next(device, info, allocator, view)
        });
    vkDestroyImageView(device: vk::Device, view: vk::ImageView, allocator: Allocator)
        => before it.objects.image_views.remove(view).map(|view| view.life.end());
    vkCreateSwapchainKHR(
        device: vk::Device, info: &vk::SwapchainCreateInfoKHR, allocator: Allocator,
        swapchain: Out<vk::SwapchainKHR>
    ) -> vk::Result
        => instead images::create_swapchain(it, info, swapchain.0, |info| {
            next(device, info, allocator, swapchain)
        });
    vkGetSwapchainImagesKHR(
        device: vk::Device, swapchain: vk::SwapchainKHR, count: *mut u32, images: *mut vk::Image
    ) -> vk::Result
        => after images::add_swapchain_images(it, swapchain, crate::chain::array(images, *count));
    vkDestroySwapchainKHR(device: vk::Device, swapchain: vk::SwapchainKHR, allocator: Allocator)
        => before images::remove_swapchain(it, swapchain);
    vkCreateSampler(
        device: vk::Device, info: &vk::SamplerCreateInfo, allocator: Allocator,
        sampler: Out<vk::Sampler>
    ) -> vk::Result => after it.objects.samplers.add(*sampler.0, samplers::describe(info));
    vkDestroySampler(device: vk::Device, sampler: vk::Sampler, allocator: Allocator)
        => before it.objects.samplers.remove(sampler);

    vkCreateDescriptorSetLayout(
        device: vk::Device, info: &vk::DescriptorSetLayoutCreateInfo, allocator: Allocator,
        layout: Out<vk::DescriptorSetLayout>
    ) -> vk::Result
        => after it.objects.set_layouts.add(*layout.0, SetLayout::new(&it.objects, info));
    vkDestroyDescriptorSetLayout(
        device: vk::Device, layout: vk::DescriptorSetLayout, allocator: Allocator
    ) => before it.objects.set_layouts.remove(layout);
    vkCreatePipelineLayout(
        device: vk::Device, info: &vk::PipelineLayoutCreateInfo, allocator: Allocator,
        layout: Out<vk::PipelineLayout>
    ) -> vk::Result
        => after it.objects.pipeline_layouts.add(*layout.0, PipelineLayout::new(&it.objects, info));
    vkDestroyPipelineLayout(device: vk::Device, layout: vk::PipelineLayout, allocator: Allocator)
        => before it.objects.pipeline_layouts.remove(layout);
    vkCreateDescriptorUpdateTemplate | vkCreateDescriptorUpdateTemplateKHR(
        device: vk::Device, info: &vk::DescriptorUpdateTemplateCreateInfo, allocator: Allocator,
        template: Out<vk::DescriptorUpdateTemplate>
    ) -> vk::Result => after it.objects.templates.add(*template.0, Template::new(info));
    vkDestroyDescriptorUpdateTemplate | vkDestroyDescriptorUpdateTemplateKHR(
        device: vk::Device, template: vk::DescriptorUpdateTemplate, allocator: Allocator
    ) => before it.objects.templates.remove(template);
    vkCreateDescriptorPool(
        device: vk::Device, info: &vk::DescriptorPoolCreateInfo, allocator: Allocator,
        pool: Out<vk::DescriptorPool>
    ) -> vk::Result => after it.objects.descriptor_pools.add(*pool.0, Mutex::default());
    vkResetDescriptorPool(
        device: vk::Device, pool: vk::DescriptorPool, flags: vk::DescriptorPoolResetFlags
    ) -> vk::Result => before descriptors::free_all(&it.objects, pool);
    vkDestroyDescriptorPool(device: vk::Device, pool: vk::DescriptorPool, allocator: Allocator)
        => before { descriptors::free_all(&it.objects, pool); it.objects.descriptor_pools.remove(pool) };
    vkAllocateDescriptorSets(
        device: vk::Device, info: &vk::DescriptorSetAllocateInfo, sets: OutMany<vk::DescriptorSet>
    ) -> vk::Result => after descriptors::allocate(&it.objects, info, sets.0);
    vkFreeDescriptorSets(
        device: vk::Device, pool: vk::DescriptorPool, count: u32, sets: Many<vk::DescriptorSet>
    ) -> vk::Result => before descriptors::free(&it.objects, pool, sets.take(count));
    vkUpdateDescriptorSets(
        device: vk::Device, write_count: u32, writes: Many<vk::WriteDescriptorSet>,
        copy_count: u32, copies: Many<vk::CopyDescriptorSet>
    ) => after descriptors::update(&it.objects, writes.take(write_count), copies.take(copy_count));
    vkUpdateDescriptorSetWithTemplate | vkUpdateDescriptorSetWithTemplateKHR(
        device: vk::Device, set: vk::DescriptorSet, template: vk::DescriptorUpdateTemplate,
        data: *const c_void
    ) => after descriptors::update_with_template(&it.objects, set, template, data);

    vkCreateShaderModule(
        device: vk::Device, info: &vk::ShaderModuleCreateInfo, allocator: Allocator,
        module: Out<vk::ShaderModule>
    ) -> vk::Result
        => after it.objects.modules.add(*module.0, Module::new(info.p_code.cast(), info.code_size));
    vkDestroyShaderModule(device: vk::Device, module: vk::ShaderModule, allocator: Allocator)
        => before it.objects.modules.remove(module);
    // Some may be made though the call fails.
    vkCreateComputePipelines(
        device: vk::Device, cache: vk::PipelineCache, count: u32,
        infos: Many<vk::ComputePipelineCreateInfo>, allocator: Allocator,
        made: OutMany<vk::Pipeline>
    ) -> vk::Result
        => instead {
            let result = next(device, cache, count, infos, allocator, made);
            pipelines::add_pipelines(it, infos.take(count), made.0);
            result
        };
    vkDestroyPipeline(device: vk::Device, pipeline: vk::Pipeline, allocator: Allocator)
        => before it.objects.pipelines.remove(pipeline);
    vkCreateShadersEXT(
        device: vk::Device, count: u32, infos: Many<vk::ShaderCreateInfoEXT>, allocator: Allocator,
        shaders: OutMany<vk::ShaderEXT>
    ) -> vk::Result => after pipelines::add_shaders(it, infos.take(count), shaders.0);
    vkDestroyShaderEXT(device: vk::Device, shader: vk::ShaderEXT, allocator: Allocator)
        => before it.objects.shaders.remove(shader);

    vkSetDebugUtilsObjectNameEXT(
        device: vk::Device, info: &vk::DebugUtilsObjectNameInfoEXT
    ) -> vk::Result
        => after it.objects.set_name(info.object_type, info.object_handle, text(info.p_object_name));
}
