//! Windows has no `LD_PRELOAD`, so this makes one of `CLSTEP_PRELOAD`.
//!
//! Every new process starts suspended. Its parent queues a call of `LoadLibraryW` for each library
//! that the new environment lists, and the main thread makes these calls before the program's entry
//! point. Our library then takes over three things in the imports of the program and its DLLs:
//! OpenCL's functions, whichever DLL they come from; `GetProcAddress`; and the one call through
//! which the process starts others in turn.
//!
//! It misses a call that a DLL makes while it starts, if the program itself imports that DLL.

use std::ffi::{CStr, OsStr, OsString, c_void};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{LazyLock, Once};
use std::{env, mem, ptr, slice};

use windows_sys::Win32::Foundation::{ERROR_ELEVATION_REQUIRED, HANDLE, HMODULE};
use windows_sys::Win32::System::Diagnostics::Debug::WriteProcessMemory;
use windows_sys::Win32::System::LibraryLoader::GetProcAddress;
use windows_sys::Win32::System::Memory::{MEM_COMMIT, MEM_RESERVE, PAGE_READWRITE, VirtualAllocEx};
use windows_sys::Win32::System::SystemInformation::{
    IMAGE_FILE_MACHINE_AMD64, IMAGE_FILE_MACHINE_I386,
};
use windows_sys::Win32::System::SystemServices::DLL_PROCESS_ATTACH;
use windows_sys::Win32::System::Threading::{IsWow64Process, QueueUserAPC};
use windows_sys::core::BOOL;

use super::images::Image;
use super::{check, imports, wide};
use crate::Preloading;

pub const PRELOADING: Preloading = Preloading {
    library: "clstep.dll",
    variable: "CLSTEP_PRELOAD",
    search_variable: "PATH",
    separator: ";",
    is_by_injection: true,
    obstacles: "clears its environment, has OpenCL's loader linked into it, or leaves the work to a \
                service or a 32-bit program",
};

/// Names the file that gets a line for each program that could not be reached.
const NOTES_VARIABLE: &str = "CLSTEP_UNREACHED";
const NOTES_FILE: &str = "unreached";

/// Unlike the standard library, shells also find scripts, and cmd looks in the present folder.
pub fn command(program: &OsStr) -> Command {
    let found = which::which(program).or_else(|_| which::which(Path::new(".").join(program)));
    Command::new(found.unwrap_or_else(|_| program.into()))
}

pub fn spawn(command: &mut Command, notes: &Path) -> io::Result<Child> {
    if let Some(kind) = foreign_kind(command.get_program().as_ref()) {
        return Err(io::Error::other(out_of_reach(kind)));
    }
    follow_children();
    let child = command.env(NOTES_VARIABLE, notes.join(NOTES_FILE)).spawn();
    child.map_err(|error| match error.raw_os_error() {
        Some(code) if code as u32 == ERROR_ELEVATION_REQUIRED => {
            io::Error::other("it must run as an administrator, so start clstep as one too")
        }
        _ => error,
    })
}

pub fn unreached_programs(notes: &Path) -> Vec<String> {
    let text = fs::read_to_string(notes.join(NOTES_FILE)).unwrap_or_default();
    let mut lines = Vec::from_iter(text.lines().map(String::from));
    lines.sort();
    lines.dedup();
    lines
}

pub fn is_privileged(_: &Path) -> bool {
    false
}

pub fn loader_ignores_variables() -> bool {
    super::users::is_elevated()
}

#[unsafe(no_mangle)]
extern "system" fn DllMain(_: HMODULE, reason: u32, _: *mut c_void) -> BOOL {
    if reason == DLL_PROCESS_ATTACH {
        // Handles, threads and replaced imports outlive a loader's `FreeLibrary`.
        Image::own().pin();
        let (own, listed) = (Image::own().path(), env::var_os(PRELOADING.variable));
        let is_own = |path: PathBuf| {
            // The stand-in for the loader is a copy of this library, and must leave this to it.
            path.ends_with(PRELOADING.library)
                && (own.as_ref()).is_some_and(|own| super::drafts::is_same_file(own, &path))
        };
        if listed.is_some_and(|listed| env::split_paths(&listed).any(is_own)) {
            follow_children();
            imports::redirect(take_opencl);
        }
    }
    true.into()
}

