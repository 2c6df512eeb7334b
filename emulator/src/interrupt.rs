//! Ctrl-C or a request to terminate stops a launch first, and reaches the program afterwards.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use clstep_os::Interruption;
use clstep_runtime::Control;

static CONTROL: AtomicPtr<Control> = AtomicPtr::new(ptr::null_mut());

/// Holds the signal back until `run` has written out its prints and findings. Only one thread may
/// be in here at a time.
pub fn deferring<T>(run: impl FnOnce(&Control) -> T) -> T {
    if CONTROL.load(Ordering::Acquire).is_null() {
        renew_control();
    }
    // SAFETY: interrupting only uses atomics.
    let handlers = unsafe { clstep_os::catch_interruptions(|| control().interrupt()) };
    let result = run(control());
    drop(handlers);
    if let Some(interruption) = Interruption::take() {
        // An interrupted control stays so, and the program may go on.
        renew_control();
        interruption.pass_on();
    }
    result
}

fn renew_control() {
    CONTROL.store(Box::into_raw(Box::default()), Ordering::Release);
}

fn control() -> &'static Control {
    // SAFETY: one is there before any launch, and none is ever freed.
    unsafe { &*CONTROL.load(Ordering::Acquire) }
}
