//! Images and their views, and where their texels lie in a [`Storage::Image`].

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect, ImageUsageFlags as Usage};
use clstep_builtins::image::Format;
use parking_lot::Mutex;

use super::buffers::Memory;
use super::life::Pinned;
use super::{Life, Name, Pin, new_id};
use crate::device::Device;
use crate::{Place, Storage, chain, is_checking, stream};

pub struct Image {
    pub handle: vk::Image,
    id: u64,
    pub format: vk::Format,
    extent: vk::Extent3D,
    pub is_3d: bool,
    levels: u32,
    layers: u32,
    /// None if clstep does not know the format.
    planes: Vec<Plane>,
    /// The program's own.
    usage: Usage,
    pub is_copyable: bool,
    pub is_multisampled: bool,
    /// Whether a buffer may show its bytes.
    pub is_linear: bool,
    is_disjoint: bool,
    memories: Mutex<Vec<Arc<Memory>>>,
    /// Where the barriers that were recorded last have left its parts. Later ones come last.
    layouts: Mutex<Vec<(Place, vk::ImageLayout)>>,
    pub name: Name,
    life: Life,
}

/// An aspect that is copied by itself.
#[derive(Clone, Copy)]
pub struct Plane {
    pub aspect: Aspect,
    pub format: Format,
    /// Of the width and the height.
    divisors: [u64; 2],
}

/// One mip level of one plane.
#[derive(Clone, Copy)]
pub struct Level {
    storage: Storage,
    start: u64,
    pub plane: Plane,
    pub number: u32,
    pub size: [u64; 3],
}

pub struct ImageView {
    pub image: Arc<Image>,
    pub kind: vk::ImageViewType,
    pub format: vk::Format,
    pub components: vk::ComponentMapping,
    pub range: vk::ImageSubresourceRange,
    /// A feature of it that clstep lacks.
    pub unsupported: Option<&'static str>,
    pub life: Life,
}

pub struct Swapchain {
    info: vk::ImageCreateInfo<'static>,
    usage: Usage,
    images: Mutex<Vec<vk::Image>>,
}

impl Level {
    pub fn texel_size(&self) -> u64 {
        self.plane.format.pixel_size() as u64
    }

    pub fn layer_size(&self) -> u64 {
        self.size.iter().product::<u64>() * self.texel_size()
    }

    /// Some of its bytes.
    pub fn place(&self, bytes: Range<u64>) -> Place {
        Place {
            storage: self.storage,
            range: self.start + bytes.start..self.start + bytes.end,
        }
    }

    pub fn layers(&self, layers: &Range<u32>) -> Place {
        let size = self.layer_size();
        self.place(u64::from(layers.start) * size..u64::from(layers.end) * size)
    }

    /// The layer that starts at an offset in the image's storage.
    pub fn layer_at(&self, offset: u64) -> u32 {
        ((offset - self.start) / self.layer_size()) as u32
    }
}

impl Image {
    /// `info` is what the driver got.
    fn new(handle: vk::Image, info: &vk::ImageCreateInfo, usage: Usage) -> Image {
        Image {
            handle,
            id: new_id(),
            format: info.format,
            extent: info.extent,
            is_3d: info.image_type == vk::ImageType::TYPE_3D,
            levels: info.mip_levels,
            layers: info.array_layers,
            planes: planes_of(info.format),
            usage,
            is_copyable: info.usage.contains(Usage::TRANSFER_SRC)
                && !info.flags.contains(vk::ImageCreateFlags::PROTECTED),
            is_multisampled: info.samples != vk::SampleCountFlags::TYPE_1,
            is_linear: info.tiling != vk::ImageTiling::OPTIMAL,
            is_disjoint: info.flags.contains(vk::ImageCreateFlags::DISJOINT),
            memories: Mutex::default(),
            layouts: Mutex::default(),
            name: Name::default(),
            life: Life::default(),
        }
    }

    /// The levels that a range names, of each plane that it names.
    pub fn levels(&self, aspects: Aspect, first: u32, count: u32) -> Vec<Level> {
        let vk::Extent3D {
            width,
            height,
            depth,
        } = self.extent;
        let (mut start, mut levels) = (0, Vec::new());
        for &plane in &self.planes {
            let [across, down] = plane.divisors;
            let size = [
                u64::from(width).div_ceil(across),
                u64::from(height).div_ceil(down),
                depth.into(),
            ];
            for number in 0..self.levels.min(u32::BITS) {
                let level = Level {
                    storage: Storage::Image(self.id),
                    start,
                    plane,
                    number,
                    size: size.map(|length| (length >> number).max(1)),
                };
                start += level.layer_size() * u64::from(self.layers);
                // The colour of an image with planes is all of them.
                if aspects.intersects(plane.aspect | Aspect::COLOR)
                    && (first..first.saturating_add(count)).contains(&number)
                {
                    levels.push(level);
                }
            }
        }
        levels
    }

    /// The layers that a range names. The slices of a volume count as one.
    pub fn layers(&self, first: u32, count: u32) -> Range<u32> {
        match self.is_3d {
            true => 0..1,
            false => first.min(self.layers)..first.saturating_add(count).min(self.layers),
        }
    }

