//! Samplers.

use ash::vk;
use clstep_builtins::image::{AddressMode, Border, CompareOp, Filter, Reduction, VulkanSampler};

use crate::chain;

/// An error names a feature that clstep lacks.
pub type Sampler = Result<VulkanSampler, &'static str>;

pub unsafe fn describe(info: &vk::SamplerCreateInfo) -> Sampler {
    if chain::find::<vk::SamplerYcbcrConversionInfo>(info.p_next).is_some() {
        return Err("a Y'CbCr conversion");
    }
    if !info.flags.is_empty() {
        return Err("flags of an extension");
    }
    let filter = |code: i32| Filter::from_vulkan(code as u32).ok_or("a cubic filter");
    let address = |mode: vk::SamplerAddressMode| {
        AddressMode::from_code(mode.as_raw() as u32).ok_or("an unknown address mode")
    };
    let reduction = chain::find::<vk::SamplerReductionModeCreateInfo>(info.p_next);
    let reduction = reduction.map_or(0, |it| it.reduction_mode.as_raw() as u32);
    let custom = chain::find::<vk::SamplerCustomBorderColorCreateInfoEXT>(info.p_next);
    let custom = custom.map_or([0; 4], |it| it.custom_border_color.uint32);
    Ok(VulkanSampler {
        mag_filter: filter(info.mag_filter.as_raw())?,
        min_filter: filter(info.min_filter.as_raw())?,
        mipmap: filter(info.mipmap_mode.as_raw())?,
        address: [
            address(info.address_mode_u)?,
            address(info.address_mode_v)?,
            address(info.address_mode_w)?,
        ],
        lod_bias: info.mip_lod_bias,
        min_lod: info.min_lod,
        max_lod: info.max_lod,
        compare: CompareOp::from_code(info.compare_op.as_raw() as u32)
            .filter(|_| info.compare_enable != 0),
        border: Border::from_vulkan(info.border_color.as_raw() as u32, custom),
        reduction: Reduction::from_code(reduction).ok_or("an unknown reduction")?,
        is_unnormalized: info.unnormalized_coordinates != 0,
        max_anisotropy: (info.anisotropy_enable != 0).then_some(info.max_anisotropy),
    })
}
