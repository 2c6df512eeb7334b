//! A compute pipeline.

use std::ffi::CString;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use ash::vk;
use clstep_launch::{Outcome, Snapshot, Spirv};
use clstep_spirv::shader::{self, Count, Interface, Resource, ResourceKind};

use super::context::{Context, Objects};
use super::job;
use crate::device::{DeviceProgram, Placement};

pub(super) struct Shader {
    pub context: Arc<Context>,
    pub interface: Interface,
    pub pipeline: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub sets: Vec<vk::DescriptorSetLayout>,
    /// One for each resource.
    pub sizes: Vec<vk::DescriptorPoolSize>,
    sub_group_size: u32,
    _objects: Objects,
}

impl Shader {
    pub fn new(context: Arc<Context>, spirv: Spirv) -> Result<Shader> {
        let interface = shader::reflect_words(
            &spirv.words,
            spirv.shader.entry.as_deref(),
            &spirv.constants,
        )?;
        // SAFETY: the handles are made there, and the module is one that the emulator has read.
        unsafe { Shader::create(context, &spirv, interface) }
            .context("the device cannot build the shader")
    }

    unsafe fn create(context: Arc<Context>, spirv: &Spirv, interface: Interface) -> Result<Shader> {
        use ash::Device as Api;
        check_limits(&context, spirv, &interface)?;
        let (api, mut objects, stage) = (
            &context.api,
            Objects::default(),
            vk::ShaderStageFlags::COMPUTE,
        );
        let size = |resource: &Resource| {
            Ok(vk::DescriptorPoolSize {
                ty: descriptor_type(resource.kind)?,
                descriptor_count: match resource.count {
                    Count::One => 1,
                    Count::Array(count) => count,
                    Count::Runtime => *(spirv.shader.descriptor_counts)
                        .get(&(resource.set, resource.binding))
                        .unwrap_or(&1),
                },
            })
        };
        let sizes: Vec<_> = interface
            .resources
            .iter()
            .map(size)
            .collect::<Result<_>>()?;
        let mut sets = Vec::new();
        for set in 0..interface.resources.last().map_or(0, |it| it.set + 1) {
            let own = interface
                .resources
                .iter()
                .zip(&sizes)
                .filter(|it| it.0.set == set);
            let bindings = Vec::from_iter(own.map(|(resource, size)| {
                (vk::DescriptorSetLayoutBinding::default().binding(resource.binding))
                    .descriptor_type(size.ty)
                    .descriptor_count(size.descriptor_count)
                    .stage_flags(stage)
            }));
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let created = api.create_descriptor_set_layout(&info, None);
            sets.push(objects.keep(&context, created, Api::destroy_descriptor_set_layout)?);
        }
        let ranges =
            Vec::from_iter(
                interface
                    .push_constants
                    .iter()
                    .map(|it| vk::PushConstantRange {
                        stage_flags: stage,
                        offset: 0,
                        size: it.size.next_multiple_of(4),
                    }),
            );
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&ranges);
        let created = api.create_pipeline_layout(&info, None);
        let layout = objects.keep(&context, created, Api::destroy_pipeline_layout)?;
        let created = api.create_shader_module(
            &vk::ShaderModuleCreateInfo::default().code(&spirv.words),
            None,
        );
        let module = objects.keep(&context, created, Api::destroy_shader_module)?;

