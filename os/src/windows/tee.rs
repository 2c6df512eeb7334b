//! A copy of what other DLLs write to stdout, taken in their calls of the system.
//!
//! The handle itself cannot be exchanged: each C library in the process has kept the first one.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::slice;
use std::sync::{Mutex, Once};

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::Storage::FileSystem::WriteFile;
use windows_sys::Win32::System::Console::WriteConsoleW;
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::core::BOOL;

use super::imports;
use super::streams::flush_streams;

struct Tee {
    stdout: usize,
    is_shown: bool,
    copy: Vec<u8>,
}

static CURRENT: Mutex<Option<Tee>> = Mutex::new(None);

pub fn tee_stdout<T>(work: impl FnOnce() -> T) -> io::Result<(T, Vec<u8>)> {
    Ok(copy_stdout(true, work))
}

pub(super) fn copy_stdout<T>(is_shown: bool, work: impl FnOnce() -> T) -> (T, Vec<u8>) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        imports::redirect(|importer, name| {
            let replacement = match name.to_bytes() {
                b"WriteFile" => write_file as *const (),
                b"WriteConsoleW" => write_console as *const (),
                _ => return None,
            };
            (!imports::is_system(importer)).then_some(replacement as usize)
        });
    });
    flush_streams();
    *CURRENT.lock().expect("no holder panics") = Some(Tee {
        stdout: io::stdout().as_raw_handle() as usize,
        is_shown,
        copy: Vec::new(),
    });
    let result = work();
    flush_streams();
    let tee = CURRENT.lock().expect("no holder panics").take();
    let copy = tee.map(|tee| tee.copy).unwrap_or_default();
    // C's streams have put a carriage return before each line feed.
    let kept = (0..copy.len()).filter(|&at| !copy[at..].starts_with(b"\r\n"));
    (result, kept.map(|at| copy[at]).collect())
}

/// Copies what goes to stdout, and says whether the write is to be left out.
fn is_withheld(handle: HANDLE, bytes: impl FnOnce() -> Vec<u8>) -> bool {
    let mut current = CURRENT.lock().expect("no holder panics");
    let tee = current.as_mut().filter(|it| it.stdout == handle as usize);
    tee.is_some_and(|tee| {
        tee.copy.extend(bytes());
        !tee.is_shown
    })
}

/// # Safety
/// `written` must be valid or null.
unsafe fn pretend(count: u32, written: *mut u32) -> BOOL {
    // SAFETY: the caller vouches for the pointer.
    if let Some(written) = unsafe { written.as_mut() } {
        *written = count;
    }
    true.into()
}

unsafe extern "system" fn write_file(
    handle: HANDLE,
    start: *const u8,
    count: u32,
    written: *mut u32,
    overlapped: *mut OVERLAPPED,
) -> BOOL {
    // SAFETY: the arguments are the caller's own.
    unsafe {
        let bytes = || slice::from_raw_parts(start, count as usize).to_vec();
        match count > 0 && is_withheld(handle, bytes) {
            true => pretend(count, written),
            false => WriteFile(handle, start, count, written, overlapped),
        }
    }
}

unsafe extern "system" fn write_console(
    handle: HANDLE,
    start: *const u16,
    count: u32,
    written: *mut u32,
    reserved: *const std::ffi::c_void,
) -> BOOL {
    // SAFETY: the arguments are the caller's own.
    unsafe {
        let bytes =
            || String::from_utf16_lossy(slice::from_raw_parts(start, count as usize)).into();
        match count > 0 && is_withheld(handle, bytes) {
            true => pretend(count, written),
            false => WriteConsoleW(handle, start, count, written, reserved),
        }
    }
}
