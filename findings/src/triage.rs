//! Decides which findings are shown: it suppresses first, and then folds.

use crate::causes::{self, Evidence};
use crate::{Describer, Finding, Kind, Log};

/// All that went wrong in a launch, in order of work-item and time.
#[derive(Clone, Debug, Default)]
pub struct Findings(Vec<Linked>);

#[derive(Clone, Debug)]
struct Linked {
    finding: Finding,
    /// The index of the finding without which this one would not have happened.
    cause: Option<usize>,
    /// The indices of findings that are likely to be the same mistake. Each is of a kind that is
    /// [decided earlier](stage), or has a lower index.
    resembles: Vec<usize>,
}

/// The findings that are neither suppressed nor caused by another.
#[derive(Debug, Default)]
pub struct Triage {
    pub shown: Vec<Finding>,
    /// Each is likely to be the same mistake as one that is shown, and would be shown without it.
    pub folded: Vec<Finding>,
}

impl Findings {
    pub fn new(log: Log, describer: &Describer, evidence: &dyn Evidence) -> Findings {
        let faults = causes::link(log, describer, evidence).into_iter();
        let linked = faults.map(
            |causes::Node {
                 entry,
                 cause,
                 resembles,
             }| Linked {
                finding: describer.finding(&entry.fault, &entry.trace, entry.item, entry.count),
                cause,
                resembles,
            },
        );
        Findings(linked.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A consequence is never shown, whether or not its cause is. A finding that only resembles
    /// another is folded into it while that one is shown, and takes its place if it is suppressed.
    pub fn triage(&self, is_suppressed: impl Fn(&Finding) -> bool) -> Triage {
        let mut order: Vec<usize> = (0..self.0.len()).collect();
        order.sort_by_key(|&index| stage(self.0[index].finding.kind));
        // Whether a finding, or one that it resembles, is shown.
        let mut is_covered = vec![false; order.len()];
        let mut is_shown = vec![None; order.len()];
        for index in order {
            let Linked {
                finding,
                cause,
                resembles,
            } = &self.0[index];
            is_covered[index] = resembles.iter().any(|&other| is_covered[other]);
            if cause.is_none() && !is_suppressed(finding) {
                is_shown[index] = Some(!is_covered[index]);
                is_covered[index] = true;
            }
        }
        let those = |wanted| {
            let all = self.0.iter().zip(&is_shown);
            let chosen = all.filter(|(_, is_shown)| **is_shown == Some(wanted));
            chosen.map(|(linked, _)| linked.finding.clone()).collect()
        };
        Triage {
            shown: those(true),
            folded: those(false),
        }
    }

    /// What is shown if nothing is suppressed.
    pub fn distinct(&self) -> Vec<Finding> {
        self.triage(|_| false).shown
    }
}

impl From<Finding> for Findings {
    fn from(finding: Finding) -> Findings {
        Findings(vec![Linked {
            finding,
            cause: None,
            resembles: Vec::new(),
        }])
    }
}

/// Kinds that can be symptoms of others are decided after those.
fn stage(kind: Kind) -> u8 {
    match kind {
        Kind::BarrierDivergence => 1,
        Kind::DataRace => 2,
        Kind::Uninitialized => 3,
        _ => 0,
    }
}
