//! The captures of an earlier run make way for new ones. They are moved and never deleted, since
//! they may have been edited, or hold a failure that does not come again.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::LAUNCH_FILE;

/// Whether a folder has the name and the launch file of a capture.
pub fn is_capture(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let number = name.split_once('-').unwrap_or_default().0;
    number.len() >= 4
        && number.bytes().all(|byte| byte.is_ascii_digit())
        && folder.join(LAUNCH_FILE).exists()
}

/// Moves all the captures of a folder aside, and says where to, if there were any.
pub fn set_aside_captures(folder: &Path) -> io::Result<Option<PathBuf>> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut captures = entries.collect::<io::Result<Vec<_>>>()?;
    captures.retain(|path| is_capture(path));
    (!captures.is_empty())
        .then(|| set_aside(folder, &captures))
        .transpose()
}

/// Moves some entries of a folder into a new `.earlier-N` there.
pub(super) fn set_aside(folder: &Path, entries: &[PathBuf]) -> io::Result<PathBuf> {
    for number in 1.. {
        let place = folder.join(format!(".earlier-{number}"));
        match fs::create_dir(&place) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
            made => made?,
        }
        for entry in entries {
            fs::rename(entry, place.join(entry.file_name().unwrap_or_default()))?;
        }
        return Ok(place);
    }
    unreachable!("the numbers have no end")
}
