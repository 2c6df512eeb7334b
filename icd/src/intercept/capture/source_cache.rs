//! The source of each binary that a program has fetched, kept on disk by the binary's hash. A later
//! run may load that binary from its own cache, and never show the source.
//!
//! Past its size limit, the cache drops the sources that were used longest ago.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clstep_launch::Source;
use clstep_os as os;
use xxhash_rust::xxh3::xxh3_128;

use crate::binary::{self, BinaryType};

const MAX_SIZE: u64 = 64 << 20;
/// What a file takes of the disk at least.
const BLOCK_SIZE: u64 = 4096;

/// The file that holds a binary's source, in the user's private folder of clstep.
fn path_for(binary: &[u8]) -> Option<PathBuf> {
    let library = os::own_library()?;
    Some(
        library
            .ancestors()
            .nth(2)?
            .join(format!("sources/{:032x}", xxh3_128(binary))),
    )
}

/// If this fails, a later run says that it has no source.
pub fn store(binary: &[u8], units: &[Source]) -> Option<()> {
    let path = path_for(binary)?;
    let folder = path.parent()?;
    fs::create_dir_all(folder).ok()?;
    let mut draft = tempfile::NamedTempFile::new_in(folder).ok()?;
    draft
        .write_all(&binary::encode(BinaryType::Executable, units))
        .ok()?;
    draft.persist(&path).ok()?;
    trim(folder, MAX_SIZE)
}

pub fn load(binary: &[u8]) -> Option<Vec<Source>> {
    let path = path_for(binary)?;
    let _ = (File::options().write(true).open(&path))
        .and_then(|file| file.set_modified(SystemTime::now()));
    Some(binary::decode(&fs::read(path).ok()?)?.1)
}

/// Keeps the newest files that fit in `max_size`, and always the very newest.
fn trim(folder: &Path, max_size: u64) -> Option<()> {
    let files = fs::read_dir(folder).ok()?.flatten().filter_map(|entry| {
        let found = entry.metadata().ok()?;
        Some((Reverse(found.modified().ok()?), found.len(), entry.path()))
    });
    let mut files = Vec::from_iter(files);
    files.sort();
    let mut used = 0;
    for (index, (_, size, path)) in files.into_iter().enumerate() {
        used += size.next_multiple_of(BLOCK_SIZE);
        if used > max_size && index > 0 {
            let _ = fs::remove_file(path);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_sources_that_were_used_last_stay() {
        let folder = tempfile::tempdir().unwrap();
        let ages = [("a", 2), ("b", 3), ("c", 1)];
        for (name, age) in ages {
            let mut file = File::create(folder.path().join(name)).unwrap();
            file.write_all(b"source").unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(60 * age))
                .unwrap();
        }
        trim(folder.path(), 2 * BLOCK_SIZE).unwrap();
        let is_kept = ages.map(|(name, _)| folder.path().join(name).exists());
        assert_eq!(is_kept, [true, false, true]);
    }
}
