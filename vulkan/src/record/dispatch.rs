//! Records a dispatch, with what the layer adds before and after it.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, ImageAspectFlags as Aspect};
use clstep_host::process;
use clstep_launch::{Snapshot, Source};

use super::copies::{Copy, Recorder, fill_gaps};
use super::plan::bind_windows;
use super::resources::{Origin, Resources};
use super::{CommandBuffer, Content, Copies, Plan, Recorded, Step, Watch};
use crate::device::Device;
use crate::objects::new_id;
use crate::staging::OverBudget;
use crate::{guarded, is_checking, setup, stream, trace};

#[derive(Clone, Copy)]
pub enum Counts {
    Direct {
        base: [u32; 3],
        groups: [u32; 3],
    },
    Indirect(vk::Buffer, u64),
    /// Why the layer cannot know them.
    Hidden(&'static str),
}

/// With the copies that go before and after the dispatch.
type Planned = (Plan, [Vec<Copy>; 2]);

/// `next` records the dispatch itself.
pub unsafe fn dispatch(
    device: &Device,
    handle: vk::CommandBuffer,
    counts: Counts,
    next: impl FnOnce(),
) {
    let is_empty = matches!(counts, Counts::Direct { groups, .. } if groups.contains(&0));
    let Some(buffer) = device.command_buffers.all.get(handle).filter(|_| !is_empty) else {
        return next();
    };
    let buffer = &mut *buffer.lock();
    let pipeline = buffer.recording.bindings.pipeline.as_ref();
    let name = pipeline.map_or("unknown".into(), |it| it.launch_name());
    let planned = guarded(|| buffer.plan(device, &name, counts));
    let recorder = Recorder {
        api: &device.api,
        commands: handle,
    };
    let watch = match planned.context("an internal error").flatten() {
        Ok(Some((plan, [before, after]))) => {
            match (&plan.content, buffer.queries) {
                (Content::Times(times, _), Some(queries)) => {
                    recorder.start_clock(queries);
                    next();
                    recorder.stop_clock(queries, times);
                    recorder.mark(&[&plan.began, &plan.ended]);
                }
                _ => {
                    recorder.copy(&before, &plan.began);
                    next();
                    recorder.copy(&after, &plan.ended);
                }
            }
            Watch::Planned(Box::new(plan))
        }
        unplanned => {
            next();
            buffer.recording.held.clear();
            unplanned.map_or_else(
                |reason| Watch::Refused(format!("{reason:#}")),
                |_| Watch::Unwanted,
            )
        }
    };
    buffer.recording.dispatches += 1;
    (buffer.recording.steps).push(Step::Dispatch(Arc::new(Recorded { name, watch })));
}

/// Commands that the device generates may be dispatches, if a compute pipeline is bound.
pub fn generated(device: &Device, handle: vk::CommandBuffer, next: impl FnOnce()) {
    next();
    device.command_buffers.record(handle, |recording| {
        if let Some(pipeline) = &recording.bindings.pipeline {
            let watch = Watch::Refused("the device generates its commands".into());
            let name = pipeline.launch_name();
            recording
                .steps
                .push(Step::Dispatch(Arc::new(Recorded { name, watch })));
        }
    });
}

impl CommandBuffer {
    unsafe fn plan(
        &mut self,
        device: &Device,
        name: &str,
        counts: Counts,
    ) -> Result<Option<Planned>> {
        let earlier = self.recording.dispatches;
        let is_wanted =
            process().may_select(name, earlier) || is_checking() && setup().needs.unselected;
        if !is_wanted {
            return Ok(None);
        }
        ensure!(!self.is_protected, "its command buffer is protected");
        if !is_checking() {
            return self.plan_times(device);
        }
        // The launches that the user has picked get the staging before the others.
        let is_urgent = process().is_likely_selected(name, earlier);
        let planned = self.plan_copies(device, name, counts, is_urgent);
        if !planned
            .as_ref()
            .is_err_and(|error| error.is::<OverBudget>())
        {
            return planned.map(Some);
        }
        self.recording.held.clear();
        stream::drain();
        device.command_buffers.drop_spent();
        self.plan_copies(device, name, counts, is_urgent).map(Some)
    }

