//! Events.

use std::sync::Arc;

use super::Info;
use crate::abi::*;
use crate::core::*;

pub fn create_user(context: Id<Context>) -> Result<Id<Event>> {
    let event = Event::new(context.get()?, None);
    Ok(objects::hold(event.handle.id(), event))
}

pub fn set_user_status(id: Id<Event>, status: i32) -> Result<()> {
    let event = id.get()?;
    require!(
        event.origin.is_none(),
        CL_INVALID_EVENT,
        "the event is no user event"
    );
    require!(
        status <= 0,
        CL_INVALID_VALUE,
        "status {status} is neither CL_COMPLETE nor negative"
    );
    require!(
        event.end(status),
        CL_INVALID_OPERATION,
        "the event's status has been set before"
    );
    Ok(())
}

pub fn set_callback(
    id: Id<Event>,
    status: i32,
    notify: EventCallback,
    user_data: Opaque,
) -> Result<()> {
    let event = id.get()?;
    let Some(notify) = notify else {
        fail!(CL_INVALID_VALUE, "the callback is null");
    };
    require!(
        matches!(status, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE),
        CL_INVALID_VALUE,
        "{status} is none of CL_SUBMITTED, CL_RUNNING and CL_COMPLETE"
    );
    event.add_callback(StatusCallback {
        status,
        notify,
        user_data,
    });
    Ok(())
}

/// The events of a list, which must not be empty.
pub fn all(ids: &[Id<Event>]) -> Result<Vec<Arc<Event>>> {
    require!(
        !ids.is_empty(),
        CL_INVALID_VALUE,
        "the list of events is null or empty"
    );
    let entry = |(index, id): (_, &Id<Event>)| {
        id.get()
            .map_err(|error| error.about(format_args!("entry {index} of the list")))
    };
    ids.iter().enumerate().map(entry).collect()
}

pub fn wait(ids: &[Id<Event>]) -> Result<()> {
    let events = all(ids)?;
    require!(
        events
            .iter()
            .all(|event| Arc::ptr_eq(&event.context, &events[0].context)),
        CL_INVALID_CONTEXT,
        "the events belong to different contexts"
    );
    match events
        .iter()
        .map(|event| event.wait("clWaitForEvents"))
        .min()
    {
        Some(CL_COMPLETE) => Ok(()),
        _ => Err(Error::silent(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)),
    }
}

pub fn info(id: Id<Event>, name: u32) -> Result<Info> {
    let event = id.get()?;
    let origin = event.origin.as_ref();
    Ok(match name {
        CL_EVENT_COMMAND_QUEUE => {
            let queue = origin.and_then(|origin| origin.queue.upgrade());
            Info::of(queue.map_or(Id::NULL, |queue| queue.handle.id()))
        }
        CL_EVENT_CONTEXT => Info::of(event.context.handle.id()),
        CL_EVENT_COMMAND_TYPE => Info::of(origin.map_or(CL_COMMAND_USER, |origin| origin.command)),
        CL_EVENT_COMMAND_EXECUTION_STATUS => Info::of(event.poll("clGetEventInfo")),
        CL_EVENT_REFERENCE_COUNT => Info::of(event.handle.count()),
        _ => return Err(Error::unknown_query()),
    })
}

pub fn profiling_info(id: Id<Event>, name: u32) -> Result<Info> {
    let event = id.get()?;
    require!(
        event
            .origin
            .as_ref()
            .is_some_and(|origin| origin.is_profiled),
        CL_PROFILING_INFO_NOT_AVAILABLE,
        "the event is not from a queue with CL_QUEUE_PROFILING_ENABLE"
    );
    if !(CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE).contains(&name) {
        return Err(Error::unknown_query());
    }
    // Programs poll until the times are there.
    let times = event.times(name);
    let times = times.ok_or(Error::silent(CL_PROFILING_INFO_NOT_AVAILABLE))?;
    Ok(Info::of(match name {
        CL_PROFILING_COMMAND_QUEUED | CL_PROFILING_COMMAND_SUBMIT => times.queued,
        CL_PROFILING_COMMAND_START => times.started,
        _ => times.ended,
    }))
}
