//! The events that the program gets for deferred launches.
//!
//! With the launch's own event, the program could change the launch's outputs before our reads have
//! them. So it gets a marker that ends after those reads, and that answers for the launch.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::abi::*;
use crate::core::{Event, Queue};
use crate::intercept::{HeldEvent, driver, query};

static MARKERS: Mutex<Markers> = Mutex::new(Markers {
    launches: BTreeMap::new(),
    sweep_at: 0,
});

struct Markers {
    /// By its handle, each marker and its launch. We hold the marker so that the handle stays its own.
    launches: BTreeMap<usize, [HeldEvent; 2]>,
    /// The count at which those that the program has released are dropped.
    sweep_at: usize,
}

pub fn hook(table: Table) -> Table {
    Table {
        clGetEventInfo: info,
        clGetEventProfilingInfo: profiling_info,
        ..table
    }
}

/// Gives the program its event for a launch whose outputs these reads fetch.
pub fn hand_out(queue: Id<Queue>, launch: &HeldEvent, reads: &[Id<Event>], event: Out<Id<Event>>) {
    let (count, list) = (reads.len() as u32, List::of(reads).start());
    // SAFETY: the queue is that of the program's call, and the count is the list's own.
    let enqueue = |marker: Out<_>| unsafe {
        (driver().clEnqueueMarkerWithWaitList)(queue, count, list, marker)
    };
    let is_needed = !event.is_null() && !reads.is_empty();
    let Some(Ok(marker)) = is_needed.then(|| HeldEvent::of(enqueue)) else {
        return launch.share_with(event);
    };
    marker.share_with(event);
    let mut markers = MARKERS.lock();
    markers
        .launches
        .insert(marker.0.0, [marker, launch.clone()]);
    if markers.launches.len() >= markers.sweep_at {
        let is_released = |_: &usize, [marker, _]: &mut [HeldEvent; 2]| {
            query::value(marker.0, CL_EVENT_REFERENCE_COUNT) == Some(1_u32)
        };
        let released: Vec<_> = markers.launches.extract_if(.., is_released).collect();
        markers.sweep_at = 2 * markers.launches.len();
        // To release an event may call the program's destructors.
        drop(markers);
        drop(released);
    }
}

/// The launch's event if this is its marker, and else this.
fn launch_of(event: Id<Event>) -> Id<Event> {
    let markers = MARKERS.lock();
    markers
        .launches
        .get(&event.0)
        .map_or(event, |[_, launch]| launch.0)
}

unsafe extern "C" fn info(
    event: Id<Event>,
    name: u32,
    size: usize,
    value: OutArray<u8>,
    size_ret: Out<usize>,
) -> Status {
    let event = if name == CL_EVENT_COMMAND_TYPE {
        launch_of(event)
    } else {
        event
    };
    // SAFETY: the arguments are the program's own, or an event that we hold.
    unsafe { (driver().clGetEventInfo)(event, name, size, value, size_ret) }
}

unsafe extern "C" fn profiling_info(
    event: Id<Event>,
    name: u32,
    size: usize,
    value: OutArray<u8>,
    size_ret: Out<usize>,
) -> Status {
    // SAFETY: the arguments are the program's own, or an event that we hold.
    unsafe { (driver().clGetEventProfilingInfo)(launch_of(event), name, size, value, size_ret) }
}
