//! A capture's data files are named by their hash, which shows when one has changed.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use xxhash_rust::xxh3::xxh3_128;

pub(crate) fn hash_of(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}

/// The hash in the name of a data file, unless the user has named the file.
pub(crate) fn hash_in_name(path: &Path) -> Option<&str> {
    let stem = path.file_name()?.to_str()?.strip_suffix(".bin")?;
    (stem.len() == 32 && stem.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(stem)
}

/// Reads a file of a capture, which must have this hash if one is known.
pub(crate) fn read_checked(path: &Path, hash: Option<&str>) -> Result<Vec<u8>> {
    let name = path.display();
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("the capture is damaged: '{name}' is missing")
        }
        bytes => bytes.with_context(|| format!("cannot read '{name}'"))?,
    };
    ensure!(
        hash.is_none_or(|hash| hash == hash_of(&bytes)),
        "the capture is damaged: '{name}' has changed since it was saved. To use other data, give \
         the file another name"
    );
    Ok(bytes)
}
