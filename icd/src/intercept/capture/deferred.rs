//! Launches that are enqueued while one of the program's user events is open, or a callback is due.
//!
//! We cannot wait for those, since the device may be waiting for the program. Their reads take
//! their place in the queue, and are collected later.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use clstep_host::process;
use clstep_os as os;
use parking_lot::Mutex;

use super::layout::Storage;
use super::readback::{self, Readback};
use super::registry::Registry;
use super::{SelectedLaunch, callbacks, sink, stand_ins};
use crate::abi::*;
use crate::core::{Context, Event, Memory, Queue};
use crate::intercept::{Enqueue, HeldEvent, driver};

/// The memory that deferred launches may take, unless there is only one.
const MAX_BYTES: u64 = 256 << 20;
/// About what a launch takes besides its buffers: its source, and the driver's commands.
const BYTES_PER_LAUNCH: u64 = 16 << 10;
/// How long a launch waits for earlier ones to make room.
const PATIENCE: Duration = Duration::from_secs(5);

/// Whether a wait for room was in vain, and no launch has ended since.
static IS_STALLED: AtomicBool = AtomicBool::new(false);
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
        clWaitForEvents: wait_for_events,
        clEnqueueReadBuffer: read_buffer,
        clReleaseCommandQueue: release_queue,
        ..table
    }
}

/// Whether a wait is safe: whether every enqueued command will end without the program's help.
pub fn can_wait() -> bool {
    OPEN_USER_EVENTS.is_empty() && !callbacks::is_any_due()
}

pub fn is_empty() -> bool {
    DEFERRED.lock().is_empty()
}

/// Waits for earlier launches until there is memory for one more, and fails if they do not move.
pub fn make_room(queue: Id<Queue>, storages: &[Storage]) -> Result<()> {
    let needed = 2 * storages.iter().map(readback::byte_size).sum::<u64>();
    let (mut waiting, mut since) = (usize::MAX, Instant::now());
    loop {
        let (count, held) = (DEFERRED.lock().len(), readback::held_bytes());
        if held + count as u64 == 0 || held + count as u64 * BYTES_PER_LAUNCH + needed <= MAX_BYTES
        {
            return Ok(());
        }
        if count < waiting {
            (waiting, since) = (count, Instant::now());
        }
        if since.elapsed() > PATIENCE {
            IS_STALLED.store(true, Relaxed);
        }
        ensure!(
            !IS_STALLED.load(Relaxed) && !callbacks::is_inside(),
            "the launches that wait for a user event or a callback would take more than {} MiB; \
             pick fewer with --launch or --kernel",
            MAX_BYTES >> 20
        );
        // SAFETY: the queue is that of the program's call.
        unsafe { (driver().clFlush)(queue) };
        thread::sleep(Duration::from_millis(1));
        collect();
    }
}

pub fn add(
    call: Enqueue,
    selected: SelectedLaunch,
    storages: &[Storage],
    inputs: Readback,
) -> Status {
    let given = call.wait_list.values().iter().copied();
    let awaited: Vec<_> = given.chain(inputs.events()).collect();
    let gated = Enqueue {
        wait_list: List::of(&awaited),
        event: Out::NULL,
        ..call
    };
    match gated.pass_on_watched() {
        Ok(launch) => {
            let outputs = Readback::start(call.queue, storages, &[launch.0]);
            let last_read = outputs.as_ref().ok().and_then(Readback::last_event);
            stand_ins::hand_out(&launch, last_read, call.event);
            static AT_EXIT: Once = Once::new();
            AT_EXIT.call_once(|| os::at_exit(report_leftovers));
            DEFERRED.lock().push(Deferred {
                process: std::process::id(),
                selected,
                inputs,
                launch,
                outputs,
            });
            Status(CL_SUCCESS)
        }
        Err(refusal) => refusal,
    }
}

/// Gives the sink the deferred launches that have ended, or all of them if a wait is safe. The sink
/// may run kernels of its own, so nothing is done while a callback holds the driver.
pub fn collect() {
    if !callbacks::is_any_running() {
        collect_after_wait();
    }
}

/// The same where the program has itself waited for the device, and so holds up no callback.
fn collect_after_wait() {
    if callbacks::is_inside() {
        return;
    }
    readback::sweep();
    let (can_wait, process_id) = (can_wait(), std::process::id());
    // Looking at every launch each time would take quadratic time.
    let mut looks_left = 64;
    let is_due = |it: &mut Deferred| {
        let mut has_ended = || {
            let outputs = it.outputs.as_ref().ok();
            let has_ended =
                looks_left > 0 && it.launch.has_ended() && outputs.is_none_or(Readback::has_ended);
            looks_left -= i64::from(!has_ended);
            has_ended
        };
        it.process == process_id && (can_wait || has_ended())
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
        IS_STALLED.store(false, Relaxed);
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
    let reason = anyhow!(
        "the program ended without waiting for it, and it was enqueued while one of its user events \
         was open or a callback was due"
    );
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
    collect_after_wait();
    status
}

unsafe extern "C" fn wait_for_events(count: u32, events: InArray<Id<Event>>) -> Status {
    // SAFETY: the arguments are the program's own.
    let status = unsafe { (driver().clWaitForEvents)(count, events) };
    collect_after_wait();
    status
}

unsafe extern "C" fn read_buffer(
    queue: Id<Queue>,
    buffer: Id<Memory>,
    blocking: u32,
    offset: usize,
    size: usize,
    into: HostPointer,
    count: u32,
    list: InArray<Id<Event>>,
    event: Out<Id<Event>>,
) -> Status {
    let read = driver().clEnqueueReadBuffer;
    // SAFETY: the arguments are the program's own.
    let status = unsafe {
        read(
            queue, buffer, blocking, offset, size, into, count, list, event,
        )
    };
    if blocking != CL_FALSE {
        collect_after_wait();
    }
    status
}

unsafe extern "C" fn release_queue(queue: Id<Queue>) -> Status {
    collect();
    // SAFETY: the arguments are the program's own.
    unsafe { (driver().clReleaseCommandQueue)(queue) }
}
