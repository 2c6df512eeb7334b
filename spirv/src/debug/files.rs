//! The source files that a module names: whose they are, and their text.
//!
//! Text comes from the module or else from the disk. A file that is missing has none, and neither
//! has one that has changed, since a wrong line is worse than no line.

use std::path::Path;

use clstep_ir::{FileId, FileRole, Module, Span, encoding};
use rustc_hash::FxHashMap;

use super::embedded::{self, Embedded};
use super::entries::{Entry, Site, flag, tag};
use crate::{Declarations, Id};

/// A larger file is not read.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// Folders of headers that come with a compiler or a system.
const LIBRARY_FOLDERS: [&str; 6] = [
    "/include/c++/",
    "/include/oneapi/",
    "/lib/clang/",
    "/usr/include/",
    "/Microsoft Visual Studio/",
    "/Windows Kits/",
];
/// SYCL's headers are known by these, since a project may have a folder `sycl` of its own.
const SYCL_LANDMARKS: [&str; 3] = ["/sycl/__spirv/", "/CL/__spirv/", "/sycl/detail/helpers.hpp"];

pub struct Files<'a> {
    declarations: &'a Declarations<'a>,
    embedded: FxHashMap<String, Embedded>,
    /// The folders that hold SYCL's headers.
    sycl_folders: Vec<String>,
    /// For each path, the places with code and the variables that are declared in it.
    evidence: FxHashMap<&'a str, Vec<(Site, &'a str)>>,
    is_library: FxHashMap<Id, bool>,
    by_string: FxHashMap<Id, FileId>,
    by_path: FxHashMap<&'a str, FileId>,
}

impl<'a> Files<'a> {
    /// `sites` are the places that have code.
    pub fn new(declarations: &'a Declarations<'a>, sites: impl Iterator<Item = Site>) -> Files<'a> {
        let binary = declarations.binary;
        let entries = || {
            binary
                .globals()
                .filter_map(|it| Entry::of(declarations, it))
        };
        let paths = entries().filter_map(|it| it.is(tag::SOURCE)?.string(0));
        let mut sycl_folders: Vec<String> = (paths.map(|it| it.replace('\\', "/")))
            .filter_map(|path| {
                let end = SYCL_LANDMARKS.iter().find_map(|it| path.find(it))?;
                Some(path[..=end].to_owned())
            })
            .collect();
        sycl_folders.sort();
        sycl_folders.dedup();

        let variables = entries().filter_map(|it| it.is(tag::LOCAL_VARIABLE));
        let written = variables.filter(|it| !it.has_flag(flag::ARTIFICIAL));
        let named = written.filter_map(|it| Some((it.site()?, it.name())));
        let mut evidence = FxHashMap::<_, Vec<_>>::default();
        for (site, name) in named.chain(sites.map(|site| (site, ""))) {
            let all = evidence.entry(binary.string(site.file).unwrap_or_default());
            let all = all.or_default();
            if site.line != 0 && !name.starts_with('_') && all.last() != Some(&(site, name)) {
                all.push((site, name));
            }
        }
        Files {
            declarations,
            embedded: embedded::read(declarations),
            sycl_folders,
            evidence,
            is_library: FxHashMap::default(),
            by_string: FxHashMap::default(),
            by_path: FxHashMap::default(),
        }
    }

    pub fn is_library(&mut self, file: Id) -> bool {
        *self.is_library.entry(file).or_insert_with(|| {
            let path = self.declarations.binary.string(file).unwrap_or_default();
            let path = path.replace('\\', "/");
            LIBRARY_FOLDERS.iter().any(|it| path.contains(it))
                || self.sycl_folders.iter().any(|it| path.starts_with(it))
        })
    }

    /// The empty span at a place. Its file joins the module when it is first needed.
    pub fn span(&mut self, module: &mut Module, site: Site) -> Option<Span> {
        let id = self.file(module, site.file)?;
        let start = module.sources.span_at(id, site.line, 1)?;
        let file = &module.sources[id];
        if !file.has_text() {
            return module.sources.span_at(id, site.line, site.column);
        }
        // Compilers count columns in bytes.
        let line = file.line_text(site.line as usize - 1);
        let column = line.floor_char_boundary(site.column.saturating_sub(1) as usize);
        Some(Span::empty(id, start.start + column as u32))
    }

    fn file(&mut self, module: &mut Module, string: Id) -> Option<FileId> {
        if let Some(&known) = self.by_string.get(&string) {
            return Some(known);
        }
        let path = (self.declarations.binary.string(string)).filter(|it| !it.is_empty())?;
        if !self.by_path.contains_key(path) {
            let (role, text) = match self.is_library(string) {
                true => (FileRole::Library, None),
                false => self.text(path),
            };
            // Compilers write the whole path, whatever they were given.
            let here = std::env::current_dir().unwrap_or_default();
            let name = Path::new(path)
                .strip_prefix(here)
                .ok()
                .and_then(Path::to_str);
            let name = name
                .filter(|it| !it.is_empty() && role != FileRole::Library)
                .unwrap_or(path);
            let id = match text {
                Some(text) => module.sources.add(name, text),
                None => module.sources.add_without_text(name),
            };
            module.sources.set_role(id, role);
            self.by_path.insert(path, id);
        }
        Some(*self.by_string.entry(string).or_insert(self.by_path[path]))
    }

    fn text(&mut self, path: &str) -> (FileRole, Option<String>) {
        let Embedded { text, md5 } = self.embedded.remove(path).unwrap_or_default();
        let evidence = self.evidence.remove(path).unwrap_or_default();
        let last_line = evidence.iter().map(|it| it.0.line as usize).max();
        if !text.is_empty() {
            let is_whole = text.split('\n').count() >= last_line.unwrap_or(0);
            return (FileRole::Own, is_whole.then_some(text));
        }
        let is_plain =
            std::fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES);
        let Some(Ok(bytes)) = is_plain.then(|| std::fs::read(path)) else {
            return (FileRole::Own, None);
        };
        let text = encoding::from_bytes(&bytes);
        let is_unchanged = match md5 {
            Some(md5) => md5.eq_ignore_ascii_case(&format!("{:x}", md5::compute(&bytes))),
            None => fits(&text, &evidence, !self.declarations.binary.is_shader()),
        };
        match is_unchanged {
            true => (FileRole::Own, Some(text)),
            false => (FileRole::Changed, None),
        }
    }
}

/// Whether a text may be the one that was compiled: its code lies where the module says, and so do
/// most of its variables. Macros may declare the others.
fn fits(text: &str, evidence: &[(Site, &str)], has_exact_columns: bool) -> bool {
    let lines: Vec<&str> = text.lines().collect();
    let line = |site: Site| {
        lines
            .get(site.line as usize - 1)
            .copied()
            .unwrap_or_default()
    };
    let has_code = |site: Site| match site.column.checked_sub(1).filter(|_| has_exact_columns) {
        Some(column) => {
            (line(site).as_bytes().get(column as usize)).is_some_and(|it| !it.is_ascii_whitespace())
        }
        None => !line(site).trim().is_empty(),
    };
    let (code, names): (Vec<_>, Vec<_>) = evidence.iter().partition(|it| it.1.is_empty());
    let found = names
        .iter()
        .filter(|(site, name)| line(*site).contains(name));
    2 * found.count() >= names.len() && code.iter().all(|it: &(Site, &str)| has_code(it.0))
}
