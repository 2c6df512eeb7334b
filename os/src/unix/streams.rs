//! File descriptors and the terminal.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::ptr;

pub use std::os::fd::AsFd as Standard;

pub fn flush_streams() {
    // SAFETY: null stands for all streams.
    unsafe { libc::fflush(ptr::null_mut()) };
}

pub fn stderr_identity() -> u64 {
    let identity = super::held::identity(io::stderr().as_fd());
    identity.map_or(0, |(device, inode)| device.rotate_left(32) ^ inode)
}

pub fn is_own_stderr(identity: u64) -> bool {
    identity == stderr_identity()
}

pub fn enable_escape_codes(_: &impl Standard) -> bool {
    true
}

pub fn open_terminal() -> io::Result<File> {
    File::open("/dev/tty")
}

pub struct TerminalModes(File, libc::termios);

impl TerminalModes {
    /// A job in the background would be stopped if it changed the terminal.
    pub fn save() -> Option<TerminalModes> {
        let terminal = open_terminal().ok()?;
        // SAFETY: the descriptor is open, and zeros are valid modes.
        unsafe {
            let (descriptor, mut modes) = (terminal.as_raw_fd(), std::mem::zeroed());
            let is_ours = libc::tcgetpgrp(descriptor) == libc::getpgrp();
            (is_ours && libc::tcgetattr(descriptor, &mut modes) == 0)
                .then_some(TerminalModes(terminal, modes))
        }
    }

    pub fn restore(&self) {
        // SAFETY: the descriptor is open, and the modes came from it.
        unsafe { libc::tcsetattr(self.0.as_raw_fd(), libc::TCSANOW, &self.1) };
    }
}

pub fn with_stdout_in<T>(file: &File, work: impl FnOnce() -> T) -> io::Result<T> {
    let redirect = |to: &dyn AsRawFd| {
        let _ = io::stdout().flush();
        flush_streams();
        // SAFETY: both descriptors are open.
        if unsafe { libc::dup2(to.as_raw_fd(), libc::STDOUT_FILENO) } < 0 {
            Err(io::Error::last_os_error())
        } else {
            Ok(())
        }
    };
    let original = io::stdout().as_fd().try_clone_to_owned()?;
    redirect(file)?;
    let result = work();
    redirect(&original)?;
    Ok(result)
}
