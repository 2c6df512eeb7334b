//! Looks code up through the dynamic linker.

use std::ffi::{CStr, c_int, c_void};
use std::fs::File;
use std::io::{Read, Seek};
use std::mem;
use std::os::fd::FromRawFd;
use std::sync::LazyLock;

use crate::{CodeOwner, SourceLine};

pub fn code_owner(address: usize) -> CodeOwner {
    const ALLOCATING: [&CStr; 10] = [
        c"malloc",
        c"calloc",
        c"realloc",
        c"free",
        c"cfree",
        c"memalign",
        c"aligned_alloc",
        c"posix_memalign",
        c"valloc",
        c"malloc_trim",
    ];
    let look_up = |address: usize| {
        // SAFETY: `dladdr` takes any address, and leaves null what it does not know.
        unsafe {
            let mut info: libc::Dl_info = mem::zeroed();
            libc::dladdr(address as *const c_void, &mut info);
            info
        }
    };
    let text = |name: *const libc::c_char| match name.is_null() {
        true => &[][..],
        // SAFETY: the linker's names are C strings, which last while their code runs.
        false => unsafe { CStr::from_ptr(name) }.to_bytes(),
    };
    let info = look_up(address);
    let function = text(info.dli_sname);
    let function = function.strip_prefix(b"__libc_").unwrap_or(function);
    let file = text(info.dli_fname).rsplit(|&byte| byte == b'/').next();
    let is_in = |prefix: &[u8]| file.is_some_and(|file| file.starts_with(prefix));
    if info.dli_fbase == look_up(code_owner as fn(_) -> _ as usize).dli_fbase {
        CodeOwner::Own
    } else if ALLOCATING.iter().any(|name| name.to_bytes() == function) {
        CodeOwner::Allocator
    } else if is_in(b"libc.so") || is_in(b"ld-") || is_in(b"libOpenCL.so") {
        CodeOwner::System
    } else {
        CodeOwner::Program
    }
}

pub fn source_line(_: usize) -> Option<SourceLine> {
    None
}

struct Python {
    is_initialized: unsafe extern "C" fn() -> c_int,
    own_thread: unsafe extern "C" fn() -> *mut c_void,
    dump: unsafe extern "C" fn(c_int, *mut c_void),
}

pub fn python_traceback() -> Option<String> {
    static PYTHON: LazyLock<Option<Python>> = LazyLock::new(|| {
        let process = libloading::os::unix::Library::this();
        // SAFETY: these are the signatures in CPython's headers.
        unsafe {
            Some(Python {
                is_initialized: *process.get("Py_IsInitialized").ok()?,
                own_thread: *process.get("PyGILState_GetThisThreadState").ok()?,
                dump: *process.get("_Py_DumpTraceback").ok()?,
            })
        }
    });
    let python = PYTHON.as_ref()?;
    // SAFETY: the dump is made for signal handlers, and only this thread changes its own frames.
    let mut file = unsafe {
        let thread = ((python.is_initialized)() != 0).then(|| (python.own_thread)());
        let thread = thread.filter(|thread| !thread.is_null())?;
        let descriptor = libc::memfd_create(c"traceback".as_ptr(), libc::MFD_CLOEXEC);
        let file = (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?;
        (python.dump)(descriptor, thread);
        file
    };
    let mut text = String::new();
    file.rewind().ok()?;
    file.read_to_string(&mut text).ok()?;
    Some(text)
}
