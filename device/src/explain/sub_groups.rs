//! A shader's result that depends on the size of subgroups, which a device may choose for each pipeline.

use clstep_ir::{Op, Query, Team};

use super::cause::{Cause, CauseKind};
use crate::experiment::{Case, Mismatches, Trial};

pub(super) fn find(case: &Case, trial: &Trial, wrong: &Mismatches) -> Option<Cause> {
    let kernel = case.signature().kernel;
    if !kernel.is_shader() || kernel.required_sub_group_size.is_some() || wrong.is_empty() {
        return None;
    }
    let first_use = case.insts().into_iter().find(|inst| match inst.op {
        Op::Collective { team, .. } => team != Team::WorkGroup,
        Op::WorkItem(query) => query == Query::MaxSubGroupSize,
        _ => false,
    })?;
    let mut sizes = (0..=7)
        .map(|power| 1 << power)
        .filter(|&it| it != case.sub_group_size);
    let size = sizes.find(|&sub_group_size| {
        let other = Case {
            sub_group_size,
            ..case.clone()
        };
        other
            .run(trial)
            .is_ok_and(|run| case.wrong(&run).is_empty())
    })?;
    let message = format!(
        "the result depends on the size of subgroups: the emulator's had {}, and \
         --sub-group-size {size} reproduces the device's",
        case.sub_group_size
    );
    let location = Some(case.locate(first_use.span));
    Some(Cause::new(CauseKind::SubGroupSize, location, message).with("sub_group_size", size))
}
