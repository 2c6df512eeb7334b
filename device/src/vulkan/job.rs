//! One dispatch of a snapshot. Each of its memories is a buffer that the host can map.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use ash::{Device as Api, vk};
use clstep_ir::Binding;
use clstep_launch::{Arg, Snapshot};
use clstep_spirv::shader::{Resource, ResourceKind};

use super::addresses::Relocation;
use super::context::{Context, Objects};
use super::images::Transfer;
use super::shader::Shader;

pub(super) struct Job<'a> {
    pub context: &'a Arc<Context>,
    pub objects: Objects,
    /// One for each memory.
    pub buffers: Vec<vk::Buffer>,
    pub transfers: Vec<Transfer>,
}

/// Gives the memories as the dispatch leaves them.
pub(super) fn run(shader: &Shader, snapshot: &Snapshot) -> Result<Vec<Vec<u8>>> {
    let job = Job {
        context: &shader.context,
        objects: Objects::default(),
        buffers: Vec::new(),
        transfers: Vec::new(),
    };
    // SAFETY: the shader's handles are its context's, and the job makes all others.
    unsafe { job.run(shader, snapshot) }
}

impl Job<'_> {
    unsafe fn run(mut self, shader: &Shader, snapshot: &Snapshot) -> Result<Vec<Vec<u8>>> {
        let (api, limits) = (&self.context.api, &self.context.limits);
        let dispatch = snapshot
            .dispatch
            .as_ref()
            .context("Vulkan runs only shaders")?;
        let most = limits.max_compute_work_group_count;
        ensure!(
            (0..3).all(|at| dispatch.groups[at].saturating_add(dispatch.base[at]) <= most[at]),
            "the device dispatches at most {most:?} groups"
        );
        let (mut mappings, is_addressed) = (Vec::new(), !snapshot.addressed.is_empty());
        for memory in &snapshot.memories {
            let start = self.add_buffer(memory.bytes.len() as u64, is_addressed)?;
            mappings.push(std::slice::from_raw_parts_mut(start, memory.bytes.len()));
        }
        let relocation = Relocation::new(&snapshot.addressed, |memory| {
            api.get_buffer_device_address(
                &vk::BufferDeviceAddressInfo::default().buffer(self.buffers[memory]),
            )
        });
        for (mapping, memory) in mappings.iter_mut().zip(&snapshot.memories) {
            mapping.copy_from_slice(&relocation.for_device(&memory.bytes));
        }

        let args = dispatch.bindings.iter().zip(&snapshot.args);
        let args =
            args.map(|(&binding, arg)| ((binding, matches!(arg, Arg::VulkanSampler(_))), arg));
        let args: Arguments = args.collect();
        let sets = self.describe(shader, &args)?;
        let commands = self.begin()?;
        self.upload_images(commands);
        let point = vk::PipelineBindPoint::COMPUTE;
        api.cmd_bind_pipeline(commands, point, shader.pipeline);
        if !sets.is_empty() {
            api.cmd_bind_descriptor_sets(commands, point, shader.layout, 0, &sets, &[]);
        }
        if let Some(Arg::Value(bytes)) = args.get(&(Binding::PushConstants, false)) {
            let mut bytes = relocation.for_device(bytes).into_owned();
            bytes.resize(bytes.len().next_multiple_of(4), 0);
            api.cmd_push_constants(
                commands,
                shader.layout,
                vk::ShaderStageFlags::COMPUTE,
                0,
                &bytes,
            );
        }
        let ([x, y, z], [width, height, depth]) = (dispatch.base, dispatch.groups);
        api.cmd_dispatch_base(commands, x, y, z, width, height, depth);
        self.barrier(commands, &[]);
        self.download_images(commands);
        self.finish(commands).context("it failed on the device")?;
        Ok(mappings
            .iter()
            .map(|it| relocation.for_emulator(it).into_owned())
            .collect())
    }

    /// Gives its mapping.
    unsafe fn add_buffer(&mut self, size: u64, is_addressed: bool) -> Result<*mut u8> {
        use vk::{BufferUsageFlags as Usage, MemoryPropertyFlags as Property};
        let (context, api) = (self.context, &self.context.api);
        let mut usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::STORAGE_BUFFER
            | Usage::UNIFORM_BUFFER;
        usage |= Usage::STORAGE_TEXEL_BUFFER | Usage::UNIFORM_TEXEL_BUFFER;
        if is_addressed {
            usage |= Usage::SHADER_DEVICE_ADDRESS;
        }
        let info = vk::BufferCreateInfo::default()
            .size(size.max(1))
            .usage(usage);
        let buffer =
            (self.objects).keep(context, api.create_buffer(&info, None), Api::destroy_buffer)?;
        let mappable = Property::HOST_VISIBLE | Property::HOST_COHERENT;
        let needs = api.get_buffer_memory_requirements(buffer);
        let wishes = [mappable | Property::HOST_CACHED, mappable];
        let memory = self.allocate(needs, &wishes, is_addressed)?;
        api.bind_buffer_memory(buffer, memory, 0)?;
        self.buffers.push(buffer);
        Ok(api
            .map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?
            .cast())
    }

    /// Memory with the first of these sets of properties that the device has.
    pub unsafe fn allocate(
        &mut self,
        needs: vk::MemoryRequirements,
        wishes: &[vk::MemoryPropertyFlags],
        is_addressed: bool,
    ) -> Result<vk::DeviceMemory> {
        let fitting = |&wish: &vk::MemoryPropertyFlags| {
            let mut types = (0..).zip(self.context.memory.memory_types_as_slice());
            types.find(|(index, it)| {
                needs.memory_type_bits >> index & 1 == 1 && it.property_flags.contains(wish)
            })
        };
        let (index, _) = wishes
            .iter()
            .find_map(fitting)
            .context("the device has no fitting memory")?;
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let mut info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(index);
        if is_addressed {
            info = info.push_next(&mut flags);
        }
        let created = self.context.api.allocate_memory(&info, None);
        self.objects.keep(self.context, created, Api::free_memory)
    }

    unsafe fn describe(
        &mut self,
        shader: &Shader,
        args: &Arguments,
    ) -> Result<Vec<vk::DescriptorSet>> {
        if shader.sets.is_empty() {
            return Ok(Vec::new());
        }
        let (context, api) = (self.context, &self.context.api);
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(shader.sets.len() as u32)
            .pool_sizes(&shader.sizes);
        let created = api.create_descriptor_pool(&info, None);
        let pool = (self.objects).keep(context, created, Api::destroy_descriptor_pool)?;
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(pool)
            .set_layouts(&shader.sets);
        let sets = api.allocate_descriptor_sets(&info)?;
        for (resource, size) in shader.interface.resources.iter().zip(&shader.sizes) {
            let (set, binding) = (resource.set, resource.binding);
            for element in 0..size.descriptor_count {
                let write = (vk::WriteDescriptorSet::default().dst_set(sets[set as usize]))
                    .dst_binding(binding)
                    .dst_array_element(element)
                    .descriptor_type(size.ty);
                let place = Binding::Descriptor {
                    set,
                    binding,
                    element,
                };
                let [arg, sampler] = [false, true].map(|it| args.get(&(place, it)).copied());
                let written = self.write(write, resource, arg.unwrap_or(&Arg::Null), sampler);
                written.with_context(|| format!("binding {binding} of set {set}"))?;
            }
        }
        Ok(sets)
    }

    unsafe fn write(
        &mut self,
        write: vk::WriteDescriptorSet,
        resource: &Resource,
        arg: &Arg,
        sampler: Option<&Arg>,
    ) -> Result<()> {
        let (context, limits) = (self.context, &self.context.limits);
        let is_null = arg.window().is_none_or(|(_, bytes)| bytes.is_empty());
        ensure!(
            !is_null || context.has_null_descriptors || resource.kind == ResourceKind::Sampler,
            "it is empty, and the device has no null descriptors"
        );
        let (alignment, most) = match resource.kind {
            ResourceKind::StorageBuffer => (
                limits.min_storage_buffer_offset_alignment,
                limits.max_storage_buffer_range,
            ),
            ResourceKind::UniformBuffer => (
                limits.min_uniform_buffer_offset_alignment,
                limits.max_uniform_buffer_range,
            ),
            ResourceKind::UniformTexelBuffer(_) | ResourceKind::StorageTexelBuffer(_) => {
                let view = [self.texel_view(arg)?];
                context
                    .api
                    .update_descriptor_sets(&[write.texel_buffer_view(&view)], &[]);
                return Ok(());
            }
            _ => {
                let image = [self.image_descriptor(resource, arg, sampler)?];
                context
                    .api
                    .update_descriptor_sets(&[write.image_info(&image)], &[]);
                return Ok(());
            }
        };
        let mut info = [vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE)];
        if let Some((memory, bytes)) = arg.window().filter(|_| !is_null) {
            let (offset, range) = (bytes.start as u64, bytes.len() as u64);
            ensure!(
                offset.is_multiple_of(alignment),
                "the device needs its offset of {offset} to be a multiple of {alignment}"
            );
            ensure!(
                range <= most.into(),
                "the device binds at most {most} bytes there"
            );
            info[0] = vk::DescriptorBufferInfo {
                buffer: self.buffers[memory],
                offset,
                range,
            };
        }
        context
            .api
            .update_descriptor_sets(&[write.buffer_info(&info)], &[]);
        Ok(())
    }

    unsafe fn begin(&mut self) -> Result<vk::CommandBuffer> {
        let (context, api) = (self.context, &self.context.api);
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(context.family);
        let pool = (self.objects).keep(
            context,
            api.create_command_pool(&info, None),
            Api::destroy_command_pool,
        )?;
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .command_buffer_count(1);
        let commands = api.allocate_command_buffers(&info)?[0];
        api.begin_command_buffer(commands, &Default::default())?;
        Ok(commands)
    }

    /// Orders all that is recorded against all that follows, and against the host.
    pub unsafe fn barrier(&self, commands: vk::CommandBuffer, images: &[vk::ImageMemoryBarrier]) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let all = (vk::MemoryBarrier::default().src_access_mask(Access::MEMORY_WRITE))
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE);
        let (from, to) = (Stage::ALL_COMMANDS, Stage::ALL_COMMANDS | Stage::HOST);
        (self.context.api).cmd_pipeline_barrier(
            commands,
            from,
            to,
            Default::default(),
            &[all],
            &[],
            images,
        );
    }

    unsafe fn finish(&self, commands: vk::CommandBuffer) -> Result<()> {
        let (api, queue, all) = (&self.context.api, self.context.queue.lock(), [commands]);
        self.barrier(commands, &[]);
        api.end_command_buffer(commands)?;
        api.queue_submit(
            *queue,
            &[vk::SubmitInfo::default().command_buffers(&all)],
            vk::Fence::null(),
        )?;
        Ok(api.queue_wait_idle(*queue)?)
    }
}

/// By where each is bound, and whether it is a sampler.
type Arguments<'a> = HashMap<(Binding, bool), &'a Arg>;
