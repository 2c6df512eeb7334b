//! Secondary command buffers, whose steps a primary takes over.

use std::sync::Arc;

use anyhow::Result;
use ash::vk;
use rustc_hash::FxHashMap;

use super::copies::Recorder;
use super::{Plan, Recorded, Step, Watch};
use crate::device::Device;
use crate::staging::Staged;

/// `next` records the execution of some of them.
pub unsafe fn execute(
    device: &Device,
    primary: vk::CommandBuffer,
    secondaries: &[vk::CommandBuffer],
    next: impl Fn(&[vk::CommandBuffer]),
) {
    let mut executed = 0;
    for (at, &secondary) in secondaries.iter().enumerate() {
        let (mut steps, mut is_shared) = (Vec::new(), false);
        device.command_buffers.record(secondary, |recording| {
            steps.clone_from(&recording.steps);
            is_shared = (recording.usage).contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        });
        let dispatches = steps
            .iter()
            .filter(|it| matches!(it, Step::Dispatch(_)))
            .count();
        if is_shared && dispatches > 0 {
            next(&secondaries[executed..=at]);
            executed = at + 1;
            move_staging(device, primary, &mut steps);
        }
        device.command_buffers.record(primary, |recording| {
            if recording.condition.is_some() {
                steps.iter_mut().for_each(refuse_as_conditional);
            }
            recording.steps.extend(steps);
            recording.dispatches += dispatches as u64;
            recording.held.clear();
        });
    }
    if executed < secondaries.len() {
        next(&secondaries[executed..]);
    }
}

fn refuse_as_conditional(step: &mut Step) {
    if let Step::Dispatch(recorded) = step {
        *recorded = Arc::new(Recorded {
            name: recorded.name.clone(),
            watch: Watch::Refused(
                "its secondary command buffer inherits conditional rendering".into(),
            ),
        });
    }
}

/// A secondary that may run again would overwrite its copies, so the primary gets its own of them.
unsafe fn move_staging(device: &Device, primary: vk::CommandBuffer, steps: &mut [Step]) {
    let recorder = Recorder {
        api: &device.api,
        commands: primary,
    };
    let allocate = |size| device.staging.allocate(&device.api, size, true);
    let mut moved = FxHashMap::<_, Staged>::default();
    let mut move_plan = |plan: &Plan| -> Result<Plan> {
        let mut plan = Plan::new(allocate, plan.content.clone())?;
        for staged in plan.content.staged_mut() {
            let key = (staged.buffer(), staged.offset, staged.size);
            if let std::collections::hash_map::Entry::Vacant(entry) = moved.entry(key) {
                let to = entry.insert(allocate(staged.size)?);
                recorder.copy_bytes(staged.buffer(), staged.offset, to);
            }
            *staged = moved[&key].clone();
        }
        Ok(plan)
    };
    recorder.begin_transfers(&[]);
    let mut markers = Vec::new();
    for step in steps {
        if let Step::Dispatch(recorded) = step
            && let Some(plan) = recorded.plan()
        {
            let watch = match move_plan(plan) {
                Ok(plan) => {
                    markers.extend([plan.began.clone(), plan.ended.clone()]);
                    Watch::Planned(Box::new(plan))
                }
                Err(reason) => Watch::Refused(format!("{reason:#}")),
            };
            let name = recorded.name.clone();
            *recorded = Arc::new(Recorded { name, watch });
        }
    }
    recorder.end_transfers(&[]);
    recorder.mark(&Vec::from_iter(&markers));
    // The device writes them, even where their dispatch was then refused.
    (device.command_buffers).record(primary, |recording| {
        recording.kept.extend(moved.into_values().chain(markers))
    });
}
