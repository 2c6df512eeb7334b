//! Samplers.

use clstep_builtins::image::{self, Addressing, Filter};

use super::Info;
use crate::abi::*;
use crate::core::*;

pub fn create(
    context: Id<Context>,
    normalized: cl_bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
    properties: Vec<u64>,
) -> Result<Id<Sampler>> {
    let context = context.get()?;
    let modes = [normalized, addressing, filter];
    let bits = bits(modes)?;
    Ok(objects::publish(|handle| Sampler {
        handle,
        context,
        modes,
        bits,
        properties,
    }))
}

pub fn create_with_properties(
    context: Id<Context>,
    properties: Properties<u64>,
) -> Result<Id<Sampler>> {
    let properties = properties.values();
    let (mut normalized, mut addressing, mut filter) =
        (CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST);
    for (name, value) in super::pairs(properties, CL_INVALID_VALUE)? {
        let mode = match u32::try_from(name) {
            Ok(CL_SAMPLER_NORMALIZED_COORDS) => &mut normalized,
            Ok(CL_SAMPLER_ADDRESSING_MODE) => &mut addressing,
            Ok(CL_SAMPLER_FILTER_MODE) => &mut filter,
            _ => fail!(CL_INVALID_VALUE, "{name:#x} is no property of a sampler"),
        };
        *mode = value as u32;
    }
    create(context, normalized, addressing, filter, properties.to_vec())
}

/// A sampler as a kernel holds it.
pub fn bits([normalized, addressing, filter]: [u32; 3]) -> Result<u32> {
    let addressing = match addressing {
        CL_ADDRESS_NONE => Addressing::None,
        CL_ADDRESS_CLAMP_TO_EDGE => Addressing::ClampToEdge,
        CL_ADDRESS_CLAMP => Addressing::Clamp,
        CL_ADDRESS_REPEAT => Addressing::Repeat,
        CL_ADDRESS_MIRRORED_REPEAT => Addressing::MirroredRepeat,
        _ => fail!(CL_INVALID_VALUE, "{addressing:#x} is no addressing mode"),
    };
    let filter = match filter {
        CL_FILTER_NEAREST => Filter::Nearest,
        CL_FILTER_LINEAR => Filter::Linear,
        _ => fail!(CL_INVALID_VALUE, "{filter:#x} is no filter mode"),
    };
    Ok(image::Sampler {
        is_normalized: normalized != CL_FALSE,
        addressing,
        filter,
    }
    .bits())
}

pub fn info(id: Id<Sampler>, name: u32) -> Result<Info> {
    let sampler = id.get()?;
    let [normalized, addressing, filter] = sampler.modes;
    Ok(match name {
        CL_SAMPLER_REFERENCE_COUNT => Info::of(sampler.handle.count()),
        CL_SAMPLER_CONTEXT => Info::of(sampler.context.handle.id()),
        CL_SAMPLER_NORMALIZED_COORDS => Info::boolean(normalized != CL_FALSE),
        CL_SAMPLER_ADDRESSING_MODE => Info::of(addressing),
        CL_SAMPLER_FILTER_MODE => Info::of(filter),
        CL_SAMPLER_PROPERTIES => Info::list(&sampler.properties),
        _ => return Err(Error::unknown_query()),
    })
}
