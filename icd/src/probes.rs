//! How the probes fare in the programs that a host builds. A probe need not suit every program.

use clstep_compiler::{Probe, ProbeError};

use crate::board::Board;
use crate::host::host;

const PLACED_FILE: &str = "placed-probes";
const REFUSED_FILE: &str = "refused-probes";

/// Notes how each probe fared in one program.
pub fn note(probes: &[Probe], outcomes: &[Result<(), ProbeError>]) {
    let board = &host().board;
    for (probe, outcome) in probes.iter().zip(outcomes) {
        match outcome {
            Ok(()) => board.note(PLACED_FILE, &probe.to_string()),
            Err(ProbeError::NoStatement) => {}
            Err(error) => board.note(REFUSED_FILE, &format!("{probe}\t{error}")),
        }
    }
}

impl Board {
    /// Why a probe is in none of the programs that were built, if it is in none.
    pub fn probe_failure(&self, probe: &Probe) -> Option<String> {
        let probe = probe.to_string();
        if self.notes(PLACED_FILE).contains(&probe) {
            return None;
        }
        let refusals = self.notes(REFUSED_FILE);
        let reason = refusals
            .iter()
            .find_map(|line| line.strip_prefix(&probe)?.strip_prefix('\t'));
        Some(
            reason
                .unwrap_or("no program has a statement on that line")
                .into(),
        )
    }
}
