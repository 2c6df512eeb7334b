//! The journal that the pytest plugin reads. Unlike a report, it lists each repeat of a finding.

use std::fs::File;
use std::io::{self, Write};

use clstep_device::Judgement;
use clstep_runtime::Finding;
use clstep_session::Origin;
use serde_json::{Value, json};

use crate::session;

/// Read at each use, since the plugin may set it after a process's first call.
const VARIABLE: &str = "CLSTEP_JOURNAL";

/// Adds a line to the journal, and says whether there is one.
pub fn append(origin: Origin, finding: &Finding) -> io::Result<bool> {
    append_line(origin.kernel, || {
        let finding = session().with_files(origin, finding);
        let mut line = finding.to_json();
        line["is_infinity"] = finding.is_infinity().into();
        line["text"] = finding.render(None, false).into();
        line
    })
}

/// The same for a launch that differs from its device, or could not be compared.
pub fn append_verdict(kernel: &str, judgement: &Judgement) -> io::Result<bool> {
    let Judgement { verdict, why, text } = judgement;
    append_line(
        kernel,
        || json!({ "kind": verdict.name(), "message": why, "text": text }),
    )
}

fn append_line(kernel: &str, make: impl FnOnce() -> Value) -> io::Result<bool> {
    let Some(path) = std::env::var_os(VARIABLE) else {
        return Ok(false);
    };
    let mut line = make();
    line["version"] = 1.into();
    line["kernel"] = kernel.into();
    let mut file = File::options().append(true).open(path)?;
    file.write_all(format!("{line}\n").as_bytes())?;
    Ok(true)
}
