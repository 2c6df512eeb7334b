//! Finding and reading the text of `#include`d files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use crate::limits::MAX_SOURCE_BYTES;

/// Turns a file's bytes into text: UTF-8, or what its byte-order mark says.
pub fn decode(bytes: &[u8]) -> String {
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) if encoding != encoding_rs::UTF_8 => {
            encoding.decode(bytes).0.into_owned()
        }
        mark => clstep_ir::encoding::from_bytes(&bytes[mark.map_or(0, |(_, size)| size)..]),
    }
}

/// Where included text comes from. The default is the disk alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Includes {
    /// Headers in memory, by the name that includes them. They come before any file.
    pub headers: BTreeMap<String, String>,
    /// Files that stand in for the disk, which is then never read.
    pub files: Option<Vec<IncludedFile>>,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct IncludedFile {
    /// The name in the directive that first included it.
    pub name: String,
    /// Where the search found it.
    pub path: String,
    pub text: String,
}

/// What an `#include` names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Found {
    Header(String),
    File(String),
}

impl Includes {
    /// No headers, and no disk.
    pub fn nothing() -> Includes {
        Includes {
            headers: BTreeMap::new(),
            files: Some(Vec::new()),
        }
    }

    /// Looks among the headers, then beside the includer, in `dirs`, and in the working folder.
    pub(crate) fn find(&self, name: &str, includer: &str, dirs: &[PathBuf]) -> Option<Found> {
        let beside = Path::new(includer).parent().unwrap_or(Path::new(""));
        let sibling = beside.join(name);
        // A capture keeps these paths, and every system takes slashes.
        let spell = |path: &Path| path.to_string_lossy().replace(MAIN_SEPARATOR, "/");
        let mut header_names = [name.to_owned(), spell(&sibling)].into_iter();
        if let Some(header) = header_names.find(|name| self.headers.contains_key(name)) {
            return Some(Found::Header(header));
        }
        let in_dirs = dirs.iter().map(|dir| dir.join(name));
        std::iter::once(sibling)
            .chain(in_dirs)
            .chain([name.into()])
            .map(|path| spell(&path))
            .find_map(|path| match &self.files {
                Some(files) => {
                    // A source from Windows may have backslashes in its directives.
                    let spellings = [path.replace('\\', "/"), path];
                    let mut paths = files.iter().map(|file| &file.path);
                    paths.find(|path| spellings.contains(path)).cloned()
                }
                None => Path::new(&path).is_file().then_some(path),
            })
            .map(Found::File)
    }

    /// Reads what [`Includes::find`] found under `name`, and keeps a copy in `record`.
    pub(crate) fn read(&self, found: &Found, name: &str, record: &mut Self) -> io::Result<String> {
        let path = match found {
            Found::File(path) => path,
            Found::Header(header) => {
                let text = &self.headers[header];
                record.headers.insert(header.clone(), text.clone());
                return Ok(text.clone());
            }
        };
        let text = match self.files.iter().flatten().find(|file| file.path == *path) {
            Some(file) => file.text.clone(),
            None => read_file(path)?,
        };
        record.files.get_or_insert_default().push(IncludedFile {
            name: name.to_owned(),
            path: path.clone(),
            text: text.clone(),
        });
        Ok(text)
    }
}

fn read_file(path: &str) -> io::Result<String> {
    let mut bytes = Vec::new();
    let just_too_much = MAX_SOURCE_BYTES as u64 + 1;
    File::open(path)?
        .take(just_too_much)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MAX_SOURCE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(decode(&bytes))
}
