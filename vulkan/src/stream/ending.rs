//! The end of the process, by an exit or a crash, while dispatches are still to be handed over.
//!
//! A crash is handled in the thread that has it, which may hold any lock. So it only reads atomics.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use clstep_host::process;
use clstep_os as os;

use super::{Run, STREAM, worker};
use crate::{is_checking, setup};

/// How long a thread that has crashed waits for one dispatch. The layer's may need a lock of it.
const CRASH_PATIENCE: Duration = Duration::from_secs(120);

/// The dispatches of this process that are in the stream.
static UNFINISHED: AtomicU64 = AtomicU64::new(0);
static TASKS: AtomicU64 = AtomicU64::new(0);
static IDLE_PASSES: AtomicU64 = AtomicU64::new(0);
static IS_INTERACTIVE: AtomicBool = AtomicBool::new(false);

/// An exit destroys this before it runs any handler, such as those that take the driver's compiler
/// apart while the last dispatches still need it.
struct MainThread;

impl Drop for MainThread {
    fn drop(&mut self) {
        super::drain();
    }
}

thread_local! {
    static MAIN_THREAD: MainThread = const { MainThread };
}

pub fn watch() {
    process().set_drain_handler(on_exit);
    if is_checking() {
        // SAFETY: it reads atomics and sleeps.
        unsafe { os::hold_crashes(on_crash) };
    }
}

pub fn set_interactive(is_interactive: bool) {
    IS_INTERACTIVE.store(is_interactive, SeqCst);
}

pub fn has_unfinished() -> bool {
    UNFINISHED.load(SeqCst) > 0
}

fn is_awaited(run: &Run) -> bool {
    is_checking() && (run.launch.numbered.is_selected || setup().needs.unselected)
}

pub fn expect(run: &Run) {
    if UNFINISHED.fetch_add(1, SeqCst) == 0 {
        name(Some(run));
        if os::thread_id() == std::process::id() {
            let _ = MAIN_THREAD.try_with(|_| ());
        }
    }
    (process().shared.unfinished).fetch_add(is_awaited(run).into(), SeqCst);
}

pub fn retire(run: &Run) {
    (process().shared.unfinished).fetch_sub(is_awaited(run).into(), SeqCst);
    UNFINISHED.fetch_sub(1, SeqCst);
}

/// Leaves the command the name of the dispatch that the device is at.
pub fn name(run: Option<&Run>) {
    if let Some(Run { launch, .. }) = run {
        let text = format!("launch {}, of `{}`", launch.numbered.number, launch.name);
        process().shared.set_current_launch(&text);
    }
}

pub fn note_progress(is_idle: bool) {
    [&TASKS, &IDLE_PASSES][usize::from(is_idle)].fetch_add(1, SeqCst);
}

fn on_exit() {
    super::drain();
    let Some(batches) = super::lock().map(|state| state.order.all_batches()) else {
        return;
    };
    super::abandon(&batches, "the program ended before the dispatch did");
    let mut state = STREAM.state.lock();
    worker::MUST_FINISH.store(true, SeqCst);
    while worker::MUST_FINISH.load(SeqCst) {
        super::await_idle_pass(&mut state);
    }
}

/// The program may recover, as a virtual machine does, so nothing is given up.
fn on_crash() {
    const PAUSE: Duration = Duration::from_millis(2);
    // A pass that has begun already may have missed a marker.
    let awaited = IDLE_PASSES.load(SeqCst) + 2;
    let (mut tasks, mut waited) = (TASKS.load(SeqCst), Duration::ZERO);
    while worker::is_another_thread()
        && has_unfinished()
        && IDLE_PASSES.load(SeqCst) < awaited
        && (waited < CRASH_PATIENCE || IS_INTERACTIVE.load(SeqCst))
    {
        std::thread::sleep(PAUSE);
        let before = std::mem::replace(&mut tasks, TASKS.load(SeqCst));
        waited = if before == tasks {
            waited + PAUSE
        } else {
            Duration::ZERO
        };
    }
}
