//! Links each fault to its cause, and to faults that are likely to be the same mistake.
//!
//! A link to a cause hides a fault for good, even when the cause is suppressed, so it needs
//! evidence that ties the two together:
//!
//! | fault | cause | evidence |
//! |---|---|---|
//! | division by zero, NaN, null pointer, bad index | a failed read | the same work-item made it, and the operand is sure to come from it |
//! | null pointer | an uninitialised address | it is the same access |
//! | divergence | a failed or racing read | it is in the same group, and its value chooses between the places where the group parted |
//! | divergence | a skipped copy | a part of the group waits for copies |
//! | divergence | an earlier one | they share a barrier, so the group is still out of step |
//! | race within a group | a divergence | one of its barriers lies between the two accesses |
//! | race | a misused copy | that copy is one of the two accesses |
//! | race | an earlier race | the access at which that one is reported takes part in it |
//! | uninitialised value | a race | the racing read reaches the use, and no read of bytes that stayed unwritten does |
//! | uninitialised value | an earlier use | they use the same scalar variable |
//! | time-out | an earlier one | a launch has one |
//!
//! Resemblance is a guess, such as two races in one array with the same cure. It needs no
//! evidence, because it hides a fault only while the other one is shown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use clstep_ir::address::Allocation;
use clstep_ir::{FileId, Module, Op, Space, Span, Type};
use clstep_passes::{Dependence, Influence, Operand, ValueFlow, lies_between};
use rustc_hash::FxHashMap;

use crate::log::Entry;
use crate::{
    Accessor, Circumstances, CopyMisuse, Cure, Describer, Fault, FaultKey, Log, Party, Racing,
    Trace,
};

/// Following a value takes a pass over the kernel, so only the first reads are followed.
const MAX_FOLLOWED_READS: usize = 64;

/// What the kernel's code and the run say about a read of the source.
pub trait Evidence {
    fn influence(&self, read: Span) -> Influence;
    fn reach(&self, read: Span) -> Arc<ValueFlow>;
    fn group_of(&self, work_item: [u64; 3]) -> Option<u64>;
    /// What races call the memory that holds an allocation.
    fn memory_of(&self, allocation: Allocation) -> Option<u32>;
    /// The reads that took bytes of a memory which nothing wrote, before or after.
    fn reads_of_unwritten(&self, memory: u32) -> Vec<Span>;
}

pub(crate) struct Node {
    pub entry: Entry,
    pub key: FaultKey,
    pub cause: Option<usize>,
    pub resembles: Vec<usize>,
}

/// Gives the log's faults in order of work-item and time, but the races among themselves in that of the source. Links are indices into that order.
pub(crate) fn link(log: Log, describer: &Describer, evidence: &dyn Evidence) -> Vec<Node> {
    let mut linker = Linker {
        nodes: split_by_precursor(log, evidence),
        describer,
        evidence,
    };
    linker.link_divergences();
    linker.link_races();
    linker.link_uninitialized();
    linker.link_repeats();
    linker.link_resemblances();
    linker.nodes
}

/// Splits each fault's repeats into those that a precursor explains and the rest.
fn split_by_precursor(log: Log, evidence: &dyn Evidence) -> Vec<Node> {
    let mut entries: Vec<_> = log.entries.into_iter().collect();
    entries.sort_by_key(|(_, entry)| entry.order());
    sort_races(&mut entries);
    let (mut first_of, mut reads) = (
        FxHashMap::<FaultKey, usize>::default(),
        FxHashMap::default(),
    );
    for (index, ((key, _), entry)) in entries.iter().enumerate() {
        first_of.entry(*key).or_insert(index);
        if entry.fault.is_failed_read() && reads.len() < MAX_FOLLOWED_READS {
            reads.insert(*key, entry.trace[0].1);
        }
    }
    let node = |((key, circumstances), entry): &((FaultKey, Circumstances), Entry)| {
        let mut node = Node {
            entry: entry.clone(),
            key: *key,
            cause: None,
            resembles: Vec::new(),
        };
        for precursor in &circumstances.precursors {
            let Some(&earlier) = first_of.get(&precursor.key) else {
                continue;
            };
            let relation = match reads.get(&precursor.key) {
                Some(&read) => relation_to_read(entry, read, precursor.is_fresh, evidence),
                None => {
                    let address = &entries[earlier].1;
                    let is_same_access = matches!(address.fault, Fault::Uninitialized { .. })
                        && matches!(entry.fault, Fault::Forbidden(..))
                        && address.trace == entry.trace;
                    is_same_access.then_some(Relation::Consequence)
                }
            };
            match relation {
                Some(Relation::Consequence) => node.cause = Some(earlier),
                Some(Relation::Likely) => node.resembles.push(earlier),
                None => {}
            }
        }
        node
    };
    entries.iter().map(node).collect()
}

