//! Command queues.

use std::sync::atomic::Ordering;

use super::{Command, Info, device};
use crate::abi::*;
use crate::core::*;

pub const SUPPORTED: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

pub fn create(
    context: Id<Context>,
    device: Id<Device>,
    flags: u64,
    properties: Vec<u64>,
) -> Result<Id<Queue>> {
    let context = context.get()?;
    device::check(device)?;
    check_flags(flags)?;
    let is_out_of_order = flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
    let count = 1 + u32::from(is_out_of_order);
    context.queues.fetch_add(count, Ordering::Relaxed);
    let (flags, order) = (flags.into(), Default::default());
    Ok(objects::publish(|handle| Queue {
        handle,
        context,
        flags,
        properties,
        order,
    }))
}

pub fn create_with_properties(
    context: Id<Context>,
    device: Id<Device>,
    properties: Properties<u64>,
) -> Result<Id<Queue>> {
    let properties = properties.values();
    let mut flags = 0;
    for (name, value) in super::pairs(properties, CL_INVALID_VALUE)? {
        match u32::try_from(name) {
            Ok(CL_QUEUE_PROPERTIES) => flags = value,
            Ok(CL_QUEUE_SIZE) => {}
            _ => fail!(CL_INVALID_VALUE, "{name:#x} is no property of a queue"),
        }
    }
    create(context, device, flags, properties.to_vec())
}

fn check_flags(flags: u64) -> Result<()> {
    let on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;
    let unknown = flags & !(SUPPORTED | on_device);
    require!(
        unknown == 0,
        CL_INVALID_VALUE,
        "{unknown:#x} is no flag of a queue"
    );
    require!(
        flags & on_device == 0,
        CL_INVALID_QUEUE_PROPERTIES,
        "the device has no support for device-side queues"
    );
    Ok(())
}

pub fn set_property(id: Id<Queue>, flags: u64, enable: bool, old: Out<u64>) -> Result<()> {
    let queue = id.get()?;
    check_flags(flags)?;
    if flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
        queue.context.queues.fetch_add(1, Ordering::Relaxed);
        queue.finish("clSetCommandQueueProperty");
    }
    old.set(match enable {
        true => queue.flags.fetch_or(flags, Ordering::Relaxed),
        false => queue.flags.fetch_and(!flags, Ordering::Relaxed),
    });
    Ok(())
}

pub fn info(id: Id<Queue>, name: u32) -> Result<Info> {
    let queue = id.get()?;
    Ok(match name {
        CL_QUEUE_CONTEXT => Info::of(queue.context.handle.id()),
        CL_QUEUE_DEVICE => Info::of(singletons().device),
        CL_QUEUE_REFERENCE_COUNT => Info::of(queue.handle.count()),
        CL_QUEUE_PROPERTIES => Info::of(queue.flags.load(Ordering::Relaxed)),
        CL_QUEUE_PROPERTIES_ARRAY => Info::list(&queue.properties),
        CL_QUEUE_DEVICE_DEFAULT => Info::of(Id::<Queue>::NULL),
        CL_QUEUE_SIZE => return Err(Error::silent(CL_INVALID_COMMAND_QUEUE)),
        _ => return Err(Error::unknown_query()),
    })
}

pub fn marker(queue: Id<Queue>, event: Out<Id<Event>>) -> Result<()> {
    let command = Command::new(queue, List::NULL, event)?;
    require!(!event.is_null(), CL_INVALID_VALUE, "event is null");
    command.synchronise(CL_COMMAND_MARKER)
}

pub fn wait_for_events(queue: Id<Queue>, events: List<Id<Event>>) -> Result<()> {
    queue.get()?;
    super::event::all(events.values())?;
    Command::new(queue, events, Out::NULL)?.synchronise(CL_COMMAND_BARRIER)
}
