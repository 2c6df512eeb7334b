//! The sources of a driver's binaries, kept on disk for programs that cache those binaries.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use clstep_launch::Source;
use clstep_os as os;
use xxhash_rust::xxh3::xxh3_128;

use crate::binary::{self, BinaryType};

/// The file that remembers a binary's source, in the user's private folder of clstep.
fn memo(binary: &[u8]) -> Option<PathBuf> {
    let library = os::own_library()?;
    Some(
        library
            .ancestors()
            .nth(2)?
            .join(format!("sources/{:032x}", xxh3_128(binary))),
    )
}

/// If this fails, a later run says that it has no source.
pub fn remember(binary: &[u8], units: &[Source]) -> Option<()> {
    let path = memo(binary)?;
    let folder = path.parent()?;
    fs::create_dir_all(folder).ok()?;
    let mut draft = tempfile::NamedTempFile::new_in(folder).ok()?;
    draft
        .write_all(&binary::encode(BinaryType::Executable, units))
        .ok()?;
    draft.persist(&path).ok().map(drop)
}

pub fn recall(binary: &[u8]) -> Option<Vec<Source>> {
    Some(binary::decode(&fs::read(memo(binary)?).ok()?)?.1)
}
