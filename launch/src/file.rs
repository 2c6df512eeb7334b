//! The files of a launch as they are stored. Every version of them must stay readable.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clstep_compiler::{IncludedFile, Includes};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::data::read_text;
use crate::{NamedValue, Profile, Source, Value};

pub const LAUNCH_FILE: &str = "launch.toml";
/// Beside a capture's launch file, once the kernel has ended.
pub(crate) const OUTPUTS_FILE: &str = "outputs.toml";
pub(crate) const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LaunchFile {
    #[serde(rename = "version")]
    _version: Option<u32>,
    pub source: Option<PathBuf>,
    pub kernel: Option<String>,
    #[serde(default)]
    pub options: String,
    pub global: Option<Value>,
    pub local: Option<Value>,
    pub offset: Option<Value>,
    pub groups: Option<Value>,
    pub base: Option<Value>,
    pub sub_group_size: Option<u32>,
    #[serde(default)]
    pub robust: Vec<Robust>,
    #[serde(default)]
    pub spec: BTreeMap<String, Value>,
    #[serde(default)]
    pub memory: BTreeMap<String, Value>,
    pub seed: Option<u64>,
    /// A capture's number in its program.
    pub launch: Option<u64>,
    #[serde(default)]
    pub args: BTreeMap<String, Value>,
    #[serde(default)]
    pub expect: BTreeMap<String, Value>,
    pub includes: Option<Vec<StoredInclude>>,
    #[serde(default)]
    pub link: Vec<StoredSource>,
    pub device: Option<Profile>,
}

/// One kind of resource in which an access out of bounds is legal.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Robust {
    StorageBuffers,
    UniformBuffers,
    Images,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoredSource {
    pub source: PathBuf,
    #[serde(default)]
    pub options: String,
    /// Where it is given, these files stand in for the disk.
    pub includes: Option<Vec<StoredInclude>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoredInclude {
    /// As the directive spells it.
    name: String,
    /// Where the build found it. A header that the host passed in memory has none.
    path: Option<String>,
    pub file: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OutputsFile {
    #[serde(rename = "version")]
    _version: u32,
    pub printed: Option<PathBuf>,
    pub printed_hash: Option<String>,
    /// The raw file of each memory, by the argument that starts it.
    #[serde(default)]
    pub buffers: BTreeMap<String, PathBuf>,
    /// The same for the entries of `[memory]`, as `@FILE` or `bytes:HEX`.
    #[serde(default)]
    pub memory: BTreeMap<String, String>,
}

/// Reads a TOML file of ours, and refuses a version that a later clstep wrote.
pub fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<u32>,
    }
    let text = read_text(path)?;
    let invalid =
        |error: toml::de::Error| anyhow!("{}: {}", path.display(), error.to_string().trim_end());
    let version = toml::from_str::<Versioned>(&text)
        .map_err(invalid)?
        .version
        .unwrap_or(VERSION);
    ensure!(
        version == VERSION,
        "{} has version {version}, but this clstep reads version {VERSION}",
        path.display()
    );
    toml::from_str(&text).map_err(invalid)
}

pub(crate) fn given(values: BTreeMap<String, Value>, folder: &Path) -> Vec<NamedValue> {
    values
        .into_iter()
        .map(|(name, value)| NamedValue {
            name,
            value,
            folder: folder.into(),
        })
        .collect()
}

impl StoredSource {
    pub fn read(self, folder: &Path) -> Result<Source> {
        let mut source = Source::read(&folder.join(&self.source))?;
        let Some(stored) = self.includes else {
            source.options = relative_options(folder, &self.options)?;
            return Ok(source);
        };
        let (mut headers, mut files) = (BTreeMap::new(), Vec::new());
        for StoredInclude { name, path, file } in stored {
            let text = read_text(&folder.join(file))?;
            match path {
                Some(path) => files.push(IncludedFile { name, path, text }),
                None => drop(headers.insert(name, text)),
            }
        }
        source.includes = Includes {
            headers,
            files: Some(files),
        };
        source.options = self.options;
        Ok(source)
    }
}

/// The options, with each `-I` taken as relative to `folder`.
pub fn relative_options(folder: &Path, options: &str) -> Result<String> {
    let mut words = clstep_compiler::Options::words(options)
        .ok()
        .context("the options end inside a quotation")?
        .into_iter();
    let mut rebased = Vec::new();
    while let Some(word) = words.next() {
        let directory = match word.strip_prefix("-I").or(word.strip_prefix("-isystem")) {
            Some("") => words.next(),
            attached => attached.map(str::to_owned),
        };
        rebased.push(directory.map_or(word, |path| {
            format!("-I{}", clstep_os::portable_path(folder.join(path)))
        }));
    }
    Ok(crate::posix_words(rebased))
}

/// A count as a launch file holds it: a string if it is too large for TOML's integers.
pub(crate) fn toml_count(count: u64) -> toml_edit::Value {
    i64::try_from(count).map_or_else(|_| count.to_string().into(), Into::into)
}

pub fn toml_counts(counts: &[u64]) -> toml_edit::Value {
    counts.iter().copied().map(toml_count).collect()
}
