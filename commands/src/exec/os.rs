//! Waiting for a program as a shell would.

use std::ffi::c_int;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

static PROGRAM: AtomicI32 = AtomicI32::new(0);

/// Makes the program die if this thread does, so that killing clstep leaves nothing running.
pub fn tie_to_us(command: &mut Command) {
    let tie = || {
        // SAFETY: the call has no preconditions.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
        Ok(())
    };
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(tie) };
}

/// Waits for the program. Signals that would end us go to it, and we stay to sum up.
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
    // SAFETY: zeros are a valid action, with an empty mask.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    action.sa_sigaction = forward as extern "C" fn(_, _, _) as usize;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
    let exchange = |signal, action: libc::sigaction| {
        let mut previous = action;
        // SAFETY: both pointers are valid.
        unsafe { libc::sigaction(signal, &action, &mut previous) };
        (signal, previous)
    };
    let previous =
        [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM].map(|signal| exchange(signal, action));
    let status = child.wait();
    for (signal, action) in previous {
        exchange(signal, action);
    }
    status
}

/// A program's status as a shell gives it.
pub fn code(status: ExitStatus) -> i32 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(crate::FAILURE)
}

/// Whether a program crashed, rather than ended or was told to end.
pub fn has_crashed(status: ExitStatus) -> bool {
    status
        .signal()
        .is_some_and(|it| ![libc::SIGINT, libc::SIGTERM, libc::SIGPIPE].contains(&it))
}

/// Whether a file runs with its owner's rights, so that the dynamic linker ignores our variables.
pub fn is_privileged(program: &Path) -> bool {
    program
        .metadata()
        .is_ok_and(|file| file.mode() & 0o6000 != 0)
}

/// The permissions of a folder that no other user can enter.
pub fn private() -> Permissions {
    Permissions::from_mode(0o700)
}