/// Which of many work-items a race names may depend on the schedule. Which race comes first, and so is
/// shown for those like it, must not.
fn sort_races<Key: Clone>(entries: &mut [(Key, Entry)]) {
    let places = |entry: &Entry| {
        let Fault::Race(racing) = &entry.fault else {
            return None;
        };
        let from_kernel = |side: &Accessor| side.trace.iter().rev().map(|it| it.1).collect();
        let mut places: [Vec<Span>; 2] = racing.sides.each_ref().map(from_kernel);
        places.sort_by(|a, b| b.cmp(a));
        Some(places)
    };
    let mut races: Vec<_> = entries
        .iter()
        .filter(|it| places(&it.1).is_some())
        .cloned()
        .collect();
    races.sort_by_cached_key(|it| places(&it.1));
    let slots = entries.iter_mut().filter(|it| places(&it.1).is_some());
    slots.zip(races).for_each(|(slot, race)| *slot = race);
}

enum Relation {
    Consequence,
    Likely,
}

/// How a fault stands to a failed read that came before it.
fn relation_to_read(
    entry: &Entry,
    read: Span,
    is_fresh: bool,
    evidence: &dyn Evidence,
) -> Option<Relation> {
    let operand = match &entry.fault {
        Fault::Divergence(parties) => {
            return decides(read, parties, evidence).then_some(Relation::Consequence);
        }
        Fault::DivisionByZero => Operand::Divisor,
        Fault::Forbidden(..) => Operand::Pointer,
        Fault::OutOfBounds(_) | Fault::Subscript { .. } => Operand::Index,
        _ => Operand::Any,
    };
    let (flow, span) = (evidence.reach(read), entry.trace[0].1);
    match (flow.dependents.get(&(span, operand)), operand) {
        (Some(Dependence::OnTheOnlyRun), _) => Some(Relation::Consequence),
        (Some(Dependence::OnEachRun), _) if is_fresh => Some(Relation::Consequence),
        (_, Operand::Index) => None,
        (_, Operand::Divisor) => flow.divisors.contains(&span).then_some(Relation::Likely),
        _ => flow.operands.contains(&span).then_some(Relation::Likely),
    }
}

/// Whether a read's value chooses between the places where a group has parted.
fn decides(read: Span, parties: &[Party], evidence: &dyn Evidence) -> bool {
    let mut choices = evidence.influence(read).barrier_choices.into_iter();
    choices.any(|choice| parties.iter().all(|party| is_at_one_of(party, &choice)))
}

struct Linker<'a> {
    nodes: Vec<Node>,
    describer: &'a Describer<'a>,
    evidence: &'a dyn Evidence,
}

/// Faults that share one of these are likely to be one mistake.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Likeness {
    /// The taps of a stencil leave their buffer together.
    Overrun(Allocation, FileId, u32),
    Race(u32, Cure),
    RacingAccess(u32, Span),
    Divergence,
    Unwritten(Option<Allocation>),
}

