//! Reproduces a device by taking the freedoms that the standard gives it: contraction, flushed
//! denormals, and the last bits of built-ins.

mod causes;
mod fusing;
mod model;
mod oracle;
mod sample;
mod search;
mod sites;
mod spread;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, mpsc};

use clstep_runtime::Program;
use parking_lot::Mutex;

use self::model::{Model, Rewrite};
use self::oracle::Oracle;
use self::sample::Sample;
use self::search::Search;
use self::sites::{Role, SiteId};
pub(super) use self::spread::bound;
use super::Cause;
use crate::compare::case::{Case, Run, Trial};

type Sites = BTreeMap<SiteId, Role>;

/// What reproduced each kernel's last launch, which is the first thing to try on its next.
#[derive(Default)]
pub(crate) struct Memo(Mutex<HashMap<String, (Arc<Sites>, Model)>>);

pub(super) struct Reproduction {
    /// The run that came nearest, unless that is the emulator's own.
    pub run: Option<Run>,
    pub causes: Vec<Cause>,
    /// Whether some bits still differ.
    pub is_partial: bool,
    /// False if a built-in that errs by more than the specification allows is among the causes.
    pub is_within_bounds: bool,
    sites: Arc<Sites>,
    model: Model,
    oracle: Arc<Oracle>,
    /// Whether the device could be asked about its built-ins.
    has_answers: bool,
}

impl Reproduction {
    pub fn trial(&self, case: &Case) -> Trial {
        let rewrite = Rewrite {
            model: self.model.clone(),
            oracle: self.oracle.clone(),
            noise: None,
        };
        if self.run.is_none() {
            case.trial()
        } else {
            Trial {
                program: program(case, rewrite),
                ..case.trial()
            }
        }
    }
}

fn program(case: &Case, rewrite: Rewrite) -> Arc<Program> {
    case.fresh_program()
        .with_rewrite(Arc::new(move |module, id, function| {
            rewrite.apply(module, id, function)
        }))
}

pub(super) fn reproduce(case: &Case, ours: &Run, memo: &Memo) -> Reproduction {
    let kernel = &case.snapshot.kernel;
    let remembered = memo.0.lock().get(kernel).cloned();
    let (sites, earlier) = remembered.unwrap_or_else(|| (Arc::new(survey(case)), Model::default()));
    let mut search = Search::new(case, ours, &sites, Arc::default());
    search.improve(earlier);
    if search.distance > 0
        && !sites.is_empty()
        && let Some(Sample {
            program,
            ours,
            theirs,
        }) = Sample::of(case, ours)
    {
        let part = Case {
            program,
            theirs: &theirs,
            ..case.clone()
        };
        let mut on_part = Search::new(&part, &ours, &sites, search.oracle.clone());
        on_part.descend();
        let complete = on_part.model.clone();
        on_part.prune();
        search.deadline = case.deadline();
        // The other groups may need lines that the sample does not.
        search.improve(on_part.model);
        if search.improve(complete) && search.distance == 0 {
            search.prune();
        }
    }
    if search.distance > 0 {
        search.descend();
        search.prune();
    }
    // Beside a gross error, a model can come a little nearer by chance.
    let unequal = |run: &Run| {
        let wrong = case.inexact(run);
        wrong.numbers.len() as u64 + wrong.printed.map_or(0, |lines| lines.count())
    };
    if search.distance > 0
        && search
            .run
            .as_ref()
            .is_some_and(|run| unequal(run) >= unequal(ours))
    {
        (search.model, search.run) = (Model::default(), None);
    }
    let (causes, is_within_bounds) = search.causes();
    let Search {
        model,
        run,
        oracle,
        distance,
        has_answers,
        ..
    } = search;
    memo.0
        .lock()
        .insert(kernel.clone(), (sites.clone(), model.clone()));
    Reproduction {
        run,
        causes,
        is_partial: distance > 0,
        is_within_bounds,
        sites,
        model,
        oracle,
        has_answers,
    }
}

/// The kernel's sites, which show when it is compiled.
fn survey(case: &Case) -> Sites {
    let (sender, functions) = mpsc::channel();
    let program = case
        .fresh_program()
        .with_rewrite(Arc::new(move |module, id, function| {
            let _ = sender.send((
                id,
                (sites::sites(module, id, function), sites::callees(function)),
            ));
        }));
    let _ = case.compile(&Trial {
        program,
        ..case.trial()
    });

    // A function that is inlined everywhere is shown too, but never runs.
    let mut functions: HashMap<_, _> = functions.try_iter().collect();
    let (mut found, mut reached) = (Sites::new(), vec![case.signature().kernel.function]);
    while let Some(id) = reached.pop() {
        let (sites, callees) = functions.remove(&id).unwrap_or_default();
        found.extend(sites.into_iter().map(|site| (site.id, site.role)));
        reached.extend(callees);
    }
    found
}
