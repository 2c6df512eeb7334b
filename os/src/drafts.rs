//! Files that replace an older one whole, or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::real_path;
use crate::system::drafts as system;

const PREFIX: &str = ".clstep-draft-";

/// The next contents of a file, in a hidden folder beside it. Dropping it leaves the file as it was.
pub struct Draft {
    path: PathBuf,
    target: PathBuf,
    _folder: TempDir,
}

impl Draft {
    /// An empty draft. A pipe, a device or a standard stream has none: it is written directly.
    pub fn new(target: &Path) -> io::Result<Option<Draft>> {
        let Some(target) = replaced_file(target)? else {
            return Ok(None);
        };
        // A rename would also replace a file that is read-only.
        let old = match File::options().write(true).open(&target) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            old => Some(old?.metadata()?),
        };
        let (parent, name) =
            (target.parent().zip(target.file_name())).ok_or(ErrorKind::IsADirectory)?;
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent);
        // tempfile's message would name a folder that the user has never heard of.
        let folder = folder.map_err(|error| error.kind())?;
        let path = folder.path().join(name);
        let file = File::create_new(&path)?;
        if let Some(old) = old {
            system::take_rights(&file, &old)?;
        }
        Ok(Some(Draft {
            path,
            target,
            _folder: folder,
        }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Prepares a draft that grows for as long as a command runs. If there is no older file to
    /// protect, it has the file's name from now on, so that it can be watched.
    pub fn keep_open(&self) {
        let _ = fs::hard_link(&self.path, &self.target);
        system::remove_if_interrupted(&self.path);
    }

    /// Gives it the file's name, unless it has been [abandoned](abandon_draft).
    pub fn commit(self) -> io::Result<()> {
        match File::options().write(true).open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            // Windows cannot replace a file that is open, not even with itself.
            file if is_same_file(&self.path, &self.target) => file?.sync_all(),
            file => (file?.sync_all()).and_then(|()| fs::rename(&self.path, &self.target)),
        }
    }
}

/// Has `write` make the new contents at the path that it is given, and then replaces the file.
pub fn replace_file(path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    match Draft::new(path)? {
        Some(draft) => write(draft.path()).and_then(|()| draft.commit()),
        None => write(path),
    }
}

/// The file that `path` is a draft of, if it is one.
pub fn draft_target(path: &Path) -> Option<PathBuf> {
    let folder = path.parent()?;
    let is_draft = folder.file_name()?.to_str()?.starts_with(PREFIX);
    is_draft.then_some(folder.with_file_name(path.file_name()?))
}

/// Removes a draft that could not be written whole, from any process. Other files are left alone.
pub fn abandon_draft(path: &Path) {
    if let Some(target) = draft_target(path) {
        if is_same_file(path, &target) {
            let _ = fs::remove_file(target);
        }
        let _ = fs::remove_file(path);
    }
}

/// Whether two paths lead to one regular file, or would once it is made.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    match (fs::metadata(one), fs::metadata(other)) {
        (Ok(found), Ok(_)) => found.is_file() && system::is_same_file(one, other),
        (Err(_), Err(_)) => {
            let [one, other] = [one, other].map(|path| replaced_file(path).ok().flatten());
            one.is_some() && one == other
        }
        _ => false,
    }
}

/// Whether what is written there goes on to a reader, so that there is nothing to replace.
pub fn is_stream(path: &Path) -> bool {
    replaced_file(path).is_ok_and(|file| file.is_none())
}

/// The real path of the file that a write to `path` would change; `None` for a stream.
fn replaced_file(path: &Path) -> io::Result<Option<PathBuf>> {
    const MAX_LINKS: usize = 40;
    if system::is_stream(path) {
        return Ok(None);
    }
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let (parent, name) =
            (path.parent().zip(path.file_name())).ok_or(ErrorKind::IsADirectory)?;
        let folder = real_path(parent)?;
        if system::names_descriptors(&folder) {
            return Ok(None);
        }
        match fs::read_link(&path) {
            Ok(link) => path = folder.join(link),
            Err(_) => return Ok(Some(folder.join(name))),
        }
    }
    Err(io::Error::other("its links lead in a circle"))
}
