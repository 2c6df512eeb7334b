//! Shared libraries, and where OpenCL's are.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use crate::system::libraries as system;

/// The name by which programs load OpenCL.
pub const OPENCL_LOADER: &str = system::OPENCL_LOADER;
/// Where drivers register with that loader.
pub const OPENCL_VENDORS: &str = system::OPENCL_VENDORS;
/// Where to get a driver for the processor.
pub const CPU_DRIVER: &str = system::CPU_DRIVER;
/// Where to get that and a loader.
pub const CPU_DRIVER_AND_LOADER: &str = system::CPU_DRIVER_AND_LOADER;
/// The name by which programs load Vulkan.
pub const VULKAN_LOADER: &str = system::VULKAN_LOADER;
/// Where to get that, and a driver for the processor.
pub const VULKAN_CPU_DRIVER: &str = system::VULKAN_CPU_DRIVER;

/// The drivers that are registered other than by a file, each after what names it.
pub fn registered_drivers() -> Vec<(String, String)> {
    system::registered_drivers()
}

/// Adds to the folder of clstep's library whatever else leads programs to it: another name for the
/// [`OPENCL_LOADER`], or a module that Python runs at its start.
pub fn add_entrances(folder: &Path) -> io::Result<()> {
    system::add_entrances(folder)
}

/// The file of the library that holds this code.
pub fn own_library() -> Option<PathBuf> {
    library_of(own_library as fn() -> _ as usize)
}

/// The file of the loaded library that holds an address.
pub fn library_of(address: usize) -> Option<PathBuf> {
    system::library_of(address)
}

/// A shared library. It stays loaded, since drivers do not survive being unloaded.
pub struct Library(system::Library);

impl Library {
    /// Loads a library, and so runs its initialisers. An error is in the system's words.
    pub fn load(name: impl AsRef<OsStr>) -> Result<Library, String> {
        system::Library::load(name.as_ref()).map(Library)
    }

    /// The libraries of this process, in the order in which they were loaded.
    pub fn all_loaded() -> impl Iterator<Item = Library> {
        system::Library::all_loaded().map(Library)
    }

    /// The address of a symbol of the library or of those it depends on, or else 0.
    pub fn find(&self, name: &str) -> usize {
        self.0.find(name)
    }
}
