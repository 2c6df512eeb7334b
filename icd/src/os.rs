//! What the library needs of the operating system, as a guest in another's process.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering};
use std::{io, mem, ptr};

use clstep_runtime::Control;

/// Writes out what the program has printed through C's streams.
pub fn flush_streams() {
    // SAFETY: null stands for all streams.
    unsafe { libc::fflush(ptr::null_mut()) };
}

/// Ends the process without its exit handlers, which might call back into us.
pub fn exit_at_once(status: i32) -> ! {
    flush_streams();
    // SAFETY: the call has no preconditions.
    unsafe { libc::_exit(status) }
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is linked so that it is never unloaded.
    unsafe { libc::atexit(handler) };
}

pub fn terminate(process: u32) {
    // SAFETY: the call has no preconditions.
    unsafe { libc::kill(process as libc::pid_t, libc::SIGTERM) };
}

/// Tells one open file from another.
pub fn stderr_identity() -> u64 {
    let file = io::stderr()
        .as_fd()
        .try_clone_to_owned()
        .and_then(|it| File::from(it).metadata());
    file.map_or(0, |file| file.dev().rotate_left(32) ^ file.ino())
}

/// Nanoseconds on a clock that all processes share.
pub fn monotonic_time() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn thread_id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Runs a launch so that Ctrl-C or a request to terminate stops it first, and reaches the program
/// once `run` has written out its prints and findings. Only one thread may be in here at a time.
pub fn deferring_signals<T>(run: impl FnOnce(&Control) -> T) -> T {
    static CONTROL: AtomicPtr<Control> = AtomicPtr::new(ptr::null_mut());
    static CAUGHT: AtomicI32 = AtomicI32::new(0);

    extern "C" fn interrupt(signal: c_int) {
        CAUGHT.store(signal, Ordering::Relaxed);
        // SAFETY: a control is there before this handler is, and none is ever freed.
        unsafe { &*CONTROL.load(Ordering::Acquire) }.interrupt();
    }

    /// Puts the program's own handlers back, also after a panic.
    struct Restore([(c_int, libc::sigaction); 2]);

    impl Drop for Restore {
        fn drop(&mut self) {
            for (signal, action) in &self.0 {
                exchange_action(*signal, action);
            }
            if let signal @ 1.. = CAUGHT.swap(0, Ordering::Relaxed) {
                // An interrupted control stays so, and the program may go on.
                CONTROL.store(Box::into_raw(Box::default()), Ordering::Release);
                // SAFETY: the call has no preconditions.
                unsafe { libc::raise(signal) };
            }
        }
    }

    if CONTROL.load(Ordering::Acquire).is_null() {
        CONTROL.store(Box::into_raw(Box::default()), Ordering::Release);
    }
    // SAFETY: zeros are a valid action, with an empty mask.
    let mut ours: libc::sigaction = unsafe { mem::zeroed() };
    ours.sa_sigaction = interrupt as extern "C" fn(c_int) as usize;
    ours.sa_flags = libc::SA_RESTART;
    let _restore = Restore([libc::SIGINT, libc::SIGTERM].map(|signal| {
        let theirs = exchange_action(signal, &ours);
        if theirs.sa_sigaction == libc::SIG_IGN {
            exchange_action(signal, &theirs);
        }
        (signal, theirs)
    }));
    // SAFETY: it was set above, and is never freed.
    run(unsafe { &*CONTROL.load(Ordering::Acquire) })
}

fn exchange_action(signal: c_int, action: &libc::sigaction) -> libc::sigaction {
    let mut previous = *action;
    // SAFETY: both pointers are valid.
    unsafe { libc::sigaction(signal, action, &mut previous) };
    previous
}

/// The file of this library.
pub fn own_library() -> Option<PathBuf> {
    library_of(own_library as fn() -> _ as usize)
}

/// The file of the loaded library that holds an address.
pub fn library_of(address: usize) -> Option<PathBuf> {
    // SAFETY: `dladdr` takes any address, and on success names the file by a C string.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        let is_found = libc::dladdr(address as *const c_void, &mut info) != 0;
        is_found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// A shared library, which stays loaded.
pub struct Library(*mut c_void);

impl Library {
    /// Loads a library, and so runs its initialisers.
    pub fn load(path: &Path) -> Option<Library> {
        Library::open(&CString::new(path.as_os_str().as_bytes()).ok()?, 0)
    }

    /// The libraries of this process, in the order in which they were loaded.
    pub fn all_loaded() -> impl Iterator<Item = Library> {
        extern "C" fn collect(
            info: *mut libc::dl_phdr_info,
            _: usize,
            names: *mut c_void,
        ) -> c_int {
            // SAFETY: the C library gives a valid entry, and `names` is the vector below.
            unsafe {
                (*names.cast::<Vec<CString>>()).push(CStr::from_ptr((*info).dlpi_name).into())
            };
            0
        }
        let mut names = Vec::<CString>::new();
        // SAFETY: the callback matches its data.
        unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut names).cast()) };
        names.retain(|name| !name.is_empty());
        names
            .into_iter()
            .filter_map(|name| Library::open(&name, libc::RTLD_NOLOAD))
    }

    fn open(name: &CStr, flags: c_int) -> Option<Library> {
        // SAFETY: the name is a C string; the libraries are the program's own OpenCL.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags) };
        (!handle.is_null()).then_some(Library(handle))
    }

    /// The address of a symbol of the library or of those it depends on, or else 0.
    pub fn find(&self, name: &str) -> usize {
        // SAFETY: the handle is open, and the name is a C string.
        CString::new(name).map_or(0, |name| unsafe { libc::dlsym(self.0, name.as_ptr()) }
            as usize)
    }
}
