//! Files that stay ours: a program closes its C library's descriptors, which are not our handles.

use std::fs::File;
use std::io::{self, Seek};
use std::os::windows::io::AsRawHandle;

use same_file::Handle;
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType};

pub struct Held<T>(T);

impl Held<File> {
    pub fn copy_of(original: File) -> io::Result<Held<File>> {
        Ok(Held(original))
    }

    pub fn get(&self) -> io::Result<&File> {
        Ok(&self.0)
    }

    pub fn is_same_as(&self, other: &File) -> bool {
        let [one, other] =
            [&self.0, other].map(|it| it.try_clone().and_then(Handle::from_file).ok());
        one.is_some() && one == other
    }
}

/// `None` for a pipe or a console.
pub fn position(mut file: &File) -> Option<u64> {
    // SAFETY: the handle is open.
    let is_on_disk = unsafe { GetFileType(file.as_raw_handle()) } == FILE_TYPE_DISK;
    file.stream_position().ok().filter(|_| is_on_disk)
}
