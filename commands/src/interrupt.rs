//! Ctrl-C stops a launch instead of the process, so that its prints and findings are not lost.

use clstep_runtime::Control;

/// Runs `launch` with a control that Ctrl-C and a request to terminate both interrupt. The caller
/// passes the [`clstep_os::Interruption`] on, once it has written out what it has.
pub fn catching<T>(launch: impl FnOnce(&'static Control) -> T) -> T {
    static CONTROL: Control = Control::new();
    // SAFETY: interrupting only stores to an atomic.
    let _handlers = unsafe { clstep_os::catch_interruptions(|| CONTROL.interrupt()) };
    launch(&CONTROL)
}
