//! Reads a launch's memories from the device, in the program's own queue.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, anyhow, ensure};
use parking_lot::Mutex;

use super::layout::Storage;
use super::shared::{Allocation, Reached};
use crate::abi::*;
use crate::core::{Context, Event, Memory, Queue};
use crate::intercept::{HeldEvent, driver, query};

/// Readbacks that were dropped while the device could still write into their memory. To wait for
/// them could deadlock.
static ABANDONED: Mutex<Vec<Readback>> = Mutex::new(Vec::new());
static HELD_BYTES: AtomicU64 = AtomicU64::new(0);

/// Reads that have been enqueued.
#[derive(Default)]
pub struct Readback {
    memories: Vec<Vec<u8>>,
    events: Vec<HeldEvent>,
    /// They are not freed while they are read.
    allocations: Vec<Arc<Allocation>>,
    /// Its share of [`HELD_BYTES`].
    size: u64,
}

/// The memory of all readbacks.
pub fn held_bytes() -> u64 {
    HELD_BYTES.load(Relaxed)
}

pub fn byte_size(storage: &Storage) -> u64 {
    match storage {
        Storage::Buffer(_, range) => range.end - range.start,
        Storage::Image(_, image) => image.byte_size(),
        Storage::Shared(allocation) => allocation.size as u64,
    }
}

/// Frees the abandoned readbacks that have ended.
pub fn sweep() {
    let abandoned = take(&mut *ABANDONED.lock());
    drop(abandoned);
}

impl Readback {
    /// The first read waits for `after`, and each other for the one before it.
    pub fn start(queue: Id<Queue>, storages: &[Storage], after: &[Id<Event>]) -> Result<Readback> {
        // We are about to wait for these events, and the program may not have flushed their queues.
        let queues = after
            .iter()
            .filter_map(|&event| query::value(event, CL_EVENT_COMMAND_QUEUE));
        for other in queues.filter(|other: &Id<Queue>| !other.is_null()) {
            // SAFETY: the queue is that of an event in the program's call.
            unsafe { (driver().clFlush)(other) };
        }
        let mut readback = Readback::default();
        storages
            .iter()
            .try_for_each(|it| readback.add(queue, it, after))?;
        Ok(readback)
    }

    fn add(&mut self, queue: Id<Queue>, storage: &Storage, after: &[Id<Event>]) -> Result<()> {
        let size = byte_size(storage);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(usize::try_from(size)?)?;
        bytes.resize(size as usize, 0);
        let previous = self.last_event().map(|it| [it.0]);
        let after = previous.as_ref().map_or(after, |it| it);
        // SAFETY: the readback keeps the bytes, until the event has ended.
        let event = unsafe { enqueue_read(queue, storage, &mut bytes, after) };
        let event = event
            .map_err(|Status(code)| anyhow!("cannot read its memory: {}", names::error(code)))?;
        self.memories.push(bytes);
        self.events.push(event);
        if let Storage::Shared(allocation) = storage {
            self.allocations.push(allocation.clone());
        }
        self.size += size;
        HELD_BYTES.fetch_add(size, Relaxed);
        Ok(())
    }

    /// Waits for each read, and also reads the shared allocations that its bytes point to.
    pub fn follow(
        &mut self,
        queue: Id<Queue>,
        storages: &mut Vec<Storage>,
        reached: &mut Reached,
    ) -> Result<()> {
        let mut done = 0;
        while self
            .events
            .get(done)
            .is_some_and(|it| it.wait().0 == CL_SUCCESS)
        {
            reached.follow(&self.memories[done], storages);
            for storage in &storages[self.memories.len()..] {
                self.add(queue, storage, &[])?;
            }
            done += 1;
        }
        Ok(())
    }

    pub fn events(&self) -> impl Iterator<Item = Id<Event>> {
        self.events.iter().map(|event| event.0)
    }

    pub fn last_event(&self) -> Option<&HeldEvent> {
        self.events.last()
    }

    pub fn has_ended(&self) -> bool {
        self.events.iter().all(HeldEvent::has_ended)
    }

