//! Gives a finding files that can be opened, where its source was only a string in a host program.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use clstep_compiler::opencl_c::own_text;
use clstep_compiler::spirv::LISTING_SUFFIX;
use clstep_findings::{Compiled, Finding, Location, Related};
use clstep_ir::{Module, Span};
use clstep_os as os;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::{Origin, Session};

/// A copy that no finding has named for this long is removed.
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// The sources that this process has written out, by their paths below `generated`.
#[derive(Default)]
pub(super) struct Copies(Mutex<HashMap<PathBuf, String>>);

/// What a host program's source is called if no file has its text.
pub fn generated_name(text: &str) -> String {
    let hash = xxh3_64(own_text(text).as_bytes());
    format!("program-{:06x}.cl", hash & 0xff_ffff)
}

/// Most names are told apart without hashing the text, which each finding would do again.
fn is_generated_name(name: &str, text: &str) -> bool {
    name.starts_with("program-") && name == generated_name(text)
}

impl Session {
    /// The finding as the user gets it. Of a source that is no file it names a copy, and also the
    /// kernel, which a generated line seldom gives away.
    pub fn with_files(&self, origin: Origin, finding: &Finding) -> Finding {
        let mut finding = finding.clone();
        let (mut is_generated, mut failure) = (false, None);
        let mut in_copy = |at: &Location| {
            let compiled = at.compiled.as_ref().filter(|it| !is_file(&it.file))?;
            is_generated = true;
            let path = self.copies.path_of(compiled);
            Some(Location {
                file: path.map_err(|error| failure = Some(error)).ok()?,
                line: compiled.line,
                ..at.clone()
            })
        };
        // A name that the program or a `#line` gave means something to the user, and stays.
        let is_nameless = |at: &Location| {
            let compiled = at.compiled.as_ref();
            compiled.is_some_and(|it| has_no_name(at, it))
        };
        let lost = (finding.location()).filter(|at| !is_nameless(at) && !is_file(&at.file));
        let found = lost.and_then(&mut in_copy);
        let frames = finding.stack.iter_mut().map(|it| &mut it.location);
        for at in frames.chain(finding.related.iter_mut().map(|it| &mut it.location)) {
            if is_nameless(at)
                && let Some(copy) = in_copy(at)
            {
                *at = copy;
            }
        }
        finding.related.extend(found.map(|location| Related {
            location,
            message: "the same place in the text that was compiled".into(),
        }));
        if is_generated {
            let Origin { kernel, launch, .. } = origin;
            let failure = failure.map(|error| format!("; its source cannot be saved: {error}"));
            let failure = failure.unwrap_or_default();
            let note = format!("in kernel `{kernel}`, launch {launch}{failure}");
            finding.notes.insert(0, note);
        }
        finding
    }

    /// The file and the line in a copy, for a place in a source that has no name of its own.
    pub fn copy_of(&self, module: &Module, span: Span) -> Option<(String, u32)> {
        let at = Location::new(&module.sources, span);
        let compiled = at.compiled.as_ref().filter(|it| has_no_name(&at, it))?;
        Some((self.copies.path_of(compiled).ok()?, compiled.line))
    }
}

/// Whether clstep made up the name: of a string in a host program, or of a module's disassembly.
fn has_no_name(at: &Location, compiled: &Compiled) -> bool {
    at.file.ends_with(LISTING_SUFFIX) || is_generated_name(&at.file, &compiled.text)
}

fn is_file(name: &str) -> bool {
    Path::new(name).is_file()
}

impl Copies {
    /// The same text always gets the same path.
    pub fn path_of(&self, compiled: &Compiled) -> io::Result<String> {
        let text = own_text(&compiled.text);
        let name = Path::new(&compiled.file).file_name();
        let below = Path::new(&format!("{:08x}", xxh3_64(text.as_bytes()) as u32))
            .join(name.unwrap_or("program.cl".as_ref()));
        let mut known = self.0.lock();
        if let Some(path) = known.get(&below) {
            return Ok(path.clone());
        }
        let bytes = [&clstep_ir::encoding::to_bytes(text)[..], b"\n"].concat();
        let mut written = Err(io::ErrorKind::NotFound.into());
        for place in os::library_places() {
            written = written.or_else(|_| write_copy(&place, &below, &bytes));
        }
        let path = written?.to_string_lossy().into_owned();
        known.insert(below, path.clone());
        Ok(path)
    }
}

fn write_copy(place: &Path, below: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
    let all = os::secure_folder(place)?.join("generated");
    for entry in fs::read_dir(&all).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|it| it.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME)) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    let path = all.join(below);
    fs::create_dir_all(path.parent().unwrap_or(&all))?;
    os::replace_file(&path, |draft| fs::write(draft, bytes))?;
    Ok(path)
}
