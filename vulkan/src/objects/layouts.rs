//! The layouts of descriptor sets and pipelines, and update templates.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk::{self, DescriptorBindingFlags as Flags, DescriptorType as Type};

use super::Objects;
use super::samplers::Sampler;
use crate::chain::{self, array};

#[derive(Default)]
pub struct SetLayout {
    pub bindings: BTreeMap<u32, LayoutBinding>,
    /// How many dynamic offsets a set takes.
    pub dynamic_count: usize,
    pub is_in_buffer: bool,
}

pub struct LayoutBinding {
    pub kind: Type,
    /// Of an inline block, its bytes.
    pub count: u32,
    pub flags: Flags,
    /// Empty, unless they are immutable.
    pub samplers: Vec<Option<Arc<Sampler>>>,
    /// Which of the set's dynamic offsets is that of its first element.
    pub first_dynamic: Option<usize>,
}

pub struct PipelineLayout {
    pub sets: Vec<Arc<SetLayout>>,
}

pub struct Template {
    pub entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    /// Where it pushes descriptors, if that is what it is for.
    pub bind_point: vk::PipelineBindPoint,
}

impl LayoutBinding {
    /// Whether its descriptors may change after a dispatch has been recorded.
    pub fn may_change(&self) -> bool {
        (self.flags).intersects(Flags::UPDATE_AFTER_BIND | Flags::UPDATE_UNUSED_WHILE_PENDING)
    }

    /// Whether it may hold what a shader must not use.
    pub fn may_be_stale(&self) -> bool {
        self.may_change() || self.flags.contains(Flags::PARTIALLY_BOUND)
    }
}

impl SetLayout {
    pub unsafe fn new(objects: &Objects, info: &vk::DescriptorSetLayoutCreateInfo) -> SetLayout {
        let flags = chain::find::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>(info.p_next);
        let flags = flags.map_or(&[][..], |it| array(it.p_binding_flags, it.binding_count));
        let mut layout = SetLayout {
            is_in_buffer: (info.flags)
                .contains(vk::DescriptorSetLayoutCreateFlags::DESCRIPTOR_BUFFER_EXT),
            ..SetLayout::default()
        };
        for (at, given) in array(info.p_bindings, info.binding_count)
            .iter()
            .enumerate()
        {
            let samplers = match given.descriptor_type {
                Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER => {
                    array(given.p_immutable_samplers, given.descriptor_count)
                }
                _ => &[],
            };
            let binding = LayoutBinding {
                kind: given.descriptor_type,
                count: given.descriptor_count,
                flags: flags.get(at).copied().unwrap_or_default(),
                samplers: samplers
                    .iter()
                    .map(|&it| objects.samplers.get(it))
                    .collect(),
                first_dynamic: None,
            };
            layout.bindings.insert(given.binding, binding);
        }
        for binding in layout.bindings.values_mut() {
            if let Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC = binding.kind {
                binding.first_dynamic = Some(layout.dynamic_count);
                layout.dynamic_count += binding.count as usize;
            }
        }
        layout
    }

    /// Each binding and element from one onwards. An update spills into the bindings that follow.
    pub fn slots(&self, binding: u32, element: u32) -> impl Iterator<Item = (u32, u32)> {
        let mut skipped = element;
        self.bindings
            .range(binding..)
            .flat_map(move |(&number, binding)| {
                let first = skipped.min(binding.count);
                skipped -= first;
                (first..binding.count).map(move |element| (number, element))
            })
    }
}

impl PipelineLayout {
    pub unsafe fn new(objects: &Objects, info: &vk::PipelineLayoutCreateInfo) -> PipelineLayout {
        let sets = array(info.p_set_layouts, info.set_layout_count).iter();
        PipelineLayout {
            sets: sets
                .map(|&it| objects.set_layouts.get(it).unwrap_or_default())
                .collect(),
        }
    }
}

impl Template {
    pub unsafe fn new(info: &vk::DescriptorUpdateTemplateCreateInfo) -> Template {
        Template {
            entries: array(
                info.p_descriptor_update_entries,
                info.descriptor_update_entry_count,
            )
            .to_vec(),
            bind_point: info.pipeline_bind_point,
        }
    }
}
