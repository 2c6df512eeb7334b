//! Submits: numbers their dispatches, and puts their steps into the stream.
//!
//! The steps go in before the driver gets them, since it may crash at once.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;
use clstep_host::{NumberedLaunch, process};
use clstep_os as os;
use rustc_hash::FxHashSet;

use crate::chain::{self, array};
use crate::device::Device;
use crate::record::{Content, Plan, Recorded, Step, Watch, barriers};
use crate::stream::{self, Item, Run};
use crate::sync::Signal;
use crate::{BatchId, Command, Launch, Stages, guarded, trace};

/// A semaphore, its value and its stages.
type Operation = (vk::Semaphore, u64, Stages);

/// Either form of a batch.
pub trait Batch: Copy {
    unsafe fn waits(&self) -> Vec<Operation>;
    unsafe fn command_buffers(&self) -> Vec<vk::CommandBuffer>;
    unsafe fn signals(&self) -> Vec<Operation>;
    /// With only some command buffers. The first part waits, and the last signals.
    unsafe fn part(self, buffers: Range<usize>) -> Self;
    unsafe fn can_be_split(&self) -> bool;
}

impl Batch for vk::SubmitInfo<'_> {
    unsafe fn waits(&self) -> Vec<Operation> {
        let values = chain::find::<vk::TimelineSemaphoreSubmitInfo>(self.p_next);
        let values = values.map_or(&[][..], |it| {
            array(it.p_wait_semaphore_values, it.wait_semaphore_value_count)
        });
        let masks = array(self.p_wait_dst_stage_mask, self.wait_semaphore_count);
        let waits = array(self.p_wait_semaphores, self.wait_semaphore_count)
            .iter()
            .zip(masks);
        (waits.enumerate())
            .map(|(at, (&it, &mask))| {
                (
                    it,
                    values.get(at).copied().unwrap_or(0),
                    barriers::stages(mask),
                )
            })
            .collect()
    }

    unsafe fn command_buffers(&self) -> Vec<vk::CommandBuffer> {
        array(self.p_command_buffers, self.command_buffer_count).to_vec()
    }

    unsafe fn signals(&self) -> Vec<Operation> {
        let values = chain::find::<vk::TimelineSemaphoreSubmitInfo>(self.p_next);
        let values = values.map_or(&[][..], |it| {
            array(
                it.p_signal_semaphore_values,
                it.signal_semaphore_value_count,
            )
        });
        (array(self.p_signal_semaphores, self.signal_semaphore_count)
            .iter()
            .enumerate())
        .map(|(at, &it)| {
            (
                it,
                values.get(at).copied().unwrap_or(0),
                Stages::ALL_COMMANDS,
            )
        })
        .collect()
    }

    unsafe fn part(mut self, buffers: Range<usize>) -> Self {
        self.wait_semaphore_count *= u32::from(buffers.start == 0);
        self.signal_semaphore_count *= u32::from(buffers.end == self.command_buffer_count as usize);
        self.p_command_buffers = self.p_command_buffers.wrapping_add(buffers.start);
        self.command_buffer_count = buffers.len() as u32;
        self
    }

    unsafe fn can_be_split(&self) -> bool {
        chain::find::<vk::DeviceGroupSubmitInfo>(self.p_next).is_none()
    }
}

impl Batch for vk::SubmitInfo2<'_> {
    unsafe fn waits(&self) -> Vec<Operation> {
        let waits = array(self.p_wait_semaphore_infos, self.wait_semaphore_info_count);
        waits
            .iter()
            .map(|it| (it.semaphore, it.value, it.stage_mask))
            .collect()
    }

    unsafe fn command_buffers(&self) -> Vec<vk::CommandBuffer> {
        let infos = array(self.p_command_buffer_infos, self.command_buffer_info_count);
        infos.iter().map(|it| it.command_buffer).collect()
    }

    unsafe fn signals(&self) -> Vec<Operation> {
        let signals = array(
            self.p_signal_semaphore_infos,
            self.signal_semaphore_info_count,
        );
        signals
            .iter()
            .map(|it| (it.semaphore, it.value, it.stage_mask))
            .collect()
    }

    unsafe fn part(mut self, buffers: Range<usize>) -> Self {
        self.wait_semaphore_info_count *= u32::from(buffers.start == 0);
        self.signal_semaphore_info_count *=
            u32::from(buffers.end == self.command_buffer_info_count as usize);
        self.p_command_buffer_infos = self.p_command_buffer_infos.wrapping_add(buffers.start);
        self.command_buffer_info_count = buffers.len() as u32;
        self
    }

    unsafe fn can_be_split(&self) -> bool {
        true
    }
}

fn plans(steps: &[Step]) -> impl Iterator<Item = &Plan> {
    steps.iter().filter_map(|step| match step {
        Step::Dispatch(recorded) => recorded.plan(),
        Step::Command(_) => None,
    })
}

