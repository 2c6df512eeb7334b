//! Handlers of SIGINT and SIGTERM.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, Ordering};
use std::{mem, ptr};

/// Our handlers of some signals. Dropping it puts back those that were there.
#[must_use]
pub struct Handlers(Vec<(c_int, libc::sigaction)>);

impl Handlers {
    /// # Safety
    /// `handler` must be what `flags` call for, and do only what is safe in a handler.
    pub(super) unsafe fn set(signals: &[c_int], handler: usize, flags: c_int) -> Handlers {
        // SAFETY: zeros are a valid action, with an empty mask.
        let mut ours: libc::sigaction = unsafe { mem::zeroed() };
        (ours.sa_sigaction, ours.sa_flags) = (handler, flags | libc::SA_RESTART);
        let replace = |&signal| {
            let theirs = exchange(signal, &ours);
            // A job in the background ignores Ctrl-C, and must go on doing so.
            if theirs.sa_sigaction == libc::SIG_IGN {
                exchange(signal, &theirs);
            }
            (signal, theirs)
        };
        Handlers(signals.iter().map(replace).collect())
    }
}

impl Drop for Handlers {
    fn drop(&mut self) {
        for (signal, action) in &self.0 {
            exchange(*signal, action);
        }
    }
}

fn exchange(signal: c_int, action: &libc::sigaction) -> libc::sigaction {
    let mut previous = *action;
    // SAFETY: both pointers are valid.
    unsafe { libc::sigaction(signal, action, &mut previous) };
    previous
}

static CAUGHT: AtomicI32 = AtomicI32::new(0);

/// # Safety
/// `notify` runs in a signal handler, so it may do little more than use atomics.
pub unsafe fn catch_interruptions(notify: fn()) -> Handlers {
    static NOTIFY: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());
    extern "C" fn note(signal: c_int) {
        CAUGHT.store(signal, Ordering::Relaxed);
        // SAFETY: a function is stored before this handler is set.
        let notify = unsafe { mem::transmute::<*mut (), fn()>(NOTIFY.load(Ordering::Acquire)) };
        notify();
    }
    NOTIFY.store(notify as *mut (), Ordering::Release);
    let handler = note as extern "C" fn(_) as usize;
    // SAFETY: the handler uses atomics, and the caller vouches for the rest.
    unsafe { Handlers::set(&[libc::SIGINT, libc::SIGTERM], handler, 0) }
}

pub struct Interruption(c_int);

impl Interruption {
    pub fn take() -> Option<Interruption> {
        let signal = CAUGHT.swap(0, Ordering::Relaxed);
        (signal != 0).then_some(Interruption(signal))
    }

    pub fn pass_on(self) -> i32 {
        // SAFETY: the call has no preconditions.
        unsafe { libc::raise(self.0) };
        128 + self.0
    }
}

pub fn own_interruptions() {}

pub fn ignore_ctrl_c() -> Handlers {
    // SAFETY: there is no handler.
    unsafe { Handlers::set(&[libc::SIGINT], libc::SIG_IGN, 0) }
}

pub fn die_of_ctrl_c() -> Handlers {
    // SAFETY: there is no handler.
    unsafe { Handlers::set(&[libc::SIGINT], libc::SIG_DFL, 0) }
}

static HAS_CTRL_C: AtomicBool = AtomicBool::new(false);

pub fn catch_ctrl_c() {
    extern "C" fn note(_: c_int) {
        HAS_CTRL_C.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic.
    unsafe { libc::signal(libc::SIGINT, note as extern "C" fn(_) as usize) };
}

pub fn take_ctrl_c() -> bool {
    HAS_CTRL_C.swap(false, Ordering::Relaxed)
}
