//! Measures kernels by the driver's own profiling, which is turned on without the program seeing it.

use std::collections::VecDeque;
use std::sync::LazyLock;

use clstep_os as os;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::abi::*;
use crate::api::Info;
use crate::core::{Context, Device, Event, Queue};
use crate::host::{self, host};
use crate::intercept::{Enqueue, HeldEvent, LaunchHook, Watcher, driver, query};

/// The queues on which only we asked for profiling, with the properties that the program gave.
static DISGUISED: LazyLock<Mutex<FxHashMap<usize, Vec<u64>>>> = LazyLock::new(Mutex::default);

static RUNNING: Mutex<VecDeque<(Launched, HeldEvent)>> = Mutex::new(VecDeque::new());

pub struct Launched {
    pub kernel: String,
    pub number: u64,
    pub queue: Id<Queue>,
    /// When it was enqueued or, once it has ended, when it started; on the host's clock.
    pub time: u64,
}

/// The driver, with the entries that timing needs.
pub fn table() -> &'static Table {
    static TABLE: LazyLock<Table> = LazyLock::new(|| Table {
        clCreateCommandQueue: create_queue,
        clCreateCommandQueueWithProperties: create_queue_with_properties,
        clGetCommandQueueInfo: queue_info,
        clGetEventProfilingInfo: profiling_info,
        ..driver().clone().hooking_launches::<Timing>()
    });
    &TABLE
}

/// The launches that have ended since the last time, in order, with their durations.
pub fn ended() -> Vec<(Launched, u64)> {
    let mut ended = Vec::new();
    let next = || RUNNING.lock().pop_front_if(|(_, event)| event.has_ended());
    while let Some((launch, event)) = next() {
        let time = |name| query::value::<_, u64>(query::Times(event.0), name);
        if let [Some(queued), Some(start), Some(end)] = [
            CL_PROFILING_COMMAND_QUEUED,
            CL_PROFILING_COMMAND_START,
            CL_PROFILING_COMMAND_END,
        ]
        .map(time)
        {
            let time = launch.time + start.saturating_sub(queued);
            ended.push((Launched { time, ..launch }, end.saturating_sub(start)));
        }
    }
    ended
}

struct Timing;

impl LaunchHook for Timing {
    fn launch(call: Enqueue) -> Status {
        let kernel = query::text(call.kernel, CL_KERNEL_FUNCTION_NAME);
        // The emulator counts its launches itself.
        let counted = Watcher::chosen().map(|_| host().admit(&kernel));
        let time = os::monotonic_time();
        match (call.pass_on_watched(), host::latest_ticket()) {
            (Ok(event), Some(ticket)) => {
                if ticket.is_last && counted.is_some() {
                    event.wait();
                }
                if ticket.is_selected {
                    let launch = Launched {
                        kernel,
                        number: ticket.number,
                        queue: call.queue,
                        time,
                    };
                    RUNNING.lock().push_back((launch, event));
                }
                Status(CL_SUCCESS)
            }
            (result, _) => {
                counted.inspect(|&ticket| host().withdraw(&kernel, ticket));
                result.err().unwrap_or(Status(CL_SUCCESS))
            }
        }
    }
}

extern "C" fn create_queue(
    context: Id<Context>,
    device: Id<Device>,
    flags: u64,
    errcode: Out<i32>,
) -> Id<Queue> {
    let profiled = flags | CL_QUEUE_PROFILING_ENABLE;
    let queue = (driver().clCreateCommandQueue)(context, device, profiled, errcode);
    disguise(queue, (flags != profiled).then(Vec::new))
}

extern "C" fn create_queue_with_properties(
    context: Id<Context>,
    device: Id<Device>,
    properties: In<u64>,
    errcode: Out<i32>,
) -> Id<Queue> {
    let given = properties.properties();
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
    let properties = In::to(pairs.as_flattened());
    let queue = (driver().clCreateCommandQueueWithProperties)(context, device, properties, errcode);
    disguise(queue, is_ours.then(|| given.to_vec()))
}

fn disguise(queue: Id<Queue>, properties: Option<Vec<u64>>) -> Id<Queue> {
    match properties.filter(|_| !queue.is_null()) {
        Some(properties) => DISGUISED.lock().insert(queue.0, properties),
        None => DISGUISED.lock().remove(&queue.0),
    };
    queue
}

extern "C" fn queue_info(
    queue: Id<Queue>,
    name: u32,
    size: usize,
    value: Out<u8>,
    size_ret: Out<usize>,
) -> Status {
    let given = DISGUISED.lock().get(&queue.0).cloned();
    let flags = || query::value::<_, u64>(queue, CL_QUEUE_PROPERTIES);
    let answer = given.and_then(|given| match name {
        CL_QUEUE_PROPERTIES => Some(Info::of(flags()? & !CL_QUEUE_PROFILING_ENABLE)),
        CL_QUEUE_PROPERTIES_ARRAY => flags().map(|_| Info::list(&given)),
        _ => None,
    });
    match answer.map(|answer| answer.answer(name, size, value, size_ret)) {
        Some(result) => Status(result.map_or_else(|error| error.code, |()| CL_SUCCESS)),
        None => (driver().clGetCommandQueueInfo)(queue, name, size, value, size_ret),
    }
}

extern "C" fn profiling_info(
    event: Id<Event>,
    name: u32,
    size: usize,
    value: Out<u8>,
    size_ret: Out<usize>,
) -> Status {
    let queue = query::value::<_, usize>(event, CL_EVENT_COMMAND_QUEUE);
    if queue.is_some_and(|queue| DISGUISED.lock().contains_key(&queue)) {
        return Status(CL_PROFILING_INFO_NOT_AVAILABLE);
    }
    (driver().clGetEventProfilingInfo)(event, name, size, value, size_ret)
}
