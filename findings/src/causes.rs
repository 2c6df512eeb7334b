//! Links each fault to its cause, and to faults that are likely to be the same mistake.
//!
//! A link to a cause hides a fault for good, even when the cause is suppressed, so it needs
//! evidence that ties the two together:
//!
//! | fault | cause | evidence |
//! |---|---|---|
//! | division by zero, NaN, null pointer | a failed read | the same work-item made it earlier, and its value reaches the operand |
//! | null pointer | an uninitialised address | it is the same access |
//! | divergence | a failed or racing read | its value chooses between the places where the group parted |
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
use clstep_passes::{Influence, Reach, lies_between};
use rustc_hash::FxHashMap;

use crate::log::Entry;
use crate::{CopyMisuse, Cure, Describer, Fault, FaultKey, Log, Party, Racing, Reason, Trace};

/// What the kernel's code and the run say about a read of the source.
pub trait Evidence {
    fn influence(&self, read: Span) -> Influence;
    fn reach(&self, read: Span) -> Arc<Reach>;
    /// What races call the memory that holds an allocation.
    fn memory_of(&self, allocation: Allocation) -> Option<u32>;
    /// The reads that took bytes of a memory which nothing wrote, before or after.
    fn reads_of_unwritten(&self, memory: u32) -> Vec<Span>;
}

pub(crate) struct Node {
    pub entry: Entry,
    pub cause: Option<usize>,
    pub resembles: Vec<usize>,
}

/// Gives the log's faults in order of work-item and time. Links are indices into that order.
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
    let place_of: FxHashMap<FaultKey, (Span, bool)> = (log.entries.iter())
        .map(|((key, _), entry)| (*key, (entry.trace[0].1, entry.fault.is_failed_read())))
        .collect();
    let mut entries = FxHashMap::<(FaultKey, Option<FaultKey>), Entry>::default();
    for ((key, earlier), entry) in log.entries {
        let span = entry.trace[0].1;
        let explains = |precursor: &FaultKey| match (place_of.get(precursor), &entry.fault) {
            (None, _) => false,
            (Some(&(read, true)), Fault::DivisionByZero) => {
                evidence.reach(read).divisors.contains(&span)
            }
            (Some(&(read, true)), Fault::Forbidden(_, Reason::Null)) => {
                evidence.reach(read).pointers.contains(&span)
            }
            (Some(&(read, true)), _) => evidence.reach(read).operands.contains(&span),
            (Some(&(address, false)), _) => address == span,
        };
        let cause = earlier.into_iter().find(explains);
        match entries.get_mut(&(key, cause)) {
            Some(known) => known.absorb(entry),
            None => drop(entries.insert((key, cause), entry)),
        }
    }
    let mut entries: Vec<_> = entries.into_iter().collect();
    entries.sort_by_key(|(_, entry)| entry.order());
    let index_of: FxHashMap<FaultKey, usize> = (entries.iter().enumerate())
        .map(|(index, ((key, _), _))| (*key, index))
        .collect();
    let node = |((_, cause), entry): ((FaultKey, Option<FaultKey>), Entry)| Node {
        entry,
        cause: cause.map(|cause| index_of[&cause]),
        resembles: Vec::new(),
    };
    entries.into_iter().map(node).collect()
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
        let bad_reads = self.all(|entry| match &entry.fault {
            Fault::Race(racing) => reading_side(racing),
            fault => fault.is_failed_read().then(|| entry.trace[0].1),
        });
        let skipped_copies = self.all(|entry| {
            matches!(entry.fault, Fault::AsyncCopy(CopyMisuse::Skipped { .. })).then_some(())
        });
        let mut first_at = BTreeMap::<Trace, usize>::new();
        for (index, parties) in self.divergences() {
            let is_decided_by = |read| {
                let mut choices = evidence.influence(read).barrier_choices.into_iter();
                choices.any(|choice| parties.iter().all(|party| is_at_one_of(party, &choice)))
            };
            let deciding = bad_reads.iter().filter(|&&(_, read)| is_decided_by(read));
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
        let mut reported_at = FxHashMap::<(u32, Span), usize>::default();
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
            let earlier = places.map(|place| reported_at.get(&(racing.memory, place)).copied());
            self.blame(index, earlier.into_iter().flatten());
            if self.nodes[index].cause.is_none() {
                reported_at.insert((racing.memory, places[0]), index);
            }
        }
    }

    fn link_uninitialized(&mut self) {
        let (evidence, races) = (self.evidence, self.races());
        let uses = self.all(|entry| match entry.fault {
            Fault::Uninitialized { origin, .. } => {
                Some((evidence.memory_of(origin?)?, entry.trace[0].1))
            }
            _ => None,
        });
        for (index, (memory, span)) in uses {
            let reaches = |read| evidence.reach(read).operands.contains(&span);
            let racing = races.iter().filter(|(_, racing)| {
                racing.memory == memory && reading_side(racing).is_some_and(reaches)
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

/// The place of the side that takes a value, unless both only write.
fn reading_side(racing: &Racing) -> Option<Span> {
    let read = racing.sides.iter().find(|side| !side.is_write);
    let read = read.or(racing.sides.iter().find(|side| side.is_atomic))?;
    Some(read.trace[0].1)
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
