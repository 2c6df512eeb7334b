//! A dispatch's images, texel buffers and samplers.

use anyhow::{Context as _, Result, ensure};
use ash::{Device as Api, vk};
use clstep_builtins::image::{Border, Filter, Image, Reduction, VulkanSampler};
use clstep_ir::Texel;
use clstep_ir::types::ImageShape;
use clstep_launch::Arg;
use clstep_spirv::shader::{ImageType, Resource, ResourceKind};

use super::job::Job;

const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// The way between an image and the memory that its texels come from.
pub(super) struct Transfer {
    /// The memory, the offset in it, and what lies there.
    source: (usize, u64, Image),
    image: vk::Image,
    whole: vk::ImageSubresourceRange,
    regions: Vec<vk::BufferImageCopy>,
    is_written: bool,
}

fn format(image: &Image) -> Result<vk::Format> {
    let code = image.format.vulkan_code();
    let code = code.with_context(|| format!("Vulkan has no format {}", image.format))?;
    Ok(vk::Format::from_raw(code as i32))
}

fn extent(image: &Image) -> vk::Extent3D {
    let [width, height, depth, _] = image.extents().map(|it| it.max(1) as u32);
    vk::Extent3D {
        width,
        height,
        depth,
    }
}

impl Job<'_> {
    pub unsafe fn texel_view(&mut self, arg: &Arg) -> Result<vk::BufferView> {
        let &Arg::Image {
            memory,
            offset,
            ref image,
        } = arg
        else {
            return Ok(vk::BufferView::null());
        };
        let alignment = self.context.limits.min_texel_buffer_offset_alignment;
        ensure!(
            offset.is_multiple_of(alignment),
            "the device needs its offset of {offset} to be a multiple of {alignment}"
        );
        let features = self
            .context
            .format_properties(format(image)?)?
            .buffer_features;
        ensure!(
            features.contains(vk::FormatFeatureFlags::UNIFORM_TEXEL_BUFFER),
            "the device has no texel buffers of {}",
            image.format
        );
        let info = (vk::BufferViewCreateInfo::default().buffer(self.buffers[memory]))
            .format(format(image)?)
            .offset(offset)
            .range(image.byte_size());
        let created = self.context.api.create_buffer_view(&info, None);
        self.objects
            .keep(self.context, created, Api::destroy_buffer_view)
    }

    pub unsafe fn image_descriptor(
        &mut self,
        resource: &Resource,
        arg: &Arg,
        sampler: Option<&Arg>,
    ) -> Result<vk::DescriptorImageInfo> {
        use ResourceKind::*;
        let (mut info, mut texel) = (
            vk::DescriptorImageInfo::default().image_layout(LAYOUT),
            Texel::Float,
        );
        if let SampledImage(ty) | CombinedImageSampler(ty) | StorageImage(ty) = resource.kind
            && let &Arg::Image {
                memory,
                offset,
                image,
            } = arg
        {
            info.image_view = self.view((memory, offset, image), ty, resource)?;
            texel = ty.texel;
        }
        if matches!(resource.kind, Sampler | CombinedImageSampler(_)) {
            info.sampler = match sampler {
                Some(Arg::VulkanSampler(sampler)) => self.sampler(sampler, texel)?,
                _ => self.sampler(&VulkanSampler::default(), texel)?,
            };
        }
        Ok(info)
    }

    unsafe fn view(
        &mut self,
        source: (usize, u64, Image),
        ty: ImageType,
        resource: &Resource,
    ) -> Result<vk::ImageView> {
        use vk::{FormatFeatureFlags as Feature, ImageViewType as View};
        let image = &source.2;
        let features = self
            .context
            .format_properties(format(image)?)?
            .optimal_tiling_features;
        let (needed, kind) = match resource.kind {
            ResourceKind::StorageImage(_) => (Feature::STORAGE_IMAGE, "storage"),
            _ => (Feature::SAMPLED_IMAGE, "sampled"),
        };
        ensure!(
            features.contains(needed),
            "the device has no {kind} images of {}",
            image.format
        );
        ensure!(
            !ty.is_multisampled,
            "clstep cannot fill a multisampled image"
        );
        let index = match self.transfers.iter().position(|it| it.source == source) {
            Some(known) => known,
            None => self.add_image(source, features)?,
        };
        let transfer = &mut self.transfers[index];
        transfer.is_written |= resource.writes;
        let view_type = match image.shape {
            ImageShape::D2Array if ty.is_cube && !ty.is_arrayed => View::CUBE,
            ImageShape::D2Array if ty.is_cube => View::CUBE_ARRAY,
            ImageShape::D1 | ImageShape::D1Buffer => View::TYPE_1D,
            ImageShape::D1Array => View::TYPE_1D_ARRAY,
            ImageShape::D2 => View::TYPE_2D,
            ImageShape::D2Array => View::TYPE_2D_ARRAY,
            ImageShape::D3 => View::TYPE_3D,
        };
        let [r, g, b, a] =
            (image.swizzle.vulkan_codes()).map(|it| vk::ComponentSwizzle::from_raw(it as i32));
        let info = (vk::ImageViewCreateInfo::default().image(transfer.image))
            .view_type(view_type)
            .format(format(image)?)
            .components(vk::ComponentMapping { r, g, b, a })
            .subresource_range(transfer.whole);
        let created = self.context.api.create_image_view(&info, None);
        self.objects
            .keep(self.context, created, Api::destroy_image_view)
    }

    /// Gives the index of its transfer.
    unsafe fn add_image(
        &mut self,
        source: (usize, u64, Image),
        features: vk::FormatFeatureFlags,
    ) -> Result<usize> {
        use vk::{
            FormatFeatureFlags as Feature, ImageAspectFlags as Aspect, ImageUsageFlags as Usage,
        };
        let ((_, offset, image), api) = (&source, &self.context.api);
        let (format, size, layers) = (
            format(image)?,
            extent(image),
            image.extents()[3].max(1) as u32,
        );
        let mut usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        for (feature, more) in [
            (Feature::SAMPLED_IMAGE, Usage::SAMPLED),
            (Feature::STORAGE_IMAGE, Usage::STORAGE),
        ] {
            usage |= if features.contains(feature) {
                more
            } else {
                Usage::empty()
            };
        }
        let may_be_cube =
            image.shape == ImageShape::D2Array && size.width == size.height && layers >= 6;
        let info = vk::ImageCreateInfo::default()
            .flags(if may_be_cube {
                vk::ImageCreateFlags::CUBE_COMPATIBLE
            } else {
                Default::default()
            })
            .image_type(match image.shape {
                ImageShape::D2 | ImageShape::D2Array => vk::ImageType::TYPE_2D,
                ImageShape::D3 => vk::ImageType::TYPE_3D,
                _ => vk::ImageType::TYPE_1D,
            })
            .format(format)
            .extent(size)
            .mip_levels(image.levels)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage);
        self.context.check_image(&info)?;
        let handle = (self.objects).keep(
            self.context,
            api.create_image(&info, None),
            Api::destroy_image,
        )?;
        let wishes = [vk::MemoryPropertyFlags::DEVICE_LOCAL, Default::default()];
        let memory = self.allocate(api.get_image_memory_requirements(handle), &wishes, false)?;
        api.bind_image_memory(handle, memory, 0)?;

        let aspect_mask = match format {
            vk::Format::D16_UNORM | vk::Format::X8_D24_UNORM_PACK32 | vk::Format::D32_SFLOAT => {
                Aspect::DEPTH
            }
            vk::Format::S8_UINT => Aspect::STENCIL,
            _ => Aspect::COLOR,
        };
        let region = |mip_level| {
            let (start, level) = image.level(mip_level)?;
            Some(vk::BufferImageCopy {
                buffer_offset: offset + start,
                image_subresource: vk::ImageSubresourceLayers {
                    aspect_mask,
                    mip_level,
                    base_array_layer: 0,
                    layer_count: layers,
                },
                image_extent: extent(&level),
                ..Default::default()
            })
        };
        self.transfers.push(Transfer {
            source,
            image: handle,
            whole: (vk::ImageSubresourceRange::default().aspect_mask(aspect_mask))
                .level_count(image.levels)
                .layer_count(layers),
            regions: (0..).map_while(region).collect(),
            is_written: false,
        });
        Ok(self.transfers.len() - 1)
    }

    unsafe fn sampler(&mut self, state: &VulkanSampler, texel: Texel) -> Result<vk::Sampler> {
        let code = |filter| i32::from(filter == Filter::Linear);
        let [u, v, w] = state
            .address
            .map(|it| vk::SamplerAddressMode::from_raw(it.code() as i32));
        let mut reduction = vk::SamplerReductionModeCreateInfo::default().reduction_mode(
            vk::SamplerReductionMode::from_raw(state.reduction.code() as i32),
        );
        let mut custom = vk::SamplerCustomBorderColorCreateInfoEXT::default();
        let border = match state.border {
            Border::TransparentBlack => vk::BorderColor::FLOAT_TRANSPARENT_BLACK,
            Border::OpaqueBlack => vk::BorderColor::FLOAT_OPAQUE_BLACK,
            Border::OpaqueWhite => vk::BorderColor::FLOAT_OPAQUE_WHITE,
            Border::Custom(color) => {
                custom.custom_border_color.uint32 = color;
                vk::BorderColor::FLOAT_CUSTOM_EXT
            }
        };
        let mut info = vk::SamplerCreateInfo {
            mag_filter: vk::Filter::from_raw(code(state.mag_filter)),
            min_filter: vk::Filter::from_raw(code(state.min_filter)),
            mipmap_mode: vk::SamplerMipmapMode::from_raw(code(state.mipmap)),
            address_mode_u: u,
            address_mode_v: v,
            address_mode_w: w,
            mip_lod_bias: state.lod_bias,
            anisotropy_enable: state.max_anisotropy.is_some().into(),
            max_anisotropy: state.max_anisotropy.unwrap_or(1.0),
            compare_enable: state.compare.is_some().into(),
            compare_op: vk::CompareOp::from_raw(state.compare.map_or(0, |it| it.code() as i32)),
            min_lod: state.min_lod,
            max_lod: if state.is_unnormalized {
                0.0
            } else {
                state.max_lod
            },
            // Each colour in integers follows the same in floats.
            border_color: vk::BorderColor::from_raw(
                border.as_raw() + i32::from(texel != Texel::Float),
            ),
            unnormalized_coordinates: state.is_unnormalized.into(),
            ..Default::default()
        };
        if state.reduction != Reduction::WeightedAverage {
            info = info.push_next(&mut reduction);
        }
        if matches!(state.border, Border::Custom(_)) {
            info = info.push_next(&mut custom);
        }
        let created = self.context.api.create_sampler(&info, None);
        self.objects
            .keep(self.context, created, Api::destroy_sampler)
    }

    pub unsafe fn upload_images(&self, commands: vk::CommandBuffer) {
        let transition = |it: &Transfer| {
            (vk::ImageMemoryBarrier::default().dst_access_mask(vk::AccessFlags::TRANSFER_WRITE))
                .new_layout(LAYOUT)
                .image(it.image)
                .subresource_range(it.whole)
        };
        self.barrier(
            commands,
            &Vec::from_iter(self.transfers.iter().map(transition)),
        );
        for it in &self.transfers {
            (self.context.api).cmd_copy_buffer_to_image(
                commands,
                self.buffers[it.source.0],
                it.image,
                LAYOUT,
                &it.regions,
            );
        }
        self.barrier(commands, &[]);
    }

    pub unsafe fn download_images(&self, commands: vk::CommandBuffer) {
        for it in self.transfers.iter().filter(|it| it.is_written) {
            (self.context.api).cmd_copy_image_to_buffer(
                commands,
                it.image,
                LAYOUT,
                self.buffers[it.source.0],
                &it.regions,
            );
        }
    }
}
