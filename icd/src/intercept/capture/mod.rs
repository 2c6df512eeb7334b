//! Takes a snapshot of each selected launch on a real device, to save it or to compare it.
//!
//! The launch's inputs are read and handed over before it is enqueued, and its outputs before the
//! call returns. Where that wait could deadlock, the launch is [`deferred`].

mod deferred;
mod kernels;
mod layout;
mod memories;
mod programs;
mod readback;
mod registry;
mod remembered;
mod sink;

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use anyhow::{Context as _, Result, anyhow, ensure};
use clstep_device::Api;
use clstep_host::{NumberedLaunch, process};
use clstep_launch::{Outcome, Range, Snapshot};
use clstep_os as os;
use parking_lot::Mutex;

use self::kernels::{KERNELS, Known};
use self::layout::Storage;
use self::programs::Understood;
use self::readback::Readback;
use self::registry::Registry;
use super::{Enqueue, HeldEvent, LaunchHook, driver, query};
use crate::abi::*;
use crate::core::Device;

/// A selected launch. Its snapshot has no bytes until the inputs have been read.
struct Taken {
    numbered: NumberedLaunch,
    snapshot: Snapshot,
    device: Arc<clstep_device::OpenClDevice>,
    program: Option<Arc<Understood>>,
}

pub fn table() -> &'static Table {
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        let table = deferred::hook(driver().clone().hooking_launches::<Snapshots>());
        programs::hook(kernels::hook(memories::hook(table)))
    });
    &TABLE
}

fn device(id: Id<Device>) -> Result<Arc<clstep_device::OpenClDevice>> {
    static DEVICES: Registry<Device, Arc<clstep_device::OpenClDevice>> = Registry::new();
    if let Some(device) = DEVICES.get(id) {
        return Ok(device);
    }
    // SAFETY: the table gives each function by its name, and the id is one of its devices.
    let device = Arc::new(unsafe {
        let api = Api::from_lookup(|name| driver().find(name).unwrap_or(0) as *const _);
        clstep_device::OpenClDevice::from_raw(api, id.0 as *mut _)?
    });
    DEVICES.set(id, Some(device.clone()));
    Ok(device)
}

/// Keeps a bug of ours from ending the program.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

fn fallible<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    guarded(work).unwrap_or_else(|| Err(anyhow!("it met a bug in clstep")))
}

struct Snapshots;

impl LaunchHook for Snapshots {
    fn launch(call: Enqueue) -> Status {
        let Some(known) = KERNELS.get(call.kernel) else {
            return call.pass_on();
        };
        let kernel = query::text(call.kernel, CL_KERNEL_FUNCTION_NAME);
        let numbered = process().number_launch(&kernel);
        let described = (numbered.is_selected && !clstep_host::capture::has_stopped())
            .then(|| fallible(|| describe(call, &kernel, &known, numbered)));
        let program = described
            .iter()
            .flatten()
            .find_map(|(taken, ..)| taken.program.clone());
        let status = match described {
            None => call.pass_on(),
            Some(Ok((taken, storages, inputs))) if deferred::can_wait() => {
                deferred::collect();
                take_at_once(call, taken, &storages, inputs)
            }
            Some(Ok((taken, storages, inputs))) => deferred::add(call, taken, &storages, inputs),
            Some(Err(error)) => pass_over(call, &kernel, numbered, &error),
        };
        if status.0 != CL_SUCCESS {
            process().cancel_launch(&kernel, numbered);
            return status;
        }
        let module = program
            .as_ref()
            .and_then(|program| program.module.as_deref());
        layout::mark_outputs(&known, &kernel, module.map(|module| &**module));
        known
            .origin
            .inspect(|origin| origin.has_run.store(true, Relaxed));
        if numbered.is_last && deferred::is_empty() {
            process().stop();
        }
        status
    }
}

