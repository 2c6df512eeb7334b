//! The dynamic linker.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::io;
use std::mem::{self, ManuallyDrop};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix;

pub const OPENCL_LOADER: &str = "libOpenCL.so.1";
pub const VULKAN_LOADER: &str = "libvulkan.so.1";
pub const VULKAN_CPU_DRIVER: &str = "lavapipe, for the CPU (Debian and Ubuntu: apt install mesa-vulkan-drivers; conda: conda install mesa-lavapipe)";
pub const OPENCL_VENDORS: &str = "/etc/OpenCL/vendors";
pub const CPU_DRIVER: &str =
    "PoCL for the CPU (Debian and Ubuntu: apt install pocl-opencl-icd; conda: conda install pocl)";
pub const CPU_DRIVER_AND_LOADER: &str =
    "PoCL for the CPU (Debian and Ubuntu: apt install ocl-icd-libopencl1 pocl-opencl-icd)";

pub fn registered_drivers() -> Vec<(String, String)> {
    Vec::new()
}

pub fn add_entrances(folder: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(OPENCL_LOADER, folder.join("libOpenCL.so"))
}

pub fn library_of(address: usize) -> Option<PathBuf> {
    // SAFETY: `dladdr` takes any address, and on success names the file by a C string.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        let is_found = libc::dladdr(address as *const c_void, &mut info) != 0;
        is_found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

pub struct Library(ManuallyDrop<unix::Library>);

impl Library {
    pub fn load(name: &OsStr) -> Result<Library, String> {
        Library::open(name, 0)
    }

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
        names.into_iter().filter_map(|name| {
            Library::open(OsStr::from_bytes(name.as_bytes()), libc::RTLD_NOLOAD).ok()
        })
    }

    fn open(name: &OsStr, flags: c_int) -> Result<Library, String> {
        // SAFETY: the libraries are our own and the machine's OpenCL, and are never unloaded.
        match unsafe { unix::Library::open(Some(name), libc::RTLD_LAZY | flags) } {
            Ok(library) => Ok(Library(ManuallyDrop::new(library))),
            Err(error) => Err(std::error::Error::source(&error)
                .unwrap_or(&error)
                .to_string()),
        }
    }

    pub fn find(&self, name: &str) -> usize {
        // SAFETY: the address is not followed here.
        unsafe { self.0.get::<*const c_void>(name) }.map_or(0, |symbol| *symbol as usize)
    }
}
