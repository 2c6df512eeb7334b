//! Lavapipe has one queue, so the order across several is tested here.

use ash::vk::{self, Handle};

use super::*;
use crate::Stages;
use crate::sync::{Semaphore, Synchronization};

/// Submits batches that wait for and signal one timeline.
struct Program {
    sync: Synchronization,
    timeline: vk::Semaphore,
    order: Order,
}

impl Program {
    fn new() -> Program {
        let (sync, timeline) = (Synchronization::default(), vk::Semaphore::from_raw(1));
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: the chain is valid.
        sync.semaphores
            .add(timeline, unsafe { Semaphore::new(&info) });
        let order = Order::default();
        Program {
            sync,
            timeline,
            order,
        }
    }

    fn submit(&mut self, queue: QueueId, awaited: u64, signalled: u64) -> BatchId {
        let (batch, all) = (BatchId { queue, number: 1 }, Stages::ALL_COMMANDS);
        let waits = vec![self.sync.wait(self.timeline, awaited, all)];
        self.order.push(queue, Item::Begin(batch, waits));
        self.order.push(queue, Item::End(batch));
        self.sync
            .signal(self.timeline, signalled, Signal::Batch(batch, all));
        batch
    }

    fn handed_over(&mut self) -> Vec<String> {
        let mut all = Vec::new();
        while let Some(Task::Events(events)) = self.order.take() {
            all.extend(events.iter().filter_map(|event| match event {
                Event::BatchBegins { batch, waits } => {
                    let awaited = Vec::from_iter(waits.iter().map(|it| it.batch.queue));
                    Some(format!("{} after {awaited:?}", batch.queue))
                }
                Event::Command { .. } => Some("unseen".into()),
                Event::Completed(batch) => Some(format!("{} done", batch.queue)),
                _ => None,
            }));
        }
        all
    }
}

#[test]
fn a_batch_follows_the_signal_that_is_submitted_after_it() {
    let mut program = Program::new();
    program.submit(1, 5, 6);
    program.submit(2, 6, 7);
    assert_eq!(program.handed_over(), [""; 0]);
    assert!(!program.order.awaits_device());
    program.submit(3, 0, 5);
    assert_eq!(
        program.handed_over(),
        ["3 after []", "1 after [3]", "2 after [1]"]
    );
    assert!(program.order.is_empty());
}

#[test]
fn a_batch_that_another_process_has_let_go_precedes_what_the_host_does_next() {
    let mut program = Program::new();
    let batch = program.submit(1, 5, 6);
    program.order.complete(batch);
    program.submit(2, 0, 7);
    assert_eq!(
        program.handed_over(),
        ["1 after []", "unseen", "1 done", "2 after []"]
    );
    assert!(program.order.has_reported(batch));
}