impl Linker<'_> {
    /// Those of the faults for which `pick` gives something, with their indices.
    fn all<T>(&self, pick: impl Fn(&Entry) -> Option<T>) -> Vec<(usize, T)> {
        let nodes = self.nodes.iter().enumerate();
        nodes
            .filter_map(|(index, node)| Some((index, pick(&node.entry)?)))
            .collect()
    }

    fn races(&self) -> Vec<(usize, Racing)> {
        self.all(|entry| match &entry.fault {
            Fault::Race(racing) => Some((**racing).clone()),
            _ => None,
        })
    }

    fn divergences(&self) -> Vec<(usize, Vec<Party>)> {
        self.all(|entry| match &entry.fault {
            Fault::Divergence(parties) => Some(parties.clone()),
            _ => None,
        })
    }

    /// Takes the first of `causes` that does not itself follow from the fault, so that every chain
    /// of causes ends at a fault that can be shown.
    fn blame(&mut self, index: usize, causes: impl IntoIterator<Item = usize>) {
        if self.nodes[index].cause.is_none() {
            let chain =
                |from| std::iter::successors(Some(from), |&at: &usize| self.nodes[at].cause);
            let mut causes = causes.into_iter();
            self.nodes[index].cause = causes.find(|&cause| chain(cause).all(|at| at != index));
        }
    }

    fn link_divergences(&mut self) {
        let (module, evidence) = (self.describer.module, self.evidence);
        let mut racing_reads = self.all(|entry| match &entry.fault {
            Fault::Race(racing) => reading_side(racing).map(|side| (side.trace[0].1, side.item)),
            _ => None,
        });
        racing_reads.truncate(MAX_FOLLOWED_READS);
        let skipped_copies = self.all(|entry| {
            matches!(entry.fault, Fault::AsyncCopy(CopyMisuse::Skipped { .. })).then_some(())
        });
        let mut first_at = BTreeMap::<Trace, usize>::new();
        for (index, parties) in self.divergences() {
            let group = evidence.group_of(parties[0].first);
            let deciding = racing_reads.iter().filter(|&&(_, (read, reader))| {
                evidence.group_of(reader) == group && decides(read, &parties, evidence)
            });
            self.blame(index, deciding.map(|&(cause, _)| cause));
            if parties.iter().any(|party| waits_for_copies(party, module)) {
                self.blame(index, skipped_copies.iter().map(|&(cause, ())| cause));
            }
            for party in parties.into_iter().filter(|party| !party.trace.is_empty()) {
                self.blame(index, [*first_at.entry(party.trace).or_insert(index)]);
            }
        }
    }

    fn link_races(&mut self) {
        let (module, divergences) = (self.describer.module, self.divergences());
        let misused_copies: FxHashMap<Span, usize> = self
            .all(|entry| matches!(entry.fault, Fault::AsyncCopy(_)).then(|| entry.trace[0].1))
            .into_iter()
            .map(|(index, span)| (span, index))
            .collect();
        let mut reported_at = FxHashMap::<(u32, Trace), usize>::default();
        for (index, racing) in self.races() {
            let [a, b] = racing.sides.each_ref().map(|side| &side.trace[..]);
            let separates = |party: &Party| {
                lies_between(module, [a, &party.trace, b])
                    || lies_between(module, [b, &party.trace, a])
            };
            // No barrier parts an access from itself.
            if matches!(racing.cure, Cure::Barrier | Cure::FenceFlag) && a != b {
                let between = divergences
                    .iter()
                    .filter(|(_, parties)| parties.iter().any(separates));
                self.blame(index, between.map(|&(cause, _)| cause));
            }
            let places = [a[0].1, b[0].1];
            let copies = places.iter().filter_map(|place| misused_copies.get(place));
            self.blame(index, copies.copied());
            let earlier =
                [a, b].map(|trace| reported_at.get(&(racing.memory, trace.into())).copied());
            self.blame(index, earlier.into_iter().flatten());
            if self.nodes[index].cause.is_none() {
                reported_at.insert((racing.memory, a.into()), index);
            }
        }
    }

    fn link_uninitialized(&mut self) {
        let (evidence, mut races) = (self.evidence, self.races());
        races.truncate(MAX_FOLLOWED_READS);
        let uses = self.all(|entry| match entry.fault {
            Fault::Uninitialized { origin, .. } => {
                Some((evidence.memory_of(origin?)?, entry.trace[0].1))
            }
            _ => None,
        });
        for (index, (memory, span)) in uses {
            let reaches = |read| evidence.reach(read).operands.contains(&span);
            let racing = races.iter().filter(|(_, racing)| {
                racing.memory == memory
                    && reading_side(racing).is_some_and(|side| reaches(side.trace[0].1))
            });
            let causes: Vec<usize> = racing.map(|&(cause, _)| cause).collect();
            if !causes.is_empty() && !evidence.reads_of_unwritten(memory).into_iter().any(reaches) {
                self.blame(index, causes);
            }
        }
    }

    /// One scalar that was never set, or one time-out, shows at many places.
    fn link_repeats(&mut self) {
        let module = self.describer.module;
        let repeats = self.all(|entry| match entry.fault {
            Fault::Timeout { .. } => Some(None),
            Fault::Uninitialized {
                origin: Some(Allocation::Variable(id)),
                ..
            } => {
                let ty = module.types.resolve(module.variables[id].ty);
                matches!(ty, Type::Scalar(_) | Type::Pointer { .. }).then_some(Some(id))
            }
            _ => None,
        });
        let mut first = FxHashMap::default();
        for (index, variable) in repeats {
            self.blame(index, [*first.entry(variable).or_insert(index)]);
        }
    }

    /// Each fault is linked to the last one like it, which links to the one before, and so on.
    fn link_resemblances(&mut self) {
        let module = self.describer.module;
        let mut lost_writes = FxHashMap::<Allocation, Vec<usize>>::default();
        for (index, target) in self.all(|entry| lost_write_target(&entry.fault)) {
            lost_writes.entry(target).or_default().push(index);
        }
        let divergence = self.divergences().last().map(|&(index, _)| index);
        let mut last = FxHashMap::<Likeness, usize>::default();
        for (index, node) in self.nodes.iter_mut().enumerate() {
            let alike = likenesses(&node.entry, module).into_iter();
            node.resembles
                .extend(alike.filter_map(|likeness| last.insert(likeness, index)));
            // Bytes may be unwritten because their write went astray, or had not been waited for.
            if let Fault::Uninitialized {
                origin: Some(origin),
                ..
            } = node.entry.fault
            {
                node.resembles
                    .extend(lost_writes.get(&origin).into_iter().flatten());
                let is_local = self.describer.space(origin) == Some(Space::Local);
                node.resembles.extend(divergence.filter(|_| is_local));
            }
        }
    }
}

