//! The source of each binary that a program has fetched, kept on disk by the binary's hash. A later
//! run may load that binary from its own cache, and never show the source.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use clstep_launch::Source;
use clstep_os as os;
use xxhash_rust::xxh3::xxh3_128;

use crate::binary::{self, BinaryType};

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
    draft.persist(&path).ok().map(drop)
}

pub fn load(binary: &[u8]) -> Option<Vec<Source>> {
    Some(binary::decode(&fs::read(path_for(binary)?).ok()?)?.1)
}
