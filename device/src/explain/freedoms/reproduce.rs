//! Runs the search for a model, with the shortcuts that make it quick: the model of the kernel's
//! last launch comes first, and a large launch is searched on a sample of its groups.

use std::sync::Arc;

use super::causes;
use super::model::Model;
use super::sample::Sample;
use super::search::{Depth, Search};
use super::sites::{self, Role, Sites};
use super::trials::Trials;
use crate::experiment::{Case, Run, Trial};
use crate::explain::cause::Cause;

/// What is known of the way in which a device has compiled one kernel.
#[derive(Default)]
pub(crate) struct Knowledge {
    sites: Option<Arc<Sites>>,
    /// The best so far, with the lines that made no difference: in another launch they may.
    model: Model,
    trials: Arc<Trials>,
}

impl Knowledge {
    pub fn is_blank(&self) -> bool {
        self.sites.is_none()
    }

    /// Frees what served only the launch that has just been explained.
    pub fn end_launch(&self) {
        self.trials.device_math.forget_results();
    }
}

pub(crate) struct Reproduction {
    /// The run that came nearest, unless that is the emulator's own.
    pub run: Option<Run>,
    pub causes: Vec<Cause>,
    /// Whether some bits still differ.
    pub is_partial: bool,
    /// False if a built-in that errs by more than the specification allows is among the causes.
    pub is_within_bounds: bool,
    pub(super) sites: Arc<Sites>,
    pub(super) model: Model,
    pub(super) trials: Arc<Trials>,
    /// Whether the device could be asked for the results of its built-ins.
    pub(super) can_ask: bool,
}

impl Reproduction {
    /// The experiment that gives the nearest run.
    pub fn trial(&self, case: &Case) -> Trial {
        match self.run {
            None => case.trial(),
            Some(_) => self.trials.get(case, &self.model),
        }
    }

    /// The freedoms that the search has tried, in words.
    pub fn tried(&self) -> Vec<String> {
        let has = |is_it: fn(&Role) -> bool| self.sites.values().any(|site| is_it(&site.role));
        let can_fuse = has(|it| {
            matches!(
                it,
                Role::MultiplyAdd | Role::Sum([Some(_), _] | [_, Some(_)])
            )
        });
        let has_asked = self.can_ask && has(|it| matches!(it, Role::Math { .. }));
        let freedoms = [
            (can_fuse, "fusing products into sums"),
            (!self.sites.is_empty(), "flushing denormals"),
            (has_asked, "the device's own results for built-ins"),
        ];
        let tried = freedoms.into_iter().filter(|(is_tried, _)| *is_tried);
        tried.map(|(_, words)| words.into()).collect()
    }
}

pub(crate) fn reproduce(
    case: &Case,
    ours: &Run,
    known: &mut Knowledge,
    depth: Depth,
) -> Reproduction {
    let find_sites = || Arc::new(sites::of_kernel(case));
    let (sites, trials) = (
        known.sites.get_or_insert_with(find_sites).clone(),
        known.trials.clone(),
    );
    let mut search = Search::new(case, ours, &sites, &trials);
    search.is_tolerance_enough = depth == Depth::Known;
    search.improve(known.model.clone());
    let mut unpruned = None;
    if depth > Depth::Known && search.distance > 0 && !sites.is_empty() {
        unpruned = search_on_sample(&mut search, ours, depth);
        search.descend(depth);
        search.drop_exact_functions();
    }
    let unpruned = unpruned.unwrap_or_else(|| {
        let model = search.model.clone();
        if depth == Depth::Full {
            search.prune();
        }
        model
    });
    // Beside a gross error, a model can come a little nearer by chance. It counts only if it makes
    // more numbers equal.
    let unequal = |run: &Run| case.inexact(run).count();
    if search.distance > 0
        && search
            .run
            .as_ref()
            .is_some_and(|run| unequal(run) >= unequal(ours))
    {
        (search.model, search.run) = (Model::default(), None);
    }
    if search.run.is_some() {
        known.model = unpruned;
    }
    let (causes, is_within_bounds) = causes::of(&mut search);
    Reproduction {
        run: search.run,
        causes,
        is_partial: search.distance > 0,
        is_within_bounds,
        model: search.model,
        can_ask: search.can_ask,
        sites,
        trials,
    }
}

/// Searches on a few groups, if the launch is large, and tries what that finds on all of them. If
/// the lines that the sample needs are enough, it gives the model from which those were picked.
fn search_on_sample(search: &mut Search, ours: &Run, depth: Depth) -> Option<Model> {
    let sample = Sample::of(search.case, ours)?;
    let part = Case {
        program: sample.program,
        theirs: &sample.theirs,
        ..search.case.clone()
    };
    let mut on_part = Search::new(&part, &sample.ours, search.sites, search.trials);
    on_part.descend(depth);
    let unpruned = on_part.model.clone();
    if depth == Depth::Full {
        on_part.prune();
    }
    search.deadline = search.case.deadline();
    if search.improve(on_part.model) && search.distance == 0 {
        return Some(unpruned);
    }
    // The other groups may need lines that the sample does not.
    search.improve(unpruned);
    None
}
