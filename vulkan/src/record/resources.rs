//! Finds what a dispatch can reach, from its shader's interface and what is bound.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ash::vk::{self, ImageAspectFlags as Aspect, ImageViewType as ViewType};
use clstep_builtins::image::{Format, Image as Texels, Swizzle};
use clstep_ir::Binding;
use clstep_ir::types::{ImageShape, Permission};
use clstep_launch::Arg;
use clstep_spirv::shader::{Count, Interface, Resource, ResourceKind as Kind};
use parking_lot::Mutex;

use super::bindings::{Bindings, BoundSet};
use crate::Place;
use crate::device::Device;
use crate::objects::Pin;
use crate::objects::buffers::{Buffer, BufferView};
use crate::objects::descriptors::{Descriptor, Set};
use crate::objects::images::{Image, ImageView, Level};
use crate::objects::layouts::LayoutBinding;
use crate::objects::samplers::Sampler;

/// Bytes that the device has to copy.
pub struct Use {
    pub origin: Origin,
    pub place: Place,
    pub is_written: bool,
}

#[derive(Clone)]
pub enum Origin {
    Buffer(Arc<Buffer>),
    Image(Arc<Image>, Level, vk::ImageLayout),
}

/// An argument or an address, before it is known which of them share a memory.
pub struct Window {
    pub role: Role,
    /// More than one only for some layers of several mip levels.
    pub parts: Vec<Place>,
    pub name: Option<String>,
}

pub enum Role {
    Buffer(Binding, Permission),
    /// With its offset in the window.
    Image(Binding, u64, Texels),
    Addressed(u64),
    /// An inline uniform block, which has no parts.
    Inline(Binding, Vec<u8>),
}

/// A binding that may be updated after the dispatch is recorded, with its version then.
pub type Changeable = (Arc<Mutex<Set>>, u32, u64);

#[derive(Default)]
pub struct Resources {
    pub uses: Vec<Use>,
    pub windows: Vec<Window>,
    /// The arguments that have no memory.
    pub values: Vec<(Binding, Arg)>,
    pub changeable: Vec<Changeable>,
    pub pins: Vec<Pin>,
    has_render_passes: bool,
}

/// One element of a resource.
struct Slot<'a> {
    resource: &'a Resource,
    binding: Binding,
    /// Whether the shader need not be able to use what it holds.
    may_be_stale: bool,
}

impl Resources {
    pub unsafe fn gather(
        device: &Device,
        interface: &Interface,
        bindings: &Bindings,
    ) -> Result<Resources> {
        let mut all = Resources {
            has_render_passes: device.has_render_passes.load(Relaxed),
            ..Resources::default()
        };
        for resource in &interface.resources {
            let Resource {
                set, binding, name, ..
            } = resource;
            let bound = bindings.sets.get(set);
            let added = bound
                .context("no descriptor set is bound for it")
                .and_then(|bound| all.add_resource(resource, bound));
            added.with_context(|| format!("`{name}` (set {set}, binding {binding})"))?;
        }
        if interface.push_constants.is_some() {
            let bytes = bindings.push_constants.clone();
            all.values.push((Binding::PushConstants, Arg::Value(bytes)));
        }
        if interface.uses_device_addresses {
            all.add_addressable(device, interface.writes_device_addresses)?;
        }
        Ok(all)
    }

    fn add_resource(&mut self, resource: &Resource, bound: &BoundSet) -> Result<()> {
        let set = bound.set.lock();
        ensure!(!set.layout.is_in_buffer, "it lies in a descriptor buffer");
        let layout = set
            .layout
            .bindings
            .get(&resource.binding)
            .context("the set's layout lacks it")?;
        if layout.may_change() {
            (self.changeable).push((
                bound.set.clone(),
                resource.binding,
                set.version(resource.binding),
            ));
        }
        let slot = |element| Slot {
            resource,
            binding: Binding::Descriptor {
                set: resource.set,
                binding: resource.binding,
                element,
            },
            may_be_stale: layout.may_be_stale(),
        };
        if layout.kind == vk::DescriptorType::INLINE_UNIFORM_BLOCK {
            let byte = |at| match set.get(resource.binding, at) {
                Some(Descriptor::Byte(byte)) => *byte,
                _ => 0,
            };
            let role = Role::Inline(slot(0).binding, (0..layout.count).map(byte).collect());
            self.windows.push(Window {
                role,
                parts: Vec::new(),
                name: None,
            });
            return Ok(());
        }
        let count = match resource.count {
            Count::One => 1,
            Count::Array(count) => count,
            Count::Runtime => {
                let written = set
                    .elements(resource.binding)
                    .last()
                    .map_or(1, |(last, _)| last + 1);
                written.max(layout.samplers.len() as u32)
            }
        };
        for element in 0..count {
            let descriptor = set.get(resource.binding, element);
            let offset = (layout.first_dynamic)
                .and_then(|first| bound.dynamic_offsets.get(first + element as usize));
            let slot = slot(element);
            if !self.add_memory(&slot, descriptor, offset.map_or(0, |&it| it.into()))? {
                self.values.push((slot.binding, Arg::Null));
            }
            if let Kind::Sampler | Kind::CombinedImageSampler(_) = resource.kind
                && let Some(sampler) = sampler(layout, element, descriptor)
            {
                let sampler = sampler.map_err(|feature| anyhow!("its sampler has {feature}"))?;
                self.values
                    .push((slot.binding, Arg::VulkanSampler(sampler)));
            }
        }
        Ok(())
    }

