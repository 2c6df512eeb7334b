//! The user's profile, and lists of who may enter a folder.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{env, io, iter};

use tempfile::TempDir;
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;

use super::{users, wide};
use crate::portable_path;

pub const CACHE_VARIABLE: &str = "LOCALAPPDATA";
pub const TEMP_VARIABLE: &str = "TMP";

pub fn own_places() -> impl Iterator<Item = PathBuf> {
    let named = env::var_os(CACHE_VARIABLE).map(PathBuf::from);
    let cache = named.or_else(|| Some(env::home_dir()?.join(r"AppData\Local")));
    cache.into_iter().map(|folder| folder.join("clstep"))
}

pub fn shared_places() -> impl Iterator<Item = PathBuf> {
    iter::empty()
}

pub fn secure_folder(folder: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    if !users::is_own_folder(folder)? {
        return Err(io::Error::other("it belongs to another user"));
    }
    users::keep_others_out(folder)?;
    let folder = real_path(folder)?;
    match folder.as_os_str().as_encoded_bytes().contains(&b';') {
        true => Err(io::Error::other("PATH cannot hold such a path")),
        false => Ok(folder),
    }
}

pub fn private_folder_in(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix(prefix).tempdir_in(parent)?;
    users::keep_others_out(folder.path())?;
    Ok(folder)
}

pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

/// A folder cannot be locked, so a file in it is.
pub fn open_folder(folder: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create(true).truncate(false);
    options.open(folder.join("lock"))
}

/// Only administrators may make links, but most disks keep a short name that has no spaces.
pub fn plain_name(folder: &Path, _: &Path) -> io::Result<String> {
    fs::create_dir_all(folder)?;
    let mut short = vec![0; 1 << 15];
    // SAFETY: the path ends with a NUL, and the buffer has that much room.
    let length = unsafe { GetShortPathNameW(wide(folder).as_ptr(), short.as_mut_ptr(), 1 << 15) };
    let name = match length {
        0 => portable_path(folder),
        _ => portable_path(OsString::from_wide(&short[..length as usize])),
    };
    Ok(match name.contains(' ') {
        true => format!("\"{name}\""),
        false => name,
    })
}
