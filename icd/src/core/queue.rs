//! Command queues: what each new command has to wait for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use clstep_emulator::Enqueued;
use parking_lot::Mutex;

use super::event::{CommandInfo, Work};
use super::objects::Handle;
use super::{Context, Event};
use crate::abi::*;

pub struct Queue {
    pub handle: Handle<Queue>,
    pub context: Arc<Context>,
    pub flags: AtomicU64,
    /// As the program gave them.
    pub properties: Vec<u64>,
    pub order: Mutex<Order>,
}

#[derive(Default)]
pub struct Order {
    /// Once these have ended, so has every command of the queue.
    latest: Vec<Arc<Event>>,
    /// What every new command of an out-of-order queue waits for.
    barrier: Option<Arc<Event>>,
}

impl Queue {
    /// Makes a command's event, and gives what the queue's order makes it wait for.
    fn append(
        self: &Arc<Self>,
        command: u32,
        has_wait_list: bool,
    ) -> (Arc<Event>, Vec<Arc<Event>>) {
        let flags = self.flags.load(Ordering::Relaxed);
        let is_profiled = flags & CL_QUEUE_PROFILING_ENABLE != 0;
        let origin = CommandInfo {
            queue: Arc::downgrade(self),
            command,
            is_profiled,
        };
        let event = Event::new(self.context.clone(), Some(origin));

        let is_in_order = flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let synchronises = matches!(command, CL_COMMAND_MARKER | CL_COMMAND_BARRIER);
        let mut order = self.order.lock();
        let predecessors = if is_in_order || (synchronises && !has_wait_list) {
            std::mem::take(&mut order.latest)
        } else {
            if order.latest.len() == order.latest.capacity() {
                order.latest.retain(|event| !event.is_awaited());
                let room = order.latest.len();
                order.latest.reserve(room);
            }
            order.barrier.iter().cloned().collect()
        };
        order.latest.push(event.clone());
        if command == CL_COMMAND_BARRIER {
            order.barrier = Some(event.clone());
        }
        (event, predecessors)
    }

    /// Adds a command, which runs before this returns unless it has to wait.
    pub fn enqueue(
        self: Arc<Self>,
        command: cl_command_type,
        wait_list: Vec<Arc<Event>>,
        enqueued: Enqueued,
        work: Work,
    ) -> Arc<Event> {
        let (event, predecessors) = self.append(command, !wait_list.is_empty());
        event.schedule(self, wait_list, predecessors, enqueued, work);
        event
    }

    pub fn finish(&self, function: &'static str) {
        let latest = self.order.lock().latest.clone();
        for event in latest {
            event.wait(function);
        }
    }
}
