//! The journal that the pytest plugin reads. Unlike a report, it lists each repeat of a finding.

use std::fs::File;
use std::io::{self, Write};

use clstep_runtime::Finding;

/// Read at each use, since the plugin may set it after a process's first call.
const VARIABLE: &str = "CLSTEP_JOURNAL";

/// Adds a line to the journal, and says whether there is one.
pub fn append(kernel: &str, finding: &Finding) -> io::Result<bool> {
    let Some(path) = std::env::var_os(VARIABLE) else {
        return Ok(false);
    };
    let mut line = finding.to_json();
    line["version"] = 1.into();
    line["kernel"] = kernel.into();
    line["text"] = finding.render(None, false).into();
    let mut file = File::options().append(true).open(path)?;
    file.write_all(format!("{line}\n").as_bytes())?;
    Ok(true)
}
