//! The events that the program gets for deferred launches.
//!
//! With the launch's own event, the program could change the launch's outputs before our reads have
//! them. So it gets the last read's event, which answers for the launch. A marker would not do:
//! PoCL makes one wait for all earlier commands, even in a queue that is out of order.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::abi::*;
use crate::core::Event;
use crate::intercept::{HeldEvent, driver, query};

static STAND_INS: Mutex<StandIns> = Mutex::new(StandIns {
    launches: BTreeMap::new(),
    sweep_at: 0,
});

struct StandIns {
    /// By its handle, each stand-in and its launch. We hold the stand-in so that its handle is not reused.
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

/// Gives the program its event for a launch, whose outputs have all been fetched after `last_read`.
pub fn hand_out(launch: &HeldEvent, last_read: Option<&HeldEvent>, event: Out<Id<Event>>) {
    let Some(stand_in) = last_read.filter(|_| !event.is_null()).cloned() else {
        return launch.share_with(event);
    };
    stand_in.share_with(event);
    let mut stand_ins = STAND_INS.lock();
    stand_ins
        .launches
        .insert(stand_in.0.0, [stand_in, launch.clone()]);
    if stand_ins.launches.len() >= stand_ins.sweep_at {
        let is_released = |_: &usize, [stand_in, _]: &mut [HeldEvent; 2]| {
            query::value(stand_in.0, CL_EVENT_REFERENCE_COUNT) == Some(1_u32)
        };
        let released: Vec<_> = stand_ins.launches.extract_if(.., is_released).collect();
        stand_ins.sweep_at = 2 * stand_ins.launches.len();
        // To release an event may call the program's destructors.
        drop(stand_ins);
        drop(released);
    }
}

/// The launch's event if this is its stand-in, and else this.
fn launch_of(event: Id<Event>) -> Id<Event> {
    let stand_ins = STAND_INS.lock();
    stand_ins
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