pub unsafe fn submit<B: Batch>(
    device: &Device,
    queue: vk::Queue,
    batches: &[B],
    fence: vk::Fence,
    next: impl Fn(&[B], vk::Fence) -> vk::Result,
) -> vk::Result {
    let steps_of = |batch: &B| {
        Vec::from_iter(
            (batch.command_buffers().into_iter()).map(|it| device.command_buffers.submit(it)),
        )
    };
    let steps = Vec::from_iter(batches.iter().map(steps_of));
    let mut seen = FxHashSet::default();
    let repeats = (steps.iter().flatten().flat_map(|steps| plans(steps)))
        .any(|plan| !seen.insert(&raw const *plan));
    let mut submit = Submit {
        device,
        queue,
        batch: None,
        launches: None,
        runs: Vec::new(),
    };
    if !repeats || !batches.iter().all(|batch| batch.can_be_split()) {
        guarded(|| {
            steps
                .iter()
                .flatten()
                .for_each(|steps| await_earlier_runs(steps));
            for (batch, steps) in batches.iter().zip(&steps) {
                submit.add(batch, steps, 0..steps.len());
            }
        });
        return submit.pass_on(fence, || next(batches, fence));
    }
    // A command buffer's copies must be read before it runs again, so each gets a submit of its own.
    let parts = batches.iter().zip(&steps).flat_map(|(batch, steps)| {
        (0..steps.len().max(1)).map(move |at| (batch, steps, at..steps.len().min(at + 1)))
    });
    let mut parts = parts.peekable();
    while let Some((batch, steps, buffers)) = parts.next() {
        guarded(|| {
            steps[buffers.clone()]
                .iter()
                .for_each(|steps| await_earlier_runs(steps));
            submit.add(batch, steps, buffers.clone());
        });
        let fence = if parts.peek().is_none() {
            fence
        } else {
            vk::Fence::null()
        };
        let result = submit.pass_on(fence, || next(&[batch.part(buffers)], fence));
        if result != vk::Result::SUCCESS {
            return result;
        }
    }
    vk::Result::SUCCESS
}

fn await_earlier_runs(steps: &[Step]) {
    let is_free =
        || plans(steps).all(|it| it.runs.load(Relaxed) == 0 || it.is_spoiled.load(Relaxed));
    if !is_free() {
        stream::wait_until(is_free);
    }
}

struct Submit<'a> {
    device: &'a Device,
    queue: vk::Queue,
    /// The one that is being added.
    batch: Option<BatchId>,
    /// The first and the last number.
    launches: Option<[u64; 2]>,
    /// Those that the driver has yet to accept.
    runs: Vec<Arc<Run>>,
}

impl Submit<'_> {
    /// Adds some command buffers of a batch to the stream.
    unsafe fn add(&mut self, info: &impl Batch, steps: &[Vec<Step>], buffers: Range<usize>) {
        let (sync, mut items) = (&self.device.sync, Vec::new());
        let batch = *self.batch.get_or_insert_with(|| {
            let (batch, has_seen_event) = sync.next_batch(self.queue);
            let waits = info.waits().into_iter();
            let waits = waits
                .map(|(it, value, stages)| sync.wait(it, value, stages))
                .collect();
            items.push(Item::Begin(batch, waits));
            items.extend(has_seen_event.then_some(Item::Command(Command::Unseen {
                name: "vkGetEventStatus",
                may_order: true,
            })));
            batch
        });
        for steps in &steps[buffers.clone()] {
            // Its dispatches share their staging.
            let is_spoiled = plans(steps).any(|plan| plan.runs.load(Relaxed) > 0);
            plans(steps).for_each(|plan| _ = plan.is_spoiled.fetch_or(is_spoiled, Relaxed));
            for step in steps {
                items.push(match step {
                    Step::Command(command) => {
                        trace::count_bytes(command);
                        Item::Command(command.clone())
                    }
                    Step::Dispatch(recorded) => Item::Dispatch(self.number(batch, recorded)),
                });
            }
        }
        if buffers.end == steps.len() {
            for (semaphore, value, stages) in info.signals() {
                sync.signal(semaphore, value, Signal::Batch(batch, stages));
            }
            items.push(Item::End(batch));
            self.batch = None;
        }
        stream::push(batch.queue, items);
    }

    unsafe fn number(&mut self, batch: BatchId, recorded: &Arc<Recorded>) -> Arc<Run> {
        let numbered = process().number_launch(&recorded.name);
        // A trace would take it for the call's one launch.
        NumberedLaunch::take_current();
        self.launches.get_or_insert([numbered.number; 2])[1] = numbered.number;
        let launch = Launch {
            numbered,
            name: recorded.name.clone(),
            queue: batch.queue,
        };
        let mut run = Run::new(launch, recorded.clone(), batch.number, os::monotonic_time());
        match &recorded.watch {
            Watch::Unwanted => {}
            Watch::Refused(reason) => run.refusal = Some(reason.clone()),
            Watch::Planned(plan) => {
                plan.runs.fetch_add(1, Relaxed);
                plan.clear_markers();
                if let Content::Copies(copies) = &plan.content {
                    run.refusal = (!copies.is_current())
                        .then(|| "its descriptors were updated after it was recorded".into());
                    run.late_buffers = copies
                        .addresses_listed
                        .map(|since| self.addresses_since(since))
                        .unwrap_or_default();
                }
            }
        }
        self.runs.push(Arc::new(run));
        self.runs[self.runs.len() - 1].clone()
    }

    unsafe fn addresses_since(&self, time: u64) -> Vec<Range<u64>> {
        let buffers = self.device.objects.buffers.all().into_iter();
        let late = buffers
            .filter(|it| it.addressable_since() > Some(time))
            .filter_map(|buffer| {
                let _pins = buffer.pins()?;
                let address = buffer.address(self.device);
                Some(address..address + buffer.size)
            });
        late.collect()
    }

    fn pass_on(&mut self, fence: vk::Fence, next: impl FnOnce() -> vk::Result) -> vk::Result {
        self.device.sync.arm_fence(fence, self.queue);
        match self.launches {
            Some([first, last]) if first == last => trace::note(format!("launch {first}")),
            Some([first, last]) => trace::note(format!("launches {first}-{last}")),
            None => {}
        }
        let result = next();
        for run in self.runs.drain(..) {
            if result != vk::Result::SUCCESS {
                run.abandon("the driver refused its submit");
            }
        }
        if result == vk::Result::ERROR_DEVICE_LOST {
            self.device.sync.lose();
        }
        result
    }
}