fn take_opencl(importer: Image, name: &CStr) -> Option<usize> {
    let replacement = match name == c"GetProcAddress" {
        true => look_up as *const () as usize,
        false => own_function(name)?,
    };
    // A loader must still find its drivers.
    (!imports::is_system(importer) && !has_opencl(importer)).then_some(replacement)
}

fn own_function(name: &CStr) -> Option<usize> {
    let is_opencl = matches!(name.to_bytes(), [b'c', b'l', b'A'..=b'Z', ..]);
    // SAFETY: this library is never unloaded.
    is_opencl.then(|| unsafe { Image::own().export(name) })?
}

fn has_opencl(image: Image) -> bool {
    // SAFETY: it is being loaded, or the program is using it.
    unsafe { image.export(c"clGetPlatformIDs") }.is_some()
}

/// Stands in for `GetProcAddress`.
unsafe extern "system" fn look_up(library: HMODULE, name: *const u8) -> usize {
    // SAFETY: the arguments are the program's own. A name below 65536 is an ordinal.
    unsafe {
        let Some(found) = GetProcAddress(library, name) else {
            return 0;
        };
        let name = (name as usize > 0xffff).then(|| CStr::from_ptr(name.cast()));
        let own = name.and_then(own_function);
        let own = own.filter(|_| Image::holding(library as usize).is_some_and(has_opencl));
        own.unwrap_or(found as usize)
    }
}

/// `NtCreateUserProcess`, in which every `CreateProcess`, `ShellExecute` and `system` ends.
type Create = unsafe extern "system" fn(
    *mut HANDLE,
    *mut HANDLE,
    u32,
    u32,
    *const c_void,
    *const c_void,
    u32,
    u32,
    *const Parameters,
    *mut c_void,
    *mut c_void,
) -> i32;

const CREATE: &CStr = c"NtCreateUserProcess";

fn follow_children() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        imports::redirect(|_, name| (name == CREATE).then_some(create as Create as usize));
    });
}

unsafe extern "system" fn create(
    process: *mut HANDLE,
    thread: *mut HANDLE,
    process_access: u32,
    thread_access: u32,
    process_object: *const c_void,
    thread_object: *const c_void,
    process_flags: u32,
    thread_flags: u32,
    parameters: *const Parameters,
    info: *mut c_void,
    attributes: *mut c_void,
) -> i32 {
    static REAL: LazyLock<usize> = LazyLock::new(|| {
        let real = Image::named(c"ntdll.dll").and_then(|it| it.find(CREATE));
        real.expect("it was imported from there")
    });
    // SAFETY: the arguments are the caller's own, and a call that succeeds gives both handles.
    unsafe {
        let status = mem::transmute::<usize, Create>(*REAL)(
            process,
            thread,
            process_access,
            thread_access,
            process_object,
            thread_object,
            process_flags,
            thread_flags,
            parameters,
            info,
            attributes,
        );
        if let Some(parameters) = parameters.as_ref().filter(|it| it.has_pointers())
            && let Some(libraries) = parameters.variable(PRELOADING.variable)
        {
            let program = parameters.program();
            let failure = match foreign_kind(&program) {
                Some(kind) => Some(out_of_reach(kind)),
                None if status < 0 => None,
                None => inject(*process, *thread, &libraries)
                    .err()
                    .map(|it| it.to_string()),
            };
            if let Some((failure, notes)) = failure.zip(parameters.variable(NOTES_VARIABLE)) {
                let _ = note_unreached(&program, &failure, notes.as_ref());
            }
        }
        status
    }
}

/// The start of `RTL_USER_PROCESS_PARAMETERS`.
#[repr(C)]
struct Parameters {
    _sizes: [u32; 2],
    flags: u32,
    _handles_and_folders: [usize; 10],
    program_bytes: u16,
    program: *const u16,
    _command_line: [usize; 2],
    environment: *const u16,
}

impl Parameters {
    /// Otherwise it has offsets, which `CreateProcess` never passes.
    fn has_pointers(&self) -> bool {
        const NORMALIZED: u32 = 1;
        self.flags & NORMALIZED != 0 && !self.program.is_null()
    }

