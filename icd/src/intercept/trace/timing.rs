//! Times kernels with the driver's profiling, which we turn on and hide from the program.

use std::collections::VecDeque;
use std::sync::LazyLock;

use clstep_emulator::host_race;
use clstep_host::trace::{KernelRun, tracer};
use clstep_host::{InterceptMode, NumberedLaunch, process};
use clstep_os as os;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::abi::*;
use crate::api::Info;
use crate::core::{Context, Device, Event, Queue};
use crate::intercept::{Enqueue, HeldEvent, LaunchHook, driver, extensions, query};

/// The queues on which only we asked for profiling, with the properties that the program gave.
static HIDDEN_PROFILING: LazyLock<Mutex<FxHashMap<usize, Vec<u64>>>> =
    LazyLock::new(Mutex::default);

static RUNNING: Mutex<VecDeque<(Launched, HeldEvent)>> = Mutex::new(VecDeque::new());

struct Launched {
    kernel: String,
    number: u64,
    queue: Id<Queue>,
    /// When it was enqueued, on the host's clock.
    time: u64,
}

/// The driver, with the entries that timing needs.
pub fn table() -> &'static Table {
    static TABLE: LazyLock<Table> = LazyLock::new(|| Table {
        clCreateCommandQueue: create_queue,
        clCreateCommandQueueWithProperties: create_queue_with_properties,
        clGetCommandQueueInfo: queue_info,
        clGetEventProfilingInfo: profiling_info,
        ..extensions::hook(driver().clone().hooking_launches::<Timing>())
    });
    &TABLE
}

/// Logs the launches that have ended since the last time, in order.
pub fn log_ended_launches() {
    host_race::as_own_calls(log_ended);
}

fn log_ended() {
    let next = || RUNNING.lock().pop_front_if(|(_, event)| event.has_ended());
    while let Some((launch, event)) = next() {
        let time = |name| query::value::<_, u64>(query::Times(event.0), name);
        if let Some(queued) = time(CL_PROFILING_COMMAND_QUEUED)
            && let Some(start) = time(CL_PROFILING_COMMAND_START)
            && let Some(end) = time(CL_PROFILING_COMMAND_END)
        {
            let mut tracer = tracer();
            let handle = launch.queue.0 as u64;
            let queue = tracer.objects.name(handle).map(str::to_owned);
            tracer.log_run(KernelRun {
                kernel: launch.kernel,
                launch: launch.number,
                queue: queue.unwrap_or_else(|| format!("{handle:#x}")),
                start: launch.time + start.saturating_sub(queued),
                duration: end.saturating_sub(start),
            });
        }
    }
}

struct Timing;

impl LaunchHook for Timing {
    fn launch(call: Enqueue) -> Status {
        let kernel = query::text(call.kernel, CL_KERNEL_FUNCTION_NAME);
        // The emulator counts its launches itself.
        let counted = InterceptMode::current().map(|_| process().number_launch(&kernel));
        let time = os::monotonic_time();
        match (call.pass_on_watched(), NumberedLaunch::current()) {
            (Ok(event), Some(numbered)) => {
                if numbered.is_last && counted.is_some() {
                    event.wait();
                }
                if numbered.is_selected {
                    let launch = Launched {
                        kernel: clstep_ir::demangle::kernel(&kernel).into(),
                        number: numbered.number,
                        queue: call.queue,
                        time,
                    };
                    RUNNING.lock().push_back((launch, event));
                }
                Status(CL_SUCCESS)
            }
            (result, _) => {
                counted.inspect(|&numbered| process().cancel_launch(&kernel, numbered));
                result.err().unwrap_or(Status(CL_SUCCESS))
            }
        }
    }
}

unsafe extern "C" fn create_queue(
    context: Id<Context>,
    device: Id<Device>,
    flags: u64,
    errcode: Out<i32>,
) -> Id<Queue> {
    let profiled = flags | CL_QUEUE_PROFILING_ENABLE;
    // SAFETY: the arguments are the program's own, but for the flag that we add.
    let queue = unsafe { (driver().clCreateCommandQueue)(context, device, profiled, errcode) };
    hide_profiling(queue, (flags != profiled).then(Vec::new))
}

unsafe extern "C" fn create_queue_with_properties(
    context: Id<Context>,
    device: Id<Device>,
    properties: Properties<u64>,
    errcode: Out<i32>,
) -> Id<Queue> {
    let given = properties.values();
    let mut pairs = given.as_chunks().0.to_vec();
    let name = u64::from(CL_QUEUE_PROPERTIES);
    let index = pairs
        .iter()
        .position(|pair| pair[0] == name)
        .unwrap_or_else(|| {
            pairs.push([name, 0]);
            pairs.len() - 1
        });
    let is_ours = pairs[index][1] & CL_QUEUE_PROFILING_ENABLE == 0;
    pairs[index][1] |= CL_QUEUE_PROFILING_ENABLE;
    pairs.push([0, 0]);
    let properties = Properties::of(&pairs);
    // SAFETY: the arguments are the program's own, but for the flag that we add.
    let queue = unsafe {
        (driver().clCreateCommandQueueWithProperties)(context, device, properties, errcode)
    };
    hide_profiling(queue, is_ours.then(|| given.to_vec()))
}

fn hide_profiling(queue: Id<Queue>, properties: Option<Vec<u64>>) -> Id<Queue> {
    match properties.filter(|_| !queue.is_null()) {
        Some(properties) => HIDDEN_PROFILING.lock().insert(queue.0, properties),
        None => HIDDEN_PROFILING.lock().remove(&queue.0),
    };
    queue
}

unsafe extern "C" fn queue_info(
    queue: Id<Queue>,
    name: u32,
    size: usize,
    value: OutArray<u8>,
    size_ret: Out<usize>,
) -> Status {
    let given = HIDDEN_PROFILING.lock().get(&queue.0).cloned();
    let flags = || query::value::<_, u64>(queue, CL_QUEUE_PROPERTIES);
    let answer = given.and_then(|given| match name {
        CL_QUEUE_PROPERTIES => Some(Info::of(flags()? & !CL_QUEUE_PROFILING_ENABLE)),
        CL_QUEUE_PROPERTIES_ARRAY => flags().map(|_| Info::list(&given)),
        _ => None,
    });
    // SAFETY: the program gives the size of its room.
    let room = unsafe { value.with_count(size) };
    match answer.map(|answer| answer.answer(name, room, size_ret)) {
        Some(result) => Status(result.map_or_else(|error| error.code, |()| CL_SUCCESS)),
        // SAFETY: the arguments are the program's own.
        None => unsafe { (driver().clGetCommandQueueInfo)(queue, name, size, value, size_ret) },
    }
}

unsafe extern "C" fn profiling_info(
    event: Id<Event>,
    name: u32,
    size: usize,
    value: OutArray<u8>,
    size_ret: Out<usize>,
) -> Status {
    let queue = query::value::<_, usize>(event, CL_EVENT_COMMAND_QUEUE);
    if queue.is_some_and(|queue| HIDDEN_PROFILING.lock().contains_key(&queue)) {
        return Status(CL_PROFILING_INFO_NOT_AVAILABLE);
    }
    // SAFETY: the arguments are the program's own.
    unsafe { (driver().clGetEventProfilingInfo)(event, name, size, value, size_ret) }
}