    pub fn finish(mut self) -> Result<Vec<Vec<u8>>> {
        for event in &self.events {
            let Status(code) = event.wait();
            ensure!(
                code == CL_SUCCESS,
                "cannot read its memory: {}",
                names::error(code)
            );
        }
        Ok(take(&mut self.memories))
    }
}

impl Drop for Readback {
    fn drop(&mut self) {
        if self.has_ended() {
            HELD_BYTES.fetch_sub(self.size, Relaxed);
        } else {
            ABANDONED.lock().push(take(self));
        }
    }
}

/// Enqueues a copy into the given buffer.
type CopyCommand<'a> = dyn Fn(Id<Memory>, Out<Id<Event>>) -> Status + 'a;

/// # Safety
/// `into` must have the size of the storage, and be left alone until the event has ended.
unsafe fn enqueue_read(
    queue: Id<Queue>,
    storage: &Storage,
    into: &mut [u8],
    after: &[Id<Event>],
) -> Result<HeldEvent, Status> {
    let (size, into) = (into.len(), HostPointer(into.as_mut_ptr()));
    let read = |buffer, offset, after: &[Id<Event>]| {
        let (count, list) = (after.len() as u32, List::of(after).start());
        let read = driver().clEnqueueReadBuffer;
        HeldEvent::of(|event| {
            // SAFETY: the count is the list's own, and the caller vouches for `into`.
            unsafe {
                read(
                    queue, buffer, CL_FALSE, offset, size, into, count, list, event,
                )
            }
        })
    };
    let is_readable = |memory: Id<Memory>| {
        let flags = query::value::<_, u64>(memory, CL_MEM_FLAGS).unwrap_or(0);
        flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY) == 0
    };
    // Memory that the host may not read is first copied to a staging buffer.
    let staged = |copy: &CopyCommand| {
        let context: Id<Context> = query::value(queue, CL_QUEUE_CONTEXT).unwrap_or_default();
        let no_data = HostPointer(std::ptr::null_mut());
        // SAFETY: the call is given no memory of the host.
        let staging = unsafe { (driver().clCreateBuffer)(context, 0, size, no_data, Out::NULL) };
        let event =
            HeldEvent::of(|event| copy(staging, event)).and_then(|it| read(staging, 0, &[it.0]));
        // SAFETY: the buffer is ours, and the driver keeps it for the commands that use it.
        unsafe { (driver().clReleaseMemObject)(staging) };
        event
    };
    let (count, list) = (after.len() as u32, List::of(after).start());
    match *storage {
        Storage::Shared(ref allocation) => HeldEvent::of(|event| {
            // SAFETY: the caller vouches for `into`.
            unsafe { allocation.enqueue_read(queue, into, List::of(after), event) }
        }),
        Storage::Buffer(root, ref range) if is_readable(root) => {
            read(root, range.start as usize, after)
        }
        Storage::Buffer(root, ref range) => staged(&|staging, event| {
            let offset = range.start as usize;
            // SAFETY: the count is the list's own.
            unsafe {
                (driver().clEnqueueCopyBuffer)(
                    queue, root, staging, offset, 0, size, count, list, event,
                )
            }
        }),
        Storage::Image(id, image) => {
            let (origin, region) = ([0; 3], image.size.map(|side| side as usize));
            let (origin, region) = (In::to(&origin), In::to(&region));
            if is_readable(id) {
                let read = driver().clEnqueueReadImage;
                HeldEvent::of(|event| {
                    // SAFETY: the count is the list's own, and the caller vouches for `into`.
                    unsafe {
                        read(
                            queue, id, CL_FALSE, origin, region, 0, 0, into, count, list, event,
                        )
                    }
                })
            } else {
                let copy = driver().clEnqueueCopyImageToBuffer;
                staged(&|staging, event| {
                    // SAFETY: the count is the list's own.
                    unsafe { copy(queue, id, staging, origin, region, 0, count, list, event) }
                })
            }
        }
    }
}
