//! Lines from a program's PDB file, as Visual Studio writes it.

use std::os::windows::io::AsRawHandle;
use std::sync::Mutex;
use std::{process, ptr};

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Diagnostics::Debug::{
    IMAGEHLP_LINEW64, SYMBOL_INFO_PACKAGEW, SYMBOL_INFOW, SYMOPT_LOAD_LINES,
};
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_QUERY_INFORMATION, PROCESS_VM_READ,
};
use windows_sys::core::BOOL;

use super::images::Image;
use super::libraries::Library;
use super::{narrow, owned, wide};
use crate::SourceLine;

/// The library is loaded only now, since few programs ever have a finding that needs it.
struct DbgHelp {
    get_options: unsafe extern "system" fn() -> u32,
    set_options: unsafe extern "system" fn(u32) -> u32,
    start: unsafe extern "system" fn(HANDLE, *const u16, BOOL) -> BOOL,
    load:
        unsafe extern "system" fn(HANDLE, HANDLE, *const u16, usize, usize, u32, usize, u32) -> u64,
    line: unsafe extern "system" fn(HANDLE, usize, *mut u32, *mut IMAGEHLP_LINEW64) -> BOOL,
    symbol: unsafe extern "system" fn(HANDLE, usize, *mut u64, *mut SYMBOL_INFO_PACKAGEW) -> BOOL,
    end: unsafe extern "system" fn(HANDLE) -> BOOL,
}

impl DbgHelp {
    fn load() -> Option<DbgHelp> {
        let Library(image) = Library::load("dbghelp.dll".as_ref()).ok()?;
        // SAFETY: these are the signatures in Microsoft's header.
        unsafe {
            Some(DbgHelp {
                get_options: image.function(c"SymGetOptions")?,
                set_options: image.function(c"SymSetOptions")?,
                start: image.function(c"SymInitializeW")?,
                load: image.function(c"SymLoadModuleExW")?,
                line: image.function(c"SymGetLineFromAddrW64")?,
                symbol: image.function(c"SymFromAddrW")?,
                end: image.function(c"SymCleanup")?,
            })
        }
    }

    /// # Safety
    /// The session must have been started.
    unsafe fn look_up(&self, session: HANDLE, address: usize) -> Option<SourceLine> {
        let mut line = IMAGEHLP_LINEW64 {
            SizeOfStruct: size_of::<IMAGEHLP_LINEW64>() as u32,
            ..Default::default()
        };
        let mut symbol = SYMBOL_INFO_PACKAGEW::default();
        symbol.si.SizeOfStruct = size_of::<SYMBOL_INFOW>() as u32;
        symbol.si.MaxNameLen = symbol.name.len() as u32 - 1;
        // SAFETY: both have the sizes that they state, and each name ends with a NUL.
        unsafe {
            ((self.line)(session, address, &mut 0, &mut line) != 0).then_some(())?;
            let file = narrow(line.FileName).into();
            (self.symbol)(session, address, &mut 0, &mut symbol);
            let function = narrow((&raw const symbol.si.Name).cast());
            Some(SourceLine {
                function: function.to_string_lossy().into(),
                file,
                line: line.LineNumber,
            })
        }
    }
}

pub fn source_line(address: usize) -> Option<SourceLine> {
    // The library serves one thread at a time.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let image = Image::holding(address)?;
    let (help, path) = (DbgHelp::load()?, image.path()?);
    // SAFETY: each path ends with a NUL, and the session is used between its start and its end.
    unsafe {
        // A handle of our own keeps the session apart from any that the program has.
        let rights = PROCESS_QUERY_INFORMATION | PROCESS_VM_READ;
        let process = owned(OpenProcess(rights, 0, process::id())).ok()?;
        let session = process.as_raw_handle();
        // With a folder named, no server of symbols is asked.
        ((help.start)(session, wide(path.parent()?).as_ptr(), 0) != 0).then_some(())?;
        let options = (help.get_options)();
        (help.set_options)(options | SYMOPT_LOAD_LINES);
        (help.load)(
            session,
            ptr::null_mut(),
            wide(&path).as_ptr(),
            0,
            image.0,
            0,
            0,
            0,
        );
        let found = help.look_up(session, address);
        (help.set_options)(options);
        (help.end)(session);
        found
    }
}