    pub fn places(&self, range: &vk::ImageSubresourceRange) -> Vec<Place> {
        let layers = self.layers(range.base_array_layer, range.layer_count);
        let levels = self.levels(range.aspect_mask, range.base_mip_level, range.level_count);
        levels.iter().map(|level| level.layers(&layers)).collect()
    }

    pub fn note_layout(&self, places: &[Place], layout: vk::ImageLayout) {
        let mut layouts = self.layouts.lock();
        for place in places {
            let Range { start, end } = place.range;
            layouts.retain(|(old, _)| old.range.start < start || old.range.end > end);
            layouts.push((place.clone(), layout));
        }
    }

    /// The layout in which a barrier has left a part, if that is not the one expected.
    pub fn other_layout(
        &self,
        place: &Place,
        expected: vk::ImageLayout,
    ) -> Option<vk::ImageLayout> {
        let plain = |layout| match layout {
            vk::ImageLayout::READ_ONLY_OPTIMAL => vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL,
            layout => layout,
        };
        let layouts = self.layouts.lock();
        let &(_, layout) = layouts.iter().rfind(|(part, _)| part.overlaps(place))?;
        (plain(layout) != plain(expected)).then_some(layout)
    }

    pub fn is_attachment(&self) -> bool {
        (self.usage).intersects(Usage::COLOR_ATTACHMENT | Usage::DEPTH_STENCIL_ATTACHMENT)
    }

    /// What a barrier must name to change the layout of a plane.
    pub fn barrier_aspects(&self, plane: Plane) -> Aspect {
        match plane.aspect {
            Aspect::DEPTH | Aspect::STENCIL => {
                (self.planes.iter()).fold(Aspect::empty(), |all, plane| all | plane.aspect)
            }
            aspect if self.is_disjoint => aspect,
            _ => Aspect::COLOR,
        }
    }

    /// `None` if it or its memory has been destroyed.
    pub fn pins(&self) -> Option<Vec<Pin>> {
        let memories = self.memories.lock();
        let lives = memories.iter().map(|memory| &memory.life);
        lives.chain([&self.life]).map(Life::pin).collect()
    }
}

fn planes_of(format: vk::Format) -> Vec<Plane> {
    use vk::Format as F;
    let plane = |&aspect: &Aspect| {
        let (format, divisors) = Format::of_aspect(format.as_raw() as u32, aspect.as_raw())?;
        Some(Plane {
            aspect,
            format,
            divisors,
        })
    };
    let aspects: &[Aspect] = match format {
        F::D16_UNORM | F::X8_D24_UNORM_PACK32 | F::D32_SFLOAT => &[Aspect::DEPTH],
        F::S8_UINT => &[Aspect::STENCIL],
        F::D16_UNORM_S8_UINT | F::D24_UNORM_S8_UINT | F::D32_SFLOAT_S8_UINT => {
            &[Aspect::DEPTH, Aspect::STENCIL]
        }
        _ if plane(&Aspect::PLANE_0).is_some() => {
            &[Aspect::PLANE_0, Aspect::PLANE_1, Aspect::PLANE_2]
        }
        _ => &[Aspect::COLOR],
    };
    aspects.iter().filter_map(plane).collect()
}

fn lacks_copying(usage: Usage) -> bool {
    is_checking()
        && usage.intersects(Usage::STORAGE | Usage::SAMPLED)
        && !usage.contains(Usage::TRANSFER_SRC)
}

/// The same image, which can be copied from if a dispatch could use it and the device allows that.
pub unsafe fn with_copying<'a>(
    device: &Device,
    info: &vk::ImageCreateInfo<'a>,
) -> vk::ImageCreateInfo<'a> {
    let usage = info.usage | Usage::TRANSFER_SRC;
    let is_allowed = || {
        let found = (device.instance.api).get_physical_device_image_format_properties(
            device.physical,
            info.format,
            info.image_type,
            info.tiling,
            usage,
            info.flags,
        );
        found.is_ok()
    };
    // A swapchain's image, or one in another API's layout, must be described as it is there.
    let is_foreign = info.tiling == vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT
        || chain::find::<vk::ImageSwapchainCreateInfoKHR>(info.p_next).is_some();
    match lacks_copying(info.usage)
        && !is_foreign
        && !planes_of(info.format).is_empty()
        && is_allowed()
    {
        true => info.usage(usage),
        false => *info,
    }
}

pub unsafe fn create(
    device: &Device,
    info: &vk::ImageCreateInfo,
    handle: *const vk::Image,
    next: impl Fn(&vk::ImageCreateInfo) -> vk::Result,
) -> vk::Result {
    let changed = with_copying(device, info);
    let result = next(&changed);
    if result == vk::Result::SUCCESS {
        (device.objects.images).add(*handle, Image::new(*handle, &changed, info.usage));
    }
    result
}

