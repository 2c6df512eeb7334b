//! Processes, jobs and exit codes.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::process::{Child, Command, ExitStatus};
use std::ptr;
use std::sync::{LazyLock, Mutex, Once};

use windows_sys::Win32::Foundation::{STATUS_BREAKPOINT, STATUS_CONTROL_C_EXIT};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::{
    ExitProcess, GetCurrentProcess, GetCurrentThreadId, OpenProcess, PROCESS_TERMINATE,
    TerminateProcess,
};

use super::{check, imports, owned};

/// Holds this process, and so all that it starts. The system closes it when this process ends.
static JOB: LazyLock<io::Result<OwnedHandle>> = LazyLock::new(|| {
    // SAFETY: the first call gives a new handle or null.
    unsafe {
        let job = owned(CreateJobObjectW(ptr::null(), ptr::null()))?;
        check(AssignProcessToJobObject(
            job.as_raw_handle(),
            GetCurrentProcess(),
        ))?;
        Ok(job)
    }
});

fn limit_job(flags: u32) {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    let (class, size) = (
        JobObjectExtendedLimitInformation,
        size_of_val(&limits) as u32,
    );
    if let Ok(job) = &*JOB {
        // SAFETY: the limits are of that class and size.
        unsafe {
            SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size)
        };
    }
}

pub fn tie_to_us(_: &mut Command) {
    limit_job(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
}

pub fn set_apart(_: &mut Command) {}

/// A process of clstep keeps what it starts in a job, which ends with it.
pub fn kill_with_descendants(child: &mut Child) {
    let _ = child.kill();
}

pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    // The console sends Ctrl-C to the program as well.
    let _handlers = super::interruptions::ignore_ctrl_c();
    // What the program has left running is meant to outlive it.
    child.wait().inspect(|_| limit_job(0))
}

pub fn code(status: ExitStatus) -> i32 {
    status.code().expect("every process has an exit code")
}

/// A crash leaves the code of its exception.
pub fn has_crashed(status: ExitStatus) -> bool {
    let code = code(status);
    code == STATUS_BREAKPOINT || code as u32 >> 16 == 0xc000 && code != STATUS_CONTROL_C_EXIT
}

pub fn exit_at_once(status: i32) -> ! {
    loop {
        // SAFETY: the calls have no preconditions.
        unsafe { TerminateProcess(GetCurrentProcess(), status as u32) };
    }
}

/// A DLL's own `atexit` would run too late: after the system has killed the other threads,
/// whatever locks they held. So this takes the place of `ExitProcess`.
pub fn at_exit(handler: extern "C" fn()) {
    static HANDLERS: Mutex<Vec<extern "C" fn()>> = Mutex::new(Vec::new());
    extern "system" fn exit(status: u32) -> ! {
        let next = || HANDLERS.lock().expect("no holder panics").pop();
        std::iter::from_fn(next).for_each(|handler| handler());
        // SAFETY: the call has no preconditions.
        unsafe { ExitProcess(status) }
    }
    HANDLERS.lock().expect("no holder panics").push(handler);
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        imports::redirect(|importer, name| {
            let is_exit = name == c"ExitProcess" && !imports::is_system(importer);
            is_exit.then_some(exit as *const () as usize)
        });
    });
}

/// No request reaches just one process of a console, so it is ended outright.
pub fn terminate(process: u32) {
    // SAFETY: the first call gives a new handle or null.
    unsafe {
        if let Ok(process) = owned(OpenProcess(PROCESS_TERMINATE, 0, process)) {
            TerminateProcess(process.as_raw_handle(), STATUS_CONTROL_C_EXIT as u32);
        }
    }
}

pub fn monotonic_time() -> u64 {
    let (mut ticks, mut per_second) = (0, 1);
    // SAFETY: the pointers are valid.
    unsafe {
        QueryPerformanceCounter(&mut ticks);
        QueryPerformanceFrequency(&mut per_second);
    }
    (ticks as u128 * 1_000_000_000 / per_second as u128) as u64
}

pub fn thread_id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { GetCurrentThreadId() }
}
