//! The trace of the calls that matter to compute, and of the launches that they start.

mod show;
mod structures;

use std::cell::Cell;
use std::sync::LazyLock;

use ash::vk;
use clstep_host::InterceptMode;
use clstep_host::settings::{from_environment, or_exit};
use clstep_host::trace::{Call, KernelRun, Record, TraceFlags, Transfer, tracer};
use rustc_hash::FxHashMap;

use self::show::{Line, Show};
pub use self::show::{Many, Out, OutMany, Words};
use crate::calls::Status;
use crate::device::Device;
use crate::{Command, Launch, Place, QueueId};

pub type Args<'a> = [(&'static str, &'a dyn Show)];

thread_local! {
    static NOTE: Cell<Option<String>> = const { Cell::new(None) };
}

pub fn is_on() -> bool {
    static IS_ON: LazyLock<bool> = LazyLock::new(|| match InterceptMode::current() {
        Some(mode) => mode == InterceptMode::Trace,
        None => or_exit(from_environment::<TraceFlags>()).is_requested(),
    });
    *IS_ON
}

/// Makes a call, and logs it if the process is traced.
pub unsafe fn call<R: Status>(name: &'static str, args: &Args, call: impl FnOnce() -> R) -> R {
    if !is_on() {
        return call();
    }
    let (text, counts) = Line::of_arguments(&mut tracer().objects, name, args);
    let (result, call) = Call::make(name, &text, call);
    // A program may poll a million times.
    if let Some(vk::Result::NOT_READY | vk::Result::EVENT_RESET) = result.code() {
        return result;
    }
    let mut tracer = tracer();
    let outputs = if result.is_error() { &[] } else { args };
    let mut text = Line::of_results(&mut tracer.objects, &result.text(), outputs, &counts);
    if let Some(note) = NOTE.take() {
        text += &format!("; {note}");
    }
    tracer.log_call(call, &text);
    if result.is_error() {
        let (name, error) = (name.into(), result.text());
        tracer.record(Record::Failed { name, error });
    }
    tracer.flush_records();
    result
}

/// Adds to the line of the call that this thread is in.
pub fn note(text: String) {
    NOTE.set(Some(text));
}

pub fn count_bytes(command: &Command) {
    if let Command::Transfer { name, writes, .. } = command
        && is_on()
    {
        let transfer = match *name {
            "vkCmdUpdateBuffer" => Transfer::ToDevice,
            _ => Transfer::WithinDevice,
        };
        let bytes = writes.iter().map(Place::size).sum();
        tracer().record(Record::Moved { transfer, bytes });
    }
}

pub fn count_mapping(device: &Device, memory: vk::DeviceMemory, offset: u64, size: u64) {
    if let Some(memory) = device.objects.memories.get(memory).filter(|_| is_on()) {
        let (transfer, bytes) = (
            Transfer::Mapped,
            size.min(memory.size.saturating_sub(offset)),
        );
        tracer().record(Record::Moved { transfer, bytes });
    }
}

/// What each queue's clock is behind the host's. No launch starts before it is submitted.
#[derive(Default)]
pub struct Clocks(FxHashMap<QueueId, i128>);

impl Clocks {
    /// `times` has the bytes of two timestamps, and the nanoseconds in their unit.
    pub fn log(&mut self, launch: &Launch, submitted: u64, times: Option<(&[u8], f32)>) {
        let number = launch.numbered.number;
        if !is_on() || !launch.numbered.is_selected {
            return;
        }
        let Some((&[start, end], period)) =
            times.map(|(bytes, period)| (bytes.as_chunks().0, period))
        else {
            return tracer().log_for_device(&format!("  launch {number}, {}", launch.name));
        };
        let nanoseconds = |ticks: u64| (ticks as f64 * f64::from(period)) as u64;
        let [start, end] = [start, end].map(u64::from_ne_bytes);
        let lag = self.0.entry(launch.queue).or_insert(i128::MIN);
        *lag = (*lag).max(i128::from(submitted) - i128::from(nanoseconds(start)));
        let mut tracer = tracer();
        tracer.log_run_for_device(KernelRun {
            kernel: launch.name.clone(),
            launch: number,
            queue: format!("Vulkan queue {}", launch.queue),
            start: (i128::from(nanoseconds(start)) + *lag) as u64,
            duration: nanoseconds(end.saturating_sub(start)),
        });
        tracer.flush_records();
    }
}
