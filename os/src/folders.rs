//! Where a user's private files go.

use std::path::{Path, PathBuf};
use std::{env, io};

use tempfile::TempDir;

use crate::system::folders as system;

/// The folders that may hold clstep's library, best first.
pub fn library_places() -> impl Iterator<Item = PathBuf> {
    let places = system::own_places().chain(system::shared_places());
    places.filter(|folder| folder.is_absolute())
}

/// Whether a file lies in a temporary place, which another user could fill once it is cleaned away.
pub fn is_in_shared_place(file: &Path) -> bool {
    let mut places = system::shared_places().filter_map(|place| place.canonicalize().ok());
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

/// Makes `link` another name for a file or folder. A relative `target` starts at the link's folder.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    system::symlink(target, link)
}
