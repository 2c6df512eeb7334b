//! What a command buffer has bound for compute.
//!
//! A valid program binds again whatever a change of layout has disturbed, so nothing is unbound.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;

use crate::chain::array;
use crate::objects::Objects;
use crate::objects::descriptors::Set;
use crate::objects::pipelines::Pipeline;

#[derive(Default)]
pub struct Bindings {
    pub pipeline: Option<Arc<Pipeline>>,
    pub(super) sets: BTreeMap<u32, BoundSet>,
    pub(super) push_constants: Vec<u8>,
}

#[derive(Default)]
pub(super) struct BoundSet {
    pub set: Arc<Mutex<Set>>,
    pub dynamic_offsets: Vec<u32>,
    is_pushed: bool,
}

impl Bindings {
    pub fn bind_shaders(
        &mut self,
        objects: &Objects,
        stages: &[vk::ShaderStageFlags],
        shaders: &[vk::ShaderEXT],
    ) {
        if let Some(at) = stages
            .iter()
            .position(|&it| it == vk::ShaderStageFlags::COMPUTE)
        {
            self.pipeline = shaders.get(at).and_then(|&it| objects.shaders.get(it));
        }
    }

    pub fn bind_sets(
        &mut self,
        objects: &Objects,
        first: u32,
        sets: &[vk::DescriptorSet],
        mut offsets: &[u32],
    ) {
        for (number, &handle) in (first..).zip(sets) {
            let set = objects.sets.get(handle).unwrap_or_default();
            let count = set.lock().layout.dynamic_count;
            let bound = BoundSet {
                set,
                dynamic_offsets: offsets.split_off(..count).unwrap_or_default().to_vec(),
                is_pushed: false,
            };
            self.sets.insert(number, bound);
        }
    }

    pub unsafe fn push_descriptors(
        &mut self,
        objects: &Objects,
        layout: vk::PipelineLayout,
        set: u32,
        writes: &[vk::WriteDescriptorSet],
    ) {
        let mut set = self.pushed_set(objects, layout, set).lock();
        for write in writes {
            set.write(objects, write);
        }
    }

    pub unsafe fn push_template(
        &mut self,
        objects: &Objects,
        template: vk::DescriptorUpdateTemplate,
        layout: vk::PipelineLayout,
        set: u32,
        data: *const c_void,
    ) {
        if let Some(template) = objects.templates.get(template)
            && template.bind_point == vk::PipelineBindPoint::COMPUTE
        {
            (self.pushed_set(objects, layout, set).lock()).write_template(objects, &template, data);
        }
    }

    /// What was pushed before stays, unless another set has been bound there.
    fn pushed_set(
        &mut self,
        objects: &Objects,
        layout: vk::PipelineLayout,
        number: u32,
    ) -> &Mutex<Set> {
        let bound = self.sets.entry(number).or_default();
        if !bound.is_pushed {
            *bound = BoundSet {
                is_pushed: true,
                ..BoundSet::default()
            };
        }
        let layout = objects.pipeline_layouts.get(layout);
        let layout = layout.and_then(|it| it.sets.get(number as usize).cloned());
        bound.set.lock().layout = layout.unwrap_or_default();
        &bound.set
    }

    pub unsafe fn push_constants(&mut self, offset: u32, size: u32, values: *const c_void) {
        let values = array(values.cast::<u8>(), size);
        let end = offset as usize + values.len();
        self.push_constants
            .resize(end.max(self.push_constants.len()), 0);
        self.push_constants[offset as usize..end].copy_from_slice(values);
    }
}