pub unsafe fn destroy(
    device: &Device,
    handle: vk::Image,
    allocator: *const vk::AllocationCallbacks,
) {
    let image = device.objects.images.remove(handle);
    if let Some(image) = &image {
        stream::freed(Storage::Image(image.id));
    }
    let life = image.as_ref().map(|it| &it.life);
    (device.objects).destroy(device, Pinned::Image(handle), life, allocator);
}

pub fn bind(device: &Device, image: vk::Image, memory: vk::DeviceMemory) {
    if let Some(image) = device.objects.images.get(image) {
        image
            .memories
            .lock()
            .extend(device.objects.memories.get(memory));
    }
}

pub unsafe fn create_view(
    device: &Device,
    info: &vk::ImageViewCreateInfo,
    handle: *const vk::ImageView,
    next: impl Fn(&vk::ImageViewCreateInfo) -> vk::Result,
) -> vk::Result {
    let Some(image) = device.objects.images.get(info.image) else {
        return next(info);
    };
    // A framebuffer without images names the usage of its views, which must not inherit ours.
    let mut usage = vk::ImageViewUsageCreateInfo::default().usage(image.usage);
    let mut changed = *info;
    if device.has_imageless_framebuffers
        && image.is_copyable
        && lacks_copying(image.usage)
        && chain::find::<vk::ImageViewUsageCreateInfo>(info.p_next).is_none()
    {
        usage.p_next = info.p_next;
        changed.p_next = (&raw const usage).cast();
    }
    let result = next(&changed);
    if result == vk::Result::SUCCESS {
        let conversion = chain::find::<vk::SamplerYcbcrConversionInfo>(info.p_next);
        let min_lod = chain::find::<vk::ImageViewMinLodCreateInfoEXT>(info.p_next);
        let slices = chain::find::<vk::ImageViewSlicedCreateInfoEXT>(info.p_next);
        let unsupported = [
            conversion.map(|_| "a Y'CbCr conversion"),
            min_lod
                .filter(|it| it.min_lod > 0.0)
                .map(|_| "a least level of detail"),
            slices.map(|_| "a view of some slices"),
        ];
        let view = ImageView {
            image,
            kind: info.view_type,
            format: info.format,
            components: info.components,
            range: info.subresource_range,
            unsupported: unsupported.into_iter().flatten().next(),
            life: Life::default(),
        };
        device.objects.image_views.add(*handle, view);
    }
    result
}

pub unsafe fn create_swapchain(
    device: &Device,
    info: &vk::SwapchainCreateInfoKHR,
    handle: *const vk::SwapchainKHR,
    next: impl Fn(&vk::SwapchainCreateInfoKHR) -> vk::Result,
) -> vk::Result {
    let mut changed = *info;
    if lacks_copying(info.image_usage)
        && surface_usage(device, info.surface).contains(Usage::TRANSFER_SRC)
    {
        changed.image_usage |= Usage::TRANSFER_SRC;
    }
    let result = next(&changed);
    if result == vk::Result::SUCCESS {
        let swapchain = Swapchain {
            info: vk::ImageCreateInfo::default()
                .image_type(vk::ImageType::TYPE_2D)
                .format(info.image_format)
                .extent(info.image_extent.into())
                .mip_levels(1)
                .array_layers(info.image_array_layers)
                .samples(vk::SampleCountFlags::TYPE_1)
                .usage(changed.image_usage),
            usage: info.image_usage,
            images: Mutex::default(),
        };
        device.objects.swapchains.add(*handle, swapchain);
    }
    result
}

unsafe fn surface_usage(device: &Device, surface: vk::SurfaceKHR) -> Usage {
    let name = c"vkGetPhysicalDeviceSurfaceCapabilitiesKHR";
    let get = (device.instance.get_proc_addr)(device.instance.api.handle(), name.as_ptr());
    let get: Option<vk::PFN_vkGetPhysicalDeviceSurfaceCapabilitiesKHR> = std::mem::transmute(get);
    let mut capabilities = vk::SurfaceCapabilitiesKHR::default();
    match get.map(|get| get(device.physical, surface, &mut capabilities)) {
        Some(vk::Result::SUCCESS) => capabilities.supported_usage_flags,
        _ => Usage::empty(),
    }
}

pub fn add_swapchain_images(device: &Device, swapchain: vk::SwapchainKHR, images: &[vk::Image]) {
    let Some(swapchain) = device.objects.swapchains.get(swapchain) else {
        return;
    };
    let mut known = swapchain.images.lock();
    for &handle in images {
        if !known.contains(&handle) {
            known.push(handle);
            (device.objects.images)
                .add(handle, Image::new(handle, &swapchain.info, swapchain.usage));
        }
    }
}

pub fn remove_swapchain(device: &Device, swapchain: vk::SwapchainKHR) {
    let swapchain = device.objects.swapchains.remove(swapchain);
    let handles = swapchain
        .map(|it| it.images.lock().clone())
        .unwrap_or_default();
    for image in handles
        .into_iter()
        .filter_map(|it| device.objects.images.remove(it))
    {
        image.life.end();
        stream::freed(Storage::Image(image.id));
    }
}
