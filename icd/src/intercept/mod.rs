//! Stands between a program and a driver, to trace its calls or to capture its launches.
//!
//! The program's results never change, and a call that we do not understand passes through.
//!
//! We cannot check a driver's handles. We give it only those that the program has passed, that the
//! driver has returned, or that we hold a reference to.

mod capture;
mod extensions;
mod query;
mod trace;

use std::mem::ManuallyDrop;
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

/// Enqueues a launch that was recorded in a command buffer, with a wait list and room for its event.
type Recorded<'call> = &'call dyn Fn(List<Id<Event>>, Out<Id<Event>>) -> Status;

/// A call of `clEnqueueNDRangeKernel` or `clEnqueueTask`, or a launch in a command buffer.
#[derive(Clone, Copy)]
struct Enqueue<'call> {
    queue: Id<Queue>,
    kernel: Id<Kernel>,
    /// The offset, the global size and the local size, all with one count; `None` for a task.
    range: Option<[List<'call, usize>; 3]>,
    wait_list: List<'call, Id<Event>>,
    event: Out<'call, Id<Event>>,
    recorded: Option<Recorded<'call>>,
}

/// What a mode does with a launch, in place of passing it on.
trait LaunchHook {
    fn launch(call: Enqueue) -> Status;
}

impl Table {
    fn hooking_launches<H: LaunchHook>(self) -> Table {
        unsafe extern "C" fn range<H: LaunchHook>(
            queue: Id<Queue>,
            kernel: Id<Kernel>,
            dimensions: u32,
            offset: InArray<usize>,
            global: InArray<usize>,
            local: InArray<usize>,
            count: u32,
            wait_list: InArray<Id<Event>>,
            event: Out<Id<Event>>,
        ) -> Status {
            // SAFETY: the program gives a size for each dimension.
            let sizes =
                [offset, global, local].map(|it| unsafe { it.with_count(dimensions as usize) });
            let call = Enqueue {
                queue,
                kernel,
                range: Some(sizes),
                // SAFETY: the program gives the count of its list.
                wait_list: unsafe { wait_list.with_count(count as usize) },
                event,
                recorded: None,
            };
            // One that is empty or plainly invalid has no number.
            let is_launch = (1..=3).contains(&dimensions)
                && !global.is_null()
                && !sizes[1].values().contains(&0);
            if is_launch {
                H::launch(call)
            } else {
                call.pass_on()
            }
        }

        unsafe extern "C" fn task<H: LaunchHook>(
            queue: Id<Queue>,
            kernel: Id<Kernel>,
            count: u32,
            wait_list: InArray<Id<Event>>,
            event: Out<Id<Event>>,
        ) -> Status {
            H::launch(Enqueue {
                queue,
                kernel,
                range: None,
                // SAFETY: the program gives the count of its list.
                wait_list: unsafe { wait_list.with_count(count as usize) },
                event,
                recorded: None,
            })
        }

        Table {
            clEnqueueNDRangeKernel: range::<H>,
            clEnqueueTask: task::<H>,
            ..self
        }
    }
}

impl Enqueue<'_> {
    fn pass_on(self) -> Status {
        let Enqueue {
            queue,
            kernel,
            event,
            ..
        } = self;
        if let Some(enqueue) = self.recorded {
            return enqueue(self.wait_list, event);
        }
        let (count, list) = (self.wait_list.count() as u32, self.wait_list.start());
        let Some(sizes) = self.range else {
            // SAFETY: the count is the list's own.
            return unsafe { (driver().clEnqueueTask)(queue, kernel, count, list, event) };
        };
        let rank = sizes[1].count() as u32;
        let [offset, global, local] = sizes.map(List::start);
        let enqueue = driver().clEnqueueNDRangeKernel;
        // SAFETY: the counts are the lists' own.
        unsafe {
            enqueue(
                queue, kernel, rank, offset, global, local, count, list, event,
            )
        }
    }

    /// Passes the launch on, and gives a reference of our own to its event.
    fn pass_on_watched(self) -> Result<HeldEvent, Status> {
        let event = HeldEvent::of(|event| Enqueue { event, ..self }.pass_on())?;
        event.share_with(self.event);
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

    /// Gives the program a reference too, if it has asked for one.
    fn share_with(&self, program: Out<Id<Event>>) {
        if !program.is_null() {
            program.set(ManuallyDrop::new(self.clone()).0);
        }
    }

    fn has_ended(&self) -> bool {
        let status = query::value::<_, i32>(self.0, CL_EVENT_COMMAND_EXECUTION_STATUS);
        status.is_none_or(|status| status <= CL_COMPLETE)
    }

    fn wait(&self) -> Status {
        // SAFETY: we hold a reference to the event.
        unsafe { (driver().clWaitForEvents)(1, List::of(&[self.0]).start()) }
    }
}

impl Clone for HeldEvent {
    fn clone(&self) -> HeldEvent {
        // SAFETY: we hold a reference to the event.
        unsafe { (driver().clRetainEvent)(self.0) };
        HeldEvent(self.0)
    }
}

impl Drop for HeldEvent {
    fn drop(&mut self) {
        // SAFETY: we hold a reference to the event.
        unsafe { (driver().clReleaseEvent)(self.0) };
    }
}
