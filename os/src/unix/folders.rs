//! XDG's folders, and owners and modes.

use std::fs::{self, DirBuilder, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, io};

use tempfile::TempDir;

pub const CACHE_VARIABLE: &str = "XDG_CACHE_HOME";
pub const TEMP_VARIABLE: &str = "TMPDIR";

pub fn own_places() -> impl Iterator<Item = PathBuf> {
    let named = |variable| env::var_os(variable).map(PathBuf::from);
    let cache = named(CACHE_VARIABLE).or_else(|| Some(env::home_dir()?.join(".cache")));
    let own = [cache, named("XDG_RUNTIME_DIR")].into_iter().flatten();
    own.map(|folder| folder.join("clstep"))
}

pub fn shared_places() -> impl Iterator<Item = PathBuf> {
    let folders = [env::temp_dir(), "/var/tmp".into()].into_iter();
    folders.map(|folder| folder.join(format!("clstep-{}", user())))
}

pub fn secure_folder(folder: &Path) -> io::Result<PathBuf> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    if found.uid() != user() {
        return Err(io::Error::other("it belongs to another user"));
    }
    let folder = fs::canonicalize(folder)?;
    if folder
        .as_os_str()
        .as_bytes()
        .iter()
        .any(|byte| b" :;$".contains(byte))
    {
        return Err(io::Error::other("LD_PRELOAD cannot hold such a path"));
    }
    for ancestor in folder.ancestors() {
        let found = fs::metadata(ancestor)?;
        // In a sticky folder such as /tmp, others may add entries but not replace ours.
        let guarded =
            found.mode() & 0o022 == 0 || (found.mode() & 0o1000 != 0 && ancestor != folder);
        if !guarded || ![0, user(), unmapped_user()].contains(&found.uid()) {
            let name = ancestor.display();
            return Err(io::Error::other(format!("other users can change {name}")));
        }
    }
    Ok(folder)
}

pub fn private_folder_in(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix(prefix)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)
}

pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

pub fn open_folder(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

pub fn plain_name(folder: &Path, spare: &Path) -> io::Result<String> {
    symlink(folder, spare).map(|()| spare.display().to_string())
}

pub fn user() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
}

/// The owner of `/`, which inside a user namespace is how root's files appear.
fn unmapped_user() -> u32 {
    fs::metadata("/").map_or(0, |root| root.uid())
}
