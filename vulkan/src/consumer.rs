//! What the layer hands over: a program's dispatches, and all that orders them.
//!
//! Each queue's items come in the order of submission. Across queues, an item comes after all that
//! it waits for.

use std::ops::Range;
use std::sync::Arc;

pub use ash::vk::{AccessFlags2 as Access, PipelineStageFlags2 as Stages};
use clstep_host::NumberedLaunch;
use clstep_launch::{Outcome, Profile, Snapshot, Source};

/// What is done with a process's dispatches.
#[derive(Clone, Copy)]
pub struct Setup {
    pub needs: Needs,
    /// Runs on the layer's thread, at the program's first submit.
    pub make: fn() -> Box<dyn Consumer>,
    /// Hears of each compute pipeline as the program makes it.
    pub built: fn(&Source),
}

/// What the device has to copy.
#[derive(Clone, Copy)]
pub struct Needs {
    pub outputs: bool,
    /// Whether launches outside the selection are handed over too.
    pub unselected: bool,
}

/// All calls come on one thread of the layer, which holds no lock. None may call Vulkan.
pub trait Consumer {
    /// The inputs are there. The device may still be running the dispatch, or have died in it.
    fn begin(&mut self, dispatch: &Dispatch);

    /// The device has run it. Other queues' calls may have come since [`Self::begin`].
    fn end(&mut self, dispatch: &Dispatch, outcome: Option<&Outcome>);

    /// A launch that is needed cannot be handed over, or has begun and will never end. The consumer
    /// says so, and counts the failure.
    fn skip(&mut self, launch: &Launch, reason: &anyhow::Error);

    fn event(&mut self, _: &Event) {}

    /// The process is about to end, other than by a crash.
    fn finish(&mut self) {}

    /// Whether a person may keep a call waiting. A thread that has crashed then waits without limit.
    fn is_interactive(&self) -> bool {
        false
    }
}

#[derive(Clone)]
pub struct Launch {
    pub numbered: NumberedLaunch,
    /// What `--kernel` selects, and messages show.
    pub name: String,
    pub queue: QueueId,
}

pub struct Dispatch {
    pub launch: Launch,
    /// Bindings that overlap share a memory. The range of an indirect dispatch may be empty.
    pub snapshot: Snapshot,
    /// Where each of the snapshot's memories lies.
    pub places: Vec<Place>,
    /// What the program has called the buffer or image at the start of each.
    pub names: Vec<Option<String>>,
    /// Where an indirect dispatch has read its counts.
    pub indirect: Option<Place>,
    pub device: Arc<Profile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub storage: Storage,
    pub range: Range<u64>,
}

impl Place {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn overlaps(&self, other: &Place) -> bool {
        self.storage == other.storage
            && self.range.start < other.range.end
            && other.range.start < self.range.end
    }
}

/// Numbers count from 1, and are never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Storage {
    /// A `VkDeviceMemory`, in which buffers that alias meet.
    Memory(u64),
    /// An image's texels, packed tightly: layer by layer, slice by slice, row by row.
    Image(u64),
}

/// Unique in a process.
pub type QueueId = u32;

/// One `VkSubmitInfo`. Numbers rise on each queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BatchId {
    pub queue: QueueId,
    pub number: u64,
}

#[derive(Clone, Debug)]
pub enum Event {
    BatchBegins {
        batch: BatchId,
        waits: Vec<Wait>,
    },
    BatchEnds {
        batch: BatchId,
    },
    Command {
        queue: QueueId,
        command: Command,
    },
    /// The host has learnt that this batch, and all before it on its queue, are done.
    Completed(BatchId),
    Freed(Storage),
}

/// A semaphore: a memory dependency on a batch, and on all before it on its queue.
#[derive(Clone, Debug)]
pub struct Wait {
    pub batch: BatchId,
    pub from: Stages,
    pub to: Stages,
}

#[derive(Clone, Debug)]
pub enum Command {
    /// One `vkCmdPipelineBarrier`. Its old form has an entry without access, for its execution
    /// dependency.
    Barrier(Vec<Barrier>),
    SetEvent {
        event: u64,
        stages: Stages,
    },
    WaitEvents {
        events: Vec<u64>,
        barriers: Vec<Barrier>,
    },
    /// In a copy, `reads[i]` goes byte for byte to `writes[i]`.
    Transfer {
        name: &'static str,
        stage: Stages,
        reads: Vec<Place>,
        writes: Vec<Place>,
    },
    /// Work that may have read or written anything: a render pass, a dispatch that was not handed
    /// over, or what a semaphore from outside the process has waited for.
    Unseen {
        name: &'static str,
        /// Whether it may also act as a barrier.
        may_order: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Barrier {
    pub from: Scope,
    pub to: Scope,
    /// `None` for all memory.
    pub places: Option<Vec<Place>>,
}

/// The masks are the program's own, not expanded.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    pub stages: Stages,
    pub access: Access,
}
