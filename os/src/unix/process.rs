//! Processes, with the statuses and signals of a Unix shell.

use std::ffi::c_int;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

use super::interruptions::Handlers;

static PROGRAM: AtomicI32 = AtomicI32::new(0);

pub fn tie_to_us(command: &mut Command) {
    let tie = || {
        // SAFETY: the call has no preconditions.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
        Ok(())
    };
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(tie) };
}

pub fn set_apart(command: &mut Command) {
    command.process_group(0);
}

pub fn kill_with_descendants(child: &mut Child) {
    // SAFETY: the call has no preconditions.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
}

pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    extern "C" fn forward(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        // SAFETY: the kernel gives a valid description, and `kill` is safe in a handler.
        unsafe {
            // What the terminal sends has reached the program as well.
            if (*info).si_code != libc::SI_KERNEL {
                libc::kill(PROGRAM.load(Ordering::Relaxed), signal);
            }
        }
    }
    PROGRAM.store(child.id() as i32, Ordering::Relaxed);
    let signals = [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
    let handler = forward as extern "C" fn(_, _, _) as usize;
    // SAFETY: the handler takes a description, and only sends a signal.
    let _handlers = unsafe { Handlers::set(&signals, handler, libc::SA_SIGINFO) };
    child.wait()
}

pub fn code(status: ExitStatus) -> i32 {
    status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

pub fn has_crashed(status: ExitStatus) -> bool {
    status
        .signal()
        .is_some_and(|it| ![libc::SIGINT, libc::SIGTERM, libc::SIGPIPE].contains(&it))
}

pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: the call has no preconditions.
    unsafe { libc::_exit(status) }
}

/// Android's `atexit` is not in its C library, but in start-up code that only the NDK has.
#[cfg(target_os = "android")]
pub fn at_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        fn __cxa_atexit(handler: extern "C" fn(), argument: usize, library: usize) -> c_int;
    }
    // SAFETY: the library is never unloaded, and the handler takes no notice of its argument.
    unsafe { __cxa_atexit(handler, 0, 0) };
}

#[cfg(not(target_os = "android"))]
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is linked so that it is never unloaded.
    unsafe { libc::atexit(handler) };
}

pub fn terminate(process: u32) {
    // SAFETY: the call has no preconditions.
    unsafe { libc::kill(process as libc::pid_t, libc::SIGTERM) };
}

pub fn monotonic_time() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn thread_id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}