        let (mut entries, mut data) = (Vec::new(), Vec::new());
        for constant in &interface.constants {
            if let Some(bytes) = spirv.constants.get(&constant.id) {
                let size = match constant.scalar {
                    clstep_ir::Scalar::Bool => size_of::<vk::Bool32>(),
                    scalar => scalar.size() as usize,
                };
                let offset = data.len() as u32;
                entries.push(vk::SpecializationMapEntry {
                    constant_id: constant.id,
                    offset,
                    size,
                });
                data.extend(bytes.iter().copied().chain([0; 8]).take(8));
            }
        }
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(&data);
        let entry = CString::new(&*interface.entry)?;
        let mut stage = (vk::PipelineShaderStageCreateInfo::default().stage(stage))
            .module(module)
            .name(&entry)
            .specialization_info(&constants);
        let sub_group_size = spirv
            .shader
            .sub_group_size
            .unwrap_or(context.sub_group_size);
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(sub_group_size);
        if sub_group_size != context.sub_group_size {
            ensure!(
                context.sub_group_sizes.contains(&sub_group_size),
                "it requires subgroups of {sub_group_size}, but the device's have {}",
                context.sub_group_size
            );
            stage = stage.push_next(&mut required);
        }
        let flags = vk::PipelineCreateFlags::DISPATCH_BASE;
        let info = vk::ComputePipelineCreateInfo::default()
            .flags(flags)
            .stage(stage)
            .layout(layout);
        let created = api.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
        let created = created.map(|all| all[0]).map_err(|(_, error)| error);
        Ok(Shader {
            pipeline: objects.keep(&context, created, Api::destroy_pipeline)?,
            context,
            interface,
            layout,
            sets,
            sizes,
            sub_group_size,
            _objects: objects,
        })
    }
}

/// A driver checks none of these, and may crash on them.
fn check_limits(context: &Context, spirv: &Spirv, interface: &Interface) -> Result<()> {
    let (limits, [x, y, z]) = (&context.limits, interface.group_size.map(u64::from));
    let mut sizes = interface
        .group_size
        .iter()
        .zip(limits.max_compute_work_group_size);
    ensure!(
        sizes.all(|(&size, most)| size <= most)
            && x * y * z <= limits.max_compute_work_group_invocations.into(),
        "its groups of {x} by {y} by {z} are too large for it"
    );
    let (size, most) = (
        interface.push_constants.as_ref().map_or(0, |it| it.size),
        limits.max_push_constants_size,
    );
    ensure!(
        size <= most,
        "it has {size} bytes of push constants, and the limit is {most}"
    );
    let most = limits.max_bound_descriptor_sets;
    ensure!(
        interface.resources.iter().all(|it| it.set < most),
        "it has more than {most} descriptor sets"
    );
    let newest = [3, 3, 5, 6][vk::api_version_minor(context.version).min(3) as usize];
    let minor = spirv.words[1] >> 8 & 0xff;
    ensure!(
        minor <= newest,
        "it is SPIR-V 1.{minor}, and the device takes only 1.{newest}"
    );
    Ok(())
}

fn descriptor_type(kind: ResourceKind) -> Result<vk::DescriptorType> {
    use vk::DescriptorType as Type;
    Ok(match kind {
        ResourceKind::StorageBuffer => Type::STORAGE_BUFFER,
        ResourceKind::UniformBuffer => Type::UNIFORM_BUFFER,
        ResourceKind::Sampler => Type::SAMPLER,
        ResourceKind::SampledImage(_) => Type::SAMPLED_IMAGE,
        ResourceKind::CombinedImageSampler(_) => Type::COMBINED_IMAGE_SAMPLER,
        ResourceKind::StorageImage(_) => Type::STORAGE_IMAGE,
        ResourceKind::UniformTexelBuffer(_) => Type::UNIFORM_TEXEL_BUFFER,
        ResourceKind::StorageTexelBuffer(_) => Type::STORAGE_TEXEL_BUFFER,
        ResourceKind::Other(name) => bail!("clstep cannot bind {name}"),
    })
}

/// Robust access is always on, so buffers need no margins. A driver prints nothing.
impl DeviceProgram for Shader {
    fn run(&self, snapshot: &Snapshot, _: Placement) -> Result<Vec<Vec<u8>>> {
        job::run(self, snapshot)
    }

    fn run_with_prints(&self, snapshot: &Snapshot, placement: Placement) -> Result<Outcome> {
        let memories = self.run(snapshot, placement)?;
        Ok(Outcome {
            memories,
            printed: None,
        })
    }

    fn sub_group_size(&self, _: &str, _: &[u64]) -> Option<u32> {
        Some(self.sub_group_size)
    }
}
