//! Takes a snapshot of each selected launch on a real device, to save it or to compare it.
//!
//! The launch's inputs are read and handed over before it is enqueued, and its outputs before the
//! call returns. Where that wait could deadlock, the launch is [`deferred`].

mod callbacks;
mod command_buffers;
mod deferred;
mod extensions;
mod kernels;
mod layout;
mod memories;
mod programs;
mod readback;
mod registry;
mod shared;
mod sink;
mod source_cache;
mod stand_ins;

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use anyhow::{Context as _, Result, anyhow, ensure};
use clstep_builtins::printf;
use clstep_device::Api;
use clstep_host::{NumberedLaunch, process};
use clstep_ir::Module;
use clstep_launch::{Outcome, Range, Snapshot};
use clstep_os as os;
use parking_lot::Mutex;

pub(super) use self::extensions::call_extension;
use self::kernels::{KERNELS, KernelState};
use self::layout::Storage;
use self::programs::DeviceBuild;
use self::readback::Readback;
use self::registry::Registry;
use self::shared::Reached;
use super::{Enqueue, HeldEvent, LaunchHook, driver, query};
use crate::abi::*;
use crate::core::Device;

/// A selected launch. Its snapshot has no bytes until the inputs have been read.
struct SelectedLaunch {
    numbered: NumberedLaunch,
    snapshot: Snapshot,
    device: Arc<clstep_device::OpenClDevice>,
    program: Option<Arc<DeviceBuild>>,
    /// See [`layout::mirrors`].
    mirrors: Vec<usize>,
    /// The size of its sub-groups, if it has any and the device tells it.
    sub_group_size: Option<u32>,
    /// The shared allocations that it has, if those that they point to could not be waited for.
    unfollowed: Option<Reached>,
}

pub fn table() -> &'static Table {
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        let table = deferred::hook(driver().clone().hooking_launches::<Snapshots>());
        let table = super::extensions::hook(stand_ins::hook(callbacks::hook(table)));
        programs::hook(kernels::hook(memories::hook(shared::hook(table))))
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
        clstep_device::OpenClDevice::from_raw(api, id.0 as *mut _)?.without_prints()
    });
    DEVICES.set(id, Some(device.clone()));
    Ok(device)
}

/// Keeps a bug of ours from ending the program.
fn catch_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

fn panic_to_error<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(work).unwrap_or_else(|| Err(anyhow!("it met a bug in clstep")))
}

struct Snapshots;

impl LaunchHook for Snapshots {
    fn launch(call: Enqueue) -> Status {
        let Some(state) = KERNELS.get(call.kernel) else {
            return call.pass_on();
        };
        launch(
            call,
            &query::text(call.kernel, CL_KERNEL_FUNCTION_NAME),
            &state,
        )
    }
}

/// `state` is that of the kernel when the launch was enqueued or recorded.
fn launch(call: Enqueue, kernel: &str, state: &KernelState) -> Status {
    let numbered = process().number_launch(kernel);
    let is_wanted = numbered.is_selected && !clstep_host::capture::has_stopped();
    let can_wait = deferred::can_wait();
    let described =
        is_wanted.then(|| panic_to_error(|| describe(call, kernel, state, numbered, can_wait)));
    let program = described
        .iter()
        .flatten()
        .find_map(|(selected, ..)| selected.program.clone());
    let status = match described {
        None => call.pass_on(),
        Some(Ok((selected, storages, inputs))) if can_wait => {
            run_and_wait(call, selected, &storages, inputs)
        }
        Some(Ok((selected, storages, inputs))) => deferred::add(call, selected, &storages, inputs),
        Some(Err(error)) => run_without_snapshot(call, kernel, numbered, &error),
    };
    if status.0 != CL_SUCCESS {
        process().cancel_launch(kernel, numbered);
        return status;
    }
    layout::mark_outputs(state, kernel, program.as_deref());
    state.note_run();
    if numbered.is_last && deferred::is_empty() {
        process().stop();
    }
    status
}

