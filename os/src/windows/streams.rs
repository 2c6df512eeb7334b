//! Standard handles and the console.

use std::ffi::{CStr, c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::windows::io::AsRawHandle;
use std::{mem, process, ptr};

pub use std::os::windows::io::AsRawHandle as Standard;

use windows_sys::Win32::Foundation::{
    CompareObjectHandles, DUPLICATE_SAME_ACCESS, DuplicateHandle,
};
use windows_sys::Win32::System::Console::{
    ENABLE_PROCESSED_OUTPUT, ENABLE_VIRTUAL_TERMINAL_PROCESSING, GetConsoleMode, SetConsoleMode,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcess, PROCESS_DUP_HANDLE};

use super::images::Image;
use super::{check, owned, tee};

/// Each has streams of its own. So has a program that links one statically, out of our reach.
pub(super) const C_LIBRARIES: [&CStr; 3] = [c"ucrtbase.dll", c"ucrtbased.dll", c"msvcrt.dll"];

pub fn flush_streams() {
    let libraries = C_LIBRARIES.into_iter().filter_map(Image::named);
    for flush in libraries.filter_map(|it| it.find(c"fflush")) {
        // SAFETY: that is C's signature, and null stands for all streams.
        unsafe {
            mem::transmute::<usize, extern "C" fn(*mut c_void) -> c_int>(flush)(ptr::null_mut())
        };
    }
}

/// Pipes and consoles have no numbers, so it is the process and its handle.
pub fn stderr_identity() -> u64 {
    u64::from(process::id()) << 32 | u64::from(io::stderr().as_raw_handle() as u32)
}

pub fn is_own_stderr(identity: u64) -> bool {
    let (id, handle) = ((identity >> 32) as u32, identity as u32 as usize);
    // SAFETY: the system checks each handle, and both that are owned here are new.
    let compare = || unsafe {
        let process = owned(OpenProcess(PROCESS_DUP_HANDLE, 0, id))?;
        let (from, to, mut copy) = (
            process.as_raw_handle(),
            GetCurrentProcess(),
            ptr::null_mut(),
        );
        check(DuplicateHandle(
            from,
            handle as _,
            to,
            &mut copy,
            0,
            0,
            DUPLICATE_SAME_ACCESS,
        ))?;
        let copy = owned(copy)?;
        check(CompareObjectHandles(
            copy.as_raw_handle(),
            io::stderr().as_raw_handle(),
        ))
    };
    // The two may also be one console, which each process has opened for itself.
    compare().is_ok() || mode(&io::stderr()).is_some()
}

fn mode(console: &impl AsRawHandle) -> Option<u32> {
    let mut mode = 0;
    // SAFETY: the system checks the handle.
    (unsafe { GetConsoleMode(console.as_raw_handle(), &mut mode) } != 0).then_some(mode)
}

fn set_mode(console: &impl AsRawHandle, mode: u32) -> bool {
    // SAFETY: the system checks the handle.
    unsafe { SetConsoleMode(console.as_raw_handle(), mode) != 0 }
}

/// A terminal that is no console, such as Git Bash's, obeys them anyway.
pub fn enable_escape_codes(stream: &impl Standard) -> bool {
    let wanted = ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING;
    mode(stream).is_none_or(|mode| mode & wanted == wanted || set_mode(stream, mode | wanted))
}

pub fn open_terminal() -> io::Result<File> {
    File::options().read(true).write(true).open("CONIN$")
}

pub struct TerminalModes(File, u32);

impl TerminalModes {
    pub fn save() -> Option<TerminalModes> {
        let console = open_terminal().ok()?;
        mode(&console).map(|mode| TerminalModes(console, mode))
    }

    pub fn restore(&self) {
        set_mode(&self.0, self.1);
    }
}

pub fn with_stdout_in<T>(mut file: &File, work: impl FnOnce() -> T) -> io::Result<T> {
    let (result, printed) = tee::copy_stdout(false, work);
    file.write_all(&printed).map(|()| result)
}
