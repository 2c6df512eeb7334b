//! The identity of files, devices, and removing drafts on Ctrl-C.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::Mutex;

use same_file::Handle;

static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    same_file::is_same_file(one, other).unwrap_or(false)
}

/// `NUL`, `CON` and pipes all have an absolute path that starts with `\\.\`.
pub fn is_stream(path: &Path) -> bool {
    let is_device = std::path::absolute(path).is_ok_and(|path| {
        let first = path.components().next();
        matches!(first, Some(Component::Prefix(it)) if matches!(it.kind(), Prefix::DeviceNS(_)))
    });
    let is_standard = |file| {
        [Handle::stdout(), Handle::stderr()]
            .iter()
            .flatten()
            .any(|it| *it == file)
    };
    is_device || Handle::from_path(path).is_ok_and(is_standard)
}

pub fn names_descriptors(_: &Path) -> bool {
    false
}

/// A new file inherits its rights from the folder, as the old one most likely did.
pub fn take_rights(_: &File, _: &Metadata) -> io::Result<()> {
    Ok(())
}

pub fn remove_if_interrupted(draft: &Path) {
    DRAFTS.lock().expect("no holder panics").push(draft.into());
}

/// Removes each draft and its folder, in a process that is about to end.
pub(super) fn remove_all() {
    for draft in DRAFTS.lock().expect("no holder panics").drain(..) {
        let _ = fs::remove_file(&draft);
        let _ = draft.parent().map(fs::remove_dir);
    }
}
