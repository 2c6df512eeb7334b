//! A file that several processes write whole entries to.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;

pub(super) struct Appender {
    path: PathBuf,
    file: Mutex<File>,
}

impl Appender {
    pub fn open(path: &Path) -> Result<Appender> {
        let file = File::options().append(true).create(true).open(path);
        let file = Mutex::new(file.with_context(|| cannot_write(path))?);
        Ok(Appender {
            path: path.into(),
            file,
        })
    }

    /// Gives the position of the entry, unless the file is a pipe or a terminal.
    pub fn append(&self, entry: &[u8]) -> Result<Option<u64>> {
        let mut file = self.file.lock();
        file.write_all(entry)
            .with_context(|| cannot_write(&self.path))?;
        Ok(file
            .stream_position()
            .ok()
            .and_then(|end| end.checked_sub(entry.len() as u64)))
    }

    /// Writes over an entry of the same length.
    pub fn replace(&self, position: u64, entry: &[u8]) -> Result<()> {
        let written = File::options()
            .write(true)
            .open(&self.path)
            .and_then(|mut file| {
                file.seek(SeekFrom::Start(position))?;
                file.write_all(entry)
            });
        written.with_context(|| cannot_write(&self.path))
    }
}

pub(super) fn cannot_write(path: &Path) -> String {
    format!("cannot write '{}'", path.display())
}
