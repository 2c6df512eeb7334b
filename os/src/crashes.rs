//! Surviving a driver that crashes or hangs in a faulty kernel, for long enough to say so.

use std::io;
use std::sync::OnceLock;
use std::time::Duration;

use crate::system::crashes as system;

/// Runs `work`, and returns its result. If it crashes or passes the timeout instead, `on_loss` is
/// called with the reason, and the process ends at once with the status that it returns.
pub fn supervise<T: Send>(
    work: impl FnOnce() -> T + Send,
    timeout: Option<Duration>,
    on_loss: impl FnOnce(String) -> i32,
) -> io::Result<T> {
    system::supervise(work, timeout, |crash| {
        on_loss(match crash {
            Some(crash) => format!("the kernel crashed on the device, with {crash}"),
            None => "the kernel did not end on the device in time".into(),
        })
    })
}

/// Has each thread that crashes from now on call `hold`, before the crash takes its course. The
/// program may yet recover from it. Only the first call counts.
///
/// # Safety
/// `hold` runs in a signal handler, so it may do little more than use atomics and sleep.
pub unsafe fn hold_crashes(hold: fn()) {
    if HOLD.set(hold).is_ok() {
        system::hold_crashes();
    }
}

static HOLD: OnceLock<fn()> = OnceLock::new();

pub(crate) fn hold() {
    HOLD.get().inspect(|hold| hold());
}
