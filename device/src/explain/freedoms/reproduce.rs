//! Runs the search for a model, with the shortcuts that make it quick: the model of the kernel's
//! last launch comes first, and a large launch is searched on a sample of its groups.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::causes;
use super::device_math::DeviceMath;
use super::model::Model;
use super::noise::Noise;
use super::sample::Sample;
use super::search::Search;
use super::sites::{self, Sites};
use crate::experiment::{Case, Run, Trial};
use crate::explain::cause::Cause;

/// Each kernel's sites, and the model that came nearest in its last launch.
#[derive(Default)]
pub(crate) struct ModelCache(Mutex<HashMap<String, (Arc<Sites>, Model)>>);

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
    pub(super) device_math: Arc<DeviceMath>,
    /// Whether the device could be asked for the results of its built-ins.
    pub(super) can_ask: bool,
}

impl Reproduction {
    /// The experiment that gives the nearest run.
    pub fn trial(&self, case: &Case) -> Trial {
        match self.run {
            None => case.trial(),
            Some(_) => self.model.trial(case, &self.device_math, Noise::default()),
        }
    }
}

pub(crate) fn reproduce(case: &Case, ours: &Run, cache: &ModelCache) -> Reproduction {
    let kernel = &case.snapshot.kernel;
    let cached = cache.0.lock().get(kernel).cloned();
    let (sites, earlier) =
        cached.unwrap_or_else(|| (Arc::new(sites::of_kernel(case)), Model::default()));
    let mut search = Search::new(case, ours, &sites, Arc::default());
    search.improve(earlier);
    if search.distance > 0 && !sites.is_empty() {
        search_on_sample(&mut search, ours);
    }
    if search.distance > 0 {
        search.descend();
        search.prune();
    }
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
    let (causes, is_within_bounds) = causes::of(&mut search);
    let entry = (sites.clone(), search.model.clone());
    cache.0.lock().insert(kernel.clone(), entry);
    Reproduction {
        run: search.run,
        causes,
        is_partial: search.distance > 0,
        is_within_bounds,
        model: search.model,
        device_math: search.device_math,
        can_ask: search.can_ask,
        sites,
    }
}

/// Searches on a few groups, if the launch is large, and tries what that finds on all of them.
fn search_on_sample(search: &mut Search, ours: &Run) {
    let Some(sample) = Sample::of(search.case, ours) else {
        return;
    };
    let part = Case {
        program: sample.program,
        theirs: &sample.theirs,
        ..search.case.clone()
    };
    let mut on_part = Search::new(
        &part,
        &sample.ours,
        search.sites,
        search.device_math.clone(),
    );
    on_part.descend();
    let unpruned = on_part.model.clone();
    on_part.prune();
    search.deadline = search.case.deadline();
    search.improve(on_part.model);
    // The other groups may need lines that the sample does not.
    if search.improve(unpruned) && search.distance == 0 {
        search.prune();
    }
}