    /// False if it is null, or has been destroyed.
    fn add_memory(
        &mut self,
        slot: &Slot,
        descriptor: Option<&Descriptor>,
        offset: u64,
    ) -> Result<bool> {
        match (&slot.resource.kind, descriptor) {
            (Kind::Other(what), _) => bail!("clstep cannot emulate {what}"),
            (Kind::Sampler, _) => Ok(true),
            (
                Kind::StorageBuffer | Kind::UniformBuffer,
                Some(Descriptor::Buffer(buffer, range)),
            ) => {
                let range = buffer.range(range.start + offset, range.end - range.start);
                let access = match slot.resource.kind {
                    Kind::StorageBuffer => Permission::ReadWrite,
                    _ => Permission::ReadOnly,
                };
                self.add_buffer(slot, buffer, range, Role::Buffer(slot.binding, access))
            }
            (
                Kind::UniformTexelBuffer(_) | Kind::StorageTexelBuffer(_),
                Some(Descriptor::Texels(view)),
            ) => self.add_texels(slot, view),
            (
                Kind::SampledImage(_) | Kind::CombinedImageSampler(_) | Kind::StorageImage(_),
                Some(Descriptor::Image {
                    view: Some(view),
                    layout,
                    ..
                }),
            ) => self.add_image(slot, view, *layout),
            _ => Ok(false),
        }
    }

    fn keep(&mut self, pins: Option<Vec<Pin>>, may_be_stale: bool) -> bool {
        let is_alive = pins.is_some();
        self.pins
            .extend(pins.into_iter().flatten().filter(|_| may_be_stale));
        is_alive
    }

    fn add_buffer(
        &mut self,
        slot: &Slot,
        buffer: &Arc<Buffer>,
        range: Range<u64>,
        role: Role,
    ) -> Result<bool> {
        let is_alive = self.keep(buffer.pins(), slot.may_be_stale);
        if is_alive {
            self.add_window(buffer, range, slot.resource.writes, role)?;
        }
        Ok(is_alive)
    }

    fn add_window(
        &mut self,
        buffer: &Arc<Buffer>,
        range: Range<u64>,
        is_written: bool,
        role: Role,
    ) -> Result<()> {
        let parts = vec![self.add_bytes(buffer, range, is_written)?];
        let name = buffer.name.get();
        self.windows.push(Window { role, parts, name });
        Ok(())
    }

    pub fn add_bytes(
        &mut self,
        buffer: &Arc<Buffer>,
        range: Range<u64>,
        is_written: bool,
    ) -> Result<Place> {
        ensure!(buffer.is_copyable, "its buffer cannot be copied from");
        let place = buffer.place(range);
        self.uses.push(Use {
            origin: Origin::Buffer(buffer.clone()),
            place: place.clone(),
            is_written,
        });
        Ok(place)
    }

    fn add_texels(&mut self, slot: &Slot, view: &BufferView) -> Result<bool> {
        let format = format_of(view.format)?;
        let count = (view.range.end - view.range.start) / format.pixel_size() as u64;
        if view.life.is_over() || count == 0 {
            return Ok(false);
        }
        let texels = Texels::packed(ImageShape::D1Buffer, format, [count, 1, 1]);
        self.add_buffer(
            slot,
            &view.buffer,
            view.range.clone(),
            Role::Image(slot.binding, 0, texels),
        )
    }

