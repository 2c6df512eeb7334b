//! A file that the processes of a program add to.
//!
//! A process may end unannounced, so each launch writes its share at once. Shares are added up
//! whenever the file has doubled, which keeps it small and the time linear.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const MIN_CONDENSED: u64 = 1 << 20;

/// Texts of sums, one after the other, are the text of their sum.
pub trait Sum: Default {
    fn add_text(&mut self, text: &str) -> io::Result<()>;
    fn text(&self) -> String;
}

pub struct Tally<T> {
    path: PathBuf,
    /// The length at which to add the shares up.
    limit: AtomicU64,
    sum: PhantomData<fn() -> T>,
}

impl<T: Sum> Tally<T> {
    pub fn new(path: &Path) -> io::Result<Tally<T>> {
        Ok(Tally {
            // A program may change its directory.
            path: std::path::absolute(path)?,
            limit: MIN_CONDENSED.into(),
            sum: PhantomData,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Takes the text of a share, and gives the offset at which it was put.
    pub fn add(&self, share: &[u8]) -> io::Result<u64> {
        self.locked(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(share)?;
            if file.stream_position()? > self.limit.load(Relaxed) {
                self.condense_in(file)?;
            }
            Ok(offset)
        })
    }

    /// Replaces a share by one of the same length, and says whether it could. Another process may have
    /// added the old one into the sum, or replaced it after a fork.
    pub fn replace(&self, offset: u64, old: &[u8], new: &[u8]) -> io::Result<bool> {
        self.locked(|file| {
            let mut found = Vec::with_capacity(old.len());
            file.seek(SeekFrom::Start(offset))?;
            file.take(old.len() as u64).read_to_end(&mut found)?;
            let fits = found == old && new.len() == old.len();
            if fits {
                file.seek(SeekFrom::Start(offset))?;
                file.write_all(new)?;
            }
            Ok(fits)
        })
    }

    /// Leaves the sum alone in the file, and gives it.
    pub fn condense(&self) -> io::Result<T> {
        self.locked(|file| self.condense_in(file))
    }

    fn condense_in(&self, file: &mut File) -> io::Result<T> {
        let (mut sum, mut text) = (T::default(), String::new());
        file.rewind()?;
        file.read_to_string(&mut text)?;
        sum.add_text(&text)?;
        let text = sum.text();
        file.rewind()?;
        file.write_all(text.as_bytes())?;
        file.set_len(text.len() as u64)?;
        (self.limit).store(MIN_CONDENSED + 2 * text.len() as u64, Relaxed);
        Ok(sum)
    }

    fn locked<R>(&self, work: impl FnOnce(&mut File) -> io::Result<R>) -> io::Result<R> {
        let mut options = File::options();
        let mut file = options
            .read(true)
            .write(true)
            .create(true)
            .open(&self.path)?;
        file.lock()?;
        let result = work(&mut file);
        // A child that another thread has just forked would keep the lock past our close.
        file.unlock()?;
        result
    }
}
