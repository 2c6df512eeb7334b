//! The functions of command buffers.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;

use super::{Allocator, hooks};
use crate::chain::array;
use crate::device::Device;
use crate::record::transfers::Transfer;
use crate::record::{self, Bindings, Counts, barriers};
use crate::trace::{Many, Out, OutMany, Words};
use crate::{Command, Stages, guarded};

type Commands = vk::CommandBuffer;

/// Changes what is bound, if the command is for compute.
fn bind(device: &Device, commands: Commands, is_compute: bool, change: impl FnOnce(&mut Bindings)) {
    if is_compute {
        (device.command_buffers).record(commands, |recording| change(&mut recording.bindings));
    }
}

fn at_compute(point: vk::PipelineBindPoint) -> bool {
    point == vk::PipelineBindPoint::COMPUTE
}

fn has_compute(stages: vk::ShaderStageFlags) -> bool {
    stages.contains(vk::ShaderStageFlags::COMPUTE)
}

fn add(device: &Device, commands: Commands, command: Command) {
    (device.command_buffers).record(commands, |recording| recording.add(command));
}

fn unseen(device: &Device, commands: Commands, name: &'static str, may_order: bool) {
    add(device, commands, Command::Unseen { name, may_order });
}

fn begin_render_pass(device: &Device, commands: Commands) {
    device.has_render_passes.store(true, Relaxed);
    unseen(device, commands, "a render pass", true);
}

