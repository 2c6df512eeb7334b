//! A copy of what goes to stdout, taken through a pipe that a thread empties into the real one.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Arc, Mutex, Once};
use std::{process, thread};

use super::held::Held;
use super::streams::flush_streams;

/// The tee that stands in for stdout, with the process that made it.
static CURRENT: Mutex<Option<(Arc<Tee>, u32)>> = Mutex::new(None);

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn flockfile(stream: *mut libc::FILE);
    fn funlockfile(stream: *mut libc::FILE);
}

struct Tee {
    pipe: Held<PipeReader>,
    original: Held<File>,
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
    let original = Held::copy_of(io::stdout())?;
    let (pipe, entrance) = io::pipe()?;
    let tee = Arc::new(Tee {
        pipe: Held::copy_of(pipe)?,
        original,
        copy: Mutex::new(Some(Vec::new())),
    });
    let pump = tee.clone();
    let pump = thread::Builder::new().spawn(move || {
        while is_ready(&pump.pipe, libc::POLLIN, -1) && pump.forward() {}
    })?;
    flush_streams();
    *CURRENT.lock().expect("no holder panics") = Some((tee.clone(), process::id()));
    // SAFETY: both descriptors are open.
    unsafe { libc::dup2(entrance.as_raw_fd(), libc::STDOUT_FILENO) };
    drop(entrance);
    let result = work();
    tee.end();
    // The pump outlasts the work only if a child has inherited the pipe.
    if !tee.forward() {
        let _ = pump.join();
    }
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
        if !is_ready(&self.pipe, libc::POLLIN, 0) {
            return true;
        }
        // One read empties a pipe of the usual size.
        let mut bytes = vec![0; 1 << 16];
        let count = match self.pipe.get().and_then(|mut pipe| pipe.read(&mut bytes)) {
            Ok(count) if count > 0 => count,
            result => return result.is_err_and(|error| error.kind() == ErrorKind::Interrupted),
        };
        let mut rest = &bytes[..count];
        copy.iter_mut().for_each(|copy| copy.extend(rest));
        while !rest.is_empty() && is_ready(&self.original, libc::POLLOUT, -1) {
            let written = self.original.get().and_then(|mut file| file.write(rest));
            match written.map_err(|error| error.kind()) {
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
        if self.pipe.is_same_as(io::stdout())
            && let Ok(original) = self.original.get()
        {
            // SAFETY: both descriptors are open.
            unsafe { libc::dup2(original.as_raw_fd(), libc::STDOUT_FILENO) };
        }
    }
}

/// Waits up to `timeout` milliseconds, or for ever if that is negative.
fn is_ready(held: &Held<impl AsFd>, events: i16, timeout: i32) -> bool {
    let Ok(fd) = held.get().map(|it| it.as_fd().as_raw_fd()) else {
        return false;
    };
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
