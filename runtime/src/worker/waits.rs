//! Frees work-items that wait for each other, and checks for barrier divergence.
//!
//! A team diverges if, once none of it can go on, its members are not all at the same wait, through
//! the same calls, in the same iteration of each loop around it. Those that wait are then freed
//! all the same. It misses a difference in the iteration of a loop that the wait's block leaves.

use std::ops::Range;

use clstep_findings::{Fault, Party};
use clstep_ir::{Team, memory};
use clstep_jit::{Batch, FrameHeader};
use clstep_passes::Event;

use super::hook::each_lane;
use super::{Sink, Turn};
use crate::Kind;

pub(crate) enum Freed {
    All,
    /// These batches, of sub-groups; the others still wait for the whole group.
    Some(Vec<u32>),
    /// The group has ended, or is deadlocked.
    None,
}

impl Turn<'_, '_> {
    /// Every batch must be waiting or have finished.
    pub fn release(&mut self) -> Freed {
        let summary = &self.worker.compiled.summary;
        let has_sub_group_waits = summary.has_sub_group_waits;
        // How often parted work-items take turns depends on the flavour, and must not show in prints.
        let is_parted = summary.prints && has_sub_group_waits && self.is_parted();
        if !is_parted {
            self.end_interval();
        }
        if self.worker.compiled.unit.may_deadlock && self.check_deadlock() {
            self.group.is_deadlocked = true;
            self.group.end(self.setup);
            return Freed::None;
        }
        let mut team = std::mem::take(&mut self.worker.team);
        let freed = match has_sub_group_waits {
            true => self.release_sub_groups(&mut team, is_parted),
            false => Vec::new(),
        };
        let freed = match freed.is_empty() {
            true => self.release_group(&mut team),
            false => Freed::Some(freed),
        };
        self.worker.team = team;
        freed
    }

    fn release_group(&mut self, team: &mut Vec<u32>) -> Freed {
        let items = 0..self.group.item_count();
        if self.worker.compiled.code.suspends {
            self.group.batches_of(items.clone(), team);
            let waits = |&&batch: &&u32| self.group.header(batch).state != FrameHeader::FINISHED;
            if let Some(&leader) = team.iter().find(waits) {
                self.meet(items, team, leader);
                return Freed::All;
            }
        }
        self.close_copies(true);
        self.note_unwritten_reads();
        self.group.end(self.setup);
        Freed::None
    }

    pub(super) fn end_interval(&mut self) {
        if let Sink::Stream(pending) = &mut self.sink {
            pending.end_interval();
        }
    }

    /// Whether some of a batch's `lanes` wait for the others, which are parked.
    pub fn waits_for_parked(&self, batch: u32, lanes: u32) -> bool {
        self.group.waiting(batch) != lanes
            && self.event_at(batch).is_some_and(|it| !it.is_of_active())
    }

    /// Gives the batch that takes over the parked lanes, unless the launch fails.
    pub fn split(&mut self, batch: u32) -> Option<u32> {
        let new = self.group.split(batch);
        new.map_err(|error| self.fail(error)).ok()
    }

    pub(super) fn event_at(&self, batch: u32) -> Option<&Event> {
        let (_, event) = self.worker.suspension(self.group.frame(batch))?;
        Some(&self.worker.compiled.unit.tables.events[event])
    }

    /// Equal for batches that wait together.
    pub(super) fn token(&self, batch: u32) -> Option<u64> {
        let header = self.group.header(batch);
        (header.state != FrameHeader::FINISHED).then_some(header.exchange[0])
    }

    /// Carries out the wait of `leader`, who waits for these batches of the team's work-items.
    pub(super) fn meet(&mut self, team: Range<u32>, members: &[u32], leader: u32) {
        let token = self.token(leader);
        if self.setup.settings.checks.has(Kind::BarrierDivergence)
            && members.iter().any(|&batch| self.token(batch) != token)
        {
            self.report_divergence(members.iter().copied(), leader);
        } else if !self.worker.compiled.unit.tables.varying_barriers.is_empty() {
            self.compare_arguments(members.iter().copied(), leader);
        }
        if self.worker.compiled.summary.has_collectives {
            self.collectives(team.clone(), members, leader);
        }
        if self.group.monitor.is_none() && !self.group.copies.are_open() {
            return;
        }
        match self.event_at(leader) {
            Some(&Event::Barrier(kind)) => {
                let flags = self.group.header(leader).exchange[1] as u32;
                self.watch_barrier(flags, (kind == Team::SubGroup).then_some(team));
            }
            Some(Event::WaitForCopies) => {
                self.close_copies(false);
                self.watch_barrier(memory::LOCAL_FENCE | memory::GLOBAL_FENCE, None);
            }
            _ => {}
        }
    }

    /// Checks that a barrier has the same flags and scope in all members, who wait at it.
    fn compare_arguments(&mut self, members: impl Iterator<Item = u32>, leader: u32) {
        let compiled = self.worker.compiled.clone();
        let waiting = self.worker.suspension(self.group.frame(leader));
        let Some((site, _)) =
            waiting.filter(|(_, it)| compiled.unit.tables.varying_barriers.contains(it))
        else {
            return;
        };
        let (site, [_, _, flags, scope, _]) = (site.clone(), self.group.header(leader).exchange);
        let other = self.global_id(self.group.first_item(leader));
        for batch in members {
            let [_, _, own_flags, own_scope, _] = self.group.header(batch).exchange;
            if (own_flags, own_scope) != (flags, scope) {
                let (
                    Batch {
                        linear_id, lanes, ..
                    },
                    is_scope,
                ) = (self.group.batch(batch), own_flags == flags);
                for lane in each_lane(lanes) {
                    self.report(
                        &site,
                        linear_id + lane,
                        Fault::BarrierArguments { other, is_scope },
                    );
                }
            }
        }
    }

    #[cold]
    fn report_divergence(&mut self, team: impl Iterator<Item = u32>, leader: u32) {
        let mut parties: Vec<(Option<u64>, Party)> = Vec::new();
        for index in std::iter::once(leader).chain(team.filter(|&batch| batch != leader)) {
            let (batch, frame, token) = (
                self.group.batch(index),
                self.group.frame(index),
                self.token(index),
            );
            let count = batch.lanes.count_ones();
            if let Some((_, party)) = parties.iter_mut().find(|(known, _)| *known == token) {
                party.count += count;
                continue;
            }
            let trace = self
                .worker
                .suspension(frame)
                .map_or(Vec::new(), |(site, _)| self.worker.trace(site, frame));
            parties.push((
                token,
                Party {
                    trace,
                    first: self.global_id(self.group.first_item(index)),
                    count,
                },
            ));
        }
        let (trace, item) = (parties[0].1.trace.clone(), self.group.first_item(leader));
        let fault = Fault::Divergence(parties.into_iter().map(|(_, party)| party).collect());
        self.report_at(trace[0].1, item, fault, |_, _| trace.clone());
    }
}
