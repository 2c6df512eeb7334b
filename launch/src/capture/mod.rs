//! Saves launches as folders that stand alone.
//!
//! A folder gets its name only once it is whole. It shares no file with another, so it can be
//! edited or copied alone.

mod document;
mod earlier;
pub(crate) mod integrity;
mod memories;
mod recorded;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use clstep_ir::Module;

use self::document::{Launch, Owner, write_outcome};
pub use self::earlier::{is_capture, set_aside_captures};
use crate::file::{LAUNCH_FILE, OUTPUTS_FILE};
use crate::{Outcome, Profile, Signature, Snapshot};

/// A disk gives each file and folder whole blocks, most often of this size.
const BLOCK_SIZE: u64 = 4096;

pub struct CaptureWriter {
    folder: PathBuf,
    /// The most bytes of the disk that may be used, and the count of those that are.
    limit: Option<(u64, &'static AtomicU64)>,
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
    pub fn new(folder: impl Into<PathBuf>) -> CaptureWriter {
        CaptureWriter {
            folder: folder.into(),
            limit: None,
        }
    }

    /// Stops once `used`, which several writers may share, would pass `max_size`.
    pub fn within(self, max_size: u64, used: &'static AtomicU64) -> CaptureWriter {
        CaptureWriter {
            limit: Some((max_size, used)),
            ..self
        }
    }

    /// Writes a launch's inputs. With the `module` that its source compiles to, a kernel's arguments
    /// have names and readable values; the includes are those in the snapshot's source.
    pub fn save(
        &self,
        number: u64,
        snapshot: &Snapshot,
        module: Option<&Module>,
        device: &Profile,
    ) -> Result<Saved> {
        self.save_as(number, &snapshot.kernel, snapshot, module, device)
    }

    /// The same, in a folder that is named after something other than the kernel.
    pub fn save_as(
        &self,
        number: u64,
        name: &str,
        snapshot: &Snapshot,
        module: Option<&Module>,
        device: &Profile,
    ) -> Result<Saved> {
        let module = module.filter(|_| snapshot.dispatch.is_none());
        let signature =
            module.and_then(|module| Signature::find(module, Some(&snapshot.kernel)).ok());
        let signature = signature.filter(|found| found.kernel.params.len() == snapshot.args.len());
        let kernel = name.replace(|c: char| !c.is_alphanumeric(), "_");
        let name = format!(
            "{number:04}-{}",
            kernel.chars().take(100).collect::<String>()
        );
        self.write_inputs(&name, number, Launch::new(snapshot, signature), device)
            .with_context(|| format!("cannot save launch {number} in '{}'", self.folder.display()))
    }

    /// Adds what the device made of a launch.
    pub fn add_outcome(&self, saved: &Saved, outcome: &Outcome) -> Result<()> {
        self.write_outputs(saved, outcome)
            .with_context(|| format!("cannot save the outputs in '{}'", saved.folder.display()))
    }

    /// Moves a whole capture here, from elsewhere on the same disk.
    pub fn adopt(&self, capture: &Path) -> Result<PathBuf> {
        let name = capture.file_name().unwrap_or_default();
        self.publish(capture, &name.to_string_lossy())
    }

    fn write_inputs(
        &self,
        name: &str,
        number: u64,
        launch: Launch,
        device: &Profile,
    ) -> Result<Saved> {
        fs::create_dir_all(&self.folder)?;
        self.reserve(BLOCK_SIZE)?;
        let partial = tempfile::Builder::new()
            .prefix(".partial-")
            .tempdir_in(&self.folder)?;
        let mut folder = Folder {
            writer: self,
            path: partial.path(),
        };
        let file = launch.write(&mut folder, number, device)?;
        folder.write(LAUNCH_FILE, file.to_string().as_bytes())?;
        Ok(Saved {
            folder: self.publish(partial.path(), name)?,
            owners: launch.owners,
        })
    }

    fn write_outputs(&self, saved: &Saved, outcome: &Outcome) -> Result<()> {
        const PARTIAL: &str = ".partial-outputs";
        let mut folder = Folder {
            writer: self,
            path: &saved.folder,
        };
        let file = write_outcome(&mut folder, &saved.owners, outcome)?;
        folder.write(PARTIAL, file.to_string().as_bytes())?;
        Ok(fs::rename(
            saved.folder.join(PARTIAL),
            saved.folder.join(OUTPUTS_FILE),
        )?)
    }

    fn reserve(&self, size: u64) -> Result<()> {
        if let Some((max_size, used)) = self.limit {
            let size = size.next_multiple_of(BLOCK_SIZE);
            ensure!(
                used.fetch_add(size, Relaxed) + size <= max_size,
                SizeLimitReached
            );
        }
        Ok(())
    }

    /// Gives a whole folder its name. What had that name is set aside.
    fn publish(&self, partial: &Path, name: &str) -> Result<PathBuf> {
        fs::set_permissions(partial, fs::metadata(&self.folder)?.permissions())?;
        let path = self.folder.join(name);
        if path.symlink_metadata().is_ok() {
            earlier::set_aside(&self.folder, std::slice::from_ref(&path))?;
        }
        fs::rename(partial, &path)?;
        Ok(path)
    }
}

/// A capture's folder while files are added to it.
struct Folder<'a> {
    writer: &'a CaptureWriter,
    path: &'a Path,
}

impl Folder<'_> {
    fn write(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        self.writer.reserve(bytes.len() as u64)?;
        let path = self.path.join(name);
        fs::write(&path, bytes).inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(())
    }

    /// Stores data under a name made from it, and gives that name.
    fn store(&mut self, bytes: &[u8]) -> Result<String> {
        let name = integrity::hash_of(bytes) + ".bin";
        if !self.path.join(&name).exists() {
            self.write(&name, bytes)?;
        }
        Ok(name)
    }
}

#[cfg(test)]
mod tests;
