//! Which work-items of a sub-group go on, once each of them waits or has finished.
//!
//! Those that are furthest behind in the source go first, and those at the same place go together.
//! So a function of the active work-items has the members that it would have on a device that runs
//! the sub-group in lockstep. Whoever is at a wait of the whole sub-group is ahead of all those.

use std::ops::Range;

use clstep_ir::{Block, Team};
use clstep_jit::Action;
use clstep_passes::Event;

use super::Turn;

impl Turn<'_, '_> {
    /// Adds those that may go on to `freed`. A kernel with such waits has one work-item in a batch.
    pub(super) fn release_sub_group(&mut self, sub_group: Range<u32>, freed: &mut Vec<u32>) {
        if self.release_all(sub_group.clone(), freed) {
            return;
        }
        let (mut yielding, mut parted, mut whole) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_held_back = false;
        for batch in sub_group.clone() {
            match self.event_at(batch).map(|event| (event, event.team())) {
                Some((Event::Yield, _)) => yielding.push(batch),
                // In lockstep, behind a neighbour that has yielded.
                Some((Event::Statement, _)) => is_held_back = true,
                Some((_, Some(Team::Active))) => parted.push(batch),
                Some((_, Some(Team::SubGroup))) => whole.push(batch),
                _ => {}
            }
        }
        if is_held_back || !yielding.is_empty() {
            freed.extend(yielding);
        } else if !parted.is_empty() {
            let active = self.furthest_behind(parted);
            match self.event_at(active[0]) {
                Some(Event::Collective { .. }) => {
                    self.collective(sub_group, active.iter().copied(), active[0])
                }
                Some(Event::Barrier(_)) => self.order_sub_group(sub_group, active[0]),
                _ => {}
            }
            freed.extend(active);
        } else if let Some(&first) = whole.first() {
            // Those whose mask names only a part of the sub-group go first, once it has come.
            let mut leaders = whole.iter().copied();
            let complete = leaders.find(|&batch| self.is_complete(sub_group.clone(), batch));
            let leader = complete.unwrap_or(first);
            let members = self.members(sub_group.clone(), leader);
            freed.extend((members.clone()).filter(|batch| whole.binary_search(batch).is_ok()));
            self.meet(sub_group, members, leader);
        }
    }

    /// The usual case, in which the whole sub-group is at one wait. Says whether it was that.
    fn release_all(&mut self, sub_group: Range<u32>, freed: &mut Vec<u32>) -> bool {
        let first = sub_group.start;
        let is_with_first = self.worker.is_suspended_like(self.group.frame(first));
        if !(sub_group.clone()).all(|batch| is_with_first(self.group.frame(batch))) {
            return false;
        }
        let has_mask = |batch| self.group.header(batch).exchange[3] != u64::MAX;
        match self.event_at(first) {
            Some(event) if event.team() == Some(Team::WorkGroup) => return true,
            Some(Event::Collective {
                team: Team::Active, ..
            }) => self.collective(sub_group.clone(), sub_group.clone(), first),
            Some(Event::Barrier(Team::Active)) => self.order_sub_group(sub_group.clone(), first),
            Some(Event::Collective { .. }) if sub_group.clone().any(has_mask) => return false,
            Some(Event::Collective { .. } | Event::Barrier(_)) => {
                self.meet(sub_group.clone(), sub_group.clone(), first)
            }
            Some(Event::Reconverge { .. }) => {}
            _ => return false,
        }
        freed.extend(sub_group);
        true
    }

    /// A barrier of the active work-items counts for the others too, which can hide a race of theirs.
    fn order_sub_group(&mut self, sub_group: Range<u32>, leader: u32) {
        let flags = self.group.header(leader).exchange[1] as u32;
        self.watch_barrier(flags, Some(sub_group));
    }

    fn furthest_behind(&self, batches: Vec<u32>) -> Vec<u32> {
        let (mut behind, mut least) = (Vec::new(), Vec::new());
        for batch in batches {
            let order = self.position(batch).cmp(least.iter().copied());
            if behind.is_empty() || order.is_lt() {
                (behind, least) = (vec![batch], self.position(batch).collect());
            } else if order.is_eq() {
                behind.push(batch);
            }
        }
        behind
    }

    /// The block and the instruction of each call that a batch is in, and then of its wait.
    fn position(&self, batch: u32) -> impl Iterator<Item = (Block, u32)> {
        let tables = &self.worker.compiled.unit.tables;
        let sites = self.worker.suspended_at(self.group.frame(batch));
        sites.filter_map(|site| {
            let (Action::Suspend(event) | Action::Invoke(_, event)) = site.action else {
                return None;
            };
            let place = tables.places[event]?;
            Some(match tables.events[event] {
                // It counts as just past the loop's end. Of loops that end together, the inner one
                // comes first.
                Event::Reconverge { last } => (last, u32::MAX - place.block.as_u32()),
                _ => (place.block, place.inst),
            })
        })
    }

    /// The mask of the sub-group's work-items that a batch waits for.
    fn mask(&self, batch: u32) -> u64 {
        match self.event_at(batch) {
            Some(Event::Collective { .. }) => self.group.header(batch).exchange[3],
            _ => u64::MAX,
        }
    }

    /// The batches that `leader` waits for, itself among them.
    fn members(
        &self,
        sub_group: Range<u32>,
        leader: u32,
    ) -> impl Iterator<Item = u32> + Clone + use<> {
        let (mask, first) = (self.mask(leader), sub_group.start);
        let is_named = move |id| mask.checked_shr(id).is_some_and(|bits| bits & 1 != 0);
        sub_group
            .filter(move |&batch| mask == u64::MAX || batch == leader || is_named(batch - first))
    }

    /// Whether all that `leader` waits for wait with it.
    fn is_complete(&self, sub_group: Range<u32>, leader: u32) -> bool {
        let is_with_leader = self.worker.is_suspended_like(self.group.frame(leader));
        let wanted = (self.token(leader), self.mask(leader));
        self.members(sub_group, leader).all(|batch| {
            is_with_leader(self.group.frame(batch))
                && (self.token(batch), self.mask(batch)) == wanted
        })
    }
}