/// Describes a launch, and starts to read its inputs.
fn describe(
    call: Enqueue,
    kernel: &str,
    state: &KernelState,
    numbered: NumberedLaunch,
    can_wait: bool,
) -> Result<(SelectedLaunch, Vec<Storage>, Readback)> {
    let id = query::value(call.queue, CL_QUEUE_DEVICE).context("its queue is invalid")?;
    let count = query::value::<_, u32>(call.kernel, CL_KERNEL_NUM_ARGS);
    ensure!(
        count == Some(state.arguments.len() as u32),
        "an argument was set by an extension"
    );
    ensure!(
        state.other_memory.is_empty(),
        "it may reach memory that is neither a buffer nor a shared allocation, as \
         clSetKernelExecInfo has declared"
    );
    let source = state.source.as_ref();
    let program = source.map(|it| callbacks::build_for(it, id)).transpose()?;
    let module = program.as_deref().and_then(DeviceBuild::module);
    let has_run = source.is_some_and(|it| it.has_run.load(Relaxed));
    ensure!(
        !(has_run && module.is_some_and(|it| it.has_state(kernel))),
        "an earlier launch may have changed its program-scope variables, which a device does not \
         show"
    );
    let mut reached = Reached::new(call.queue);
    let (args, mut storages) = layout::arguments(state, kernel, module, &mut reached)?;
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
    deferred::collect();
    if !can_wait {
        deferred::make_room(call.queue, &storages)?;
    }
    let mut inputs = Readback::start(call.queue, &storages, call.wait_list.values())?;
    if can_wait {
        inputs.follow(call.queue, &mut storages, &mut reached)?;
    }
    let blank = |storage: &Storage| clstep_launch::Memory {
        bytes: Vec::new(),
        // Before a deferred launch runs, commands that are enqueued later may write anything.
        unwritten: if can_wait {
            storage.unwritten()
        } else {
            Vec::new()
        },
    };
    let snapshot = Snapshot {
        source: program.as_ref().map(|program| program.source.clone()),
        kernel: kernel.into(),
        range,
        memories: storages.iter().map(blank).collect(),
        addressed: (0..)
            .zip(&storages)
            .filter_map(|(at, it)| it.addressed(at))
            .collect(),
        args,
        ..Snapshot::default()
    };
    let device = device(id)?;
    let query = device
        .sub_groups
        .filter(|_| program.as_ref().is_some_and(|it| it.uses_sub_groups));
    let any_local = vec![1; snapshot.range.global.len()];
    let local = snapshot.range.local.as_ref().unwrap_or(&any_local);
    let selected = SelectedLaunch {
        numbered,
        // SAFETY: the program is about to launch the kernel on this device.
        sub_group_size: query.and_then(|it| unsafe { it.size(call.kernel.0 as *mut _, local) }),
        mirrors: layout::mirrors(&snapshot, &storages, program.as_deref())?,
        snapshot,
        device,
        program,
        unfollowed: (!can_wait).then_some(reached),
    };
    Ok((selected, storages, inputs))
}

/// Runs a launch without a snapshot, and says why, unless the driver refuses the launch too.
fn run_without_snapshot(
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

impl SelectedLaunch {
    /// Puts the inputs into the snapshot, and gives it to the sink.
    fn begin(&mut self, inputs: Readback) -> Result<sink::Pending> {
        for (memory, bytes) in self.snapshot.memories.iter_mut().zip(inputs.finish()?) {
            memory.bytes = bytes;
        }
        if let Some(reached) = &mut self.unfollowed {
            let mut missed = Vec::new();
            for memory in &self.snapshot.memories {
                reached.follow(&memory.bytes, &mut missed);
            }
            ensure!(
                missed.is_empty(),
                "its memory points to further shared memory, and it was enqueued while one of the \
                 program's user events was open or a callback was due"
            );
        }
        panic_to_error(|| sink::begin(self))
    }

    fn end(
        &self,
        pending: sink::Pending,
        launch: &HeldEvent,
        outputs: Result<Readback>,
        printed: Option<Vec<u8>>,
    ) {
        let ended = panic_to_error(|| {
            let Status(code) = launch.wait();
            ensure!(
                code == CL_SUCCESS,
                "it failed on the device: {}",
                names::error(code)
            );
            let mut memories = outputs?.finish()?;
            for &mirror in &self.mirrors {
                memories[mirror].clone_from(&self.snapshot.memories[mirror].bytes);
            }
            sink::end(self, pending, &Outcome { memories, printed })
        });
        if let Err(error) = ended {
            sink::skip(&self.snapshot.kernel, self.numbered, &error);
        }
    }

    fn module(&self) -> Option<&Module> {
        self.program.as_ref()?.module()
    }

    fn module_with_prints(&self) -> Option<&Module> {
        self.module().filter(|module| !module.prints.is_empty())
    }
}

/// Runs a launch to its end, and gives the sink its inputs, outputs and prints.
fn run_and_wait(
    call: Enqueue,
    mut selected: SelectedLaunch,
    storages: &[Storage],
    inputs: Readback,
) -> Status {
    // A device's prints are collected by redirecting stdout, which all threads share.
    static STDOUT: Mutex<()> = Mutex::new(());

    let pending = match selected.begin(inputs) {
        Ok(pending) => pending,
        Err(error) => {
            return run_without_snapshot(
                call,
                &selected.snapshot.kernel,
                selected.numbered,
                &error,
            );
        }
    };
    let run = || call.pass_on_watched().inspect(|launch| _ = launch.wait());
    let (launch, printed) = if let Some(module) = selected.module_with_prints() {
        let _stdout = STDOUT.lock();
        // Earlier launches must finish printing before stdout is captured for this one.
        // SAFETY: the queue is that of the program's call.
        let finish_queue = || unsafe { (driver().clFinish)(call.queue) };
        finish_queue();
        let mut launch = None;
        let written = os::tee_stdout(|| launch = Some(run().inspect(|_| _ = finish_queue()))).ok();
        let printed = written.map(|((), text)| printf::printed_by(module, &text));
        (launch.unwrap_or_else(run), printed)
    } else {
        (run(), None)
    };
    match launch {
        Ok(launch) => {
            let outputs = Readback::start(call.queue, storages, &[]);
            selected.end(pending, &launch, outputs, printed);
            Status(CL_SUCCESS)
        }
        Err(refusal) => {
            sink::cancel(pending);
            refusal
        }
    }
}
