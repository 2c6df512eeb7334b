//! Tells the command which probes found a place in the programs that a host builds, and what they
//! met there. A probe is an error only if it fits none of the programs.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use clstep_compiler::{Probe, ProbeError};
use clstep_host::{SharedState, process};
use clstep_runtime::Summaries;
use clstep_session::Session;

const PLACED_FILE: &str = "placed-probes";
const REFUSED_FILE: &str = "refused-probes";
const SUMMARIES_FILE: &str = "probe-summaries";

/// Records the outcome of each probe in one program.
pub fn note(probes: &[Probe], outcomes: &[Result<(), ProbeError>]) {
    let shared = &process().shared;
    for (probe, outcome) in probes.iter().zip(outcomes) {
        match outcome {
            Ok(()) => shared.append_line(PLACED_FILE, &probe.to_string()),
            Err(ProbeError::NoStatement) => {}
            Err(error) => shared.append_line(REFUSED_FILE, &format!("{probe}\t{error}")),
        }
    }
}

/// Why a probe is in none of the programs that were built, if it is in none.
pub fn probe_failure(shared: &SharedState, probe: &Probe) -> Option<String> {
    let probe = probe.to_string();
    if shared.lines(PLACED_FILE).contains(&probe) {
        return None;
    }
    let refusals = shared.lines(REFUSED_FILE);
    let reason = refusals
        .iter()
        .find_map(|line| line.strip_prefix(&probe)?.strip_prefix('\t'));
    Some(
        reason
            .unwrap_or("no program has a statement on that line")
            .into(),
    )
}

/// Moves what the probes have met into the command's sum, if there is a command. That is done after
/// each launch, since a process may end unannounced.
pub fn share_summaries(session: &Session) {
    if let Some(folder) = process().shared.folder()
        && let summaries = session.take_summaries()
        && !summaries.is_empty()
        && let Err(error) = add_to(&folder.join(SUMMARIES_FILE), summaries)
    {
        process().fail_once(format!("cannot sum up the probes: {error}"));
    }
}

fn add_to(path: &Path, mut summaries: Summaries) -> io::Result<()> {
    let mut options = File::options();
    let mut file = options.read(true).write(true).create(true).open(path)?;
    file.lock()?;
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    summaries.merge(&parse(&old)?);
    // One write replaces it all.
    let mut new = serde_json::to_vec(&summaries)?;
    new.resize(new.len().max(old.len()), b' ');
    file.rewind()?;
    file.write_all(&new)?;
    // A child that another thread has just forked would keep the lock past our close.
    file.unlock()
}

/// What the probes have met in all processes of a program that has ended.
pub fn probe_summaries(shared: &SharedState) -> io::Result<Summaries> {
    let path = shared.folder().map(|folder| folder.join(SUMMARIES_FILE));
    let bytes = path.filter(|path| path.exists()).map(fs::read);
    parse(&bytes.transpose()?.unwrap_or_default())
}

fn parse(bytes: &[u8]) -> io::Result<Summaries> {
    match bytes {
        [] => Ok(Summaries::default()),
        _ => Ok(serde_json::from_slice(bytes)?),
    }
}
