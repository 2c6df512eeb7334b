//! Crashes as exceptions, whose handler wakes a supervising thread.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;
use std::{io, mem, panic, thread};

use windows_sys::Win32::Foundation::{
    EXCEPTION_ACCESS_VIOLATION, EXCEPTION_ILLEGAL_INSTRUCTION, EXCEPTION_STACK_OVERFLOW,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_SEARCH, EXCEPTION_POINTERS,
    RemoveVectoredExceptionHandler, SetUnhandledExceptionFilter,
};

use super::images::Image;

/// Gets the name of a crash, or `None` once the work is done.
static ALARM: Mutex<Option<SyncSender<Option<&'static str>>>> = Mutex::new(None);

/// The thread must not return to its fault.
fn report(crash: &'static str) -> ! {
    if let Some(alarm) = &*ALARM.lock().expect("no holder panics") {
        let _ = alarm.try_send(Some(crash));
    }
    loop {
        thread::sleep(Duration::MAX);
    }
}

unsafe extern "system" fn on_unhandled(exception: *const EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system gives a valid record.
    report(
        match unsafe { (*(*exception).ExceptionRecord).ExceptionCode } {
            EXCEPTION_ACCESS_VIOLATION => "an access violation",
            EXCEPTION_ILLEGAL_INSTRUCTION => "an illegal instruction",
            EXCEPTION_STACK_OVERFLOW => "a stack overflow",
            _ => "an exception",
        },
    )
}

/// A kernel's code has no tables for unwinding, so its fault may never get to the other handler.
unsafe extern "system" fn on_any(exception: *mut EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system gives a valid record.
    unsafe {
        match Image::holding((*(*exception).ExceptionRecord).ExceptionAddress as usize) {
            Some(_) => EXCEPTION_CONTINUE_SEARCH,
            None => on_unhandled(exception),
        }
    }
}

extern "C" fn on_abort(_: c_int) {
    report("an abort")
}

/// Sets the handler of `abort` in the C library that drivers share, and gives the one before.
fn set_abort_handler(handler: usize) -> Option<usize> {
    const SIGABRT: c_int = 22;
    let signal = Image::named(c"ucrtbase.dll")?.find(c"signal")?;
    // SAFETY: that is C's signature.
    let signal = unsafe { mem::transmute::<usize, extern "C" fn(c_int, usize) -> usize>(signal) };
    Some(signal(SIGABRT, handler))
}

/// `on_loss` gets the name of the crash, or `None` after the timeout.
pub fn supervise<T: Send>(
    work: impl FnOnce() -> T + Send,
    timeout: Option<Duration>,
    on_loss: impl FnOnce(Option<&str>) -> i32,
) -> io::Result<T> {
    let (alarm, listener) = mpsc::sync_channel(1);
    *ALARM.lock().expect("no holder panics") = Some(alarm.clone());
    let abort_handler = set_abort_handler(on_abort as *const () as usize);
    // SAFETY: the library is never unloaded.
    let (filter, vectored) = unsafe {
        let filter = SetUnhandledExceptionFilter(Some(on_unhandled));
        (filter, AddVectoredExceptionHandler(0, Some(on_any)))
    };
    let result = thread::scope(|scope| {
        let worker = scope.spawn(|| {
            let result = panic::catch_unwind(panic::AssertUnwindSafe(work));
            let _ = alarm.try_send(None);
            result
        });
        match listener.recv_timeout(timeout.unwrap_or(Duration::MAX)) {
            Ok(None) => worker.join().flatten(),
            loss => super::process::exit_at_once(on_loss(loss.ok().flatten())),
        }
    });
    abort_handler.and_then(set_abort_handler);
    // SAFETY: this undoes the two calls above.
    unsafe {
        RemoveVectoredExceptionHandler(vectored);
        SetUnhandledExceptionFilter(filter);
    }
    Ok(result.unwrap_or_else(|panic| panic::resume_unwind(panic)))
}

pub fn hold_crashes() {
    static DISPLACED: AtomicUsize = AtomicUsize::new(0);

    unsafe extern "system" fn hold(exception: *mut EXCEPTION_POINTERS) -> i32 {
        // SAFETY: the system gives a valid record.
        let code = unsafe { (*(*exception).ExceptionRecord).ExceptionCode };
        if [EXCEPTION_ACCESS_VIOLATION, EXCEPTION_ILLEGAL_INSTRUCTION].contains(&code) {
            crate::crashes::hold();
        }
        EXCEPTION_CONTINUE_SEARCH
    }

    extern "C" fn hold_abort(signal: c_int) {
        crate::crashes::hold();
        // The lowest values stand for the default, and for ignoring it.
        if let handler @ 8.. = DISPLACED.load(Ordering::Relaxed) {
            // SAFETY: `signal` gave it as the handler before.
            unsafe { mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal) };
        }
    }

    let displaced = set_abort_handler(hold_abort as *const () as usize);
    DISPLACED.store(
        displaced.filter(|&it| it != usize::MAX).unwrap_or(0),
        Ordering::Relaxed,
    );
    // SAFETY: the library is never unloaded.
    unsafe { AddVectoredExceptionHandler(0, Some(hold)) };
}
