//! What a kernel's earlier launches have shown, so that no search is made twice.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use clstep_runtime::Location;
use parking_lot::Mutex;

use super::cause::Cause;
use super::freedoms::Knowledge;
use super::local_size;
use crate::experiment::{Case, Mismatches, Run, writers};

/// Those of one program's kernels, by name.
#[derive(Default)]
pub(crate) struct Histories(Mutex<HashMap<String, Arc<Mutex<History>>>>);

impl Histories {
    pub fn of(&self, kernel: &str) -> Arc<Mutex<History>> {
        self.0.lock().entry(kernel.into()).or_default().clone()
    }
}

#[derive(Default)]
pub(crate) struct History {
    pub(super) freedoms: Knowledge,
    pub(super) explained: HashMap<Symptom, Explained>,
}

/// How a difference shows. Launches of a kernel with the same symptom are given the same causes.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Symptom {
    /// The parameters with wrong numbers, each with the line that wrote the first of them.
    wrong: Vec<(usize, Option<Line>)>,
    has_wrong_prints: bool,
    findings: BTreeSet<(&'static str, Option<Line>)>,
    /// Whether the numbers are right only thanks to an allowance that could hide a fault's effect.
    is_suspect: bool,
    is_beyond_bounds: bool,
}

type Line = (String, u32);

/// The result of a search.
pub(super) struct Explained {
    pub launch: u64,
    pub causes: Vec<Cause>,
    pub is_faulty: bool,
}

impl Symptom {
    /// That of every launch which is plainly close.
    pub fn none() -> Symptom {
        Symptom::default()
    }

    pub fn is_suspect(&self) -> bool {
        self.is_suspect
    }

    /// `wrong` is what the known freedoms leave, and `is_excused` says that it took an allowance.
    pub fn of(
        case: &Case,
        ours: &Run,
        wrong: &Mismatches,
        is_excused: bool,
        is_within_bounds: bool,
    ) -> Symptom {
        let may_be_faulty =
            || case.is_serial || !ours.findings.is_empty() || local_size::first_use(case).is_some();
        let is_suspect = is_excused && may_be_faulty();
        if wrong.is_empty() && is_within_bounds && !is_suspect {
            return Symptom::none();
        }
        let line = |at: &Location| (at.file.to_string(), at.line);
        let firsts = wrong.numbers.chunk_by(|a, b| a.0 == b.0).map(|it| it[0]);
        let firsts: Vec<_> = firsts.collect();
        let mut writers = writers(case, &firsts).unwrap_or_default().into_iter();
        let mut next_line = || Some(line(&writers.next()??.location));
        let findings = ours.findings.iter();
        Symptom {
            wrong: firsts.iter().map(|it| (it.0, next_line())).collect(),
            has_wrong_prints: wrong.printed.is_some(),
            findings: findings
                .map(|it| (it.kind.name(), it.location().map(line)))
                .collect(),
            is_suspect: is_suspect && wrong.is_empty(),
            is_beyond_bounds: !is_within_bounds,
        }
    }
}
