//! Follows the program's callbacks, since a driver may run nothing else while it is in one.
//!
//! A callback may enqueue a launch, or wait for a lock that an enqueuing thread holds. So while one
//! is due, a wait for the device could last for ever.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::kernels::KERNELS;
use super::programs::{DeviceBuild, ProgramSource};
use crate::abi::*;
use crate::core::{Context, Device, Event, Memory};
use crate::intercept::{driver, query};

/// How long callbacks may keep the driver from our own work.
const PATIENCE: Duration = Duration::from_secs(10);

/// The callbacks of events that are set and have not returned.
static DUE: AtomicUsize = AtomicUsize::new(0);
static RUNNING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

pub fn hook(table: Table) -> Table {
    Table {
        clSetEventCallback: set_event_callback,
        clSetMemObjectDestructorCallback: set_destructor,
        ..table
    }
}

pub fn is_any_due() -> bool {
    DUE.load(SeqCst) > 0 || is_any_running()
}

pub fn is_any_running() -> bool {
    RUNNING.load(SeqCst) > 0
}

/// Whether this thread is in a callback.
pub fn is_inside() -> bool {
    IS_INSIDE.get()
}

/// A program's build for a device. The first one runs a kernel that asks for the device's macros,
/// so it is given up if a callback holds the driver.
pub fn build_for(source: &Arc<ProgramSource>, device: Id<Device>) -> Result<Arc<DeviceBuild>> {
    if !is_any_due() || source.is_built_for(device) {
        return source.build_for(device);
    }
    let (source, (sender, receiver)) = (source.clone(), mpsc::channel());
    thread::Builder::new().spawn(move || sender.send(source.build_for(device)).is_ok())?;
    let mut last_free = Instant::now();
    loop {
        match receiver.recv_timeout(Duration::from_millis(20)) {
            Ok(build) => return build,
            Err(RecvTimeoutError::Disconnected) => bail!("it met a bug in clstep"),
            Err(RecvTimeoutError::Timeout) if !is_any_running() => last_free = Instant::now(),
            Err(RecvTimeoutError::Timeout) => ensure!(
                last_free.elapsed() < PATIENCE,
                "the device cannot be asked for its macros while the program is in a callback"
            ),
        }
    }
}

/// Builds the programs that a callback could launch, while the driver is still free.
fn build_ahead(event: Id<Event>) {
    let context = query::value::<_, Id<Context>>(event, CL_EVENT_CONTEXT);
    let devices = context.map(|it| query::list::<_, Id<Device>>(it, CL_CONTEXT_DEVICES));
    for device in devices.unwrap_or_default() {
        for source in KERNELS.gather(|kernel| kernel.source.clone()) {
            // A launch that needs the build meets the failure again, and reports it.
            let _ = super::panic_to_error(|| source.build_for(device));
        }
    }
}

fn inside(callback: impl FnOnce()) {
    RUNNING.fetch_add(1, SeqCst);
    let was_inside = IS_INSIDE.replace(true);
    callback();
    IS_INSIDE.set(was_inside);
    RUNNING.fetch_sub(1, SeqCst);
}

/// Sets a callback whose user data holds the program's own callback and data.
fn set_wrapped<F>(theirs: (F, Opaque), set: impl FnOnce(Opaque) -> Status) -> Status {
    let boxed = Box::into_raw(Box::new(theirs));
    let status = set(Opaque(boxed as usize));
    if status.0 != CL_SUCCESS {
        // SAFETY: the driver has not kept the pointer.
        drop(unsafe { Box::from_raw(boxed) });
    }
    status
}

/// # Safety
/// `data` must come from [`set_wrapped`] with the same `F`, and be unwrapped only once.
unsafe fn unwrap<F>(data: Opaque) -> (F, Opaque) {
    // SAFETY: by the caller's promise.
    *unsafe { Box::from_raw(data.0 as *mut (F, Opaque)) }
}

unsafe extern "C" fn set_event_callback(
    event: Id<Event>,
    status: i32,
    notify: EventCallback,
    user_data: Opaque,
) -> Status {
    extern "C" fn ours(event: Id<Event>, status: i32, data: Opaque) {
        // SAFETY: the driver calls each callback once, with the data that it was set with.
        let (notify, data) = unsafe { unwrap::<EventCallback>(data) };
        inside(|| _ = notify.map(|notify| notify(event, status, data)));
        DUE.fetch_sub(1, SeqCst);
    }
    let set = driver().clSetEventCallback;
    if notify.is_none() {
        // SAFETY: the arguments are the program's own.
        return unsafe { set(event, status, notify, user_data) };
    }
    if !is_any_due() {
        build_ahead(event);
    }
    DUE.fetch_add(1, SeqCst);
    // SAFETY: our callback takes this data.
    let set = |data| unsafe { set(event, status, Some(ours), data) };
    let result = set_wrapped((notify, user_data), set);
    if result.0 != CL_SUCCESS {
        DUE.fetch_sub(1, SeqCst);
    }
    result
}

unsafe extern "C" fn set_destructor(
    memory: Id<Memory>,
    notify: Callback<Memory>,
    user_data: Opaque,
) -> Status {
    extern "C" fn ours(memory: Id<Memory>, data: Opaque) {
        // SAFETY: the driver calls each callback once, with the data that it was set with.
        let (notify, data) = unsafe { unwrap::<Callback<Memory>>(data) };
        inside(|| _ = notify.map(|notify| notify(memory, data)));
    }
    let set = driver().clSetMemObjectDestructorCallback;
    // SAFETY: our callback takes this data. The driver refuses a null one.
    let set = |data| unsafe { set(memory, notify.and(Some(ours)), data) };
    set_wrapped((notify, user_data), set)
}
