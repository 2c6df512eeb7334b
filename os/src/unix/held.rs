//! Descriptors that a host program may close, after which their numbers name its own files.

use std::fs::File;
use std::io::{self, Seek};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

/// A file, pipe or socket that is used and closed only while its number still names it.
pub struct Held<T: AsFd> {
    inner: ManuallyDrop<T>,
    identity: Option<(u64, u64)>,
}

impl<T: AsFd + From<OwnedFd>> Held<T> {
    /// Holds a copy, which never has the number of a standard stream that the program has closed.
    pub fn copy_of(original: impl AsFd) -> io::Result<Held<T>> {
        let copy = original.as_fd().try_clone_to_owned()?;
        Ok(Held {
            identity: identity(copy.as_fd()),
            inner: ManuallyDrop::new(copy.into()),
        })
    }
}

impl<T: AsFd> Held<T> {
    pub fn get(&self) -> io::Result<&T> {
        match self.is_same_as(&*self.inner) {
            true => Ok(&self.inner),
            false => Err(io::Error::other("the program has closed it")),
        }
    }

    pub fn is_same_as(&self, other: impl AsFd) -> bool {
        self.identity.is_some() && identity(other.as_fd()) == self.identity
    }

    /// Whether it is still open as we opened it. A file that the program has opened under the same
    /// number may be the same one, but is seldom closed on `exec`.
    fn is_ours(&self) -> bool {
        // SAFETY: the call has no preconditions.
        let flags = unsafe { libc::fcntl(self.inner.as_fd().as_raw_fd(), libc::F_GETFD) };
        flags == libc::FD_CLOEXEC && self.get().is_ok()
    }
}

impl<T: AsFd> Drop for Held<T> {
    fn drop(&mut self) {
        if self.is_ours() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.inner) };
        }
    }
}

/// The device and the inode; `None` if the descriptor is closed.
pub fn identity(descriptor: BorrowedFd) -> Option<(u64, u64)> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: the call fills the struct if it succeeds.
    let status = unsafe {
        (libc::fstat64(descriptor.as_raw_fd(), status.as_mut_ptr()) == 0)
            .then(|| status.assume_init())
    }?;
    Some((status.st_dev, status.st_ino))
}

/// `None` for a pipe or a terminal.
pub fn position(mut file: &File) -> Option<u64> {
    file.stream_position().ok()
}
