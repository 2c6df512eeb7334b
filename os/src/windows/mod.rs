//! Windows. Each module does the work of the one with the same name at the top of the crate, apart
//! from `images`, `imports`, `symbols` and `users`, which serve the others.

pub mod crashes;
pub mod drafts;
pub mod folders;
pub mod guards;
pub mod held;
mod images;
mod imports;
pub mod interruptions;
pub mod libraries;
pub mod memory;
pub mod preloading;
pub mod process;
pub mod sockets;
pub mod stacks;
pub mod streams;
mod symbols;
pub mod tee;
mod users;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::core::BOOL;

/// Text as the system takes it, with a final NUL.
fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// The inverse of [`wide`].
///
/// # Safety
/// The text must end with a NUL.
unsafe fn narrow(start: *const u16) -> OsString {
    // SAFETY: the caller vouches for the text.
    unsafe {
        let length = (0..).take_while(|&at| *start.add(at) != 0).count();
        OsString::from_wide(std::slice::from_raw_parts(start, length))
    }
}

fn check(is_done: BOOL) -> io::Result<()> {
    match is_done {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// # Safety
/// `handle` must be what a call has just returned: a new handle, or null for a failure.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null()).into())?;
    // SAFETY: the caller vouches that nothing else owns it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}
