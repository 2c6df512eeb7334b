//! Names a program's source, which the API gives only as a string.
//!
//! Findings and debuggers are of most use when they name the file that the program read. So the
//! text is looked for on disk, near the working folder, the program and its arguments.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use clstep_compiler::spirv::Code;
use clstep_launch::Source;
use parking_lot::Mutex;

const EXTENSIONS: [&str; 8] = ["cl", "ocl", "clc", "opencl", "clh", "h", "inc", "txt"];
const MAX_DEPTH: u32 = 3;
/// The search looks at no more entries of folders, so that it takes a few milliseconds anywhere.
const MAX_ENTRIES: usize = 2000;
/// A program that builds many sources in a row searches only this often.
const REFRESH: Duration = Duration::from_secs(1);

struct Listing {
    made: Instant,
    include_dirs: Vec<PathBuf>,
    files: Vec<(PathBuf, u64)>,
}

/// The path of a file with this text, or else a name made from the text.
pub fn name(text: &str, include_dirs: &[PathBuf]) -> String {
    static LISTING: Mutex<Option<Listing>> = Mutex::new(None);

    let text = clstep_compiler::opencl_c::own_text(text);
    let mut listing = LISTING.lock();
    listing.take_if(|old| old.made.elapsed() > REFRESH || old.include_dirs != include_dirs);
    let listing = listing.get_or_insert_with(|| Listing {
        files: list(include_dirs),
        include_dirs: include_dirs.to_vec(),
        made: Instant::now(),
    });
    // The file may have other line ends, a byte-order mark, and white space at its end.
    let sizes = text.len() as u64..=(text.len() + text.lines().count() + 256) as u64;
    let is_same = |path: &Path| {
        let found = fs::read(path).map(|bytes| clstep_compiler::decode(&bytes));
        found.is_ok_and(|found| found.trim_end().lines().eq(text.lines()))
    };
    match listing
        .files
        .iter()
        .find(|(path, size)| sizes.contains(size) && is_same(path))
    {
        Some((path, _)) => {
            let relative = env::current_dir()
                .ok()
                .and_then(|here| path.strip_prefix(here).ok());
            clstep_os::portable_path(relative.unwrap_or(path))
        }
        None => clstep_session::generated_name(text),
    }
}

/// A module is named by its contents. Its places lie in its own sources, or in its disassembly.
pub fn of_module(code: Code) -> Source {
    let hash = xxhash_rust::xxh3::xxh3_64(&code.bytes());
    Source::of_spirv(format!("program-{:06x}.spv", hash & 0xff_ffff), code)
}

/// A capture holds a copy of the source, which is not the file that the user edits.
fn is_hidden_or_capture(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_numbered = name
        .split_once('-')
        .is_some_and(|(number, _)| number.len() >= 4 && number.parse::<u64>().is_ok());
    name.starts_with('.') || is_numbered && folder.join(clstep_launch::LAUNCH_FILE).exists()
}

/// The files that may be a source, nearest first, with their sizes.
fn list(include_dirs: &[PathBuf]) -> Vec<(PathBuf, u64)> {
    let arguments = env::args_os()
        .skip(1)
        .take(32)
        .map(PathBuf::from)
        .filter(|it| it.is_file());
    let beside = arguments
        .chain(env::current_exe())
        .filter_map(|file| Some(std::path::absolute(file).ok()?.parent()?.to_owned()));
    let included = include_dirs
        .iter()
        .filter_map(|folder| std::path::absolute(folder).ok());
    let roots = env::current_dir().into_iter().chain(included).chain(beside);
    // An interpreter lies among thousands of other programs.
    let roots = roots.filter(|folder| !folder.starts_with("/usr/bin"));

    let mut folders: VecDeque<_> = roots.map(|folder| (folder, 0)).collect();
    let (mut visited, mut files, mut budget) = (Vec::new(), Vec::new(), MAX_ENTRIES);
    while let Some((folder, depth)) = folders.pop_front().filter(|_| budget > 0) {
        if visited.contains(&folder) {
            continue;
        }
        // One large folder must not use up the others' share.
        for entry in fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .take(MAX_ENTRIES / 2)
        {
            budget = budget.saturating_sub(1);
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if depth < MAX_DEPTH && !is_hidden_or_capture(&path) {
                    folders.push_back((path, depth + 1));
                }
            } else if path
                .extension()
                .is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known))
                && let Some(found) = fs::metadata(&path).ok().filter(fs::Metadata::is_file)
            {
                files.push((path, found.len()));
            }
        }
        // Opening a folder costs as much as many entries.
        budget = budget.saturating_sub(10);
        visited.push(folder);
    }
    files
}
