//! Decides which findings are shown: it suppresses first, and then folds.

use rustc_hash::FxHashMap;

use crate::causes::{self, Evidence};
use crate::log::Entry;
use crate::{Describer, FaultKey, Finding, Kind, Log};

/// All that went wrong in a launch, in order of work-item and time.
#[derive(Clone, Debug, Default)]
pub struct Findings(Vec<Linked>);

#[derive(Clone, Debug)]
struct Linked {
    finding: Finding,
    /// Findings with the same key are repeats of one fault, met in other circumstances.
    key: Option<FaultKey>,
    /// The index of the finding without which this one would not have happened.
    cause: Option<usize>,
    /// The indices of findings that are likely to be the same mistake. Only those count that
    /// are of a kind that is [decided earlier](stage), or have a lower index.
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
    pub fn new(mut log: Log, describer: &Describer, evidence: &dyn Evidence) -> Findings {
        let sources = &describer.module.sources;
        (log.entries).retain(|_, entry| !entry.fault.is_librarys_habit(sources));
        let faults = causes::link(log, describer, evidence).into_iter();
        let linked = faults.map(|node| {
            let Entry {
                fault,
                trace,
                item,
                count,
                ..
            } = &node.entry;
            Linked {
                finding: describer.finding(fault, trace, *item, *count),
                key: Some(node.key),
                cause: node.cause,
                resembles: node.resembles,
            }
        });
        Findings(linked.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any is of this kind, even if it is suppressed or has a cause.
    pub fn has(&self, kind: Kind) -> bool {
        self.0.iter().any(|linked| linked.finding.kind == kind)
    }

    /// A consequence is never shown, whether or not its cause is. A finding that only resembles
    /// another is folded into it while that one is shown, and takes its place if it is suppressed.
    pub fn triage(&self, is_suppressed: impl Fn(&Finding) -> bool) -> Triage {
        let mut order: Vec<usize> = (0..self.0.len()).collect();
        order.sort_by_key(|&index| stage(self.0[index].finding.kind));
        // Whether a finding, or one that it resembles, is shown.
        let mut is_covered = vec![false; order.len()];
        let mut kept = vec![None::<(Finding, bool)>; order.len()];
        let mut first_with_key = FxHashMap::default();
        for index in order {
            let Linked {
                finding,
                key,
                cause,
                resembles,
            } = &self.0[index];
            is_covered[index] = resembles.iter().any(|&other| is_covered[other]);
            if cause.is_some() || is_suppressed(finding) {
                continue;
            }
            let first = *first_with_key.entry(key).or_insert(index);
            match &mut kept[first] {
                Some((first, is_shown)) => {
                    first.add_repeats(finding.count);
                    *is_shown |= !is_covered[index];
                }
                none => *none = Some((finding.clone(), !is_covered[index])),
            }
            is_covered[index] = true;
        }
        let mut triage = Triage::default();
        for (finding, is_shown) in kept.into_iter().flatten() {
            match is_shown {
                true => triage.shown.push(finding),
                false => triage.folded.push(finding),
            }
        }
        triage.shown.sort_by_key(Finding::is_infinity);
        triage
    }

    /// The finding with this id as it is reported, or else wherever this run has put it.
    pub fn find(&self, id: u32, is_suppressed: impl Fn(&Finding) -> bool) -> Option<Finding> {
        let all = self.0.iter().map(|linked| linked.finding.clone());
        let mut findings = self.triage(is_suppressed).shown.into_iter().chain(all);
        findings.find(|finding| finding.id == id)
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
            key: None,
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
