//! A result that depends on the local size, where the device chose that itself.

use clstep_ir::{Op, Query, Span};

use super::cause::{Cause, CauseKind};
use crate::experiment::{Case, Mismatches, Trial, is_most};

const MAX_TRIALS: usize = 200;

/// The first place at which the kernel learns of its group, if the device has chosen that.
pub(super) fn first_use(case: &Case) -> Option<Span> {
    if case.snapshot.range.local.is_some() {
        return None;
    }
    let sees_group = |op: &Op| match op {
        Op::WorkItem(query) => !matches!(
            query,
            Query::WorkDim | Query::GlobalSize | Query::GlobalId | Query::GlobalOffset
        ),
        _ => matches!(op, Op::Barrier(_) | Op::Collective { .. }),
    };
    Some(
        case.insts()
            .into_iter()
            .find(|inst| sees_group(&inst.op))?
            .span,
    )
}

pub(super) fn find(case: &Case, trial: &Trial, wrong: &Mismatches) -> Option<Cause> {
    let location = Some(case.locate(first_use(case)?));
    let (global, deadline) = (&case.snapshot.range.global, case.deadline());
    let mut is_dependent = false;
    for local in candidates(global, case.profile.max_work_group_size) {
        let Ok(run) = case.run(&Trial {
            local: Some(local),
            ..trial.clone()
        }) else {
            continue;
        };
        if case.wrong(&run).is_empty() {
            let local = &local[..global.len()];
            let message = format!(
                "the launch leaves the local size to the device, \
                 and {local:?} reproduces its result"
            );
            return Some(Cause::new(CauseKind::LocalSize, location, message).with("local", local));
        }
        is_dependent |= is_most(&case.changes(wrong, &run));
        if std::time::Instant::now() > deadline {
            break;
        }
    }
    let message = "the launch leaves the local size to the device, and the result depends on it";
    is_dependent.then(|| Cause::new(CauseKind::LocalSize, location, message))
}

/// The local sizes that divide the global size, the largest first.
fn candidates(global: &[u64], most: u64) -> Vec<[u64; 3]> {
    let most = most.min(clstep_runtime::MAX_GROUP_SIZE);
    let mut sizes = vec![[1; 3]];
    for (axis, &length) in global.iter().enumerate() {
        let extended = sizes.iter().flat_map(|size: &[u64; 3]| {
            let divisors = (1..=most / size.iter().product::<u64>())
                .filter(move |d| length.is_multiple_of(*d));
            divisors.map(move |divisor| {
                std::array::from_fn(|at| if at == axis { divisor } else { size[at] })
            })
        });
        sizes = extended.collect();
    }
    sizes.sort_by_key(|size| std::cmp::Reverse((size.iter().product::<u64>(), *size)));
    sizes.truncate(MAX_TRIALS);
    sizes
}
