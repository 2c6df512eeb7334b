//! Shared libraries, and where OpenCL's are.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::system::libraries as system;

/// The name by which programs load OpenCL.
pub const OPENCL_LOADER: &str = system::OPENCL_LOADER;
/// Where drivers register with that loader.
pub const OPENCL_VENDORS: &str = system::OPENCL_VENDORS;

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
