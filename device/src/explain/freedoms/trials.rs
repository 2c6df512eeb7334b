//! A kernel's models as experiments. Compiling one takes far longer than a small launch does, so
//! the latest stay compiled.

use std::collections::VecDeque;
use std::sync::Arc;

use clstep_runtime::Program;
use parking_lot::Mutex;

use super::device_math::DeviceMath;
use super::model::Model;
use super::noise::{Amounts, Dial};
use super::sites::Sites;
use crate::experiment::{Case, Trial};

/// Room for the rules of fusing, with and without the other freedoms.
const KEPT: usize = 32;

#[derive(Default)]
pub(super) struct Trials {
    pub device_math: Arc<DeviceMath>,
    latest: Mutex<VecDeque<Kept>>,
}

struct Kept {
    original: Arc<Program>,
    model: Model,
    dial: Arc<Dial>,
    rewritten: Arc<Program>,
}

impl Trials {
    pub fn get(&self, case: &Case, model: &Model) -> Trial {
        self.with_noise(case, model, &Amounts::new(), &Sites::new())
            .0
    }

    /// With the dial that perturbs the sites which have these amounts.
    pub fn with_noise(
        &self,
        case: &Case,
        model: &Model,
        amounts: &Amounts,
        sites: &Sites,
    ) -> (Trial, Arc<Dial>) {
        let new_trial = || {
            let dial = Arc::new(Dial::new(amounts, sites));
            (model.trial(case, &self.device_math, &dial), dial)
        };
        // A run leaves its mark on a program's global variables.
        if case.module().has_state(&case.snapshot.kernel) {
            return new_trial();
        }
        let mut latest = self.latest.lock();
        let is_it = |it: &Kept| {
            Arc::ptr_eq(&it.original, &case.program)
                && it.dial.has_same_sites(amounts)
                && it.model == *model
        };
        let found = latest.iter().position(is_it);
        let kept = found.and_then(|at| latest.remove(at));
        let kept = kept.unwrap_or_else(|| {
            let (trial, dial) = new_trial();
            Kept {
                original: case.program.clone(),
                model: model.clone(),
                dial,
                rewritten: trial.program,
            }
        });
        let (program, dial) = (kept.rewritten.clone(), kept.dial.clone());
        latest.push_front(kept);
        latest.truncate(KEPT);
        (
            Trial {
                program,
                ..case.trial()
            },
            dial,
        )
    }
}
