//! Inodes, modes, and removing drafts from a signal handler.

use std::ffi::{CString, c_int};
use std::fs::{File, Metadata};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;
use std::sync::{Mutex, Once};
use std::{io, mem};

use super::held::identity;
use super::interruptions::Handlers;

fn file_id(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let [one, other] = [one, other].map(|path| path.metadata().ok().map(|it| file_id(&it)));
    one.is_some() && one == other
}

pub fn is_stream(path: &Path) -> bool {
    let standard = [
        identity(io::stdout().as_fd()),
        identity(io::stderr().as_fd()),
    ];
    path.metadata().is_ok_and(|file| {
        !file.is_dir() && (!file.is_file() || standard.contains(&Some(file_id(&file))))
    })
}

/// `/dev/fd` leads there.
pub fn names_descriptors(folder: &Path) -> bool {
    folder.starts_with("/proc")
}

pub fn take_rights(file: &File, old: &Metadata) -> io::Result<()> {
    // Only root may give a file away.
    let _ = fchown(file, Some(old.uid()), Some(old.gid()));
    file.set_permissions(old.permissions())
}

/// Removes the file and its folder if a signal ends this process.
pub fn remove_if_interrupted(draft: &Path) {
    static PATHS: Mutex<Vec<CString>> = Mutex::new(Vec::new());
    extern "C" fn remove(signal: c_int) {
        for path in PATHS.try_lock().iter().flat_map(|paths| paths.iter()) {
            // SAFETY: the path ends with a NUL, and both calls are safe in a handler.
            unsafe {
                libc::unlink(path.as_ptr());
                libc::rmdir(path.as_ptr());
            }
        }
        // SAFETY: the call has no preconditions. The signal now has its default effect.
        unsafe { libc::raise(signal) };
    }
    let paths = draft.ancestors().take(2);
    let paths = paths.flat_map(|path| CString::new(path.as_os_str().as_bytes()));
    PATHS.lock().expect("no holder panics").extend(paths);
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| {
        let (signals, handler) = ([libc::SIGINT, libc::SIGTERM], remove as extern "C" fn(_));
        // SAFETY: the handler makes only calls that are safe in one.
        mem::forget(unsafe { Handlers::set(&signals, handler as usize, libc::SA_RESETHAND) });
    });
}