    fn program(&self) -> PathBuf {
        let length = usize::from(self.program_bytes / 2);
        // SAFETY: the system has filled both fields.
        OsString::from_wide(unsafe { slice::from_raw_parts(self.program, length) }).into()
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        let start = Vec::from_iter(name.encode_utf16().chain([b'='.into()]));
        let mut next = Some(self.environment).filter(|it| !it.is_null())?;
        loop {
            // SAFETY: each entry ends with a NUL, and the last is empty.
            let entry = unsafe {
                let length = (0..).take_while(|&at| *next.add(at) != 0).count();
                let entry = slice::from_raw_parts(next, length);
                next = next.add(length + 1);
                entry
            };
            match entry.strip_prefix(&start[..]) {
                Some(value) => return Some(OsString::from_wide(value)),
                None if entry.is_empty() => return None,
                None => {}
            }
        }
    }
}

/// # Safety
/// The handles must be those of a process that has not yet run, and of its thread.
unsafe fn inject(process: HANDLE, thread: HANDLE, libraries: &OsStr) -> io::Result<()> {
    let mut is_32_bit = 0;
    // SAFETY: the caller vouches for the handle.
    check(unsafe { IsWow64Process(process, &mut is_32_bit) })?;
    if is_32_bit != 0 {
        return Err(io::Error::other(out_of_reach(THIRTY_TWO_BIT)));
    }
    // Every process has kernel32.dll at the same address.
    let load = Image::named(c"kernel32.dll").and_then(|it| it.find(c"LoadLibraryW"));
    let load = load.ok_or_else(io::Error::last_os_error)?;
    for library in env::split_paths(libraries) {
        let path = wide(library);
        let size = size_of_val(&path[..]);
        // SAFETY: the path is copied to new memory, and `LoadLibraryW` takes it as its one argument.
        unsafe {
            let kind = MEM_RESERVE | MEM_COMMIT;
            let copy = VirtualAllocEx(process, ptr::null(), size, kind, PAGE_READWRITE);
            check((!copy.is_null()).into())?;
            check(WriteProcessMemory(
                process,
                copy,
                path.as_ptr().cast(),
                size,
                &mut 0,
            ))?;
            let load = mem::transmute::<usize, unsafe extern "system" fn(usize)>(load);
            check(QueueUserAPC(Some(load), thread, copy as usize) as BOOL)?;
        }
    }
    Ok(())
}

const THIRTY_TWO_BIT: &str = "a 32-bit program";

fn out_of_reach(kind: &str) -> String {
    format!("it is {kind}, and clstep reaches only 64-bit programs for x86-64")
}

/// What a program is, if its header shows that it cannot load our library.
fn foreign_kind(program: &Path) -> Option<&'static str> {
    /// Where a 32-bit header locates .NET's data. Such a program mostly runs as a 64-bit one.
    const DOT_NET: u64 = 24 + 96 + 14 * 8;
    let mut file = File::open(program).ok()?;
    let mut word = |offset: u64| {
        let mut bytes = [0; 4];
        file.seek(SeekFrom::Start(offset)).ok()?;
        file.read_exact(&mut bytes).ok()?;
        Some(u32::from_le_bytes(bytes))
    };
    let header = u64::from(word(0x3c)?);
    word(header).filter(|signature| &signature.to_le_bytes() == b"PE\0\0")?;
    match word(header + 4)? as u16 {
        IMAGE_FILE_MACHINE_AMD64 => None,
        IMAGE_FILE_MACHINE_I386 => (word(header + DOT_NET)? == 0).then_some(THIRTY_TWO_BIT),
        _ => Some("a program for another processor"),
    }
}

/// Most programs that a script starts have nothing to do with OpenCL, and are left out.
fn note_unreached(program: &Path, reason: &str, notes: &Path) -> io::Result<()> {
    let (bytes, name) = (fs::read(program)?, b"clGetPlatformIDs");
    if bytes.windows(name.len()).any(|it| it == name) {
        let line = format!("'{}' never reached clstep: {reason}\n", program.display());
        let mut file = File::options().append(true).create(true).open(notes)?;
        file.write_all(line.as_bytes())?;
    }
    Ok(())
}
