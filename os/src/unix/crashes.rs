//! Crashes as signals, whose handler wakes a supervising thread.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use super::interruptions::Handlers;

const CRASHES: [(i32, &str); 4] = [
    (libc::SIGSEGV, "a segmentation fault"),
    (libc::SIGBUS, "a bus error"),
    (libc::SIGILL, "an illegal instruction"),
    (libc::SIGABRT, "an abort"),
];
const DONE: u8 = 0;

/// The socket on which the supervisor listens.
static ALARM: AtomicI32 = AtomicI32::new(-1);

extern "C" fn report_crash(signal: i32) {
    // SAFETY: both calls are safe in a handler. The thread must not return to its fault.
    unsafe {
        libc::write(
            ALARM.load(Ordering::Relaxed),
            [signal as u8].as_ptr().cast(),
            1,
        );
        loop {
            libc::pause();
        }
    }
}

/// `on_loss` gets the name of the crash, or `None` after the timeout.
pub fn supervise<T: Send>(
    work: impl FnOnce() -> T + Send,
    timeout: Option<Duration>,
    on_loss: impl FnOnce(Option<&str>) -> i32,
) -> io::Result<T> {
    let (mut listener, alarm) = UnixStream::pair()?;
    listener.set_read_timeout(timeout)?;
    ALARM.store(alarm.as_raw_fd(), Ordering::Relaxed);
    let handler = report_crash as extern "C" fn(i32) as libc::sighandler_t;
    // SAFETY: the handler makes only calls that are safe in one.
    let _handlers = unsafe {
        Handlers::set(
            &CRASHES.map(|(signal, _)| signal),
            handler,
            libc::SA_ONSTACK,
        )
    };
    let result = std::thread::scope(|scope| {
        let worker = scope.spawn(|| {
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            let _ = (&alarm).write_all(&[DONE]);
            result
        });
        let mut message = [DONE];
        let has_timed_out = listener.read_exact(&mut message).is_err();
        let crash = CRASHES
            .iter()
            .find(|(signal, _)| *signal as u8 == message[0]);
        if has_timed_out || crash.is_some() {
            let status = on_loss(crash.map(|(_, name)| *name));
            // SAFETY: this ends the process without running the broken driver's handlers.
            unsafe { libc::_exit(status) }
        }
        worker
            .join()
            .flatten()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    Ok(result)
}

const HELD: [i32; 5] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGABRT,
];
/// The action that each had before.
static DISPLACED: [OnceLock<libc::sigaction>; HELD.len()] = [const { OnceLock::new() }; HELD.len()];

pub fn hold_crashes() {
    for (signal, displaced) in HELD.into_iter().zip(&DISPLACED) {
        // SAFETY: zeros are a valid action, and the handler takes a description, as the flags say.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            displaced.get_or_init(|| action);
            // The program's mask and flags stay, since its handler runs within ours.
            action.sa_sigaction = hold as extern "C" fn(_, _, _) as usize;
            action.sa_flags =
                action.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

extern "C" fn hold(signal: i32, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
    crate::crashes::hold();
    let at = HELD.iter().position(|&held| held == signal);
    if let Some(displaced) = at.and_then(|at| DISPLACED[at].get()) {
        // SAFETY: these are the handler's arguments.
        unsafe { super::guards::pass_on(displaced, signal, info, context) };
    }
}