/// Describes a launch, and starts to read its inputs.
fn describe(
    call: Enqueue,
    kernel: &str,
    known: &Known,
    numbered: NumberedLaunch,
) -> Result<(Taken, Vec<Storage>, Readback)> {
    let id = query::value(call.queue, CL_QUEUE_DEVICE).context("its queue is invalid")?;
    let count = query::value::<_, u32>(call.kernel, CL_KERNEL_NUM_ARGS);
    ensure!(
        count == Some(known.arguments.len() as u32),
        "an argument was set by an extension"
    );
    let program = known
        .origin
        .as_ref()
        .map(|origin| origin.understand(id))
        .transpose()?;
    let module = program
        .as_ref()
        .and_then(|program| program.module.as_deref());
    ensure!(
        !(module.is_some_and(|module| module.has_state())
            && known
                .origin
                .as_ref()
                .is_some_and(|origin| origin.has_run.load(Relaxed))),
        "an earlier launch may have changed its program-scope variables, which a device does not show"
    );
    let (args, storages) = layout::arguments(known, kernel, module.map(|module| &**module))?;
    let range = match call.range {
        Some(sizes) => {
            let widen =
                |sizes: List<usize>| Vec::from_iter(sizes.values().iter().map(|&n| n as u64));
            let [offset, global, local] = sizes.map(widen);
            Range {
                global,
                local: Some(local).filter(|local| !local.is_empty()),
                offset,
            }
        }
        None => Range {
            global: vec![1],
            local: Some(vec![1]),
            offset: Vec::new(),
        },
    };
    let blank = |storage: &Storage| clstep_launch::Memory {
        bytes: Vec::new(),
        unwritten: storage.unwritten(),
    };
    let snapshot = Snapshot {
        source: program.as_ref().map(|program| program.source.clone()),
        kernel: kernel.into(),
        range,
        memories: storages.iter().map(blank).collect(),
        args,
    };
    let taken = Taken {
        numbered,
        snapshot,
        device: device(id)?,
        program,
    };
    let inputs = Readback::start(call.queue, &storages, call.wait_list.values())?;
    Ok((taken, storages, inputs))
}

/// Lets a launch run that cannot be taken. One that the driver refuses is no launch at all.
fn pass_over(
    call: Enqueue,
    kernel: &str,
    numbered: NumberedLaunch,
    reason: &anyhow::Error,
) -> Status {
    let status = call.pass_on();
    if status.0 == CL_SUCCESS {
        sink::skip(kernel, numbered, reason);
    }
    status
}

impl Taken {
    /// Completes the snapshot, and hands it over.
    fn begin(&mut self, inputs: Readback) -> Result<sink::Begun> {
        for (memory, bytes) in self.snapshot.memories.iter_mut().zip(inputs.finish()?) {
            memory.bytes = bytes;
        }
        fallible(|| sink::begin(self))
    }

    fn end(
        &self,
        begun: sink::Begun,
        launch: &HeldEvent,
        outputs: Result<Readback>,
        printed: Option<Vec<u8>>,
    ) {
        let ended = fallible(|| {
            let Status(code) = launch.wait();
            ensure!(
                code == CL_SUCCESS,
                "it failed on the device: {}",
                names::error(code)
            );
            sink::end(
                self,
                begun,
                &Outcome {
                    memories: outputs?.finish()?,
                    printed,
                },
            )
        });
        if let Err(error) = ended {
            sink::skip(&self.snapshot.kernel, self.numbered, &error);
        }
    }

    fn prints(&self) -> bool {
        let module = self
            .program
            .as_ref()
            .and_then(|program| program.module.as_ref());
        module.is_some_and(|module| !module.prints.is_empty())
    }
}

fn take_at_once(call: Enqueue, mut taken: Taken, storages: &[Storage], inputs: Readback) -> Status {
    // There is one stdout to collect a device's prints from.
    static TURN: Mutex<()> = Mutex::new(());

    let begun = match taken.begin(inputs) {
        Ok(begun) => begun,
        Err(error) => return pass_over(call, &taken.snapshot.kernel, taken.numbered, &error),
    };
    let run = || call.pass_on_watched().inspect(|launch| _ = launch.wait());
    let (launch, printed) = if taken.prints() {
        let _turn = TURN.lock();
        // What earlier launches still have to print is not this one's.
        // SAFETY: the queue is that of the program's call.
        let drained = || unsafe { (driver().clFinish)(call.queue) };
        drained();
        os::flush_streams();
        let mut launch = None;
        let printed = os::capture_stdout(|| launch = Some(run().inspect(|_| _ = drained()))).ok();
        let printed = printed.map(|((), printed)| printed);
        // The program would not have noticed a failure of the driver's own write either.
        let _ = io::stdout()
            .write_all(printed.as_deref().unwrap_or_default())
            .and_then(|()| io::stdout().flush());
        (launch.unwrap_or_else(run), printed)
    } else {
        (run(), None)
    };
    match launch {
        Ok(launch) => {
            taken.end(
                begun,
                &launch,
                Readback::start(call.queue, storages, &[]),
                printed,
            );
            Status(CL_SUCCESS)
        }
        Err(refusal) => {
            sink::withdraw(begun);
            refusal
        }
    }
}
