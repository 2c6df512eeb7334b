//! A copy of what goes to stdout, taken through a pipe that a thread empties into the real one.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::{Arc, Mutex, Once};
use std::{process, thread};

use super::streams::{flush_streams, identity};

/// The tee that stands in for stdout, with the process that made it.
static CURRENT: Mutex<Option<(Arc<Tee>, u32)>> = Mutex::new(None);

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn flockfile(stream: *mut libc::FILE);
    fn funlockfile(stream: *mut libc::FILE);
}

struct Tee {
    pipe: PipeReader,
    original: File,
    /// `None` once the copy has been taken. Its lock keeps the bytes in order.
    copy: Mutex<Option<Vec<u8>>>,
}

pub fn tee_stdout<T>(work: impl FnOnce() -> T) -> io::Result<(T, Vec<u8>)> {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| {
        super::process::at_exit(give_back);
        // SAFETY: the library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(give_back)) };
    });
    let (pipe, entrance) = io::pipe()?;
    let tee = Arc::new(Tee {
        pipe,
        original: io::stdout().as_fd().try_clone_to_owned()?.into(),
        copy: Mutex::new(Some(Vec::new())),
    });
    let pump = tee.clone();
    // It outlasts the work if a child has inherited the pipe.
    thread::Builder::new().spawn(move || {
        while is_ready(pump.pipe.as_raw_fd(), libc::POLLIN, -1) && pump.forward() {}
    })?;
    flush_streams();
    *CURRENT.lock().expect("no holder panics") = Some((tee.clone(), process::id()));
    // SAFETY: both descriptors are open.
    unsafe { libc::dup2(entrance.as_raw_fd(), libc::STDOUT_FILENO) };
    drop(entrance);
    let result = work();
    tee.end();
    *CURRENT.lock().expect("no holder panics") = None;
    let copy = tee.copy.lock().expect("no holder panics").take();
    Ok((result, copy.unwrap_or_default()))
}

/// Gives the real stdout to a process that exits or was forked in the middle of the work.
extern "C" fn give_back() {
    match CURRENT.try_lock().ok().and_then(|mut it| it.take()) {
        Some((tee, maker)) if maker == process::id() => tee.end(),
        Some((tee, _)) => tee.restore(),
        None => {}
    }
}

impl Tee {
    /// Passes on what is in the pipe. False once it has no more writers.
    fn forward(&self) -> bool {
        let mut copy = self.copy.lock().expect("no holder panics");
        if !is_ready(self.pipe.as_raw_fd(), libc::POLLIN, 0) {
            return true;
        }
        // One read empties a pipe of the default size.
        let mut bytes = vec![0; 1 << 20];
        let count = match (&self.pipe).read(&mut bytes) {
            Ok(count) if count > 0 => count,
            result => return result.is_err_and(|error| error.kind() == ErrorKind::Interrupted),
        };
        let mut rest = &bytes[..count];
        copy.iter_mut().for_each(|copy| copy.extend(rest));
        while !rest.is_empty() && is_ready(self.original.as_raw_fd(), libc::POLLOUT, -1) {
            match (&self.original).write(rest).map_err(|error| error.kind()) {
                Ok(written) => rest = &rest[written..],
                Err(ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                // The writer would have failed in the same way.
                Err(_) => break,
            }
        }
        true
    }

    /// Restores stdout. C's stream is locked meanwhile, so that later text cannot overtake.
    fn end(&self) {
        // SAFETY: the stream lasts as long as the process.
        unsafe {
            flockfile(stdout);
            libc::fflush(stdout);
        }
        self.forward();
        self.restore();
        self.forward();
        // SAFETY: this thread has locked it.
        unsafe { funlockfile(stdout) };
    }

    /// Leaves alone a stdout that the program has redirected meanwhile.
    fn restore(&self) {
        if identity(io::stdout().as_fd()) == identity(self.pipe.as_fd()) {
            // SAFETY: both descriptors are open.
            unsafe { libc::dup2(self.original.as_raw_fd(), libc::STDOUT_FILENO) };
        }
    }
}

/// Waits up to `timeout` milliseconds, or for ever if that is negative.
fn is_ready(fd: RawFd, events: i16, timeout: i32) -> bool {
    let mut request = libc::pollfd {
        fd,
        events,
        revents: 0,
    };
    loop {
        // SAFETY: the list has one entry.
        match unsafe { libc::poll(&mut request, 1, timeout) } {
            -1 if io::Error::last_os_error().kind() == ErrorKind::Interrupted => {}
            ready => return ready > 0,
        }
    }
}
