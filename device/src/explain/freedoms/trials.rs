//! A kernel's models as experiments. Compiling one takes far longer than a small launch does, so
//! the latest stay compiled.

use std::collections::VecDeque;
use std::sync::Arc;

use clstep_runtime::Program;
use parking_lot::Mutex;

use super::device_math::DeviceMath;
use super::model::Model;
use super::noise::Noise;
use crate::experiment::{Case, Trial};

/// Room for the perturbed runs of one model, and for the rules of fusing.
const KEPT: usize = 64;

#[derive(Default)]
pub(super) struct Trials {
    pub device_math: Arc<DeviceMath>,
    latest: Mutex<VecDeque<Kept>>,
}

struct Kept {
    original: Arc<Program>,
    model: Model,
    noise: Noise,
    rewritten: Arc<Program>,
}

impl Trials {
    pub fn get(&self, case: &Case, model: &Model, noise: Noise) -> Trial {
        let new_trial = || model.trial(case, &self.device_math, noise.clone());
        // A run leaves its mark on a program's global variables.
        if case.module().has_state() {
            return new_trial();
        }
        let mut latest = self.latest.lock();
        let is_it = |it: &Kept| {
            Arc::ptr_eq(&it.original, &case.program) && it.noise == noise && it.model == *model
        };
        let found = latest.iter().position(is_it);
        let kept = found.and_then(|at| latest.remove(at));
        let kept = kept.unwrap_or_else(|| Kept {
            original: case.program.clone(),
            model: model.clone(),
            noise: noise.clone(),
            rewritten: new_trial().program,
        });
        let program = kept.rewritten.clone();
        latest.push_front(kept);
        latest.truncate(KEPT);
        Trial {
            program,
            ..case.trial()
        }
    }
}
