//! Which work-items of a sub-group go on, once each of them waits or has finished.
//!
//! Those that are furthest behind in the source go first, and those at the same place go together.
//! So a function of the active work-items has the members that it would have on a device that runs
//! the sub-group in lockstep. Whoever is at a wait of the whole sub-group is ahead of all those.

use std::ops::Range;

use clstep_ir::{Block, Team};
use clstep_jit::{Action, FrameHeader};
use clstep_passes::Event;

use super::Turn;

impl Turn<'_, '_> {
    /// Whether some work-items wait for the active ones of their sub-group, and none has yielded.
    pub(super) fn is_parted(&self) -> bool {
        let events = || (0..self.group.batch_count()).filter_map(|batch| self.event_at(batch));
        events().any(Event::is_of_active) && !events().any(|it| matches!(it, Event::Yield))
    }

    /// The batches that may go on. With `only_parted`, whole sub-groups stay at their waits.
    pub(super) fn release_sub_groups(
        &mut self,
        team: &mut Vec<u32>,
        only_parted: bool,
    ) -> Vec<u32> {
        let (count, width) = (self.group.item_count(), self.setup.settings.sub_group_size);
        let mut freed = Vec::with_capacity(self.group.batch_count() as usize);
        for first in (0..count).step_by(width as usize) {
            let items = first..count.min(first.saturating_add(width));
            self.group.batches_of(items.clone(), team);
            let is_parted = |&batch: &u32| self.event_at(batch).is_some_and(Event::is_of_active);
            if !only_parted || team.iter().any(is_parted) {
                self.release_sub_group(items, team, &mut freed);
            }
        }
        freed
    }

    /// Adds those of a sub-group's batches that may go on to `freed`.
    fn release_sub_group(&mut self, sub_group: Range<u32>, batches: &[u32], freed: &mut Vec<u32>) {
        if self.release_all(sub_group.clone(), batches, freed) {
            return;
        }
        let (mut yielding, mut parted, mut whole) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_held_back = false;
        for &batch in batches {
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
                Some(Event::Collective { .. }) => self.collective(sub_group, &active, true),
                Some(Event::Barrier(_)) => self.order_sub_group(sub_group, active[0]),
                _ => {}
            }
            freed.extend(active);
        } else if let Some(&first) = whole.first() {
            // Those whose mask names only a part of the sub-group go first, once it has come.
            let mut leaders = whole.iter().copied();
            let complete = leaders.find(|&batch| self.is_complete(batches, batch));
            let leader = complete.unwrap_or(first);
            let members: Vec<u32> = self.members(batches, leader).collect();
            freed.extend(members.iter().filter(|batch| whole.contains(batch)));
            self.meet(sub_group, &members, leader);
        }
    }

    /// The usual case, in which the whole sub-group is at one wait. Says whether it was that.
    fn release_all(
        &mut self,
        sub_group: Range<u32>,
        batches: &[u32],
        freed: &mut Vec<u32>,
    ) -> bool {
        let first = batches[0];
        if !self.are_together(batches) {
            return false;
        }
        let has_mask = |&batch: &u32| self.group.header(batch).exchange[3] != u64::MAX;
        match self.event_at(first) {
            None => return true,
            Some(event) if event.team() == Some(Team::WorkGroup) => return true,
            Some(Event::Collective {
                team: Team::Active, ..
            }) => self.collective(sub_group, batches, true),
            Some(Event::Barrier(Team::Active)) => self.order_sub_group(sub_group, first),
            Some(Event::Collective { .. }) if batches.iter().any(has_mask) => return false,
            Some(Event::Collective { .. } | Event::Barrier(_)) => {
                self.meet(sub_group, batches, first)
            }
            Some(Event::Reconverge { .. }) => {}
            _ => return false,
        }
        freed.extend(batches);
        true
    }

    /// Whether all have finished, or are at one place through the same calls.
    pub(super) fn are_together(&self, batches: &[u32]) -> bool {
        let state = |batch| self.group.header(batch).state;
        if batches.iter().any(|&it| state(it) != state(batches[0])) {
            return false;
        }
        let has_calls = self.worker.compiled.unit.functions.len() > 1;
        !has_calls || state(batches[0]) == FrameHeader::FINISHED || {
            let is_with_first = self.worker.is_suspended_like(self.group.frame(batches[0]));
            (batches.iter()).all(|&batch| is_with_first(self.group.frame(batch)))
        }
    }

    /// A barrier of the active work-items counts for the others too, which can hide a race of theirs.
    fn order_sub_group(&mut self, sub_group: Range<u32>, leader: u32) {
        let flags = self.group.header(leader).exchange[1] as u32;
        self.watch_barrier(flags, Some(sub_group));
    }

    fn furthest_behind(&self, mut batches: Vec<u32>) -> Vec<u32> {
        // Lanes that are parked are ahead in the order of the code, which need not be the source's.
        if self.worker.compiled.unit.wide.is_some() {
            let ranks = &self.worker.compiled.code.layout.ranks;
            let position = |&batch: &u32| {
                let state = self.group.header(batch).state;
                (ranks[state as usize - 1], state)
            };
            let least = batches.iter().map(position).min();
            batches.retain(|batch| Some(position(batch)) == least);
            return batches;
        }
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
        let events = sites.filter_map(|site| match site.action {
            Action::Suspend(event) | Action::Invoke(_, event) => Some(event),
            _ => None,
        });
        events.flat_map(move |event| {
            let own = tables.places[event];
            tables
                .path(event)
                .map(move |place| match tables.events[event] {
                    // It counts as just past the loop's end. Of loops that end together, the inner one
                    // comes first.
                    Event::Reconverge { last } if Some(place) == own => {
                        (last, u32::MAX - place.block.as_u32())
                    }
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

    /// The batches that `leader` waits for, itself among them. A kernel with masks has one work-item
    /// in a batch.
    fn members<'a>(&self, batches: &'a [u32], leader: u32) -> impl Iterator<Item = u32> + use<'a> {
        let (mask, first) = (self.mask(leader), batches[0]);
        let is_named = move |id| mask.checked_shr(id).is_some_and(|bits| bits & 1 != 0);
        (batches.iter().copied())
            .filter(move |&batch| mask == u64::MAX || batch == leader || is_named(batch - first))
    }

    /// Whether all that `leader` waits for wait with it.
    fn is_complete(&self, batches: &[u32], leader: u32) -> bool {
        let is_with_leader = self.worker.is_suspended_like(self.group.frame(leader));
        let wanted = (self.token(leader), self.mask(leader));
        self.members(batches, leader).all(|batch| {
            is_with_leader(self.group.frame(batch))
                && (self.token(batch), self.mask(batch)) == wanted
        })
    }
}
