//! Says why a work-group can never go on.

use super::{Describer, Words, count, item};
use crate::{Deadlock, Location, Related};

impl Describer<'_> {
    pub(super) fn deadlock(&self, deadlock: &Deadlock, related: &mut Vec<Related>) -> Words {
        let Deadlock {
            spinning,
            ref held_back,
            ref waiting,
            later_groups,
        } = *deadlock;
        let who = |number: u32, verb: &str| {
            let ending = if number == 1 { "s" } else { "" };
            format!("{} {verb}{ending}", count(number.into(), "work-item"))
        };
        let mut message = format!("{} on memory that nobody can change", who(spinning, "spin"));
        for (party, how) in [(held_back, "in lockstep"), (waiting, "for the others")] {
            let Some(party) = party else { continue };
            message += &format!("; {} {how}", who(party.count, "wait"));
            related.extend(party.trace.first().map(|&(_, span)| Related {
                location: Location::new(&self.module.sources, span),
                message: format!("work-item {} waits here", item(party.first)),
            }));
        }
        if later_groups > 0 {
            let groups = count(later_groups, "later work-group");
            message += &format!("; {groups} cannot start before this one ends");
        }
        let help = if held_back.is_some() {
            "in lockstep, a work-item that leaves a loop waits for its neighbours to leave it too: \
             do the locked work, and unlock, inside the loop"
        } else if later_groups > 0 {
            "a device need not run work-groups at the same time: \
             wait only for earlier groups, or split the kernel into two launches"
        } else if waiting.is_some() {
            "make the write that the loop waits for before the barrier, not after it"
        } else {
            "all others have finished: check the memory's first value, and who should change it"
        };
        (message, Some(help.into()))
    }
}
