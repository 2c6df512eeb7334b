//! The standard streams, which we share with a host program and its driver.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::ptr;
use std::sync::Mutex;

/// Writes out what the program has printed through C's streams.
pub fn flush_streams() {
    // SAFETY: null stands for all streams.
    unsafe { libc::fflush(ptr::null_mut()) };
}

/// Tells one open file from another.
pub fn stderr_identity() -> u64 {
    let file = io::stderr()
        .as_fd()
        .try_clone_to_owned()
        .and_then(|it| File::from(it).metadata());
    file.map_or(0, |file| file.dev().rotate_left(32) ^ file.ino())
}

/// The debugger's input when stdin is a host program's.
pub fn terminal_input() -> Stdio {
    if io::stdin().is_terminal() {
        return Stdio::inherit();
    }
    File::open("/dev/tty").map_or(Stdio::null(), Stdio::from)
}

/// The modes of our terminal, which a debugger changes and may not get to put back.
pub struct TerminalModes(File, libc::termios);

impl TerminalModes {
    /// `None` without a terminal, and in the background, where to change it would stop the job.
    pub fn save() -> Option<TerminalModes> {
        let terminal = File::open("/dev/tty").ok()?;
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

/// Runs `work`, and gives what the process wrote to its stdout meanwhile: that is where drivers put
/// a kernel's printf.
pub fn capture_stdout<T>(work: impl FnOnce() -> T) -> io::Result<(T, Vec<u8>)> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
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
    let (mut file, original) = (
        tempfile::tempfile()?,
        io::stdout().as_fd().try_clone_to_owned()?,
    );
    redirect(&file)?;
    let result = work();
    redirect(&original)?;
    let mut printed = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut printed)?;
    Ok((result, printed))
}
