//! Puts the model that a search has found into words, and holds its built-ins to their bounds.

use std::collections::{BTreeMap, BTreeSet};

use clstep_runtime::Location;

use super::device_math::{Errors, WorstError};
use super::search::{Choice, Search};
use super::sites::Role;
use super::vulkan;
use crate::device::MathCall;
use crate::explain::cause::{Cause, CauseKind};

/// How accurate the device was in one built-in.
#[derive(Clone, Copy)]
struct Accuracy {
    worst: WorstError,
    is_within: bool,
    /// Whether a shader has given it operands for which it has no result.
    is_undefined: bool,
}

/// The causes, and whether the built-ins among them keep their bounds.
pub(super) fn of(search: &mut Search) -> (Vec<Cause>, bool) {
    let accuracies = measure_builtins(search);
    let lines = search.choices_by_line();
    let choices: BTreeSet<&Choice> = lines.keys().map(|it| &it.choice).collect();
    let effect = match choices.len() {
        _ if search.distance > 0 => "comes nearer to its bits",
        1 => "reproduces its bits",
        _ => "reproduces its bits, with the other causes",
    };
    let causes = lines.iter().map(|(line, site)| {
        let location = Some(search.case.locate(site.span));
        match &line.choice {
            Choice::Fuse => {
                let message = format!("the device rounds a * b + c once; fusing here {effect}");
                Cause::new(CauseKind::Contraction, location, message)
            }
            Choice::Flush => {
                let message = format!("the device takes denormals as zero; flushing here {effect}");
                Cause::new(CauseKind::Denormal, location, message)
            }
            Choice::AskDevice(name) => precision_cause(name, accuracies[name], location, effect),
        }
    });
    (causes.collect(), accuracies.values().all(|it| it.is_within))
}

fn precision_cause(name: &str, accuracy: Accuracy, at: Option<Location>, effect: &str) -> Cause {
    let WorstError {
        ulp,
        operands: [operand, _],
        bound,
    } = accuracy.worst;
    let bound = (bound * 100.0).round() / 100.0;
    let error = format!("they err by up to {ulp:.2} ulp");
    let judgement = match accuracy.is_within {
        true => format!("{error}, within the {bound} allowed"),
        false if accuracy.is_undefined => {
            format!("Vulkan leaves {name} undefined at {operand}, where the shader uses it")
        }
        false => format!("{error}, at {operand:e}, beyond the {bound} allowed"),
    };
    let message = format!("taking the device's own results for {name} {effect}; {judgement}");
    Cause::new(CauseKind::Precision, at, message)
        .with("builtin", name)
        .with("ulp", (ulp * 100.0).round() / 100.0)
        .with("bound", bound)
        .with("within_bound", accuracy.is_within)
}

/// The worst accuracy of each built-in whose results the model takes from the device.
fn measure_builtins(search: &mut Search) -> BTreeMap<String, Accuracy> {
    let mut bounds: BTreeMap<&MathCall, f64> = BTreeMap::new();
    for id in &search.model.asked {
        if let Role::Math { call, bound, .. } = &search.sites[id].role {
            let loosest = bounds.entry(call).or_default();
            *loosest = loosest.max(*bound);
        }
    }
    let mut accuracies: BTreeMap<String, Accuracy> = BTreeMap::new();
    for (call, bound) in bounds {
        let errors = search
            .trials
            .device_math
            .drop_inaccurate(search.case, call, bound);
        let errors = errors.unwrap_or(Errors {
            kept: WorstError {
                bound,
                ..WorstError::default()
            },
            dropped: None,
        });
        // A result beyond the bound is no fault if nothing uses it, as in a lane that is masked
        // off. Then the emulator comes as near without it.
        search.deadline = search.case.deadline();
        let is_as_near = || {
            let run = search.run(&search.model);
            run.is_ok_and(|run| search.case.distance(&run) <= search.distance)
        };
        let beyond = errors.dropped.filter(|_| !is_as_near());
        let is_undefined = |it: WorstError| vulkan::is_undefined(&call.name, it.operands);
        let accuracy = Accuracy {
            worst: beyond.unwrap_or(errors.kept),
            is_within: beyond.is_none(),
            is_undefined: search.case.is_shader() && beyond.is_some_and(is_undefined),
        };
        let badness = |it: &Accuracy| (!it.is_within, it.worst.ulp);
        let worst = accuracies.entry(call.name.clone()).or_insert(accuracy);
        if badness(&accuracy) > badness(worst) {
            *worst = accuracy;
        }
    }
    accuracies
}
