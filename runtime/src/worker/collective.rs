//! Carries out work-group and sub-group functions, and checks their arguments.

use std::ops::Range;

use clstep_findings::{CollectiveMisuse, Fault, Trace};
use clstep_ir::{Pattern, Team};
use clstep_jit::{SPARE_SHADOW, Site};
use clstep_passes::Event;

use super::combine::Members;
use super::exchange::{self, Call};
use super::{Turn, Worker};
use crate::LaunchError;

/// A ballot is a `uint4`.
const BALLOT_BITS: usize = 128;

impl Turn<'_, '_> {
    /// Carries out the collectives that these batches of a team are about to leave. There is more
    /// than one if the team has diverged.
    pub(super) fn collectives(&mut self, team: Range<u32>, batches: &[u32], leader: u32) {
        if self.are_together(batches) {
            return self.collective(team, batches, true);
        }
        let kind = self.event_at(leader).and_then(Event::team);
        let is_alike = |&batch: &u32| self.event_at(batch).and_then(Event::team) == kind;
        let mut left: Vec<u32> = batches.iter().copied().filter(is_alike).collect();
        while let Some(&first) = left.first() {
            let is_with_first = self.worker.is_suspended_like(self.group.frame(first));
            let present: Vec<u32>;
            (present, left) = (left.iter()).partition(|&&it| is_with_first(self.group.frame(it)));
            self.collective(team.clone(), &present, false);
        }
    }

    /// Gives a result to the work-items of a `team` that wait together in these batches. Unless they
    /// are all that should be there, the divergence is the fault, and no argument is checked.
    pub(super) fn collective(&mut self, team: Range<u32>, batches: &[u32], is_complete: bool) {
        let waiting = self.worker.suspension(self.group.frame(batches[0]));
        let events = &self.worker.compiled.unit.tables.events;
        let Some(call) = waiting.and_then(|(site, event)| Call::new(site, &events[event])) else {
            return;
        };
        let layout = &self.worker.compiled.code.layout;
        let mut members = std::mem::take(&mut self.group.members);
        call.gather(self.group, layout, batches, team.start, &mut members);
        self.carry_out(call, &team, &mut members, is_complete, |worker, frame| {
            let site = worker.suspension(frame).expect("it waits").0;
            worker.trace(site, frame)
        });
        let layout = &self.worker.compiled.code.layout;
        call.hand_out(self.group, layout, batches, team.start, &members);
        self.group.members = members;
    }

    /// Likewise for some lanes of a batch that is a whole sub-group, with operands in the scratch.
    pub(super) fn collective_in_batch(&mut self, site: &Site, call: Call, first: u32, lanes: u32) {
        let width = self.worker.compiled.code.layout.lanes;
        let (team, size) = (
            first..self.group.item_count().min(first + width),
            8 * width as usize,
        );
        let mut members = std::mem::take(&mut self.group.members);
        members.clear();
        let slots = &self.worker.scratch.bytes()[SPARE_SHADOW..];
        call.read(slots, size, 0, lanes, &mut members);
        self.carry_out(call, &team, &mut members, true, |worker, frame| {
            worker.trace(site, frame)
        });
        let slots = &mut self.worker.scratch.bytes_mut()[SPARE_SHADOW..];
        for (index, results) in [&members.values, &members.shadows].into_iter().enumerate() {
            exchange::write(&mut slots[index * size..], call.ty, lanes, results);
        }
        self.group.members = members;
    }

    fn carry_out(
        &mut self,
        call: Call,
        team: &Range<u32>,
        members: &mut Members,
        is_complete: bool,
        trace: impl Fn(&Worker, &[u8]) -> Trace,
    ) {
        let misuse = is_complete
            .then(|| self.check_arguments(call.team, call.pattern, team, members))
            .flatten();
        members.exchange(call.pattern, call.combine, call.ty);
        if let Some((id, misuse)) = misuse
            && self.setup.settings.checks.has(misuse.kind())
        {
            let item = team.start + id;
            let trace = trace(self.worker, self.group.frame_of(item));
            self.report_at(trace[0].1, item, Fault::Collective(misuse), |_, _| {
                trace.clone()
            });
            // What has been reported is not reported again where it is used.
            members.shadows.fill(0);
        }
        if call.pattern == Pattern::Ballot && team.len() > BALLOT_BITS {
            self.fail(LaunchError::Unsupported(format!(
                "a ballot has {BALLOT_BITS} bits, but a sub-group has {} work-items",
                team.len()
            )));
        }
    }

    /// What is wrong with the arguments, and the id of the first member to which it applies.
    fn check_arguments(
        &self,
        team: Team,
        pattern: Pattern,
        group: &Range<u32>,
        members: &Members,
    ) -> Option<(u32, CollectiveMisuse)> {
        let uniform_part = match pattern {
            Pattern::Broadcast | Pattern::ClusteredReduce => &members.arguments,
            Pattern::Uniform | Pattern::Block => &members.values,
            _ => return None,
        };
        let (first, wanted) = (members.ids[0], uniform_part[0]);
        if let Some(odd) = uniform_part.iter().position(|&it| it != wanted) {
            let other = self.global_id(group.start + first);
            let misuse = match pattern {
                Pattern::Broadcast => CollectiveMisuse::IdDiffers {
                    id: members.arguments[odd],
                    other,
                    other_id: wanted,
                },
                _ => CollectiveMisuse::Differs(other),
            };
            return Some((members.ids[odd], misuse));
        }
        let most = (self.setup.launch).max_sub_group_size(self.setup.settings.sub_group_size);
        let (members, argument) = (group.len() as u32, members.arguments[0]);
        let misuse = match pattern {
            Pattern::Broadcast if team != Team::Active && argument >= members.into() => {
                CollectiveMisuse::NoSuchMember {
                    id: argument,
                    members,
                }
            }
            Pattern::ClusteredReduce if !argument.is_power_of_two() || argument > most => {
                CollectiveMisuse::ClusterSize {
                    size: argument,
                    most,
                }
            }
            Pattern::Block if most > members.into() => {
                CollectiveMisuse::PartialSubGroup { members, most }
            }
            Pattern::Block if !wanted.is_multiple_of(argument) => {
                CollectiveMisuse::MisalignedBlock { align: argument }
            }
            _ => return None,
        };
        Some((first, misuse))
    }
}