fn transfer<'a>(
    device: &'a Device,
    commands: Commands,
    (name, stage): (&'static str, Stages),
    describe: impl FnOnce(Transfer<'a>) -> Transfer<'a>,
) {
    let transfer = describe(Transfer::new(&device.objects, name, stage));
    (device.command_buffers).record(commands, |recording| transfer.add_to(recording));
}

const COPY_BUFFER: (&str, Stages) = ("vkCmdCopyBuffer", Stages::COPY);
const COPY_IMAGE: (&str, Stages) = ("vkCmdCopyImage", Stages::COPY);
const UPLOAD: (&str, Stages) = ("vkCmdCopyBufferToImage", Stages::COPY);
const DOWNLOAD: (&str, Stages) = ("vkCmdCopyImageToBuffer", Stages::COPY);
const BLIT: (&str, Stages) = ("vkCmdBlitImage", Stages::BLIT);
const RESOLVE: (&str, Stages) = ("vkCmdResolveImage", Stages::RESOLVE);

hooks! {
    it, next;

    vkCreateCommandPool(
        device: vk::Device, info: &vk::CommandPoolCreateInfo, allocator: Allocator,
        pool: Out<vk::CommandPool>
    ) -> vk::Result => after it.command_buffers.add_pool(info, *pool.0);
    vkResetCommandPool(
        device: vk::Device, pool: vk::CommandPool, flags: vk::CommandPoolResetFlags
    ) -> vk::Result => after it.command_buffers.reset_pool(it, pool);
    vkDestroyCommandPool(device: vk::Device, pool: vk::CommandPool, allocator: Allocator)
        => before it.command_buffers.remove_pool(it, pool);
    vkAllocateCommandBuffers(
        device: vk::Device, info: &vk::CommandBufferAllocateInfo,
        command_buffers: OutMany<Commands>
    ) -> vk::Result => after it.command_buffers.allocate(info, command_buffers.0);
    vkFreeCommandBuffers(
        device: vk::Device, pool: vk::CommandPool, count: u32, command_buffers: Many<Commands>
    ) => before it.command_buffers.free(it, pool, command_buffers.take(count));
    vkResetCommandBuffer(commands: Commands, flags: vk::CommandBufferResetFlags) -> vk::Result
        => after it.command_buffers.reset(it, commands, vk::CommandBufferUsageFlags::empty());
    vkBeginCommandBuffer(commands: Commands, info: &vk::CommandBufferBeginInfo) -> vk::Result
        => after it.command_buffers.reset(it, commands, info.flags);
    vkEndCommandBuffer(commands: Commands) -> vk::Result
        => before it.command_buffers.record(commands, |recording| recording.end());
    vkCmdExecuteCommands(commands: Commands, count: u32, secondaries: Many<Commands>)
        => instead record::execute(it, commands, secondaries.take(count), |some| {
            next(commands, some.len() as u32, Many(some.as_ptr()))
        });

    vkCmdBindPipeline(commands: Commands, bind_point: vk::PipelineBindPoint, pipeline: vk::Pipeline)
        => before bind(it, commands, at_compute(bind_point), |bound| {
            bound.pipeline = it.objects.pipelines.get(pipeline)
        });
    vkCmdBindShadersEXT(
        commands: Commands, count: u32, stages: Many<vk::ShaderStageFlags>,
        shaders: Many<vk::ShaderEXT>
    )
        => before bind(it, commands, true, |bound| {
            bound.bind_shaders(&it.objects, stages.take(count), shaders.take(count))
        });
    vkCmdBindDescriptorSets(
        commands: Commands, bind_point: vk::PipelineBindPoint, layout: vk::PipelineLayout,
        first_set: u32, set_count: u32, sets: Many<vk::DescriptorSet>, offset_count: u32,
        offsets: Many<u32>
    )
        => before bind(it, commands, at_compute(bind_point), |bound| {
            bound.bind_sets(&it.objects, first_set, sets.take(set_count), offsets.take(offset_count))
        });
    vkCmdBindDescriptorSets2 | vkCmdBindDescriptorSets2KHR(
        commands: Commands, info: &vk::BindDescriptorSetsInfoKHR
    )
        => before bind(it, commands, has_compute(info.stage_flags), |bound| {
            let sets = array(info.p_descriptor_sets, info.descriptor_set_count);
            let offsets = array(info.p_dynamic_offsets, info.dynamic_offset_count);
            bound.bind_sets(&it.objects, info.first_set, sets, offsets);
        });
    vkCmdPushDescriptorSet | vkCmdPushDescriptorSetKHR(
        commands: Commands, bind_point: vk::PipelineBindPoint, layout: vk::PipelineLayout,
        set: u32, count: u32, writes: Many<vk::WriteDescriptorSet>
    )
        => before bind(it, commands, at_compute(bind_point), |bound| {
            bound.push_descriptors(&it.objects, layout, set, writes.take(count))
        });
    vkCmdPushDescriptorSet2 | vkCmdPushDescriptorSet2KHR(
        commands: Commands, info: &vk::PushDescriptorSetInfoKHR
    )
        => before bind(it, commands, has_compute(info.stage_flags), |bound| {
            let writes = array(info.p_descriptor_writes, info.descriptor_write_count);
            bound.push_descriptors(&it.objects, info.layout, info.set, writes);
        });
    vkCmdPushDescriptorSetWithTemplate | vkCmdPushDescriptorSetWithTemplateKHR(
        commands: Commands, template: vk::DescriptorUpdateTemplate, layout: vk::PipelineLayout,
        set: u32, data: *const c_void
    )
        => before bind(it, commands, true, |bound| {
            bound.push_template(&it.objects, template, layout, set, data)
        });
    vkCmdPushDescriptorSetWithTemplate2 | vkCmdPushDescriptorSetWithTemplate2KHR(
        commands: Commands, info: &vk::PushDescriptorSetWithTemplateInfoKHR
    )
        => before bind(it, commands, true, |bound| {
            bound.push_template(&it.objects, info.descriptor_update_template, info.layout, info.set, info.p_data)
        });
    vkCmdPushConstants(
        commands: Commands, layout: vk::PipelineLayout, stages: vk::ShaderStageFlags, offset: u32,
        byte_count: u32, values: Words
    )
        => before bind(it, commands, has_compute(stages), |bound| {
            bound.push_constants(offset, byte_count, values.0)
        });
    vkCmdPushConstants2 | vkCmdPushConstants2KHR(
        commands: Commands, info: &vk::PushConstantsInfoKHR
    )
        => before bind(it, commands, has_compute(info.stage_flags), |bound| {
            bound.push_constants(info.offset, info.size, info.p_values)
        });

    vkCmdDispatch(commands: Commands, x: u32, y: u32, z: u32)
        => instead record::dispatch(it, commands, Counts::Direct { base: [0; 3], groups: [x, y, z] }, || {
            next(commands, x, y, z)
        });
    vkCmdDispatchBase | vkCmdDispatchBaseKHR(
        commands: Commands, base_x: u32, base_y: u32, base_z: u32, x: u32, y: u32, z: u32
    )
        => instead {
            let counts = Counts::Direct { base: [base_x, base_y, base_z], groups: [x, y, z] };
            record::dispatch(it, commands, counts, || next(commands, base_x, base_y, base_z, x, y, z))
        };
    vkCmdDispatchIndirect(commands: Commands, buffer: vk::Buffer, offset: u64)
        => instead record::dispatch(it, commands, Counts::Indirect(buffer, offset), || {
            next(commands, buffer, offset)
        });
    vkCmdDispatchIndirect2KHR(commands: Commands, info: *const c_void)
        => instead record::dispatch(it, commands, Counts::Hidden("its counts lie at a device address"), || {
            next(commands, info)
        });
    vkCmdExecuteGeneratedCommandsEXT(
        commands: Commands, is_preprocessed: vk::Bool32, info: *const c_void
    ) => instead record::generated(it, commands, || next(commands, is_preprocessed, info));
    vkCmdBeginConditionalRenderingEXT(
        commands: Commands, info: &vk::ConditionalRenderingBeginInfoEXT
    )
        => before it.command_buffers.record(commands, |recording| {
            recording.condition = Some((info.buffer, info.offset, info.flags))
        });
    vkCmdEndConditionalRenderingEXT(commands: Commands)
        => before it.command_buffers.record(commands, |recording| recording.condition = None);

    vkCmdPipelineBarrier(
        commands: Commands, src_stages: vk::PipelineStageFlags, dst_stages: vk::PipelineStageFlags,
        flags: vk::DependencyFlags,
        memory_count: u32, memory: Many<vk::MemoryBarrier>,
        buffer_count: u32, buffers: Many<vk::BufferMemoryBarrier>,
        image_count: u32, images: Many<vk::ImageMemoryBarrier>
    ) => before {
        let (memory, buffers) = (memory.take(memory_count), buffers.take(buffer_count));
        let (stages, images) = ([src_stages, dst_stages], images.take(image_count));
        let barriers = barriers::of_old_form(&it.objects, stages, memory, buffers, images);
        add(it, commands, Command::Barrier(barriers));
    };
    vkCmdPipelineBarrier2 | vkCmdPipelineBarrier2KHR(commands: Commands, info: &vk::DependencyInfo)
        => instead {
            guarded(|| add(it, commands, Command::Barrier(barriers::of_dependencies(&it.objects, &[*info]))));
            barriers::with_plain_families(it, commands, info, |info| next(commands, info))
        };
    vkCmdSetEvent(commands: Commands, event: vk::Event, stages: vk::PipelineStageFlags)
        => before it.command_buffers.record(commands, |recording| {
            recording.set_event(event, barriers::stages(stages))
        });
    vkCmdSetEvent2 | vkCmdSetEvent2KHR(
        commands: Commands, event: vk::Event, info: &vk::DependencyInfo
    )
        => before it.command_buffers.record(commands, |recording| {
            recording.set_event_with(&it.objects, event, info)
        });
    vkCmdResetEvent(commands: Commands, event: vk::Event, stages: vk::PipelineStageFlags);
    vkCmdResetEvent2 | vkCmdResetEvent2KHR(commands: Commands, event: vk::Event, stages: Stages);
    vkCmdWaitEvents(
        commands: Commands, event_count: u32, events: Many<vk::Event>,
        src_stages: vk::PipelineStageFlags, dst_stages: vk::PipelineStageFlags,
        memory_count: u32, memory: Many<vk::MemoryBarrier>,
        buffer_count: u32, buffers: Many<vk::BufferMemoryBarrier>,
        image_count: u32, images: Many<vk::ImageMemoryBarrier>
    ) => before {
        let (memory, buffers) = (memory.take(memory_count), buffers.take(buffer_count));
        let (stages, images) = ([src_stages, dst_stages], images.take(image_count));
        let barriers = barriers::of_old_form(&it.objects, stages, memory, buffers, images);
        it.command_buffers.record(commands, |recording| recording.wait_events(events.take(event_count), barriers));
    };
    vkCmdWaitEvents2 | vkCmdWaitEvents2KHR(
        commands: Commands, count: u32, events: Many<vk::Event>, infos: Many<vk::DependencyInfo>
    )
        => before {
            let barriers = barriers::of_dependencies(&it.objects, infos.take(count));
            it.command_buffers.record(commands, |recording| recording.wait_events(events.take(count), barriers));
        };

    vkCmdFillBuffer(commands: Commands, buffer: vk::Buffer, offset: u64, size: u64, value: u32)
        => before transfer(it, commands, ("vkCmdFillBuffer", Stages::CLEAR), |t| {
            t.fill(buffer, offset, size)
        });
    vkCmdUpdateBuffer(
        commands: Commands, buffer: vk::Buffer, offset: u64, byte_count: u64, data: Words
    )
        => before transfer(it, commands, ("vkCmdUpdateBuffer", Stages::CLEAR), |t| {
            t.fill(buffer, offset, byte_count)
        });
    vkCmdClearColorImage(
        commands: Commands, image: vk::Image, layout: vk::ImageLayout, color: *const c_void,
        count: u32, ranges: Many<vk::ImageSubresourceRange>
    )
        => before transfer(it, commands, ("vkCmdClearColorImage", Stages::CLEAR), |t| {
            t.clear(image, ranges.take(count))
        });
    vkCmdClearDepthStencilImage(
        commands: Commands, image: vk::Image, layout: vk::ImageLayout, value: *const c_void,
        count: u32, ranges: Many<vk::ImageSubresourceRange>
    )
        => before transfer(it, commands, ("vkCmdClearDepthStencilImage", Stages::CLEAR), |t| {
            t.clear(image, ranges.take(count))
        });
    vkCmdCopyBuffer(
        commands: Commands, src: vk::Buffer, dst: vk::Buffer, count: u32,
        regions: Many<vk::BufferCopy>
    )
        => before transfer(it, commands, COPY_BUFFER, |t| {
            t.copy_buffer(src, dst, regions.take(count))
        });
    vkCmdCopyBuffer2 | vkCmdCopyBuffer2KHR(commands: Commands, info: &vk::CopyBufferInfo2)
        => before transfer(it, commands, COPY_BUFFER, |t| {
            t.copy_buffer(info.src_buffer, info.dst_buffer, array(info.p_regions, info.region_count))
        });
    vkCmdCopyImage(
        commands: Commands, src: vk::Image, src_layout: vk::ImageLayout, dst: vk::Image,
        dst_layout: vk::ImageLayout, count: u32, regions: Many<vk::ImageCopy>
    ) => before transfer(it, commands, COPY_IMAGE, |t| t.copy_image(src, dst, regions.take(count)));
    vkCmdCopyImage2 | vkCmdCopyImage2KHR(commands: Commands, info: &vk::CopyImageInfo2)
        => before transfer(it, commands, COPY_IMAGE, |t| {
            t.copy_image(info.src_image, info.dst_image, array(info.p_regions, info.region_count))
        });
    vkCmdCopyBufferToImage(
        commands: Commands, src: vk::Buffer, dst: vk::Image, layout: vk::ImageLayout, count: u32,
        regions: Many<vk::BufferImageCopy>
    ) => before transfer(it, commands, UPLOAD, |t| t.upload(src, dst, regions.take(count)));
    vkCmdCopyBufferToImage2 | vkCmdCopyBufferToImage2KHR(
        commands: Commands, info: &vk::CopyBufferToImageInfo2
    )
        => before transfer(it, commands, UPLOAD, |t| {
            t.upload(info.src_buffer, info.dst_image, array(info.p_regions, info.region_count))
        });
    vkCmdCopyImageToBuffer(
        commands: Commands, src: vk::Image, layout: vk::ImageLayout, dst: vk::Buffer, count: u32,
        regions: Many<vk::BufferImageCopy>
    ) => before transfer(it, commands, DOWNLOAD, |t| t.download(src, dst, regions.take(count)));
    vkCmdCopyImageToBuffer2 | vkCmdCopyImageToBuffer2KHR(
        commands: Commands, info: &vk::CopyImageToBufferInfo2
    )
        => before transfer(it, commands, DOWNLOAD, |t| {
            t.download(info.src_image, info.dst_buffer, array(info.p_regions, info.region_count))
        });
    vkCmdBlitImage(
        commands: Commands, src: vk::Image, src_layout: vk::ImageLayout, dst: vk::Image,
        dst_layout: vk::ImageLayout, count: u32, regions: Many<vk::ImageBlit>, filter: vk::Filter
    ) => before transfer(it, commands, BLIT, |t| t.blit(src, dst, regions.take(count)));
    vkCmdBlitImage2 | vkCmdBlitImage2KHR(commands: Commands, info: &vk::BlitImageInfo2)
        => before transfer(it, commands, BLIT, |t| {
            t.blit(info.src_image, info.dst_image, array(info.p_regions, info.region_count))
        });
    vkCmdResolveImage(
        commands: Commands, src: vk::Image, src_layout: vk::ImageLayout, dst: vk::Image,
        dst_layout: vk::ImageLayout, count: u32, regions: Many<vk::ImageResolve>
    ) => before transfer(it, commands, RESOLVE, |t| t.resolve(dst, regions.take(count)));
    vkCmdResolveImage2 | vkCmdResolveImage2KHR(commands: Commands, info: &vk::ResolveImageInfo2)
        => before transfer(it, commands, RESOLVE, |t| {
            t.resolve(info.dst_image, array(info.p_regions, info.region_count))
        });

    // The size of a result depends on its pool, which is not tracked.
    vkCmdCopyQueryPoolResults(
        commands: Commands, pool: vk::QueryPool, first: u32, count: u32, buffer: vk::Buffer,
        offset: u64, stride: u64, flags: vk::QueryResultFlags
    ) => before unseen(it, commands, "vkCmdCopyQueryPoolResults", false);
    vkCmdBeginRenderPass(commands: Commands, info: *const c_void, contents: vk::SubpassContents)
        => before begin_render_pass(it, commands);
    vkCmdBeginRenderPass2 | vkCmdBeginRenderPass2KHR(
        commands: Commands, info: *const c_void, subpass: *const c_void
    ) => before begin_render_pass(it, commands);
    vkCmdBeginRendering | vkCmdBeginRenderingKHR(commands: Commands, info: *const c_void)
        => before unseen(it, commands, "a render pass", false);
}
