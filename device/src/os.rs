//! What depends on the operating system.

use std::ffi::{CStr, CString, c_void};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;
use std::sync::Mutex;

pub(crate) const LOADER: &str = "libOpenCL.so.1";
pub(crate) const VENDORS: &str = "/etc/OpenCL/vendors";

/// A shared library that stays loaded, since drivers do not survive being unloaded.
pub(crate) struct Library(*mut c_void);

impl Library {
    pub fn open(name: &str) -> Result<Library, String> {
        let name = CString::new(name).map_err(|error| error.to_string())?;
        // SAFETY: the name ends with a NUL, and after a failure `dlerror` gives a string.
        unsafe {
            match libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) {
                handle if handle.is_null() => {
                    Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into())
                }
                handle => Ok(Library(handle)),
            }
        }
    }

    /// Null where there is none.
    pub fn symbol(&self, name: &str) -> *const c_void {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the library is loaded, and the name ends with a NUL.
        unsafe { libc::dlsym(self.0, name.as_ptr()) }
    }
}

/// The file that holds a function, with links followed.
pub(crate) fn library_of(function: *const c_void) -> Option<String> {
    // SAFETY: `Dl_info` is plain data, and `dladdr` names a file when it succeeds.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(function, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(
        Path::new(path.to_str().ok()?)
            .canonicalize()
            .ok()?
            .display()
            .to_string(),
    )
}

pub(crate) fn link_folder(folder: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(folder, link)
}

/// Runs `work`, and gives what the process wrote to its stdout meanwhile: that is where drivers put
/// a kernel's printf.
pub fn capture_stdout<T>(work: impl FnOnce() -> T) -> io::Result<(T, Vec<u8>)> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let redirect = |to: &dyn AsRawFd| {
        let _ = io::stdout().flush();
        // SAFETY: a null stream flushes them all, and both descriptors are open.
        let status = unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::dup2(to.as_raw_fd(), libc::STDOUT_FILENO)
        };
        if status < 0 {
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
