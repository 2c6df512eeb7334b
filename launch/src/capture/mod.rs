//! Saves launches as folders that stand alone.
//!
//! A folder gets its name only once it is whole. Equal data is stored once, as hard links, so that
//! any one folder can be copied to another machine.

mod document;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clstep_ir::Module;
use xxhash_rust::xxh3::xxh3_128;

use self::document::{Launch, Owner, write_outcome};
use crate::file::{LAUNCH_FILE, OUTPUTS_FILE};
use crate::{Outcome, Profile, Signature, Snapshot};

pub struct CaptureWriter {
    folder: PathBuf,
    /// The bytes that may still be stored.
    pub room: u64,
    /// Where each content is, by its hash.
    stored: HashMap<u128, PathBuf>,
}

/// A capture whose inputs are on disk.
pub struct Saved {
    pub folder: PathBuf,
    owners: Vec<Option<Owner>>,
}

#[derive(Debug, thiserror::Error)]
#[error("the captures have reached their size limit; --max-size raises it")]
pub struct SizeLimitReached;

impl CaptureWriter {
    pub fn new(folder: impl Into<PathBuf>, max_size: u64) -> CaptureWriter {
        CaptureWriter {
            folder: folder.into(),
            room: max_size,
            stored: HashMap::new(),
        }
    }

    /// Writes a launch's inputs. With the `module` that its source compiles to, arguments have
    /// names and readable values; the includes are those in the snapshot's source.
    pub fn save(
        &mut self,
        number: u64,
        snapshot: &Snapshot,
        module: Option<&Module>,
        device: &Profile,
    ) -> Result<Saved> {
        let signature =
            module.and_then(|module| Signature::find(module, Some(&snapshot.kernel)).ok());
        let signature = signature.filter(|found| found.kernel.params.len() == snapshot.args.len());
        let kernel = snapshot.kernel.replace(|c: char| !c.is_alphanumeric(), "_");
        let name = format!(
            "{number:04}-{}",
            kernel.chars().take(100).collect::<String>()
        );
        self.write_inputs(&name, number, Launch::new(snapshot, signature), device)
            .with_context(|| format!("cannot save launch {number} in '{}'", self.folder.display()))
    }

    /// Adds what the device made of a launch.
    pub fn add_outcome(&mut self, saved: &Saved, outcome: &Outcome) -> Result<()> {
        self.write_outputs(saved, outcome)
            .with_context(|| format!("cannot save the outputs in '{}'", saved.folder.display()))
    }

    fn write_inputs(
        &mut self,
        name: &str,
        number: u64,
        launch: Launch,
        device: &Profile,
    ) -> Result<Saved> {
        fs::create_dir_all(&self.folder)?;
        let partial = tempfile::Builder::new()
            .prefix(".partial-")
            .tempdir_in(&self.folder)?;
        let mut folder = Folder::new(self, partial.path());
        let file = launch.write(&mut folder, number, device)?;
        folder.write(LAUNCH_FILE, file.to_string().as_bytes())?;
        let added = folder.added;
        let folder = self.publish(partial.path(), name)?;
        self.remember(&folder, added);
        Ok(Saved {
            folder,
            owners: launch.owners,
        })
    }

    fn write_outputs(&mut self, saved: &Saved, outcome: &Outcome) -> Result<()> {
        const PARTIAL: &str = ".partial-outputs";
        let mut folder = Folder::new(self, &saved.folder);
        let file = write_outcome(&mut folder, &saved.owners, outcome)?;
        folder.write(PARTIAL, file.to_string().as_bytes())?;
        fs::rename(saved.folder.join(PARTIAL), saved.folder.join(OUTPUTS_FILE))?;
        let added = folder.added;
        self.remember(&saved.folder, added);
        Ok(())
    }

    /// Lets later captures link to the data files of a folder.
    fn remember(&mut self, folder: &Path, files: Vec<(u128, String)>) {
        for (hash, file) in files {
            self.stored.insert(hash, folder.join(file));
        }
    }

    /// Gives a whole folder its name, with a suffix where another process or run has taken it.
    fn publish(&self, partial: &Path, name: &str) -> Result<PathBuf> {
        fs::set_permissions(partial, fs::metadata(&self.folder)?.permissions())?;
        let mut path = self.folder.join(name);
        for attempt in 2.. {
            match fs::rename(partial, &path) {
                Err(_) if path.exists() => path = self.folder.join(format!("{name}.{attempt}")),
                result => return Ok(result.map(|()| path)?),
            }
        }
        unreachable!("the attempts have no end")
    }
}

/// A capture's folder while files are added to it.
struct Folder<'a> {
    writer: &'a mut CaptureWriter,
    path: &'a Path,
    /// The hash and the name of each new data file.
    added: Vec<(u128, String)>,
}

impl<'a> Folder<'a> {
    fn new(writer: &'a mut CaptureWriter, path: &'a Path) -> Self {
        Folder {
            writer,
            path,
            added: Vec::new(),
        }
    }

    fn write(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let room = self.writer.room.checked_sub(bytes.len() as u64);
        self.writer.room = room.ok_or(SizeLimitReached)?;
        let path = self.path.join(name);
        fs::write(&path, bytes).inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(())
    }

    /// Stores data under a name made from it, and gives that name.
    fn store(&mut self, bytes: &[u8]) -> Result<String> {
        let hash = xxh3_128(bytes);
        let name = format!("{hash:032x}.bin");
        let path = self.path.join(&name);
        let link = |earlier| fs::hard_link(earlier, &path).is_ok();
        if !path.exists() && !self.writer.stored.get(&hash).is_some_and(link) {
            self.write(&name, bytes)?;
            self.added.push((hash, name.clone()));
        }
        Ok(name)
    }
}

#[cfg(test)]
mod tests;
