//! Words that tell which allocation of shared memory is meant.

use std::sync::Arc;

use clstep_ir::TypeId;
use clstep_ir::address::Allocation;

use super::{Describer, count};
use crate::{Actor, Finding, Related};

/// A shared allocation, as one launch knows it.
#[derive(Clone, Debug)]
pub struct SharedExtent {
    /// That of the argument which points to its start, or else its own.
    pub name: String,
    pub own_name: Arc<str>,
    pub element: Option<TypeId>,
    pub size: u64,
    /// The arguments that point elsewhere than to its start, with their offsets.
    pub pointers: Vec<(String, i64)>,
    pub lifetime: Lifetime,
}

/// The calls that made and freed a shared allocation, where they are known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lifetime {
    pub made: Option<Actor>,
    pub freed: Option<Actor>,
}

impl Lifetime {
    /// Says where the allocation comes from. `subject` is what the finding calls it.
    pub(super) fn explain(&self, subject: &str, size: u64, finding: &mut Finding) {
        let made = format!("makes {subject}, of {}", count(size, "byte"));
        for (actor, deed) in [
            (&self.made, made),
            (&self.freed, format!("frees {subject}")),
        ] {
            let Some(actor) = actor else { continue };
            let message = format!("{} {deed}", actor.function.unwrap_or("the host"));
            if actor.stack.is_empty() {
                finding.notes.push(message);
                continue;
            }
            // Programs often wrap their calls, so the innermost line alone may say little.
            let messages = [message + ", here", "called from here".into()];

            for (frame, message) in actor.stack.iter().zip(messages) {
                let location = frame.location.clone();
                finding.related.push(Related { location, message });
            }
        }
    }
}

impl Describer<'_> {
    pub(super) fn shared(&self, allocation: Allocation) -> Option<&SharedExtent> {
        match allocation {
            Allocation::Shared(index) => self.shared.get(&index),
            _ => None,
        }
    }

    pub(super) fn identify_shared(&self, finding: &mut Finding) {
        let Some(shared) = finding.fault.allocation().and_then(|it| self.shared(it)) else {
            return;
        };
        let own = format!("`{}`", shared.own_name);
        if shared.name != *shared.own_name {
            finding
                .notes
                .push(format!("`{}` points to the start of {own}", shared.name));
        }
        for (name, offset) in &shared.pointers {
            finding
                .notes
                .push(format!("`{name}` points to byte {offset} of {own}"));
        }
        shared.lifetime.explain(&own, shared.size, finding);
    }
}
