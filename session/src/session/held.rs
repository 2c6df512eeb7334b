//! Holds a program's infinities back until it has ended, so that a NaN of any launch comes first.
//!
//! They wait in the command's folder, where they outlast a process that ends unannounced. For each
//! output there is a file of what is held, and beside it one that names the output.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clstep_os::{self as os, Appender};
use xxhash_rust::xxh3::xxh3_64;

use crate::EmulatorFlags;

const FOLDER: &str = "held";
/// The extension of a file that names an output: a path, or `null` for stderr.
const OUTPUT: &str = "output";

pub(super) struct Held {
    pub text: Option<Appender>,
    pub report: Option<Appender>,
}

impl Held {
    pub fn open(shared: &Path, flags: &EmulatorFlags) -> Result<Held> {
        let folder = shared.join(FOLDER);
        fs::create_dir_all(&folder)?;
        let hold = |output: Option<&Path>| -> Result<_> {
            let output = output.map(std::path::absolute).transpose()?;
            let name = serde_json::to_vec(&output.as_ref().map(|it| it.as_os_str()))?;
            let path = folder.join(format!("{:016x}", xxh3_64(&name)));
            let held = Appender::open(&path)?;
            os::replace_file(&path.with_extension(OUTPUT), |it| fs::write(it, &name))?;
            Ok(held)
        };
        let report = flags.report.as_deref().map(|path| hold(Some(path)));
        Ok(Held {
            text: Some(hold(flags.log.as_deref())?),
            report: report.transpose()?,
        })
    }
}

/// Writes out what the processes of a program have held back in the command's folder.
pub fn release_held(shared: &Path) -> Result<()> {
    for entry in fs::read_dir(shared.join(FOLDER)).into_iter().flatten() {
        let path = entry?.path();
        if path.extension().is_none_or(|it| it != OUTPUT) {
            continue;
        }
        let held = fs::read(path.with_extension(""))?;
        let output: Option<std::ffi::OsString> = serde_json::from_slice(&fs::read(&path)?)?;
        match output.map(PathBuf::from) {
            _ if held.is_empty() => {}
            Some(output) => _ = Appender::open(&output)?.append(&held)?,
            None => _ = io::stderr().write_all(&held),
        }
    }
    Ok(())
}