fn likenesses(entry: &Entry, module: &Module) -> Vec<Likeness> {
    match &entry.fault {
        Fault::OutOfBounds(attempt) => {
            let span = entry.trace[0].1;
            let line = module.sources.physical_position(span).line;
            vec![Likeness::Overrun(attempt.allocation, span.file, line)]
        }
        Fault::Race(racing) => {
            let accesses = racing.sides.iter().map(|side| side.trace[0].1);
            let accesses = accesses.map(|span| Likeness::RacingAccess(racing.memory, span));
            accesses
                .chain([Likeness::Race(racing.memory, racing.cure)])
                .collect()
        }
        Fault::Divergence(_) => vec![Likeness::Divergence],
        Fault::Uninitialized { origin, .. } => vec![Likeness::Unwritten(*origin)],
        _ => Vec::new(),
    }
}

/// The side that takes a value, unless both only write.
fn reading_side(racing: &Racing) -> Option<&Accessor> {
    let read = racing.sides.iter().find(|side| !side.is_write);
    read.or(racing.sides.iter().find(|side| side.is_atomic))
}

/// `None` among the places stands for the kernel's end.
fn is_at_one_of(party: &Party, places: &BTreeSet<Option<Span>>) -> bool {
    let mut spans = party.trace.iter().map(|&(_, span)| Some(span));
    party.trace.is_empty() && places.contains(&None) || spans.any(|span| places.contains(&span))
}

fn waits_for_copies(party: &Party, module: &Module) -> bool {
    party.trace.first().is_some_and(|&(function, span)| {
        let mut insts = module.functions[function].insts();
        insts.any(|inst| inst.span == span && inst.op == Op::WaitForCopies)
    })
}

/// The allocation that a dropped write was meant for.
fn lost_write_target(fault: &Fault) -> Option<Allocation> {
    match fault {
        Fault::OutOfBounds(attempt) if attempt.is_write => Some(attempt.allocation),
        Fault::Subscript {
            variable,
            is_write: true,
            ..
        } => variable.map(Allocation::Variable),
        _ => None,
    }
}
