//! Where a user's private files go.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::{env, io};

use tempfile::TempDir;

use crate::system::folders as system;

/// The variable that moves the first of the [`library_places`].
pub const CACHE_VARIABLE: &str = system::CACHE_VARIABLE;
/// The variable that moves each [`private_folder`].
pub const TEMP_VARIABLE: &str = system::TEMP_VARIABLE;

/// The folders that may hold clstep's library, best first.
pub fn library_places() -> impl Iterator<Item = PathBuf> {
    let places = system::own_places().chain(system::shared_places());
    places.filter(|folder| folder.is_absolute())
}

/// Whether a file lies in a temporary place, which another user could fill once it is cleaned away.
pub fn is_in_shared_place(file: &Path) -> bool {
    let mut places = system::shared_places().filter_map(|place| real_path(place).ok());
    places.any(|place| file.starts_with(place))
}

/// Makes the folder if need be, and returns its real path. It fails if another user could change
/// the folder, or if a host program could not be made to load a library from it.
pub fn secure_folder(folder: &Path) -> io::Result<PathBuf> {
    system::secure_folder(folder)
}

/// A temporary folder that no other user can enter.
pub fn private_folder() -> io::Result<TempDir> {
    private_folder_in(&env::temp_dir())
}

/// A [`private_folder`] inside `parent`.
pub fn private_folder_in(parent: &Path) -> io::Result<TempDir> {
    system::private_folder_in(parent, "clstep-")
}

/// The absolute path without links, in the form in which users and other programs write it.
pub fn real_path(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    system::real_path(path.as_ref())
}

/// What stands for a private folder when it is to be locked, or given a time.
pub fn open_folder(folder: &Path) -> io::Result<File> {
    system::open_folder(folder)
}

/// A name for a folder that a driver takes as one word of its options. It may be a new link at `spare`.
pub fn plain_name(folder: &Path, spare: &Path) -> io::Result<String> {
    system::plain_name(folder, spare)
}
