//! Keeps a rehearsal cheaper than watching the launch would be.

use super::linear::{IDS, Ids};

/// Costs are estimates, in nanoseconds. No clock is read, so that a launch always runs the same way.
#[derive(Clone)]
pub(super) struct Fuel {
    spent: u64,
    /// What the accesses that have been met would cost to watch.
    earned: u64,
    /// How many launches the proof may be expected to serve.
    launches: u64,
    pub has_run_out: bool,
}

impl Fuel {
    /// One action of a script.
    pub const STEP: u64 = 16;
    /// One value of a party that is cut.
    pub const COPY: u64 = 4;
    /// One granule of one work-item's access.
    pub const GRANULE: u64 = 8;
    /// One word of marks.
    pub const WORD: u64 = 2;
    /// Setting up the race check costs about this much.
    const START: u64 = 20_000;
    /// Nothing can interrupt a rehearsal, so it ends here, even in a loop that does not.
    const MOST: u64 = 250_000_000;

    pub fn new(ids: &Ids, launches: u64) -> Fuel {
        Fuel {
            spent: 0,
            earned: Fuel::START + ids.count(0..IDS) as u64,
            launches,
            has_run_out: false,
        }
    }

    /// For one access by each of these work-items.
    pub fn earn(&mut self, ids: &Ids) {
        self.earned = self.earned.saturating_add(ids.count(0..IDS) as u64);
    }

    /// Gives back what was earned and not spent since then, as the same accesses will be met again.
    pub fn return_to(&mut self, earlier: &Fuel) {
        let used = (self.spent - earlier.spent).div_ceil(self.launches);
        self.earned = self.earned.min(earlier.earned.saturating_add(used));
    }

    pub fn spend(&mut self, cost: u64) -> Option<()> {
        self.spent = self.spent.saturating_add(cost);
        self.has_run_out |= self.spent > self.earned.saturating_mul(self.launches).min(Fuel::MOST);
        (!self.has_run_out).then_some(())
    }
}
