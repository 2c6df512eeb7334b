//! What depends on the operating system.

pub use std::os::unix::net::UnixStream as Stream;

/// While it lives, this process ignores Ctrl-C, which is meant for a debugger on its terminal.
pub struct InterruptShield(libc::sigaction);

impl InterruptShield {
    pub fn raise() -> InterruptShield {
        // SAFETY: zeros are a valid action, and both pointers are valid.
        unsafe {
            let (mut ignore, mut before): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            ignore.sa_sigaction = libc::SIG_IGN;
            libc::sigaction(libc::SIGINT, &ignore, &mut before);
            InterruptShield(before)
        }
    }
}

impl Drop for InterruptShield {
    fn drop(&mut self) {
        // SAFETY: this is the action that was there.
        unsafe { libc::sigaction(libc::SIGINT, &self.0, std::ptr::null_mut()) };
    }
}
