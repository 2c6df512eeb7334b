//! Programs and DLLs as they lie in this process's memory.
//!
//! Their tables are read directly: `GetProcAddress` would start a DLL that is still being loaded.

use std::ffi::{CStr, OsString};
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;
use std::{ptr, slice};

use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::Diagnostics::Debug::{
    IMAGE_DIRECTORY_ENTRY_EXPORT, IMAGE_DIRECTORY_ENTRY_IMPORT, IMAGE_NT_HEADERS64,
    IMAGE_NT_OPTIONAL_HDR64_MAGIC, RtlPcToFileHeader,
};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleFileNameW,
    GetModuleHandleA, GetModuleHandleExW, GetProcAddress,
};
use windows_sys::Win32::System::ProcessStatus::EnumProcessModules;
use windows_sys::Win32::System::SystemServices::{
    IMAGE_DOS_HEADER, IMAGE_EXPORT_DIRECTORY, IMAGE_IMPORT_DESCRIPTOR, IMAGE_ORDINAL_FLAG64,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// The address at which one starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Image(pub usize);

impl Image {
    /// It allocates nothing.
    pub fn holding(address: usize) -> Option<Image> {
        // SAFETY: the call takes any address.
        Image::new(unsafe { RtlPcToFileHeader(address as _, &mut ptr::null_mut()) })
    }

    pub fn own() -> Image {
        Image::holding(Image::own as fn() -> _ as usize).expect("this code lies in an image")
    }

    /// One that is loaded already.
    pub fn named(name: &CStr) -> Option<Image> {
        // SAFETY: the name ends with a NUL.
        Image::new(unsafe { GetModuleHandleA(name.as_ptr().cast()) })
    }

    fn new(handle: HMODULE) -> Option<Image> {
        (!handle.is_null()).then_some(Image(handle as usize))
    }

    /// In the order in which they were loaded. Another thread may unload any that is not held.
    pub fn all() -> Vec<Image> {
        let mut handles = vec![ptr::null_mut(); 256];
        loop {
            let (room, mut needed) = (size_of_val(&handles[..]) as u32, 0);
            // SAFETY: the list has that much room.
            unsafe {
                EnumProcessModules(GetCurrentProcess(), handles.as_mut_ptr(), room, &mut needed)
            };
            handles.resize(needed as usize / size_of::<HMODULE>(), ptr::null_mut());
            if needed <= room {
                return handles.into_iter().filter_map(Image::new).collect();
            }
        }
    }

    /// Keeps it loaded for good. False if it is gone.
    pub fn pin(self) -> bool {
        let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
        // SAFETY: with these flags, the call takes any address.
        unsafe { GetModuleHandleExW(flags, self.0 as _, &mut ptr::null_mut()) != 0 }
    }

    pub fn path(self) -> Option<PathBuf> {
        let mut path = vec![0; 1 << 15];
        // SAFETY: the buffer has that much room.
        let length = unsafe { GetModuleFileNameW(self.0 as _, path.as_mut_ptr(), 1 << 15) };
        (length > 0).then(|| OsString::from_wide(&path[..length as usize]).into())
    }

    /// The address of an export, as the system resolves it.
    pub fn find(self, name: &CStr) -> Option<usize> {
        // SAFETY: the name ends with a NUL, and the system checks the handle.
        unsafe { GetProcAddress(self.0 as _, name.as_ptr().cast()) }.map(|it| it as usize)
    }

    /// The same as a function.
    ///
    /// # Safety
    /// `F` must be its type.
    pub unsafe fn function<F>(self, name: &CStr) -> Option<F> {
        // SAFETY: the caller vouches for the type.
        Some(unsafe { std::mem::transmute_copy(&self.find(name)?) })
    }

    /// The address of an export, or of its new name if it is forwarded to another DLL.
    ///
    /// # Safety
    /// It must stay loaded meanwhile.
    pub unsafe fn export(self, name: &CStr) -> Option<usize> {
        // SAFETY: the loader has mapped the tables, and the names are sorted.
        unsafe {
            let table = self.directory::<IMAGE_EXPORT_DIRECTORY>(IMAGE_DIRECTORY_ENTRY_EXPORT)?;
            let table = table.read_unaligned();
            let names: &[[u8; 4]] =
                slice::from_raw_parts(self.at(table.AddressOfNames), table.NumberOfNames as usize);
            let text = |at: &[u8; 4]| CStr::from_ptr(self.at(u32::from_le_bytes(*at)));
            let found = names.binary_search_by_key(&name, text).ok()?;
            let ordinal = self.at::<u16>(table.AddressOfNameOrdinals).add(found);
            let functions = self.at::<u32>(table.AddressOfFunctions);
            let function = functions.add(ordinal.read_unaligned().into());
            Some(self.0 + function.read_unaligned() as usize)
        }
    }

    /// Calls `visit` with the name of each function that it imports, and the place of its address.
    ///
    /// # Safety
    /// It must stay loaded meanwhile.
    pub unsafe fn for_each_import(self, mut visit: impl FnMut(&CStr, *mut usize)) {
        // SAFETY: the loader has walked these tables, each of which ends with an empty entry.
        unsafe {
            let Some(first) =
                self.directory::<IMAGE_IMPORT_DESCRIPTOR>(IMAGE_DIRECTORY_ENTRY_IMPORT)
            else {
                return;
            };
            let libraries = (0..).map(|index| first.add(index).read_unaligned());
            for library in libraries.take_while(|it| it.Name != 0 && it.FirstThunk != 0) {
                let names = library.Anonymous.OriginalFirstThunk;
                let entries = (0..).map(|index| self.at::<u64>(names).add(index).read_unaligned());
                for (index, entry) in entries.take_while(|&it| names != 0 && it != 0).enumerate() {
                    if entry & IMAGE_ORDINAL_FLAG64 == 0 {
                        // The name follows a hint of two bytes.
                        let name = CStr::from_ptr(self.at(entry as u32 + 2));
                        visit(name, self.at::<usize>(library.FirstThunk).add(index));
                    }
                }
            }
        }
    }

    /// `None` also for .NET's assemblies that have 32-bit headers.
    unsafe fn directory<T>(self, index: u16) -> Option<*mut T> {
        // SAFETY: every image starts with these headers, and the caller keeps it loaded.
        let header = unsafe {
            let start = self.at::<IMAGE_DOS_HEADER>(0).read_unaligned().e_lfanew;
            (self.at::<IMAGE_NT_HEADERS64>(start as u32).read_unaligned()).OptionalHeader
        };
        let offset = header.DataDirectory[usize::from(index)].VirtualAddress;
        let is_there = header.Magic == IMAGE_NT_OPTIONAL_HDR64_MAGIC
            && u32::from(index) < header.NumberOfRvaAndSizes
            && offset != 0;
        is_there.then(|| self.at(offset))
    }

    fn at<T>(self, offset: u32) -> *mut T {
        (self.0 + offset as usize) as *mut T
    }
}
