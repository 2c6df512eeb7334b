//! DLLs, and OpenCL's key in the registry.

use std::ffi::{CString, OsStr};
use std::io;
use std::path::{Path, PathBuf};

use libloading::os::windows;

use super::images::Image;

pub const OPENCL_LOADER: &str = "OpenCL.dll";
pub const VULKAN_LOADER: &str = "vulkan-1.dll";
pub const VULKAN_CPU_DRIVER: &str = "your GPU's driver, or Mesa's lavapipe for the CPU";
pub const OPENCL_VENDORS: &str = r"HKEY_LOCAL_MACHINE\SOFTWARE\Khronos\OpenCL\Vendors";
pub const CPU_DRIVER: &str = "Intel's CPU Runtime for OpenCL Applications";
pub const CPU_DRIVER_AND_LOADER: &str = CPU_DRIVER;

/// A GPU's driver may also register with its adapter, which is not looked at.
pub fn registered_drivers() -> Vec<(String, String)> {
    let (_, path) = OPENCL_VENDORS.split_once('\\').expect("it has a root");
    let key = windows_registry::LOCAL_MACHINE.open(path);
    let values = key.iter().flat_map(|key| key.values()).flatten();
    let enabled = values.filter(|(_, value)| u32::try_from(value.clone()).is_ok_and(|it| it == 0));
    enabled
        .map(|(name, _)| (OPENCL_VENDORS.into(), name))
        .collect()
}

pub fn add_entrances(folder: &Path) -> io::Result<()> {
    std::fs::write(
        folder.join("sitecustomize.py"),
        include_str!("sitecustomize.py"),
    )
}

pub fn library_of(address: usize) -> Option<PathBuf> {
    Image::holding(address)?.path()
}

pub struct Library(pub(super) Image);

impl Library {
    pub fn load(name: &OsStr) -> Result<Library, String> {
        // As in the loader, a driver's own DLLs are looked for beside it.
        let flags = match Path::new(name).is_absolute() {
            true => windows::LOAD_WITH_ALTERED_SEARCH_PATH,
            false => 0,
        };
        // SAFETY: the libraries are our own and the machine's OpenCL, and are never unloaded.
        match unsafe { windows::Library::load_with_flags(name, flags) } {
            Ok(library) => Ok(Library(Image(library.into_raw() as usize))),
            Err(error) => {
                let cause = std::error::Error::source(&error).unwrap_or(&error);
                Err(format!("{}: {cause}", name.display()))
            }
        }
    }

    pub fn all_loaded() -> impl Iterator<Item = Library> {
        Image::all().into_iter().filter(|it| it.pin()).map(Library)
    }

    pub fn find(&self, name: &str) -> usize {
        let name = CString::new(name).ok();
        name.and_then(|name| self.0.find(&name)).unwrap_or(0)
    }
}
