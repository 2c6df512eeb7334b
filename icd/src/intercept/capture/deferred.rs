//! Launches that are enqueued while one of the program's user events is open.
//!
//! We cannot wait for those, since the program may be about to complete the event. Their reads take
//! their place in the queue, and are collected later.

use anyhow::Result;
use parking_lot::Mutex;

use super::layout::Storage;
use super::readback::Readback;
use super::registry::Registry;
use super::{Taken, sink};
use crate::abi::*;
use crate::core::{Context, Event, Queue};
use crate::host::host;
use crate::intercept::{Enqueue, HeldEvent, driver};

static OPEN_USER_EVENTS: Registry<Event, ()> = Registry::new();
static DEFERRED: Mutex<Vec<Deferred>> = Mutex::new(Vec::new());

struct Deferred {
    taken: Taken,
    inputs: Readback,
    launch: HeldEvent,
    outputs: Result<Readback>,
}

pub fn hook(table: Table) -> Table {
    Table {
        clCreateUserEvent: create_user_event,
        clSetUserEventStatus: set_user_event_status,
        clFinish: finish,
        ..table
    }
}

/// Whether all that has been enqueued is sure to end.
pub fn can_wait() -> bool {
    OPEN_USER_EVENTS.is_empty()
}

pub fn is_empty() -> bool {
    DEFERRED.lock().is_empty()
}

pub fn add(call: Enqueue, taken: Taken, storages: &[Storage], inputs: Readback) -> Status {
    let (count, given) = call.wait_list;
    let awaited: Vec<_> = given
        .list(count)
        .iter()
        .copied()
        .chain(inputs.events())
        .collect();
    match (Enqueue {
        wait_list: (awaited.len() as u32, In::to(&awaited)),
        ..call
    })
    .pass_on_watched()
    {
        Ok(launch) => {
            let outputs = Readback::start(call.queue, storages, &[launch.0]);
            DEFERRED.lock().push(Deferred {
                taken,
                inputs,
                launch,
                outputs,
            });
            collect();
            Status(CL_SUCCESS)
        }
        Err(refusal) => {
            // The reads cannot be waited for, and will still write into their memory.
            std::mem::forget(inputs);
            refusal
        }
    }
}

/// Hands over the deferred launches that have ended or, with no user event open, are sure to.
pub fn collect() {
    let can_wait = can_wait();
    let is_due = |it: &mut Deferred| {
        can_wait
            || it.launch.has_ended() && it.outputs.as_ref().ok().is_none_or(Readback::has_ended)
    };
    let due: Vec<_> = DEFERRED.lock().extract_if(.., is_due).collect();
    for Deferred {
        mut taken,
        inputs,
        launch,
        outputs,
    } in due
    {
        match taken.begin(inputs) {
            Ok(begun) => taken.end(begun, &launch, outputs, None),
            Err(error) => sink::skip(&taken.snapshot.kernel, taken.ticket, &error),
        }
        if taken.ticket.is_last {
            host().stop();
        }
    }
}

extern "C" fn create_user_event(context: Id<Context>, errcode: Out<i32>) -> Id<Event> {
    let event = (driver().clCreateUserEvent)(context, errcode);
    OPEN_USER_EVENTS.set(event, Some(()));
    event
}

extern "C" fn set_user_event_status(event: Id<Event>, status: i32) -> Status {
    let result = (driver().clSetUserEventStatus)(event, status);
    if result.0 == CL_SUCCESS {
        OPEN_USER_EVENTS.set(event, None);
        collect();
    }
    result
}

extern "C" fn finish(queue: Id<Queue>) -> Status {
    let status = (driver().clFinish)(queue);
    collect();
    status
}
