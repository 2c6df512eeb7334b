//! The files that this command writes. None may be one of its inputs, or another of its outputs.
//!
//! A file that grows while the command runs is a draft until [`commit`], so a command that fails
//! leaves the old one as it was.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result, ensure};
use clstep_launch::flags::CompareFlags;
use clstep_os::{self as os, Draft};
use clstep_profile::{Coverage, Tally};
use clstep_session::{EmulatorFlags, SUPPRESSIONS_HEADER};

const SOURCE_EXTENSIONS: [&str; 8] = ["cl", "h", "spv", "comp", "glsl", "hlsl", "slang", "wgsl"];

const COVERAGE: (&str, &str) = ("--coverage", "CLSTEP_COVERAGE");

struct Files {
    inputs: Vec<PathBuf>,
    /// Each with the flag that names it.
    outputs: Vec<(&'static str, PathBuf)>,
    /// Each with the variable that hands it to a host program, and the name that the user gave.
    drafts: Vec<(&'static str, PathBuf, Draft)>,
    /// The folder that gets captures.
    captures: Option<PathBuf>,
}

fn files() -> MutexGuard<'static, Files> {
    static FILES: Mutex<Files> = Mutex::new(Files {
        inputs: Vec::new(),
        outputs: Vec::new(),
        drafts: Vec::new(),
        captures: None,
    });
    FILES.lock().expect("no holder panics")
}

/// Notes files that the command reads, and fails if an output is one of them.
pub fn protect(inputs: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    let mut files = files();
    for input in inputs {
        for (flag, output) in &files.outputs {
            check_apart(flag, output, &input)?;
        }
        if let Some(folder) = &files.captures {
            check_outside(folder, &input)?;
        }
        files.inputs.push(input);
    }
    Ok(())
}

/// Notes a file that the command will write, and fails if it is an input or another output.
pub fn claim(flag: &'static str, path: &Path) -> Result<()> {
    check_unclaimed(flag, path)?;
    files().outputs.push((flag, path.into()));
    Ok(())
}

/// The check alone, for one of very many files.
pub fn check_unclaimed(flag: &str, path: &Path) -> Result<()> {
    let files = files();
    for input in &files.inputs {
        check_apart(flag, path, input)?;
    }
    for (other, output) in &files.outputs {
        ensure!(
            !os::is_same_file(path, output) || os::is_stream(path),
            "{other} and {flag} both name '{}'",
            path.display()
        );
    }
    Ok(())
}

/// The same for a folder of captures.
pub fn claim_captures(folder: &Path) -> Result<()> {
    let mut files = files();
    for input in &files.inputs {
        check_outside(folder, input)?;
    }
    files.captures = Some(folder.into());
    Ok(())
}

fn check_apart(flag: &str, output: &Path, input: &Path) -> Result<()> {
    ensure!(
        !os::is_same_file(output, input),
        "{flag} would overwrite '{}', which this command reads: name another file",
        input.display()
    );
    Ok(())
}

fn check_outside(folder: &Path, input: &Path) -> Result<()> {
    if let (Ok(folder), Ok(real)) = (folder.canonicalize(), input.canonicalize()) {
        let is_in_folder = |path: &&Path| path.parent() == Some(&folder);
        let entry = real.ancestors().find(is_in_folder);
        ensure!(
            !entry.is_some_and(clstep_launch::is_capture),
            "--output would replace the capture with '{}', which this command reads: name another \
             folder",
            input.display()
        );
    }
    Ok(())
}

/// Starts a growing file with `contents`, and changes `path` to where it grows.
pub fn start(
    (flag, variable): (&'static str, &'static str),
    path: &mut Option<PathBuf>,
    contents: &[u8],
) -> Result<()> {
    let Some(path) = path else {
        return Ok(());
    };
    claim(flag, path)?;
    // A host program reads its kernels without telling us.
    let is_kernel = path
        .extension()
        .is_some_and(|it| SOURCE_EXTENSIONS.iter().any(|known| it == *known));
    ensure!(
        !(is_kernel && path.is_file()),
        "{flag} would overwrite the source '{}': name another file",
        path.display()
    );
    let Some(draft) = Draft::new(path).with_context(|| cannot_write(path))? else {
        if !contents.is_empty() {
            os::Appender::open(path)?.append(contents)?;
        }
        return Ok(());
    };
    fs::write(draft.path(), contents).with_context(|| cannot_write(path))?;
    draft.keep_open();
    let name = std::mem::replace(path, draft.path().into());
    files().drafts.push((variable, name, draft));
    Ok(())
}

/// Starts the emulator's files, and gives flags that name their drafts.
pub fn start_emulator(flags: &EmulatorFlags) -> Result<EmulatorFlags> {
    let mut flags = flags.clone();
    let known = flags.suppressions.clone();
    let both = known.as_ref().zip(flags.gen_suppressions.as_ref());
    let is_extended = both.is_some_and(|(known, generated)| os::is_same_file(known, generated));
    // A file that is both read and generated keeps its entries.
    let entries = match known.as_ref().filter(|path| is_extended && path.exists()) {
        Some(path) => clstep_launch::read_text(path)?.trim_end().to_owned() + "\n",
        None => SUPPRESSIONS_HEADER.into(),
    };
    protect(known.filter(|_| !is_extended))?;
    start(("--report", "CLSTEP_REPORT"), &mut flags.report, b"")?;
    start(("--log", "CLSTEP_LOG"), &mut flags.log, b"")?;
    let printf_json = ("--printf-json", "CLSTEP_PRINTF_JSON");
    start(printf_json, &mut flags.printf_json, b"")?;
    let is_stream = flags.coverage.as_deref().is_some_and(os::is_stream);
    ensure!(
        !is_stream,
        "--coverage needs a file, since launches add up in it"
    );
    start(COVERAGE, &mut flags.coverage, b"")?;
    let header = flags.columns().header();
    start(("--table", "CLSTEP_TABLE"), &mut flags.table, &header)?;
    let generated = ("--gen-suppressions", "CLSTEP_GEN_SUPPRESSIONS");
    start(generated, &mut flags.gen_suppressions, entries.as_bytes())?;
    Ok(flags)
}

/// The same for a comparison.
pub fn start_comparison(flags: &CompareFlags) -> Result<CompareFlags> {
    let mut flags = flags.clone();
    flags.output.as_deref().map_or(Ok(()), claim_captures)?;
    let page = clstep_device::Comparer::EMPTY_PAGE.as_bytes();
    start(("--html", "CLSTEP_HTML"), &mut flags.html, page)?;
    Ok(flags)
}

/// The variables that make a host program write to the drafts.
pub fn variables() -> Vec<(OsString, OsString)> {
    let drafts = &files().drafts;
    Vec::from_iter(
        (drafts.iter()).map(|(variable, _, draft)| (variable.into(), draft.path().into())),
    )
}

/// Moves an earlier run's captures out of the way of a program's, and says so.
pub fn set_aside_captures() -> Result<()> {
    let Some(folder) = files().captures.clone().filter(|folder| folder.exists()) else {
        return Ok(());
    };
    let moved = clstep_launch::set_aside_captures(&folder);
    if let Some(place) = moved.with_context(|| cannot_write(&folder))? {
        eprintln!(
            "note: the captures of an earlier run were moved to '{}'",
            place.display()
        );
    }
    Ok(())
}

/// Replaces each file with its draft.
pub fn commit() -> Result<()> {
    let drafts = std::mem::take(&mut files().drafts).into_iter();
    let results = drafts.map(|(variable, name, draft)| {
        let finish = || {
            if variable == COVERAGE.1 && draft.path().exists() {
                Tally::<Coverage>::new(draft.path())?.condense()?;
            }
            draft.commit()
        };
        finish().with_context(|| cannot_write(&name))
    });
    Vec::from_iter(results).into_iter().collect()
}

/// Commits in a process that is about to end without returning, and gives its status.
pub fn commit_with(status: i32) -> i32 {
    let committed = commit().inspect_err(crate::show_error);
    committed.map_or(crate::FAILURE, |()| status)
}

/// Leaves the old files as they are.
pub fn discard() {
    files().drafts.clear();
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write '{}'", path.display())
}
