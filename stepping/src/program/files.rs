//! Gives every source a file that a debugger can list.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use clstep_ir::{FileId, Module, SourceFile, Sources, Span};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

pub struct Files {
    paths: SecondaryMap<FileId, PathBuf>,
    /// The paths of those names in `#line` directives that name a file on disk.
    marked: FxHashMap<String, PathBuf>,
}

impl Files {
    /// Sources that are not on disk as they were compiled are written under `folder`.
    pub fn new(module: &Module, folder: &Path) -> io::Result<Files> {
        let mut files = Files {
            paths: SecondaryMap::new(),
            marked: FxHashMap::default(),
        };
        for (id, file) in module.sources.iter() {
            files.paths[id] = if !file.has_text() || is_on_disk(file) {
                std::path::absolute(&file.name)?
            } else {
                write_copy(module, id, folder)?
            };
            for mark in file.line_marks.iter().filter(|mark| mark.name != file.name) {
                if Path::new(&mark.name).is_file() {
                    files
                        .marked
                        .insert(mark.name.clone(), std::path::absolute(&mark.name)?);
                }
            }
        }
        Ok(files)
    }

    /// The file and the line at which a span starts. `#line` counts where it names another file
    /// that exists, since only then can its lines be listed.
    pub fn locate(&self, sources: &Sources, span: Span) -> (&Path, u32) {
        let named = sources.position(span);
        match self.marked.get(named.file) {
            Some(path) => (path, named.line),
            None => (
                &self.paths[span.file],
                sources[span.file].line_index(span.start) as u32 + 1,
            ),
        }
    }
}

/// Whether the file on disk has the lines that were compiled. More may follow them in the source,
/// since hosts such as pyopencl append to the text that they read.
fn is_on_disk(file: &SourceFile) -> bool {
    // A debugger cannot list UTF-16.
    let bytes = fs::read(&file.name)
        .ok()
        .filter(|bytes| !bytes.contains(&0));
    bytes.is_some_and(|bytes| {
        let text = clstep_compiler::decode(&bytes);
        let mut compiled = file.text.lines();
        !text.is_empty() && text.lines().all(|line| compiled.next() == Some(line))
    })
}

/// The same text always gets the same path, so that breakpoints hold across rebuilds.
fn write_copy(module: &Module, id: FileId, folder: &Path) -> io::Result<PathBuf> {
    let file = &module.sources[id];
    let hash = xxh3_64(clstep_compiler::opencl_c::own_text(&file.text).as_bytes());
    let folder = folder.join(format!("{:08x}", hash as u32));
    let given = Path::new(&file.name);
    let path = folder.join(match given.file_name() {
        Some(name) if given.extension().is_some() => name,
        _ => "program.cl".as_ref(),
    });
    fs::create_dir_all(&folder)?;
    if !path.exists() {
        let bytes = clstep_ir::encoding::to_bytes(&file.text);
        clstep_os::replace_file(&path, |draft| fs::write(draft, &bytes))?;
    }
    Ok(path)
}
