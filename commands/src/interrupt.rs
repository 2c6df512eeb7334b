//! Ctrl-C stops a launch instead of the process, so that its prints and findings are not lost.

use std::sync::atomic::{AtomicI32, Ordering};

use clstep_runtime::Control;

const SIGNALS: [i32; 2] = [libc::SIGINT, libc::SIGTERM];

static CONTROL: Control = Control::new();
static CAUGHT: AtomicI32 = AtomicI32::new(0);

extern "C" fn stop_launch(signal: i32) {
    CAUGHT.store(signal, Ordering::Relaxed);
    CONTROL.interrupt();
}

/// Runs `launch` with a control that Ctrl-C and a request to terminate both interrupt.
pub fn catching<T>(launch: impl FnOnce(&Control) -> T) -> T {
    let handler = stop_launch as extern "C" fn(i32) as libc::sighandler_t;
    // SAFETY: the handler only stores to atomics.
    let before = SIGNALS.map(|signal| unsafe { libc::signal(signal, handler) });
    let result = launch(&CONTROL);
    for (signal, handler) in SIGNALS.into_iter().zip(before) {
        // SAFETY: this is the handler that was there.
        unsafe { libc::signal(signal, handler) };
    }
    result
}

pub fn has_come() -> bool {
    CAUGHT.load(Ordering::Relaxed) != 0
}

/// Ends the process by the signal that was caught, so that a calling script stops too. Gives the
/// status to exit with where that signal is ignored.
pub fn pass_on() -> i32 {
    let signal = CAUGHT.load(Ordering::Relaxed);
    // SAFETY: raising a signal has no precondition.
    unsafe { libc::raise(signal) };
    128 + signal
}
