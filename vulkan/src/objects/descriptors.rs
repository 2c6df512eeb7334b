//! Descriptor sets, and the ways to update them.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, DescriptorType as Type};
use parking_lot::Mutex;

use super::Objects;
use super::buffers::{Buffer, BufferView};
use super::images::ImageView;
use super::layouts::{SetLayout, Template};
use super::samplers::Sampler;
use crate::chain::{self, array};

#[derive(Clone)]
pub enum Descriptor {
    Buffer(Arc<Buffer>, Range<u64>),
    Texels(Arc<BufferView>),
    Image {
        view: Option<Arc<ImageView>>,
        layout: vk::ImageLayout,
        sampler: Option<Arc<Sampler>>,
    },
    /// An element of an inline uniform block.
    Byte(u8),
}

impl Descriptor {
    fn is_same(&self, other: &Descriptor) -> bool {
        fn address<T>(object: &Option<Arc<T>>) -> Option<*const T> {
            object.as_ref().map(Arc::as_ptr)
        }
        use Descriptor::*;
        match (self, other) {
            (Buffer(a, these), Buffer(b, those)) => Arc::ptr_eq(a, b) && these == those,
            (Texels(a), Texels(b)) => Arc::ptr_eq(a, b),
            (
                Image {
                    view,
                    layout,
                    sampler,
                },
                Image {
                    view: a,
                    layout: b,
                    sampler: c,
                },
            ) => address(view) == address(a) && layout == b && address(sampler) == address(c),
            (Byte(a), Byte(b)) => a == b,
            _ => false,
        }
    }
}

#[derive(Default)]
pub struct Set {
    pub layout: Arc<SetLayout>,
    /// By binding and element. Those that are null, or were never written, are left out.
    descriptors: BTreeMap<(u32, u32), Descriptor>,
    /// How often each binding has changed.
    versions: BTreeMap<u32, u64>,
}

impl Set {
    /// The elements of a binding that hold something.
    pub fn elements(&self, binding: u32) -> impl Iterator<Item = (u32, &Descriptor)> {
        let all = self.descriptors.range((binding, 0)..=(binding, u32::MAX));
        all.map(|(&(_, element), descriptor)| (element, descriptor))
    }

    pub fn get(&self, binding: u32, element: u32) -> Option<&Descriptor> {
        self.descriptors.get(&(binding, element))
    }

    pub fn version(&self, binding: u32) -> u64 {
        self.versions.get(&binding).copied().unwrap_or_default()
    }

    fn store(&mut self, binding: u32, element: u32, all: impl Iterator<Item = Option<Descriptor>>) {
        let layout = self.layout.clone();
        for (descriptor, slot) in all.zip(layout.slots(binding, element)) {
            let is_same = match descriptor {
                Some(new) => (self.descriptors.insert(slot, new.clone()))
                    .is_some_and(|old| old.is_same(&new)),
                None => self.descriptors.remove(&slot).is_none(),
            };
            if !is_same {
                *self.versions.entry(slot.0).or_default() += 1;
            }
        }
    }

    pub unsafe fn write(&mut self, objects: &Objects, write: &vk::WriteDescriptorSet) {
        let inline = chain::find::<vk::WriteDescriptorSetInlineUniformBlock>(write.p_next);
        let (data, stride): (*const c_void, _) = match Source::of(write.descriptor_type) {
            Source::Buffer => (
                write.p_buffer_info.cast(),
                size_of::<vk::DescriptorBufferInfo>(),
            ),
            Source::Image => (
                write.p_image_info.cast(),
                size_of::<vk::DescriptorImageInfo>(),
            ),
            Source::Texels => (
                write.p_texel_buffer_view.cast(),
                size_of::<vk::BufferView>(),
            ),
            Source::Bytes | Source::Other => (inline.map_or(std::ptr::null(), |it| it.p_data), 1),
        };
        let entry = vk::DescriptorUpdateTemplateEntry {
            dst_binding: write.dst_binding,
            dst_array_element: write.dst_array_element,
            descriptor_count: write.descriptor_count,
            descriptor_type: write.descriptor_type,
            offset: 0,
            stride,
        };
        self.apply(objects, &entry, data);
    }

    pub unsafe fn write_template(
        &mut self,
        objects: &Objects,
        template: &Template,
        data: *const c_void,
    ) {
        for entry in &template.entries {
            self.apply(objects, entry, data);
        }
    }

    unsafe fn apply(
        &mut self,
        objects: &Objects,
        entry: &vk::DescriptorUpdateTemplateEntry,
        data: *const c_void,
    ) {
        if data.is_null() {
            return;
        }
        let source = Source::of(entry.descriptor_type);
        let stride = if source == Source::Bytes {
            1
        } else {
            entry.stride
        };
        let all = (0..entry.descriptor_count as usize).map(|index| {
            source.read(
                objects,
                data.wrapping_byte_add(entry.offset + index * stride),
            )
        });
        self.store(entry.dst_binding, entry.dst_array_element, all);
    }
}

/// What describes one descriptor of a type.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Buffer,
    Image,
    Texels,
    Bytes,
    Other,
}

