//! Command buffers while they are recorded: what the program records, and what the layer adds.
//!
//! Around each dispatch go copies of its inputs and outputs, and two markers. A command buffer is
//! never split, so no state has to be restored. Its staging belongs to it until it is reset.

pub mod barriers;
mod bindings;
mod copies;
mod dispatch;
mod held;
mod plan;
mod resources;
mod secondary;
pub mod transfers;

use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

pub use self::bindings::Bindings;
pub use self::dispatch::{Counts, dispatch, generated};
use self::held::Held;
pub use self::plan::{Content, Copies, Plan, Recorded, Watch};
pub use self::secondary::execute;
use crate::Command;
use crate::chain::array;
use crate::device::Device;
use crate::objects::Table;
use crate::staging::Staged;

#[derive(Default)]
pub struct CommandBuffers {
    pools: Table<vk::CommandPool, Pool>,
    all: Table<vk::CommandBuffer, Mutex<CommandBuffer>>,
}

struct Pool {
    family: u32,
    is_protected: bool,
    buffers: Mutex<FxHashSet<vk::CommandBuffer>>,
}

pub struct CommandBuffer {
    family: u32,
    is_protected: bool,
    /// For the times of a trace.
    queries: Option<vk::QueryPool>,
    pub recording: Recording,
}

#[derive(Default)]
pub struct Recording {
    usage: vk::CommandBufferUsageFlags,
    steps: Vec<Step>,
    dispatches: u64,
    is_submitted: bool,
    pub bindings: Bindings,
    /// Conditional rendering, if it is on.
    pub condition: Option<(vk::Buffer, u64, vk::ConditionalRenderingFlagsEXT)>,
    held: Held,
    /// Staging that the device writes, and that no step may refer to.
    kept: Vec<Staged>,
}

#[derive(Clone)]
pub enum Step {
    Command(Command),
    Dispatch(Arc<Recorded>),
}

impl Recording {
    pub fn add(&mut self, command: Command) {
        match &command {
            Command::Transfer { writes, .. } => writes.iter().for_each(|it| self.held.forget(it)),
            Command::Unseen { .. } => self.held.clear(),
            _ => {}
        }
        self.steps.push(Step::Command(command));
    }

    pub fn end(&mut self) {
        self.held.clear();
        self.bindings = Bindings::default();
    }
}

impl CommandBuffers {
    pub fn add_pool(&self, info: &vk::CommandPoolCreateInfo, handle: vk::CommandPool) {
        let pool = Pool {
            family: info.queue_family_index,
            is_protected: info.flags.contains(vk::CommandPoolCreateFlags::PROTECTED),
            buffers: Mutex::default(),
        };
        self.pools.add(handle, pool);
    }

    pub unsafe fn reset_pool(&self, device: &Device, pool: vk::CommandPool) {
        for handle in self.buffers_of(pool) {
            self.reset(device, handle, vk::CommandBufferUsageFlags::empty());
        }
    }

    pub unsafe fn remove_pool(&self, device: &Device, pool: vk::CommandPool) {
        self.free(device, pool, &self.buffers_of(pool));
        self.pools.remove(pool);
    }

    fn buffers_of(&self, pool: vk::CommandPool) -> Vec<vk::CommandBuffer> {
        let pool = self.pools.get(pool);
        pool.map_or(Vec::new(), |pool| {
            pool.buffers.lock().iter().copied().collect()
        })
    }

    pub unsafe fn allocate(
        &self,
        info: &vk::CommandBufferAllocateInfo,
        handles: *const vk::CommandBuffer,
    ) {
        let Some(pool) = self.pools.get(info.command_pool) else {
            return;
        };
        for &handle in array(handles, info.command_buffer_count) {
            pool.buffers.lock().insert(handle);
            let buffer = CommandBuffer {
                family: pool.family,
                is_protected: pool.is_protected,
                queries: None,
                recording: Recording::default(),
            };
            self.all.add(handle, Mutex::new(buffer));
        }
    }

    pub unsafe fn free(
        &self,
        device: &Device,
        pool: vk::CommandPool,
        handles: &[vk::CommandBuffer],
    ) {
        let pool = self.pools.get(pool);
        for handle in handles {
            pool.as_ref().map(|pool| pool.buffers.lock().remove(handle));
            if let Some(buffer) = self.all.remove(*handle) {
                buffer.lock().release(device);
            }
        }
        device.objects.destroy_deferred(device, false);
    }

    pub unsafe fn free_all(&self, device: &Device) {
        for buffer in self.all.all() {
            buffer.lock().release(device);
        }
    }

    pub unsafe fn reset(
        &self,
        device: &Device,
        handle: vk::CommandBuffer,
        usage: vk::CommandBufferUsageFlags,
    ) {
        self.record(handle, |recording| {
            *recording = Recording {
                usage,
                ..Recording::default()
            }
        });
        device.objects.destroy_deferred(device, false);
    }

    pub fn record(&self, handle: vk::CommandBuffer, change: impl FnOnce(&mut Recording)) {
        if let Some(buffer) = self.all.get(handle) {
            change(&mut buffer.lock().recording);
        }
    }

    fn family_of(&self, handle: vk::CommandBuffer) -> Option<u32> {
        Some(self.all.get(handle)?.lock().family)
    }

    /// The steps of a command buffer that is being submitted.
    pub fn submit(&self, handle: vk::CommandBuffer) -> Vec<Step> {
        let mut steps = Vec::new();
        self.record(handle, |recording| {
            recording.is_submitted = true;
            steps.clone_from(&recording.steps);
        });
        steps
    }

    /// Lets go of the staging of those that will not be submitted again.
    fn drop_spent(&self) {
        for buffer in self.all.all() {
            if let Some(CommandBuffer { recording, .. }) = buffer.try_lock().as_deref_mut()
                && recording.is_submitted
                && (recording.usage).contains(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT)
            {
                recording.steps.clear();
            }
        }
    }
}

impl CommandBuffer {
    fn queues(&self, device: &Device) -> vk::QueueFamilyProperties {
        device
            .families
            .get(self.family as usize)
            .copied()
            .unwrap_or_default()
    }

    unsafe fn release(&mut self, device: &Device) {
        self.recording = Recording::default();
        if let Some(queries) = self.queries.take() {
            device.api.destroy_query_pool(queries, None);
        }
    }
}