    unsafe fn plan_times(&mut self, device: &Device) -> Result<Option<Planned>> {
        if !trace::is_on() || self.queues(device).timestamp_valid_bits == 0 {
            return Ok(None);
        }
        if self.queries.is_none() {
            let info = vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TIMESTAMP)
                .query_count(2);
            self.queries = Some(device.api.create_query_pool(&info, None)?);
        }
        let allocate = |size| device.staging.allocate(&device.api, size, true);
        let content = Content::Times(allocate(16)?, device.timestamp_period);
        Ok(Some((Plan::new(allocate, content)?, Default::default())))
    }

    unsafe fn plan_copies(
        &mut self,
        device: &Device,
        name: &str,
        counts: Counts,
        is_urgent: bool,
    ) -> Result<Planned> {
        let can_copy_depth = self
            .queues(device)
            .queue_flags
            .contains(vk::QueueFlags::GRAPHICS);
        let recording = &mut self.recording;
        let pipeline = recording
            .bindings
            .pipeline
            .as_ref()
            .context("no compute pipeline is bound")?;
        let interface = pipeline.interface()?;
        let addresses_listed = interface.uses_device_addresses.then(new_id);
        let mut resources = Resources::gather(device, interface, &recording.bindings)?;
        let mut read = |buffer, offset, size| {
            let buffer = device
                .objects
                .buffers
                .get(buffer)
                .context("its counts lie in no buffer")?;
            resources.add_bytes(&buffer, buffer.range(offset, size), false)
        };
        let (base, groups, indirect) = match counts {
            Counts::Direct { base, groups } => (base, groups, None),
            Counts::Indirect(buffer, offset) => ([0; 3], [0; 3], Some(read(buffer, offset, 12)?)),
            Counts::Hidden(reason) => bail!(reason),
        };
        let condition = match recording.condition {
            Some((buffer, offset, flags)) => Some((
                read(buffer, offset, 4)?,
                flags.contains(vk::ConditionalRenderingFlagsEXT::INVERTED),
            )),
            None => None,
        };
        let Resources {
            mut uses,
            windows,
            values,
            changeable,
            pins,
            ..
        } = resources;
        let reads_depth = uses.iter().any(|it| match &it.origin {
            Origin::Image(_, level, _) => {
                (Aspect::DEPTH | Aspect::STENCIL).contains(level.plane.aspect)
            }
            Origin::Buffer(_) => false,
        });
        ensure!(
            !reads_depth || can_copy_depth,
            "its queue cannot copy a depth or stencil image"
        );
        // A level that is both sampled and stored to is in the layout of the latter.
        uses.sort_by_key(|it| !it.is_written);

        let source = Source::of_spirv(format!("{name}.spv"), pipeline.spirv()?);
        let mut snapshot = Snapshot::of_dispatch(source, &pipeline.entry, groups, base);
        let mut memories = bind_windows(&mut snapshot, windows);
        for (binding, value) in values {
            snapshot.bind(binding, value);
        }

        let held = &mut recording.held;
        if device.has_unseen_writers {
            held.clear();
        }
        let allocate = |size| device.staging.allocate(&device.api, size, is_urgent);
        let before = fill_gaps(held, &uses, allocate)?;
        for memory in &mut memories {
            memory.before = memory
                .parts
                .iter()
                .flat_map(|part| held.pieces(part))
                .collect();
        }
        let indirect = indirect.map(|place| (place.clone(), held.pieces(&place).collect()));
        let condition =
            condition.map(|(place, is_inverted)| (held.pieces(&place).collect(), is_inverted));
        uses.retain(|it| it.is_written);
        uses.iter().for_each(|it| held.forget(&it.place));
        let mut after = Vec::new();
        if setup().needs.outputs {
            after = fill_gaps(held, &uses, allocate)?;
            for memory in &mut memories {
                memory.after = memory
                    .parts
                    .iter()
                    .flat_map(|part| held.pieces(part))
                    .collect();
            }
        }
        held.forget_images();
        if uses
            .iter()
            .any(|it| matches!(&it.origin, Origin::Image(image, ..) if image.is_linear))
        {
            held.clear();
        }
        let copies = Copies {
            snapshot,
            memories,
            indirect,
            condition,
            device: device.profile.clone(),
            changeable,
            addresses_listed,
            _pins: pins,
        };
        Ok((
            Plan::new(allocate, Content::Copies(Box::new(copies)))?,
            [before, after],
        ))
    }
}
