//! Contexts.

use super::{Info, device, platform};
use crate::abi::*;
use crate::core::*;

pub fn create(
    properties: Properties<usize>,
    devices: &[Id<Device>],
    notify: Opaque,
    user_data: Opaque,
) -> Result<Id<Context>> {
    let properties = checked(properties, notify, user_data)?;
    device::check_list(devices)?;
    Ok(publish(properties))
}

pub fn create_from_type(
    properties: Properties<usize>,
    device_type: cl_device_type,
    notify: Opaque,
    user_data: Opaque,
) -> Result<Id<Context>> {
    let properties = checked(properties, notify, user_data)?;
    device::request(device_type)?;
    Ok(publish(properties))
}

fn publish(properties: Vec<usize>) -> Id<Context> {
    objects::publish(|handle| Context {
        handle,
        properties,
        destructors: Default::default(),
        queues: Default::default(),
    })
}

/// The error callback is accepted but never called, since failed calls are reported as findings.
fn checked(properties: Properties<usize>, notify: Opaque, user_data: Opaque) -> Result<Vec<usize>> {
    super::check_callback(notify.0 != 0, user_data)?;
    let properties = properties.values();
    for (name, value) in super::pairs(properties, CL_INVALID_PROPERTY)? {
        match name as cl_context_properties {
            CL_CONTEXT_PLATFORM => platform::check_given(Id::new(value))?,
            CL_CONTEXT_INTEROP_USER_SYNC => require!(
                value <= CL_TRUE as usize,
                CL_INVALID_PROPERTY,
                "CL_CONTEXT_INTEROP_USER_SYNC is {value:#x}, not CL_TRUE or CL_FALSE"
            ),
            _ => fail!(
                CL_INVALID_PROPERTY,
                "{name:#x} is no property of a context here"
            ),
        }
    }
    Ok(properties.to_vec())
}

pub fn info(id: Id<Context>, name: u32) -> Result<Info> {
    let context = id.get()?;
    Ok(match name {
        CL_CONTEXT_REFERENCE_COUNT => Info::of(context.handle.count()),
        CL_CONTEXT_NUM_DEVICES => Info::of(1_u32),
        CL_CONTEXT_DEVICES => Info::of(singletons().device),
        CL_CONTEXT_PROPERTIES => Info::list(&context.properties),
        _ => return Err(Error::unknown_query()),
    })
}
