//! File descriptors and the terminal.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::ptr;

pub fn flush_streams() {
    // SAFETY: null stands for all streams.
    unsafe { libc::fflush(ptr::null_mut()) };
}

pub fn stderr_identity() -> u64 {
    identity(io::stderr().as_fd())
}

pub(super) fn identity(descriptor: BorrowedFd) -> u64 {
    let copy = descriptor.try_clone_to_owned();
    let file = copy.and_then(|it| File::from(it).metadata());
    file.map_or(0, |file| file.dev().rotate_left(32) ^ file.ino())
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
