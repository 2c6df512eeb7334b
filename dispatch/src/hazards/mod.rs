//! Finds missing pipeline barriers.
//!
//! Two commands are a hazard if they use the same bytes, one of them writes, they are not both
//! atomic, and the program lacks what Vulkan's memory model asks for:
//!
//! - a write after a read needs a chain of execution dependencies between their stages;
//! - a write after a write also needs the first to be made available;
//! - a read after a write also needs that to be made visible to its stage and kind of access.
//!
//! [`order`] knows what has been ordered, [`ledger`] which bytes have been used, and [`past`] finds
//! the bytes and the lines of a dispatch by running it again.
//!
//! A hazard is missed if neither command is a dispatch; if a render pass or a semaphore from outside
//! lies between them; if a wait of another thread happens to order them; or if the barriers that make
//! a write available and visible each follow the write, but not each other. Layout transitions and
//! the host's own accesses are not looked at.

mod footprints;
mod ledger;
mod order;
mod past;
mod scopes;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::rc::Rc;

use clstep_emulator::{emulator, summary};
use clstep_findings::Hazard;
use clstep_vulkan::{Command, Event, QueueId};

use self::footprints::Footprints;
use self::ledger::{Conflict, Ledger};
pub use self::past::Finished;
use self::past::{Budget, Past};

#[derive(Default)]
pub struct Hazards {
    ledger: Ledger<Past>,
    budget: Budget,
    footprints: Rc<RefCell<Footprints>>,
}

impl Hazards {
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::Command {
                queue,
                command:
                    Command::Transfer {
                        name,
                        reads,
                        writes,
                        ..
                    },
            } => self.enter(*queue, &Rc::new(Past::transfer(name, reads, writes))),
            _ => self.ledger.follow(event),
        }
    }

    pub fn add(&mut self, finished: Finished) {
        let queue = finished.dispatch.launch.queue;
        let past = Rc::new(Past::dispatch(finished, &self.footprints));
        self.enter(queue, &past);
        self.budget.admit(&past);
    }

    fn enter(&mut self, queue: QueueId, later: &Rc<Past>) {
        for conflict in self.ledger.add(queue, later) {
            if later.is_selected() || conflict.earlier.is_selected() {
                report(&conflict, later);
            }
        }
    }
}

fn report(conflict: &Conflict<Past>, later: &Past) {
    let (earlier, place, [first, second]) = (&conflict.earlier, &conflict.place, conflict.uses);
    let binding = later
        .binding(second, place)
        .or_else(|| earlier.binding(first, place));
    let (binding, start) = binding.unwrap_or(("an indirect command".into(), place.range.start));
    let hazard = Hazard {
        earlier: earlier.side(first, place),
        later: later.side(second, place),
        bytes: place.range.start - start..place.range.end - start,
        binding,
        lack: conflict.lack,
        is_one_queue: conflict.is_one_queue,
    };
    let subject = hazard.subject();
    let (kernel, launch) = (subject.name.clone(), subject.launch.unwrap_or(0));
    if let Some(finding) = emulator().report_finding(&kernel, launch, hazard.into())
        && crate::is_comparing()
    {
        summary::note_finding(launch, &kernel, &finding);
    }
}
