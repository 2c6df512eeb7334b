//! A file that several processes add whole entries to, from inside a host program too.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::Mutex;

use crate::system::held::{Held, position};
use crate::{abandon_draft, draft_target};

/// It opens its file again if the program has closed it. A draft that it fails to write is abandoned.
pub struct Appender {
    path: PathBuf,
    /// With the process that opened it. `None` for a draft that was abandoned before.
    file: Mutex<Option<(Held<File>, u32)>>,
}

impl Appender {
    pub fn open(path: &Path) -> io::Result<Appender> {
        let is_draft = draft_target(path).is_some();
        let file = match File::options().append(true).create(!is_draft).open(path) {
            Err(error) if is_draft && error.kind() == ErrorKind::NotFound => None,
            file => Some(
                file.and_then(Held::copy_of)
                    .map_err(|it| cannot_write(path, it))?,
            ),
        };
        Ok(Appender {
            path: path.into(),
            file: Mutex::new(file.map(|file| (file, process::id()))),
        })
    }

    /// Gives the position of the entry, unless the file is a pipe or a terminal.
    pub fn append(&self, entry: &[u8]) -> io::Result<Option<u64>> {
        self.writing(|held, opener| {
            // A forked child shares its parent's position.
            let is_forked = std::mem::replace(opener, process::id()) != *opener;
            if is_forked || held.get().is_err() {
                match self.reopen(held, File::options().append(true)) {
                    Ok(file) => *held = Held::copy_of(file)?,
                    Err(error) => _ = held.get().map_err(|_| error)?,
                }
            }
            let mut file = held.get()?;
            file.write_all(entry)?;
            let end = position(file);
            Ok(end.and_then(|end| end.checked_sub(entry.len() as u64)))
        })
    }

    /// Writes over an entry of the same length.
    pub fn replace(&self, position: u64, entry: &[u8]) -> io::Result<()> {
        self.writing(|held, _| {
            let mut file = self.reopen(held, File::options().write(true))?;
            file.seek(SeekFrom::Start(position))?;
            file.write_all(entry)
        })
    }

    /// A path such as `/dev/fd/3` may by now lead to one of the program's own files.
    fn reopen(&self, held: &Held<File>, options: &std::fs::OpenOptions) -> io::Result<File> {
        let file = options.open(&self.path)?;
        match held.is_same_as(&file) {
            true => Ok(file),
            false => Err(io::Error::other("it is no longer the same file")),
        }
    }

    fn writing<T>(
        &self,
        write: impl FnOnce(&mut Held<File>, &mut u32) -> io::Result<T>,
    ) -> io::Result<T> {
        let result = match &mut *self.file.lock().expect("no holder panics") {
            Some((held, opener)) => write(held, opener),
            None => Err(io::Error::other("an earlier write has failed")),
        };
        result.map_err(|error| {
            abandon_draft(&self.path);
            cannot_write(&self.path, error)
        })
    }
}

fn cannot_write(path: &Path, error: io::Error) -> io::Error {
    let name = draft_target(path).unwrap_or(path.into());
    io::Error::other(format!("cannot write '{}': {error}", name.display()))
}