    fn add_image(
        &mut self,
        slot: &Slot,
        view: &ImageView,
        layout: vk::ImageLayout,
    ) -> Result<bool> {
        let (image, range) = (&view.image, &view.range);
        if view.life.is_over() || !self.keep(image.pins(), slot.may_be_stale) {
            return Ok(false);
        }
        let level_count = match slot.resource.kind {
            Kind::StorageImage(_) => 1,
            _ => range.level_count,
        };
        let levels = image.levels(range.aspect_mask, range.base_mip_level, level_count);
        let layers = image.layers(range.base_array_layer, range.layer_count);
        // A shader cannot use an image that is in another layout, and a copy must not assume one.
        let mut others = levels
            .iter()
            .filter_map(|level| image.other_layout(&level.layers(&layers), layout));
        if slot.may_be_stale && others.next().is_some() {
            ensure!(
                !(self.has_render_passes && image.is_attachment()),
                "a render pass may have changed the layout of one of its images"
            );
            return Ok(false);
        }
        let (offset, texels) = texels_of(view, &levels)?;
        let mut parts = Vec::<Place>::new();
        for level in levels {
            let place = level.layers(&layers);
            match parts.last_mut() {
                Some(last) if last.range.end == place.range.start => {
                    last.range.end = place.range.end
                }
                _ => parts.push(place.clone()),
            }
            self.uses.push(Use {
                origin: Origin::Image(image.clone(), level, layout),
                place,
                is_written: slot.resource.writes,
            });
        }
        self.windows.push(Window {
            role: Role::Image(slot.binding, offset, texels),
            parts,
            name: image.name.get(),
        });
        Ok(true)
    }

    /// Any buffer that has an address may be reached through one.
    unsafe fn add_addressable(&mut self, device: &Device, is_written: bool) -> Result<()> {
        let mut buffers = device.objects.buffers.all();
        buffers.retain(|buffer| buffer.addressable_since().is_some());
        buffers.sort_by_key(|buffer| buffer.addressable_since());
        for buffer in buffers {
            if self.keep(buffer.pins(), true) {
                let role = Role::Addressed(buffer.address(device));
                (self.add_window(&buffer, 0..buffer.size, is_written, role))
                    .context("a device address")?;
            }
        }
        Ok(())
    }
}

fn sampler(
    layout: &LayoutBinding,
    element: u32,
    descriptor: Option<&Descriptor>,
) -> Option<Sampler> {
    match (layout.samplers.get(element as usize), descriptor) {
        (Some(sampler), _) | (_, Some(Descriptor::Image { sampler, .. })) => {
            sampler.as_deref().copied()
        }
        _ => None,
    }
}

fn format_of(format: vk::Format) -> Result<Format> {
    Format::from_vulkan(format.as_raw() as u32)
        .with_context(|| format!("clstep lacks the format {format:?}"))
}

/// A view as the emulator takes it, and where it starts in its first level.
fn texels_of(view: &ImageView, levels: &[Level]) -> Result<(u64, Texels)> {
    let (image, range) = (&view.image, &view.range);
    if let Some(feature) = view.unsupported {
        bail!("its view has {feature}");
    }
    ensure!(!image.is_multisampled, "its image is multisampled");
    let first = levels.first().filter(|first| {
        levels
            .iter()
            .all(|it| it.plane.aspect == first.plane.aspect)
    });
    let first = first.with_context(|| format!("clstep lacks the format {:?}", image.format))?;
    ensure!(image.is_copyable, "its image cannot be copied from");
    let format = match first.plane.aspect {
        Aspect::DEPTH | Aspect::STENCIL => first.plane.format,
        _ => format_of(view.format)?,
    };
    ensure!(
        format.pixel_size() as u64 == first.texel_size(),
        "its view's texels differ in size from its image's"
    );
    let [width, height, depth] = first.size;
    // The layers of a flat view of a volume are its slices.
    let (skipped, layers) = match image.is_3d && view.kind != ViewType::TYPE_3D {
        true => {
            let skipped = u64::from(range.base_array_layer).min(depth - 1);
            (skipped, u64::from(range.layer_count).min(depth - skipped))
        }
        false => (
            0,
            image
                .layers(range.base_array_layer, range.layer_count)
                .len() as u64,
        ),
    };
    let (shape, size) = match view.kind {
        ViewType::TYPE_1D => (ImageShape::D1, [width, 1, 1]),
        ViewType::TYPE_1D_ARRAY => (ImageShape::D1Array, [width, layers, 1]),
        ViewType::TYPE_2D => (ImageShape::D2, [width, height, 1]),
        ViewType::TYPE_3D => (ImageShape::D3, [width, height, depth]),
        _ => (ImageShape::D2Array, [width, height, layers]),
    };
    let vk::ComponentMapping { r, g, b, a } = view.components;
    let texels = Texels {
        levels: levels.len() as u32,
        swizzle: Swizzle::from_vulkan([r, g, b, a].map(|it| it.as_raw() as u32)),
        ..Texels::packed(shape, format, size)
    };
    Ok((skipped * width * height * first.texel_size(), texels))
}
