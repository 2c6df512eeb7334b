//! Ctrl-C, Ctrl-Break and the closing of the console.
//!
//! The console calls each handler in turn on a new thread, until one takes the event, and lets none
//! be added or removed meanwhile. So ours stays, and a mode tells it what to do. To hold an event
//! back, it waits before it declines it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;
use std::{mem, thread};

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, SetConsoleCtrlHandler};
use windows_sys::core::BOOL;

/// An event is held back no longer, since no other can come until it is let go.
const PATIENCE: Duration = Duration::from_secs(10);
/// The time that the other handlers get to end the process.
const GRACE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
enum Mode {
    Decline,
    HoldBack(fn()),
    Ignore,
    Die,
    Record,
}

struct State {
    mode: Mode,
    is_caught: bool,
    is_held: bool,
}

static STATE: Mutex<State> = Mutex::new(State {
    mode: Mode::Decline,
    is_caught: false,
    is_held: false,
});
static RELEASED: Condvar = Condvar::new();
static HAS_CTRL_C: AtomicBool = AtomicBool::new(false);
static IS_OWN_PROCESS: AtomicBool = AtomicBool::new(false);

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn install_handler() {
    static ONCE: Once = Once::new();
    // SAFETY: the library is never unloaded.
    ONCE.call_once(|| _ = unsafe { SetConsoleCtrlHandler(Some(handle), 1) });
}

extern "system" fn handle(event: u32) -> BOOL {
    let (mut state, is_key) = (state(), event <= CTRL_BREAK_EVENT);
    match state.mode {
        Mode::HoldBack(notify) => {
            (state.is_caught, state.is_held) = (true, true);
            notify();
            drop(RELEASED.wait_timeout_while(state, PATIENCE, |it| it.is_held));
        }
        Mode::Ignore if is_key => return true.into(),
        Mode::Record if is_key => {
            HAS_CTRL_C.store(true, Relaxed);
            return true.into();
        }
        Mode::Die => super::process::exit_at_once(STATUS_CONTROL_C_EXIT),
        _ => {}
    }
    super::drafts::remove_all();
    if IS_OWN_PROCESS.load(Relaxed) {
        super::process::exit_at_once(STATUS_CONTROL_C_EXIT);
    }
    false.into()
}

/// Dropping it puts back the mode that was there.
#[must_use]
pub struct Handlers(Mode);

impl Handlers {
    fn set(mode: Mode) -> Handlers {
        install_handler();
        Handlers(mem::replace(&mut state().mode, mode))
    }
}

impl Drop for Handlers {
    fn drop(&mut self) {
        state().mode = self.0;
    }
}

/// # Safety
/// `notify` runs on a thread of its own, and must not call into this module.
pub unsafe fn catch_interruptions(notify: fn()) -> Handlers {
    Handlers::set(Mode::HoldBack(notify))
}

pub struct Interruption;

impl Interruption {
    pub fn take() -> Option<Interruption> {
        mem::take(&mut state().is_caught).then_some(Interruption)
    }

    pub fn pass_on(self) -> i32 {
        state().is_held = false;
        RELEASED.notify_all();
        thread::sleep(GRACE);
        STATUS_CONTROL_C_EXIT
    }
}

/// The handler that Wine has in the last place would end the process with status 0.
pub fn own_interruptions() {
    IS_OWN_PROCESS.store(true, Relaxed);
    install_handler();
}

pub fn ignore_ctrl_c() -> Handlers {
    Handlers::set(Mode::Ignore)
}

pub fn die_of_ctrl_c() -> Handlers {
    Handlers::set(Mode::Die)
}

pub fn catch_ctrl_c() {
    mem::forget(Handlers::set(Mode::Record));
}

pub fn take_ctrl_c() -> bool {
    HAS_CTRL_C.swap(false, Relaxed)
}
