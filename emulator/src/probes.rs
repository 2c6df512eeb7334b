//! Records which probes found a place in the programs that a host builds. A probe is an error only
//! if it fits none of them.

use clstep_compiler::{Probe, ProbeError};
use clstep_host::{SharedState, process};

const PLACED_FILE: &str = "placed-probes";
const REFUSED_FILE: &str = "refused-probes";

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
