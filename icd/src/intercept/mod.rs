//! Stands between a program and a driver, to trace its calls or to capture its launches.
//!
//! The program's results never change, and a call that we do not understand passes through.

mod capture;
mod query;
mod trace;

use std::sync::OnceLock;

use clstep_host::{InterceptMode, process};

use crate::abi::*;
use crate::core::{Event, Kernel, Queue};

static DRIVER: OnceLock<Table> = OnceLock::new();

/// The functions behind ours.
fn driver() -> &'static Table {
    DRIVER
        .get()
        .expect("no call is intercepted before the start")
}

/// Gives the table that watches the calls to `next`. A process has one driver, the first.
pub(crate) fn start(mode: InterceptMode, next: Table) -> &'static Table {
    DRIVER.get_or_init(|| next);
    process();
    match mode {
        InterceptMode::Trace => trace::table(),
        InterceptMode::Capture | InterceptMode::Compare => capture::table(),
    }
}

/// A call of `clEnqueueNDRangeKernel` or `clEnqueueTask`.
#[derive(Clone, Copy)]
struct Enqueue {
    queue: Id<Queue>,
    kernel: Id<Kernel>,
    /// The dimensions with the offset, global size and local size; `None` for a task.
    range: Option<(u32, [In<usize>; 3])>,
    wait_list: (u32, In<Id<Event>>),
    event: Out<Id<Event>>,
}

/// What a mode does with a launch, in place of passing it on.
trait LaunchHook {
    fn launch(call: Enqueue) -> Status;
}

impl Table {
    fn hooking_launches<H: LaunchHook>(self) -> Table {
        extern "C" fn range<H: LaunchHook>(
            queue: Id<Queue>,
            kernel: Id<Kernel>,
            dimensions: u32,
            offset: In<usize>,
            global: In<usize>,
            local: In<usize>,
            count: u32,
            wait_list: In<Id<Event>>,
            event: Out<Id<Event>>,
        ) -> Status {
            let range = Some((dimensions, [offset, global, local]));
            let call = Enqueue {
                queue,
                kernel,
                range,
                wait_list: (count, wait_list),
                event,
            };
            // One that is empty or plainly invalid has no number.
            let is_launch = (1..=3).contains(&dimensions)
                && !global.is_null()
                && !global.list(dimensions).contains(&0);
            if is_launch {
                H::launch(call)
            } else {
                call.pass_on()
            }
        }

        extern "C" fn task<H: LaunchHook>(
            queue: Id<Queue>,
            kernel: Id<Kernel>,
            count: u32,
            wait_list: In<Id<Event>>,
            event: Out<Id<Event>>,
        ) -> Status {
            H::launch(Enqueue {
                queue,
                kernel,
                range: None,
                wait_list: (count, wait_list),
                event,
            })
        }

        Table {
            clEnqueueNDRangeKernel: range::<H>,
            clEnqueueTask: task::<H>,
            ..self
        }
    }
}

impl Enqueue {
    fn pass_on(self) -> Status {
        let Enqueue {
            queue,
            kernel,
            wait_list: (count, list),
            event,
            ..
        } = self;
        match self.range {
            Some((dimensions, [offset, global, local])) => (driver().clEnqueueNDRangeKernel)(
                queue, kernel, dimensions, offset, global, local, count, list, event,
            ),
            None => (driver().clEnqueueTask)(queue, kernel, count, list, event),
        }
    }

    /// Passes the launch on, and gives a reference of our own to its event.
    fn pass_on_watched(self) -> Result<HeldEvent, Status> {
        let event = HeldEvent::of(|event| Enqueue { event, ..self }.pass_on())?;
        if !self.event.is_null() {
            (driver().clRetainEvent)(event.0);
            self.event.set(event.0);
        }
        Ok(event)
    }
}

/// A reference to a driver's event.
struct HeldEvent(Id<Event>);

impl HeldEvent {
    fn of(enqueue: impl FnOnce(Out<Id<Event>>) -> Status) -> Result<HeldEvent, Status> {
        let mut event = Id::NULL;
        match enqueue(Out::to(&mut event)) {
            Status(CL_SUCCESS) => Ok(HeldEvent(event)),
            failure => Err(failure),
        }
    }

    fn has_ended(&self) -> bool {
        let status = query::value::<_, i32>(self.0, CL_EVENT_COMMAND_EXECUTION_STATUS);
        status.is_none_or(|status| status <= CL_COMPLETE)
    }

    fn wait(&self) -> Status {
        (driver().clWaitForEvents)(1, In::to(&[self.0]))
    }
}

impl Drop for HeldEvent {
    fn drop(&mut self) {
        (driver().clReleaseEvent)(self.0);
    }
}