impl Source {
    pub fn of(kind: Type) -> Source {
        match kind {
            Type::UNIFORM_BUFFER | Type::UNIFORM_BUFFER_DYNAMIC => Source::Buffer,
            Type::STORAGE_BUFFER | Type::STORAGE_BUFFER_DYNAMIC => Source::Buffer,
            Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER => Source::Image,
            Type::SAMPLED_IMAGE | Type::STORAGE_IMAGE => Source::Image,
            Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => Source::Texels,
            Type::INLINE_UNIFORM_BLOCK => Source::Bytes,
            _ => Source::Other,
        }
    }

    /// A handle that the type ignores may be anything, and is only looked up.
    unsafe fn read(self, objects: &Objects, at: *const c_void) -> Option<Descriptor> {
        Some(match self {
            Source::Buffer => {
                let info = at.cast::<vk::DescriptorBufferInfo>().read_unaligned();
                let buffer = objects.buffers.get(info.buffer)?;
                let range = buffer.range(info.offset, info.range);
                Descriptor::Buffer(buffer, range)
            }
            Source::Image => {
                let info = at.cast::<vk::DescriptorImageInfo>().read_unaligned();
                Descriptor::Image {
                    view: objects.image_views.get(info.image_view),
                    layout: info.image_layout,
                    sampler: objects.samplers.get(info.sampler),
                }
            }
            Source::Texels => Descriptor::Texels(
                objects
                    .buffer_views
                    .get(at.cast::<vk::BufferView>().read_unaligned())?,
            ),
            Source::Bytes => Descriptor::Byte(*at.cast()),
            Source::Other => return None,
        })
    }
}

pub unsafe fn allocate(
    objects: &Objects,
    info: &vk::DescriptorSetAllocateInfo,
    handles: *const vk::DescriptorSet,
) {
    let handles = array(handles, info.descriptor_set_count);
    for (&handle, &layout) in handles
        .iter()
        .zip(array(info.p_set_layouts, info.descriptor_set_count))
    {
        let set = Set {
            layout: objects.set_layouts.get(layout).unwrap_or_default(),
            ..Set::default()
        };
        objects.sets.add(handle, Mutex::new(set));
    }
    if let Some(pool) = objects.descriptor_pools.get(info.descriptor_pool) {
        pool.lock().extend(handles);
    }
}

pub fn free(objects: &Objects, pool: vk::DescriptorPool, handles: &[vk::DescriptorSet]) {
    if let Some(pool) = objects.descriptor_pools.get(pool) {
        for handle in handles.iter().filter(|handle| pool.lock().remove(handle)) {
            objects.sets.remove(*handle);
        }
    }
}

pub fn free_all(objects: &Objects, pool: vk::DescriptorPool) {
    if let Some(pool) = objects.descriptor_pools.get(pool) {
        for handle in pool.lock().drain() {
            objects.sets.remove(handle);
        }
    }
}

pub unsafe fn update(
    objects: &Objects,
    writes: &[vk::WriteDescriptorSet],
    copies: &[vk::CopyDescriptorSet],
) {
    for write in writes {
        if let Some(set) = objects.sets.get(write.dst_set) {
            set.lock().write(objects, write);
        }
    }
    for copy in copies {
        let (Some(from), Some(to)) = (
            objects.sets.get(copy.src_set),
            objects.sets.get(copy.dst_set),
        ) else {
            continue;
        };
        // The two may be one set.
        let copied: Vec<_> = {
            let from = from.lock();
            let slots = from.layout.slots(copy.src_binding, copy.src_array_element);
            let slots = slots.take(copy.descriptor_count as usize);
            slots
                .map(|slot| from.descriptors.get(&slot).cloned())
                .collect()
        };
        to.lock()
            .store(copy.dst_binding, copy.dst_array_element, copied.into_iter());
    }
}

pub unsafe fn update_with_template(
    objects: &Objects,
    set: vk::DescriptorSet,
    template: vk::DescriptorUpdateTemplate,
    data: *const c_void,
) {
    if let (Some(set), Some(template)) = (objects.sets.get(set), objects.templates.get(template)) {
        set.lock().write_template(objects, &template, data);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Debian's lavapipe cannot update a set after it is bound.
    #[test]
    fn a_write_spills_over_empty_bindings_and_counts_only_changes() {
        let bindings = [(0, 2), (1, 0), (4, 3), (5, 1)].map(|(number, count)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(number)
                .descriptor_count(count)
        });
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let mut set = Set {
            // SAFETY: the description is valid.
            layout: Arc::new(unsafe { SetLayout::new(&Objects::default(), &info) }),
            ..Set::default()
        };
        let bytes = |all: [u8; 3]| all.into_iter().map(|it| Some(Descriptor::Byte(it)));
        set.store(0, 1, bytes([7, 8, 9]));
        assert_eq!(
            Vec::from_iter(set.descriptors.keys().copied()),
            [(0, 1), (4, 0), (4, 1)]
        );
        set.store(0, 1, bytes([7, 8, 1]));
        assert_eq!([0, 4, 5].map(|binding| set.version(binding)), [1, 3, 0]);
    }
}
