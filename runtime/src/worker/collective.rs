//! Carries out work-group and sub-group functions, and checks their arguments.

use std::ops::Range;

use clstep_findings::{CollectiveMisuse, Fault};
use clstep_ir::{Pattern, Team};
use clstep_passes::Event;

use super::Turn;
use super::combine::{self, Datum, Member};
use crate::LaunchError;

/// A ballot is a `uint4`.
const BALLOT_BITS: usize = 128;

impl Turn<'_, '_> {
    /// Gives a result to each of the `expected` members of the `group` that waits where `leader` does.
    pub(super) fn collective(
        &mut self,
        group: Range<u32>,
        expected: impl Iterator<Item = u32> + Clone,
        leader: u32,
    ) {
        let Some((site, event)) = self.worker.suspension(self.group.frame(leader)) else {
            return;
        };
        let Event::Collective {
            team,
            pattern,
            combine,
        } = self.worker.compiled.unit.tables.events[event]
        else {
            return;
        };
        let (ty, is_shadowed) = (site.results[0], site.results.len() > 1);
        let member = |batch: u32| {
            let [_, value, argument, _, shadow] = self.group.header(batch).exchange;
            let shadow = if is_shadowed { shadow } else { 0 };
            Member {
                id: batch - group.start,
                datum: Datum { value, shadow },
                argument,
            }
        };
        let is_with_leader = self.worker.is_suspended_like(self.group.frame(leader));
        let present = (expected.clone()).filter(|&batch| is_with_leader(self.group.frame(batch)));
        let mut members = Vec::with_capacity(group.len());
        members.extend(present.map(member));

        let mut results = combine::results(pattern, combine, ty, &members);
        // Where some are missing, the divergence is the fault.
        if members.len() == expected.count()
            && let Some((id, misuse)) = self.check_arguments(team, pattern, &group, &members)
            && self.setup.settings.checks.has(misuse.kind())
        {
            let batch = group.start + id;
            let trace = self.worker.trace(site, self.group.frame(batch));
            self.report_at(trace[0].1, batch, Fault::Collective(misuse), |_, _| {
                trace.clone()
            });
            // What has been reported is not reported again where it is used.
            results.iter_mut().for_each(|result| result.shadow = 0);
        }
        if pattern == Pattern::Ballot && group.len() > BALLOT_BITS {
            self.fail(LaunchError::Unsupported(format!(
                "a ballot has {BALLOT_BITS} bits, but a sub-group has {} work-items",
                group.len()
            )));
        }
        for (member, result) in members.iter().zip(results) {
            let exchange = &mut self.group.header_mut(group.start + member.id).exchange;
            (exchange[1], exchange[2]) = (result.value, result.shadow);
        }
    }

    /// What is wrong with the arguments, and the id of the first member to which it applies.
    fn check_arguments(
        &self,
        team: Team,
        pattern: Pattern,
        group: &Range<u32>,
        members: &[Member],
    ) -> Option<(u32, CollectiveMisuse)> {
        let uniform_part: fn(&Member) -> u64 = match pattern {
            Pattern::Broadcast | Pattern::ClusteredReduce => |member| member.argument,
            Pattern::Uniform | Pattern::Block => |member| member.datum.value,
            _ => return None,
        };
        let (first, wanted) = (&members[0], uniform_part(&members[0]));
        if let Some(odd) = members.iter().find(|it| uniform_part(it) != wanted) {
            let other = self.global_id(group.start + first.id);
            let misuse = match pattern {
                Pattern::Broadcast => CollectiveMisuse::IdDiffers {
                    id: odd.argument,
                    other,
                    other_id: wanted,
                },
                _ => CollectiveMisuse::Differs(other),
            };
            return Some((odd.id, misuse));
        }
        let most = (self.setup.launch).max_sub_group_size(self.setup.settings.sub_group_size);
        let (members, argument) = (group.len() as u32, first.argument);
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
        Some((first.id, misuse))
    }
}
