//! Files of numbers, chosen by their extension.

mod npy;
pub(crate) mod picture;
mod text;

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::contents::Element;
use crate::{Contents, Range};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileFormat {
    Raw,
    Npy,
    Png,
    Text { separator: char },
}

impl FileFormat {
    pub fn of(path: &Path) -> Result<FileFormat> {
        let extension = path
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        Ok(match extension.as_str() {
            "bin" | "raw" => FileFormat::Raw,
            "npy" => FileFormat::Npy,
            "png" => FileFormat::Png,
            "txt" => FileFormat::Text { separator: ' ' },
            "csv" => FileFormat::Text { separator: ',' },
            "tsv" => FileFormat::Text { separator: '\t' },
            _ => bail!(
                "'{}' must end in .npy, .bin, .txt, .csv, .tsv or .png",
                path.display()
            ),
        })
    }
}

/// Checks, before the launch runs, that an argument can be saved as this file.
pub fn check_saving(path: &Path, is_image: bool, range: &Range) -> Result<()> {
    let is_shapeless = !is_image && range.global.len() != 2;
    ensure!(
        FileFormat::of(path)? != FileFormat::Png || !is_shapeless,
        picture::NEEDS_SHAPE
    );
    check_file_name(path)
}

/// The part of that check that needs no launch.
pub fn check_file_name(path: &Path) -> Result<()> {
    FileFormat::of(path)?;
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    ensure!(
        folder.is_none_or(Path::is_dir),
        "the folder of '{}' does not exist",
        path.display()
    );
    Ok(())
}

pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read '{}'", path.display()))
}

/// A text file, without its byte-order mark and any final NUL.
pub fn read_text(path: &Path) -> Result<String> {
    const MAX_BYTES: usize = 256 << 20;
    let (mut bytes, name) = (Vec::new(), path.display());
    let read = fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read '{name}'"))?;
    ensure!(
        bytes.len() <= MAX_BYTES,
        "'{name}' is larger than the limit of 256 MiB for text"
    );
    let mut text = clstep_compiler::decode(&bytes);
    text.truncate(text.trim_end_matches('\0').len());
    Ok(text)
}

/// The elements that a file holds.
pub(crate) fn read(path: &Path, element: &Element) -> Result<Vec<u8>> {
    let layout = &element.layout;
    let elements = match FileFormat::of(path)? {
        FileFormat::Raw => whole_elements(read_bytes(path)?, layout.size),
        FileFormat::Npy => npy::decode(read_bytes(path)?, element),
        FileFormat::Png => {
            picture::Picture::decode(&read_bytes(path)?).and_then(|p| p.to_buffer(layout))
        }
        FileFormat::Text { separator } => text::decode(&read_text(path)?, separator, layout),
    };
    elements.with_context(|| path.display().to_string())
}

fn whole_elements(bytes: Vec<u8>, element_size: usize) -> Result<Vec<u8>> {
    let size = bytes.len();
    ensure!(
        size.is_multiple_of(element_size),
        "its {size} bytes are not a whole number of elements of {element_size} bytes"
    );
    Ok(bytes)
}

/// Writes a buffer or an image. A buffer that becomes a picture has the shape of `range`.
pub fn save(path: &Path, contents: &Contents, range: &Range) -> Result<()> {
    let write = || -> Result<()> {
        let replace = |bytes: &[u8]| clstep_os::replace_file(path, |draft| fs::write(draft, bytes));
        Ok(match FileFormat::of(path)? {
            FileFormat::Raw => replace(&contents.bytes),
            FileFormat::Npy => replace(&npy::encode(contents)?),
            FileFormat::Png => replace(&picture::encode(contents, range)?),
            FileFormat::Text { separator } => replace(text::encode(contents, separator).as_ref()),
        }?)
    };
    write().with_context(|| format!("cannot write '{}'", path.display()))
}
