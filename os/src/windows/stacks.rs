//! Looks code up among the loaded images.

use std::ffi::{CStr, c_int, c_void};
use std::fs::File;
use std::io::{Read, Seek};
use std::os::windows::io::IntoRawHandle;
use std::sync::{LazyLock, Mutex};

use super::guards::TRAPPED_AT;
use super::images::Image;
use super::imports;
use super::streams::C_LIBRARIES;
use crate::CodeOwner;

pub use super::symbols::source_line;

pub fn code_owner(address: usize) -> CodeOwner {
    let Some(image) = Image::holding(address) else {
        return CodeOwner::Program;
    };
    let is = |name: &CStr| Image::named(name) == Some(image);
    let is_in_ntdll = is(c"ntdll.dll");
    if image == Image::own() {
        CodeOwner::Own
    } else if is_in_ntdll && address == TRAPPED_AT.get() {
        // The heap's inner functions have no names, and little else there touches a program's data.
        CodeOwner::Allocator
    } else if is_in_ntdll || imports::is_system(image) || C_LIBRARIES.into_iter().any(is) {
        CodeOwner::System
    } else {
        CodeOwner::Program
    }
}

struct Python {
    is_initialized: unsafe extern "C" fn() -> c_int,
    own_thread: unsafe extern "C" fn() -> *mut c_void,
    dump: unsafe extern "C" fn(c_int, *mut c_void),
    /// Where it dumps to.
    file: Mutex<File>,
    /// The same file, as Python's C library knows it.
    descriptor: c_int,
}

impl Python {
    fn find() -> Option<Python> {
        let mut images = Image::all().into_iter();
        let python = images.find(|it| it.find(c"_Py_DumpTraceback").is_some() && it.pin())?;
        let c_library = Image::named(c"ucrtbase.dll")?;
        let file = tempfile::tempfile().ok()?;
        // SAFETY: these are the signatures in CPython's and Microsoft's headers.
        unsafe {
            let open: extern "C" fn(*mut c_void, c_int) -> c_int =
                c_library.function(c"_open_osfhandle")?;
            const NOT_INHERITED: c_int = 0x80;
            let descriptor = open(file.try_clone().ok()?.into_raw_handle(), NOT_INHERITED);
            Some(Python {
                is_initialized: python.function(c"Py_IsInitialized")?,
                own_thread: python.function(c"PyGILState_GetThisThreadState")?,
                dump: python.function(c"_Py_DumpTraceback")?,
                file: Mutex::new(file),
                descriptor,
            })
        }
    }
}

pub fn python_traceback() -> Option<String> {
    static PYTHON: LazyLock<Option<Python>> = LazyLock::new(Python::find);
    let python = PYTHON.as_ref()?;
    let mut file = python.file.lock().ok()?;
    file.rewind().ok()?;
    // SAFETY: the dump is made for signal handlers, and only this thread changes its own frames.
    unsafe {
        let thread = ((python.is_initialized)() != 0).then(|| (python.own_thread)());
        (python.dump)(
            python.descriptor,
            thread.filter(|thread| !thread.is_null())?,
        );
    }
    let mut text = vec![0; file.stream_position().ok()? as usize];
    file.rewind().ok()?;
    file.read_exact(&mut text).ok()?;
    String::from_utf8(text).ok()
}
