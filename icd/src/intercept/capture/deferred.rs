//! Launches that are enqueued while one of the program's user events is open.
//!
//! We cannot wait for those, since the program may be about to complete the event. Their reads take
//! their place in the queue, and are collected later.

use std::sync::Once;

use anyhow::{Result, anyhow};
use clstep_host::process;
use clstep_os as os;
use parking_lot::Mutex;

use super::layout::Storage;
use super::readback::Readback;
use super::registry::Registry;
use super::{SelectedLaunch, sink};
use crate::abi::*;
use crate::core::{Context, Event, Queue};
use crate::intercept::{Enqueue, HeldEvent, driver};

static OPEN_USER_EVENTS: Registry<Event, ()> = Registry::new();
static DEFERRED: Mutex<Vec<Deferred>> = Mutex::new(Vec::new());

struct Deferred {
    process: u32,
    selected: SelectedLaunch,
    inputs: Readback,
    launch: HeldEvent,
    outputs: Result<Readback>,
}

pub fn hook(table: Table) -> Table {
    Table {
        clCreateUserEvent: create_user_event,
        clSetUserEventStatus: set_user_event_status,
        clReleaseEvent: release_event,
        clFinish: finish,
        ..table
    }
}

/// Whether a wait is safe: with no user event open, every enqueued command will end.
pub fn can_wait() -> bool {
    OPEN_USER_EVENTS.is_empty()
}

pub fn is_empty() -> bool {
    DEFERRED.lock().is_empty()
}

pub fn add(
    call: Enqueue,
    selected: SelectedLaunch,
    storages: &[Storage],
    inputs: Readback,
) -> Status {
    let given = call.wait_list.values().iter().copied();
    let awaited: Vec<_> = given.chain(inputs.events()).collect();
    let call = Enqueue {
        wait_list: List::of(&awaited),
        ..call
    };
    match call.pass_on_watched() {
        Ok(launch) => {
            let outputs = Readback::start(call.queue, storages, &[launch.0]);
            static AT_EXIT: Once = Once::new();
            AT_EXIT.call_once(|| os::at_exit(report_leftovers));
            DEFERRED.lock().push(Deferred {
                process: std::process::id(),
                selected,
                inputs,
                launch,
                outputs,
            });
            collect();
            Status(CL_SUCCESS)
        }
        Err(refusal) => {
            // The reads will still write into their buffers, and to wait for them could deadlock.
            std::mem::forget(inputs);
            refusal
        }
    }
}

/// Gives the sink the deferred launches that have ended, or all of them if a wait is safe.
pub fn collect() {
    let can_wait = can_wait();
    let is_due = |it: &mut Deferred| {
        can_wait
            || it.launch.has_ended() && it.outputs.as_ref().ok().is_none_or(Readback::has_ended)
    };
    let due: Vec<_> = DEFERRED.lock().extract_if(.., is_due).collect();
    for Deferred {
        mut selected,
        inputs,
        launch,
        outputs,
        ..
    } in due
    {
        match selected.begin(inputs) {
            Ok(pending) => selected.end(pending, &launch, outputs, None),
            Err(error) => sink::skip(&selected.snapshot.kernel, selected.numbered, &error),
        }
        if selected.numbered.is_last {
            process().stop();
        }
    }
}

unsafe extern "C" fn create_user_event(context: Id<Context>, errcode: Out<i32>) -> Id<Event> {
    // SAFETY: the arguments are the program's own.
    let event = unsafe { (driver().clCreateUserEvent)(context, errcode) };
    OPEN_USER_EVENTS.set(event, Some(()));
    event
}

unsafe extern "C" fn set_user_event_status(event: Id<Event>, status: i32) -> Status {
    // SAFETY: the arguments are the program's own.
    let result = unsafe { (driver().clSetUserEventStatus)(event, status) };
    if result.0 == CL_SUCCESS {
        OPEN_USER_EVENTS.set(event, None);
        collect();
    }
    result
}

/// A released user event no longer counts as open: the program cannot complete it any more, so a
/// correct program has no command that waits for it.
unsafe extern "C" fn release_event(event: Id<Event>) -> Status {
    if OPEN_USER_EVENTS.has(event) {
        OPEN_USER_EVENTS.forget_if_last(event, CL_EVENT_REFERENCE_COUNT);
        collect();
    }
    // SAFETY: the arguments are the program's own.
    unsafe { (driver().clReleaseEvent)(event) }
}

/// The driver may be gone by now, so what is left cannot be read.
extern "C" fn report_leftovers() {
    let reason = anyhow!("the program ended while one of its user events was open");
    for left in DEFERRED
        .lock()
        .iter()
        .filter(|it| it.process == std::process::id())
    {
        sink::skip(
            &left.selected.snapshot.kernel,
            left.selected.numbered,
            &reason,
        );
    }
}

unsafe extern "C" fn finish(queue: Id<Queue>) -> Status {
    // SAFETY: the arguments are the program's own.
    let status = unsafe { (driver().clFinish)(queue) };
    collect();
    status
}
